# shellcheck shell=bash
# A one-Node cluster of real parts, whose kubelet waits for a cloud provider, and the vCenter that it runs in.

NODE=control-plane
NODE_IP=192.0.2.10
NODE_UUID=42000000-0000-4000-8000-000000000010
VCENTER=vc-a.lab.example
VCENTER_USER='ORCHARD\tom'
# shellcheck disable=SC2016
VCENTER_PASSWORD='a"b\n$c$(HOME){{ d }} #e'
# shellcheck disable=SC2034
CREDENTIALS=(--set-literal "vcenters[0].username=$VCENTER_USER" --set-literal "vcenters[0].password=$VCENTER_PASSWORD")
SERVICE_IP=10.96.0.1
STATE=$SCRATCH/cluster
export KUBECONFIG=$STATE/kubeconfig

# Does kube-proxy's work for the `kubernetes` Service: `route_service --append` or `--delete`.
route_service() {
  iptables --table nat "$1" OUTPUT --destination "$SERVICE_IP" --protocol tcp --dport 443 \
    --jump DNAT --to-destination "$NODE_IP:6443"
}

start_network() {
  hostname "$NODE"
  ip link set lo up
  ip link add eth0 type veth peer name peer0
  ip address add "$NODE_IP/24" dev eth0
  ip link set peer0 up
  ip link set eth0 up
  ip route add default dev eth0
  route_service --append
  printf '%s\n' '127.0.0.1 localhost' "127.0.0.2 $VCENTER" >/etc/hosts
  echo 'nameserver 127.0.0.1' >/etc/resolv.conf
}

certify() {
  quietly openssl openssl req -x509 -newkey rsa:2048 -noenc -days 1 "$@"
}

# issue NAME ALTERNATIVE_NAMES
issue() {
  certify -subj "/CN=$1" -keyout "$1-key.pem" -out "$1.pem" -CA ca.pem -CAkey ca-key.pem \
    -addext basicConstraints=CA:FALSE -addext "subjectAltName=$2"
}

write_credentials() {
  certify -subj /CN=ca -keyout ca-key.pem -out ca.pem
  issue api "IP:$SERVICE_IP,IP:$NODE_IP"
  local token
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >tokens.csv
  quietly kubectl kubectl config set-cluster test --server "https://$NODE_IP:6443" --certificate-authority ca.pem --embed-certs
  quietly kubectl kubectl config set-credentials admin --token "$token"
  quietly kubectl kubectl config set-context test --cluster test --user admin --namespace kube-system
  quietly kubectl kubectl config use-context test
}

start_control_plane() {
  cat >audit-policy.yaml <<END
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Metadata, userGroups: ["system:serviceaccounts"]}]
END
  start etcd etcd
  eventually "etcd is ready" grep --line-regexp ready "$SCRATCH/logs/etcd.log"
  start kube-apiserver kube-apiserver --etcd-servers unix://etcd:0 --advertise-address "$NODE_IP" \
    --service-cluster-ip-range 10.96.0.0/24 --tls-cert-file api.pem --tls-private-key-file api-key.pem \
    --token-auth-file tokens.csv --authorization-mode RBAC --allow-privileged \
    --service-account-issuer https://kubernetes.default.svc --service-account-key-file api-key.pem \
    --service-account-signing-key-file api-key.pem --kubelet-preferred-address-types InternalIP \
    --audit-policy-file audit-policy.yaml --audit-log-path audit.log
  eventually "the API server is ready" kubectl get --raw /readyz
  start kube-controller-manager kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false \
    --secure-port 0 --root-ca-file ca.pem --service-account-private-key-file api-key.pem \
    --flex-volume-plugin-dir "$PWD/flex-volumes"
  start kube-scheduler kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
}

start_node() {
  mkdir -p cni kubelet /var/lib/kubelet
  mount --bind kubelet /var/lib/kubelet
  mount --make-rshared /var/lib/kubelet
  cat >containerd.toml <<END
version = 2
root = "$PWD/containerd"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "docker.io/local/pause:latest"
restrict_oom_score_adj = true
disable_apparmor = true
cni.conf_dir = "$PWD/cni"
END
  start containerd containerd --config containerd.toml
  eventually "containerd answers" ctr version
  quietly ctr ctr --namespace k8s.io images import "$SCRATCH/images.tar"

  cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
oomScoreAdj: 0
volumePluginDir: $PWD/flex-volumes
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
# With no network plugin the Node stays not ready, as it is while a cluster is being set up.
registerWithTaints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]
END
  start kubelet kubelet --config kubelet.yaml --kubeconfig "$KUBECONFIG" --cloud-provider external
  eventually "the kubelet registers its Node" kubectl label node "$NODE" node-role.kubernetes.io/control-plane=
}

# holds OBJECT JQ_FILTER
holds() {
  local object
  object=$(kubectl get "$1" --output json) || return
  jq --exit-status "$2" <<<"$object" || { jq --compact-output '{spec, status}' <<<"$object" && false; }
}

refused_requests() {
  jq --raw-output 'select(.responseStatus.code == 403) | "\(.user.username) \(.verb) \(.requestURI)"' "$STATE/audit.log"
}

# vcsim_control OPERATION JSON
vcsim_control() {
  curl --silent --show-error --fail-with-body --cacert "$STATE/ca.pem" "https://$VCENTER/control/$1" --data "$2"
}

# create_vm NAME UUID ADDRESS
create_vm() {
  quietly vcsim vcsim_control create-vms "$(
    jq --null-input --arg name "$1" --arg uuid "$2" --arg ip "$3" '[{
      $name, $uuid, guestID: "ubuntu64Guest", cpus: 2, memoryMB: 4096, diskUUIDEnabled: true, bootController: "pvscsi",
      state: {power: "poweredOn", guest: {hostName: $name, nics: [
        {network: "VM Network", deviceConfigID: 4000, addresses: [{$ip}]}]}}}]'
  )"
}

# tag_datacenter CATEGORY TAG
tag_datacenter() {
  quietly vcsim vcsim_control tag \
    "$(vcsim_control find '"DC0"' | jq --arg category "$1" --arg tag "$2" '{object: ., $category, $tag}')"
}

start_vcenter() {
  issue vcenter "DNS:$VCENTER"
  start vcsim env TMPDIR="$STATE" vcsim -l 127.0.0.2:443 -tlscert vcenter.pem -tlskey vcenter-key.pem -vm 0 \
    -control -strict-storage -username "$VCENTER_USER" -password "$VCENTER_PASSWORD"
  eventually "vcsim answers" vcsim_control find '"DC0"'
  create_vm "$NODE" "$NODE_UUID" "$NODE_IP"
}

start_cluster() {
  mkdir "$STATE"
  pushd "$STATE" >/dev/null || exit
  start_network
  write_credentials
  start_control_plane
  start_node
  start_vcenter
  popd >/dev/null || exit
}
