#!/usr/bin/env bash
# Installs the chart, and then the plain manifest, on a real kubelet.
set -euo pipefail
source tests/cluster/common.sh
source tests/cluster/cluster.sh
source tests/cluster/monitoring.sh

ACCOUNT=system:serviceaccount:kube-system:vsphere-provider
TAINT=node.cloudprovider.kubernetes.io/uninitialized

describe_cluster() {
  kubectl get nodes,pods --output wide
  kubectl events | tail --lines 10
  kubectl logs deployment/vsphere-provider --tail 25 >"$SCRATCH/logs/controller.log"
}

# is_initialised NODE UUID ADDRESS
is_initialised() {
  holds "node/$1" ".spec.providerID == \"vsphere://$2\" and all(.spec.taints[]?; .key != \"$TAINT\")
    and any(.status.addresses[]; . == {type: \"InternalIP\", address: \"$3\"})"
}

# register NODE JSON
register() {
  jq --arg name "$1" '. + {apiVersion: "v1", kind: "Node", metadata: {$name}}' <<<"$2" |
    quietly kubectl kubectl create --filename -
}

register_tainted() {
  register "$1" "{\"spec\": {\"taints\": [{\"key\": \"$TAINT\", \"effect\": \"NoSchedule\"}]}}"
}

unused_permissions() {
  comm -23 <(
    kubectl get clusterrole/vsphere-provider role/vsphere-provider --output json |
      jq --raw-output '.items[].rules[] | "\(.verbs[]) \(.resources[])"' | sort --unique
  ) <(
    jq --raw-output --arg account "$ACCOUNT" 'select(.user.username == $account and .objectRef)
      | "\(.verb) \([.objectRef | .resource, .subresource // empty] | join("/"))"' "$STATE/audit.log" | sort --unique
  )
}

config_warnings() {
  kubectl logs deployment/vsphere-provider --container controller | sed --quiet '/WARN.*vsphere\.conf/p'
}

# grpc SOCKET METHOD MESSAGE, where printf's escapes spell the message. It prints the reply's text.
grpc() {
  local length
  length=$(printf %b "$3" | wc --bytes)
  printf %b "\\0\\0\\0\\0\\x$(printf %02x "$length")$3" |
    curl --silent --show-error --http2-prior-knowledge --unix-socket "$1" --data-binary @- \
      --header content-type:application/grpc --header te:trailers "http://localhost/csi.v1.$2" | tr -cd '[:print:]\n'
}

controller_grpc() {
  grpc /var/lib/kubelet/pods/*/volumes/kubernetes.io~empty-dir/socket/csi.sock "Controller/$1" "$2"
}

# troubleshoot FIRST LAST runs the lines of the troubleshooting page between these patterns, as they are written.
troubleshoot() {
  local recipe
  recipe=$(sed --quiet "/$1/,/$2/p" docs/guides/troubleshooting.md)
  env --chdir "$STATE" PATH="${BINARY%/*}:$PATH" bash -e -c "$recipe"
}

# in_bundle PATTERN prints the files of the support bundle whose names match.
in_bundle() {
  tar --extract --to-stdout --wildcards --file "$STATE/support.tar.gz" "$1"
}

test_bootstrap() {
  check "the Node is tainted, and has no providerID" \
    holds "node/$NODE" ".spec.providerID == null and any(.spec.taints[]; .key == \"$TAINT\")"
  quietly helm helm install vsphere-provider deploy/chart --namespace kube-system \
    --set image.repository=registry.lab.example/vsphere-provider --set controller.replicas=1 \
    --set "vcenters[0].server=$VCENTER" "${CREDENTIALS[@]}" --set-file caBundle.pem="$STATE/ca.pem" \
    --set 'controller.extraArgs={--node-deletion-grace=1s}'
  eventually "the controller's pod initialises the Node that it runs on" is_initialised "$NODE" "$NODE_UUID" "$NODE_IP"
  eventually "its probes pass" holds deployment/vsphere-provider '.status.readyReplicas == 1'
}

test_rbac() {
  register retired '{"spec": {"providerID": "vsphere://42000000-0000-4000-8000-000000000099"}}'
  eventually "it deletes a Node whose VM is gone" prints NotFound kubectl get node/retired
  check "it refuses metrics to a stranger" prints 401 \
    curl --silent --insecure --include --cert "$STATE/vcenter.pem" --key "$STATE/vcenter-key.pem" "https://$NODE_IP:10258/metrics"
  start_prometheus
  eventually "Prometheus scrapes it with a service account's token" has_data 'up == 1'
  check "RBAC has refused nothing" is_silent refused_requests
  # It reads a single Node only after losing a race to write it, and watches the Lease only as a standby.
  eventually "it has used every other permission" is_silent eval 'unused_permissions | sed "/^get nodes$/d; /^watch leases$/d"'
}

test_commands() {
  eventually "\`status\` reaches the pod through the API server" prints "1 initialised" "$BINARY" status
  eventually "\`check\` passes on the installed config" prints "Passed: 0 failures" "$BINARY" check
  check "\`support-bundle\` writes its archive" "$BINARY" support-bundle --file "$STATE/support.tar.gz"
  check "it has the pod's status" prints '"role": "leader"' eval 'in_bundle "*/status.json" | grep role'
  check "it has the pod's metrics" prints vsphere_ eval 'in_bundle "*/metrics.txt" | grep vsphere_'
  check "it has the pod's log" prints INFO eval 'in_bundle "*/controller.log" | grep INFO'
  in_bundle '*' >"$STATE/support.txt"
  check "it lacks the password" test "$(grep --count --fixed-strings "$VCENTER_PASSWORD" "$STATE/support.txt")" = 0
}

# The sidecars' images cannot be pulled, so curl makes their calls.
test_csi() {
  tag_datacenter 'zone; "a" \t #1' north-a
  tag_datacenter k8s-region north
  quietly helm helm upgrade vsphere-provider deploy/chart --namespace kube-system --reuse-values \
    --values tests/cluster/csi-values.yaml "${CREDENTIALS[@]}" --set "csi.node.extraArgs={--node-id=$NODE_UUID}"
  route_service --delete
  eventually "the node plugin reads its Node at apiServer.host, and reports its zone" \
    prints north-a grpc /var/lib/kubelet/plugins/vmdk.csi.vsphere-provider/csi.sock Node/NodeGetInfo ''
  check "the node plugin can be restarted" \
    kubectl --namespace kube-system rollout restart daemonset/vsphere-provider-node
  local writable_mount='\x1a\x06\x12\x00\x1a\x02\x08\x01'
  eventually "the controller creates a volume" \
    prints dynamic-books.vmdk controller_grpc CreateVolume "\\x0a\\x05books$writable_mount"
  # There is no such datastore, which gives the dashboard a failure to show.
  controller_grpc CreateVolume "\\x0a\\x01x$writable_mount\\x22\\x0e\\x0a\\x09datastore\\x12\\x01x" &>/dev/null || true
  # The log cannot be read until the kubelet has reported the container as started.
  eventually "the controller has no complaint about its config" is_silent config_warnings
  eventually "the survey has run" has_data vsphere_volume_orphans
  check "RBAC has still refused nothing" is_silent refused_requests
  route_service --append
}

test_monitoring() {
  create_vm worker-1 42000000-0000-4000-8000-000000000011 192.0.2.11
  register_tainted worker-1
  register_tainted no-vm
  eventually "a Node with no VM counts as stuck" has_data 'vsphere_nodes_stuck == 1'
  eventually "every metric in the alerts is served" is_silent metrics_not_served
  eventually "every query of the dashboard has data" is_silent queries_without_data
}

test_full_values() {
  # The Prometheus Operator's kinds are not installed, and nor is VolumeSnapshotClass.
  helm template full deploy/chart --namespace kube-system --values deploy/chart/ci/full-values.yaml \
    --api-versions snapshot.storage.k8s.io/v1 --set-json 'csi.snapshots.classes=[]' \
    --set monitoring.serviceMonitor.enabled=false,monitoring.rules.enabled=false >"$STATE/full.yaml"
  check "the API server takes the chart with everything on" \
    kubectl create --dry-run=server --validate=strict --warnings-as-errors --filename "$STATE/full.yaml"
}

test_manifest() {
  quietly helm helm uninstall vsphere-provider --namespace kube-system
  eventually "uninstalling removes the pods" holds pods '.items == []'
  create_vm worker-2 42000000-0000-4000-8000-000000000012 192.0.2.12
  register_tainted worker-2
  quietly kubectl kubectl create secret generic vsphere-cloud-secret \
    --from-literal "$VCENTER.username=$VCENTER_USER" --from-literal "$VCENTER.password=$VCENTER_PASSWORD"
  quietly kubectl kubectl create configmap vsphere-ca --from-file ca.crt="$STATE/ca.pem"
  quietly kubectl kubectl apply --filename deploy/manifest.yaml
  eventually "the plain manifest, with an existing Secret, initialises a Node" \
    is_initialised worker-2 42000000-0000-4000-8000-000000000012 192.0.2.12
  quietly kubectl kubectl delete node no-vm --ignore-not-found
  check "\`check\` passes on a copy of the pod's files" prints "Passed: 0 failures" troubleshoot '^copy=' '^rm '
  eventually "\`check\` passes in the pod" prints "Passed: 0 failures" troubleshoot ' exec deployment' --cloud-config
}

start_cluster
trap 'describe_cluster >"$SCRATCH/logs/cluster.log" 2>&1' EXIT
test_full_values
test_bootstrap
test_rbac
test_commands
test_csi
test_monitoring
test_manifest
trap - EXIT
