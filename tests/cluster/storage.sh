# shellcheck shell=bash
# The cluster with its two guests, the snapshot controller, and the chart with volumes on.

# shellcheck disable=SC2034
PATIENCE=400 PAUSE=2

describe_storage() {
  local container node
  set +e
  for container in controller csi-{provisioner,attacher,resizer,snapshotter}; do
    kubectl logs deployment/vsphere-provider --container "$container" --tail 25 >"$SCRATCH/logs/$container.log"
  done
  for node in "${!GUESTS[@]}"; do
    PATIENCE=20 in_guest "$node" 'tail -n 25 /var/log/kubelet.log' >"$SCRATCH/logs/$node-kubelet.log"
    PATIENCE=20 in_guest "$node" 'cat /var/log/pods/*/plugin/*.log' >"$SCRATCH/logs/$node-plugin.log"
  done
  kubectl events --types Warning --output json |
    jq --raw-output '.items[] | "\(.involvedObject.name): \(.message)"' >"$SCRATCH/logs/events.log"
  kubectl get nodes,pods,pvc
}

our_pods_are_ready() {
  kubectl rollout status --timeout "${PATIENCE}s" deployment/vsphere-provider daemonset/vsphere-provider-node
}

# install_chart KIND_OF_NEW_VOLUMES
install_chart() {
  quietly helm helm upgrade --install vsphere-provider deploy/chart --namespace kube-system \
    --values tests/cluster/volumes-values.yaml "${CREDENTIALS[@]}" --set-file caBundle.pem="$STATE/ca.pem" \
    --set "csi.newVolumes=$1"
  eventually "the chart's pods are ready" our_pods_are_ready
}

start_file_service() {
  local datastore cluster
  datastore=$(vcsim_control create-datastore \
    "{\"name\": \"vsan\", \"datacenter\": \"DC0\", \"freeBytes\": $((1 << 30)), \"storage\": {\"vsan\": true}}" | jq .id)
  cluster=$(vcsim_control find '"DC0_C0"' | jq .id)
  quietly vcsim vcsim_control enable-file-service "{\"cluster\": $cluster, \"datastore\": $datastore}"
  quietly vcsim vcsim_control set-habits "{\"fileServer\": \"$(guest_address worker-a)\"}"
}

start_storage_cluster() {
  start_cluster
  start_guests
  start_file_service
  quietly kubectl kubectl create namespace vmware-system-csi
  quietly kubectl kubectl create --filename .tools/sidecars/crds
  check "the snapshot kinds are served" reaches condition=Established --filename .tools/sidecars/crds
  start snapshot-controller .tools/sidecars/snapshot-controller --kubeconfig "$KUBECONFIG"
  install_chart vmdk
  eventually "both guests' kubelets have registered the node plugin, with the UUID in their serial numbers" holds csinodes \
    "[.items[].spec.drivers[]?.nodeID] == [\"$(guest_uuid worker-a)\", \"$(guest_uuid worker-b)\"]"
}
