#!/usr/bin/env bash
# What the chart makes of good and bad values.
set -euo pipefail
cd "$(dirname "$0")/../.."

minimal=(--set image.repository=registry.lab.example/a --set 'vcenters[0].server=vc' --set existingSecret=login)
snapshot_crds=(--api-versions snapshot.storage.k8s.io/v1)
full=(--values deploy/chart/ci/full-values.yaml "${snapshot_crds[@]}")
volumes=("${minimal[@]}" --set csi.enabled=true)
take_over=(--values deploy/chart/ci/take-over-values.yaml)
vmwares_name=(--set csi.driverName=csi.vsphere.vmware.com)

render() {
  helm template release deploy/chart --namespace infra "$@" 2>&1
}

fail() {
  printf 'FAILED: %s\n' "$@" >&2
  exit 1
}

# refuses MESSAGE OPTION...
refuses() {
  local output
  output=$(render "${minimal[@]}" "${@:2}") && fail "it takes ${*:2}"
  [[ $output == *"$1"* ]] || fail "${*:2} does not get '$1'" "$output"
}

# renders TEXT OPTION...
renders() {
  local output
  output=$(render "${@:2}") && [[ $output == *"$1"* ]] && return
  fail "${*:2} does not give '$1'" "$output"
}

# omits TEXT OPTION...
omits() {
  local output
  output=$(render "${@:2}") && [[ $output != *"$1"* ]] && return
  fail "${*:2} gives '$1'" "$output"
}

refuses 'image.repository is required' --set image.repository=
refuses /image/repository --set image.repository=registry.lab.example/a:1.0
refuses "'replica' not allowed" --set controller.replica=1
refuses /controller/securePort --set controller.securePort=0
refuses /controller/extraArgs/0 --set 'controller.extraArgs={dry-run}'
refuses /vcenters/0/server --set 'vcenters[0].server=https://vc/sdk'
refuses /vcenters/0/server --set 'vcenters[0].server=vc:443'
refuses /vcenters/0/thumbprint --set 'vcenters[0].thumbprint=5D:1B'
refuses /vcenters/0/datacenters/0 --set-literal 'vcenters[0].datacenters[0]='$'a\n[Global]'
refuses 'want string' --set 'vcenters[0].password=1234'
refuses 'lists VC twice' --set 'vcenters[1].server=VC'
refuses 'vc has no credentials' --set existingSecret= --set 'vcenters[0].username=tom'
refuses 'beside existingSecret' --set 'vcenters[0].password=x'
refuses 'both pem and existingConfigMap' --set caBundle.pem=x,caBundle.existingConfigMap=y
refuses 'use --set-file' --set caBundle.pem=ca.pem
refuses 'holds a private key' --set 'caBundle.pem=-----BEGIN CERTIFICATE----- -----BEGIN PRIVATE KEY-----'
refuses 'both zone and region' --set config.labels.zone=k8s-zone
refuses /config/nodes/internalNetworkSubnetCidr --set config.nodes.internalNetworkSubnetCidr=192.0.2.1
refuses /config/nodes/externalNetworkSubnetCidr/1 --set 'config.nodes.externalNetworkSubnetCidr={192.0.2.0/24,lan}'
refuses /controller/httpAddress --set controller.httpAddress=:65536
refuses /csi/sidecars/attacher/image --set csi.sidecars.attacher.image=https://registry.lab.example/attacher
renders --http-address=:65535 "${minimal[@]}" --set controller.httpAddress=:65535
renders '" 192.0.2.0/24 , ,::ffff:192.0.2.0/120,"' "${minimal[@]}" \
  --set-literal 'config.nodes.internalNetworkSubnetCidr= 192.0.2.0/24 , ,::ffff:192.0.2.0/120,'
refuses /csi/driverName --set csi.driverName=my_driver
refuses 'several defaults (a, b)' \
  --set-json 'csi.storageClasses=[{"name": "a", "default": true}, {"name": "b", "default": true}]'
[[ $(render --set image.repository=a) == *'vcenters is empty'* ]] || fail "it takes an empty list of vCenters"

# shellcheck disable=SC2016
password='a"b\n$c'\''{{ d }} #e'
renders "password_0: \"$(printf %s "$password" | base64)\"" "${full[@]}"
renders "password_1: \"$(printf 0123 | base64)\"" "${full[@]}"
renders 'external-vm-network-name = "Public; #1 \\ \"DMZ\""' "${full[@]}"
renders 'internal-network-subnet-cidr = "192.0.2.0/24,2001:db8::/64"' "${full[@]}"
renders 'allowVolumeExpansion: false' "${full[@]}"
renders '"mirror.lab.example:5000/platform/vsphere-provider-node@sha256:0000' "${full[@]}"
renders '--kubelet-registration-path=/var/lib/k0s/kubelet/plugins/vmdk.csi.vsphere-provider/csi.sock' "${full[@]}"
renders 'alert: VSphereVCenterDown' "${full[@]}"
renders '"legendFormat": "{{vcenter}}"' "${full[@]}"
renders '"registry.lab.example/a-node:v2"' "${minimal[@]}" --set csi.enabled=true,image.tag=v2
renders 'insecure-flag = true' "${minimal[@]}" --set 'vcenters[0].insecure=true'
omits insecure "${minimal[@]}" --set 'vcenters[0].insecure=false'
omits 'kind: Secret' "${minimal[@]}"
omits persistentvolumes "${minimal[@]}"
omits '[secrets' "${full[@]}"
renders '- "--strict-topology"' "${minimal[@]}" --set csi.enabled=true
renders '"values":["north-a"]' "${full[@]}"

refuses /csi/newVolumes --set csi.newVolumes=fcd
refuses /csi/topologyLabels/0 --set 'csi.topologyLabels={zone}'
refuses 'needs csi.topologyKeys=vmware' --set csi.enabled=true --set 'csi.topologyLabels={a.example/zone}'
refuses 'needs csi.topologyLabels' --set csi.enabled=true,csi.topologyKeys=vmware,config.labels.zone=z,config.labels.region=r
refuses 'nothing to do' --set controller.nodes=false
refuses 'existingSecret is set beside csi.vmwareConfig' "${take_over[@]}"
refuses 'kubernetes-csi/external-snapshotter' --set csi.enabled=true,csi.snapshots.enabled=true
refuses --reset-then-reuse-values "${snapshot_crds[@]}" \
  --set csi.enabled=true,csi.snapshots.enabled=true,csi.sidecars.snapshotter=null

# Volumes that are paths need nothing of CNS, under either name.
for text in customresourcedefinitions vmware-system-csi snapshotter default-fstype resource-policy --new-volumes; do
  omits "$text" "${volumes[@]}"
  omits "$text" "${volumes[@]}" "${vmwares_name[@]}"
done
renders 'fsGroupPolicy: File' "${volumes[@]}" "${vmwares_name[@]}"
# This is what `helm upgrade --reuse-values` makes of a release that is older than these values.
older=controller.nodes=null$(printf ',csi.%s=null' newVolumes attachThroughCns namespace vmwareConfig topologyKeys \
  topologyLabels csiDriver snapshots sidecars.snapshotter node.affinity)
older+=$(printf ',%s=null' global fullnameOverride commonLabels controller.{affinity,topologySpreadConstraints} \
  monitoring.serviceMonitor.{relabelings,metricRelabelings} monitoring.rules.runbookUrl)
monitored=("${volumes[@]}" --set 'monitoring.serviceMonitor.enabled=true,monitoring.rules.enabled=true')
[[ $(render "${monitored[@]}" --set "$older") == "$(render "${monitored[@]}")" ]] ||
  fail "an older release's values render otherwise"

renders '- --new-volumes=cns' "${full[@]}"
renders '- --attach-through-cns' "${full[@]}"
renders '- --csi-namespace=kube-system' "${full[@]}"
renders 'fsGroupPolicy: ReadWriteOnceWithFSType' "${full[@]}"
renders '- "--default-fstype=ext4"' "${full[@]}"
renders 'external-snapshotter-leader-vmdk-csi-vsphere-provider]' "${full[@]}"
renders 'velero.io/csi-volumesnapshot-class: "true"' "${full[@]}"
renders 'deletionPolicy: Retain' "${full[@]}"
omits snapshot-orphan-sweep-interval "${full[@]}"
[[ $(render "${full[@]}" | grep --count -- --extra-create-metadata) == 2 ]] ||
  fail "the provisioner or the snapshotter does not pass on the claim's name"
[[ $(render "${full[@]}" | grep --count -- --kube-api-qps=100) == 4 ]] ||
  fail "a sidecar is held to its default rate of requests"

renders '- --cloud-config=/etc/cloud/csi-vsphere.conf' "${take_over[@]}"
renders 'secretName: "vsphere-config-secret"' "${take_over[@]}"
renders 'namespace: vmware-system-csi' "${take_over[@]}"
renders '- --controllers=-cloud-node,-cloud-node-lifecycle' "${take_over[@]}"
renders 'resources: [nodes], verbs: [get, list, watch]}' "${take_over[@]}"
for text in 'kind: CSIDriver' 'kind: StorageClass' 'kind: Secret' 'kind: ConfigMap' cloud-controller-manager --label-topology; do
  omits "$text" "${take_over[@]}"
done
zoned=("${take_over[@]}" --set 'csi.topologyLabels={topology.csi.vmware.com/k8s-region,topology.csi.vmware.com/k8s-zone}')
renders '- --topology-labels=topology.csi.vmware.com/k8s-region,topology.csi.vmware.com/k8s-zone' "${zoned[@]}"
renders '- --label-topology' "${zoned[@]}"
renders 'resources: [nodes], verbs: [get, list, watch, patch]}' "${zoned[@]}"
adopted=("${take_over[@]}" --set csi.csiDriver.create=true --show-only templates/csi-driver.yaml)
renders 'helm.sh/resource-policy: keep' "${adopted[@]}"
renders 'fsGroupPolicy: ReadWriteOnceWithFSType' "${adopted[@]}"
# A share that was mounted from a pod's own network hangs once that pod is gone.
renders 'hostNetwork: true' "${take_over[@]}" --show-only templates/csi-node.yaml

# counts NUMBER PATTERN OPTION...
counts() {
  local output found
  output=$(render "${@:3}") || fail "it refuses ${*:3}" "$output"
  found=$(grep --count --extended-regexp -- "$2" <<<"$output") || true
  ((found == $1)) || fail "${*:3} gives '$2' $found times, not $1"
}

# The Deployment and the DaemonSet each label their pods too. That leaves no common label over for a selector.
everything=$(render "${full[@]}")
objects=$(grep --count '^kind: ' <<<"$everything")
counts "$objects" '^    lab.example/cost-centre: "4711"$' "${full[@]}"
counts 2 '^        lab.example/cost-centre: "4711"$' "${full[@]}"
counts $((objects + 2)) lab.example/cost-centre "${full[@]}"
counts 1 'lab.example/team: pods' "${full[@]}" --set-json 'controller.podLabels={"lab.example/team": "pods"}'
omits 'component: other' "${full[@]}" --set-json 'controller.podLabels={"app.kubernetes.io/component": "other"}'
refuses 'which the chart sets itself' --set-json 'commonLabels={"app.kubernetes.io/name": "other"}'
refuses /commonLabels/team --set 'commonLabels.team=two words'
refuses 'two words' --set 'commonLabels.two words=a'

omits release-vsphere-provider "${full[@]}"
renders 'serviceAccountName: vsphere-node' "${full[@]}"
refuses /fullnameOverride --set fullnameOverride=My_Name
refuses /fullnameOverride --set "fullnameOverride=$(printf 'a%.0s' {1..51})"

counts "$(grep --count ' image: ' <<<"$everything")" ' image: "mirror.lab.example:5000/platform/' "${full[@]}"
renders '/platform/sig-storage/csi-attacher:' "${full[@]}"
for repository in team/a localhost/team/a registry:5000/team/a registry.lab.example/team/a; do
  renders 'image: "mirror.lab.example/team/a:v2"' "${minimal[@]}" \
    --set "global.imageRegistry=mirror.lab.example/,image.repository=$repository,image.tag=v2"
done
renders 'image: "mirror/attacher:v1.2"' "${volumes[@]}" --set global.imageRegistry=mirror,csi.sidecars.attacher.image=attacher:v1.2
renders 'image: "registry.lab.example/a:' "${minimal[@]}" --set global.anotherChartsKey=1
refuses /global/imageRegistry --set global.imageRegistry=https://mirror.lab.example

# The full values require either of two terms, and each must keep the pod on the control plane.
control_plane='key: node-role.kubernetes.io/control-plane$'
controller=("${full[@]}" --show-only templates/controller.yaml)
counts 2 "$control_plane" "${controller[@]}"
counts 2 '^ +- matchExpressions:$' "${controller[@]}"
counts 3 'key: lab.example/rack|key: metadata.name|podAntiAffinity' "${controller[@]}"
counts 0 "$control_plane" "${controller[@]}" --set controller.controlPlaneOnly=false
renders 'key: lab.example/rack' "${controller[@]}" --set controller.controlPlaneOnly=false
counts 1 "$control_plane" "${minimal[@]}" --set-json 'controller.affinity={"podAntiAffinity": {}}'
counts 2 "$control_plane|weight: 7" "${minimal[@]}" \
  --set-json 'controller.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution=[{"weight": 7, "preference": {}}]'
omits affinity: "${volumes[@]}" --set controller.controlPlaneOnly=false
renders 'key: lab.example/diskless' "${full[@]}" --show-only templates/csi-node.yaml
omits control-plane "${full[@]}" --show-only templates/csi-node.yaml
refuses "'nodeAfinity' not allowed" --set-json 'controller.affinity={"nodeAfinity": {}}'

renders '{"labelSelector":{"matchLabels":{"app.kubernetes.io/component":"controller",' "${controller[@]}"
spread='"maxSkew": 1, "topologyKey": "rack", "whenUnsatisfiable": "DoNotSchedule"'
renders '{"labelSelector":{"matchLabels":{"a":"b"}},"maxSkew":1,' "${minimal[@]}" \
  --set-json "controller.topologySpreadConstraints=[{$spread, \"labelSelector\": {\"matchLabels\": {\"a\": \"b\"}}}]"
refuses /controller/topologySpreadConstraints/0 --set 'controller.topologySpreadConstraints[0].maxSkew=1'

renders $'annotations:\n    lab.example/backup: nightly\n    storageclass.kubernetes.io/is-default-class: "true"' "${full[@]}"
refuses 'several defaults (a, b)' --set-json 'csi.storageClasses=[{"name": "a", "default": true},
  {"name": "b", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}]'
renders 'datastores: vmfs-red,vmfs-blue' "${full[@]}"
renders 'excluded-datastores = "vmfs-old,ISO images"' "${full[@]}"
refuses /config/workspace/excludedDatastores/0 --set-json 'config.workspace.excludedDatastores=["a,b"]'

renders $'      relabelings:\n        - replacement: harbour' "${full[@]}"
renders $'      metricRelabelings:\n        - action: drop' "${full[@]}"
omits elabelings "${monitored[@]}"
alerts=$(grep --count -- '- alert: ' deploy/chart/files/alerts.yaml)
counts "$alerts" 'runbook_url: "docs/guides/alerts.md#vsphere' "${monitored[@]}"
counts "$alerts" 'runbook_url: "https://wiki.lab.example/vsphere/alerts#vsphere' "${full[@]}"
refuses /monitoring/rules/runbookUrl --set 'monitoring.rules.runbookUrl=https://wiki.lab.example/a#b'

# Beside another cloud provider, it neither writes Nodes nor asks for that provider's Lease.
volumes_only=("${volumes[@]}" --set controller.nodes=false)
renders '- --controllers=-cloud-node,-cloud-node-lifecycle' "${volumes_only[@]}"
renders '- --csi-endpoint=' "${volumes_only[@]}" --show-only templates/controller.yaml
for text in 'watch, patch, delete]' nodes/status cloud-controller-manager; do
  renders "$text" "${volumes[@]}" --show-only templates/controller-rbac.yaml
  omits "$text" "${volumes_only[@]}" --show-only templates/controller-rbac.yaml
done

# Helm renames a subchart after its alias, and the job's name follows.
parent=$(mktemp --directory)
trap 'rm -rf "$parent"' EXIT
mkdir "$parent/charts"
cp --recursive deploy/chart "$parent/charts/vsphere-provider"
echo '{apiVersion: v2, name: platform, version: 1.0.0, dependencies: [{name: vsphere-provider, version: "*", alias: cloud}]}' \
  >"$parent/Chart.yaml"
{ echo cloud: && sed 's/^/  /' deploy/chart/ci/full-values.yaml; } >"$parent/values.yaml"
aliased=$(helm template release "$parent" "${snapshot_crds[@]}")
[[ $aliased == *'app.kubernetes.io/name: cloud'* && $aliased == *'up{job="cloud"}'* ]] ||
  fail "under an alias, the alerts look for another job"

# notes TEXT OPTION...
notes() {
  local output
  output=$(KUBECONFIG=/dev/null helm install release deploy/chart --dry-run=client "${@:2}" 2>&1) &&
    [[ ${output##*NOTES:} == *"$1"* ]] && return
  fail "the notes for ${*:2} lack '$1'" "${output##*NOTES:}"
}

notes 'exec deployment/release-vsphere-provider -- vsphere-provider check' "${minimal[@]}"
notes 'exec deployment/cloud -- ' "${minimal[@]}" --set fullnameOverride=cloud
notes --volumes=off "${minimal[@]}"
notes --csi-driver-name=csi.vsphere.vmware.com "${minimal[@]}" --set csi.enabled=true,csi.driverName=csi.vsphere.vmware.com
notes '=csi.vsphere.vmware.com --controllers=-cloud-node,-cloud-node-lifecycle --csi-namespace=' "${take_over[@]}"
notes 'Snapshots are off' "${take_over[@]}"
notes 'fsGroupPolicy File' "${volumes[@]}" --set csi.newVolumes=cns,csi.csiDriver.fsGroupPolicy=File

version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
renders "\"registry.lab.example/a:$version\"" "${minimal[@]}"
echo "The chart's values pass."
