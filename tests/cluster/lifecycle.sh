# shellcheck shell=bash
# The life of volumes of one kind, `path` or `cns`. Starting a container in a guest is slow, so one pod has them all.

# shellcheck disable=SC2016
IN_TREE='{vsphereVolume: {volumePath: $path, fsType: "ext4"}}'

# grow CLAIM SIZE
grow() {
  quietly kubectl kubectl patch pvc "$1" --patch "{\"spec\": {\"resources\": {\"requests\": {\"storage\": \"$2\"}}}}"
}

take_snapshot() {
  create <<END
apiVersion: snapshot.storage.k8s.io/v1
kind: VolumeSnapshot
metadata: {name: monday}
spec: {volumeSnapshotClassName: vsphere, source: {persistentVolumeClaimName: ext4}}
END
  check "$1: a snapshot is taken" reaches 'jsonpath={.status.readyToUse}=true' volumesnapshot/monday
}

make_copies() {
  {
    claim restored immediate 128Mi '{dataSource: {apiGroup: "snapshot.storage.k8s.io", kind: "VolumeSnapshot", name: "monday"}}'
    claim cloned immediate-xfs 640Mi '{dataSource: {kind: "PersistentVolumeClaim", name: "xfs"}}'
  } | create
  check "$1: the snapshot is restored, and a volume is cloned" are_bound restored cloned
}

create_share() {
  claim share immediate 64Mi '{accessModes: ["ReadWriteMany"]}' | create
  check "cns: a ReadWriteMany claim is bound" are_bound share
  serve_share worker-a "/vsanfs/$(volume_of share '.spec.csi.volumeHandle | ltrimstr("file:")')"
}

test_writing() {
  local kind=$1 handle='^\\[.*\\.vmdk$'
  [[ $kind == path ]] || handle='^[-0-9a-f]{36}$'
  {
    claim ext4 vsphere 64Mi
    claim xfs xfs 320Mi
    claim block vsphere 16Mi '{volumeMode: "Block"}'
    existing_disk "$kind-in-tree" "$IN_TREE"
    pod writer worker-a "${@:2}"
  } | create
  check "$kind: a pod starts with ${*:2}" runs writer
  check "$kind: the new volumes are of that kind" holds pv \
    "[.items[].spec.csi.volumeHandle // empty | select(test(\"$handle\"))] | length == 3"
  check "$kind: it writes to each" in_pod writer \
    "has_type ext4 ext4; has_type xfs xfs; [ -b block ]; for each in ${*:2}; do write \$each \$each; done"
}

test_growth() {
  grow ext4 128Mi
  grow xfs 480Mi
  grow block 32Mi
  eventually "$1: the claims grow while in use" holds pvc \
    '[.items[] | {(.metadata.name): .status.capacity.storage}] | add | [.ext4, .xfs, .block] == ["128Mi", "480Mi", "32Mi"]'
  check "$1: the pod sees ext4, xfs and the raw device grown" in_pod writer \
    "has_mib ext4 100; has_mib xfs 400; [ \$(blockdev --getsize64 block) = $((32 << 20)) ]"
}

test_restarts() {
  check "$1: all of the chart's pods are deleted" remove pods --selector app.kubernetes.io/instance=vsphere-provider
  eventually "$1: new ones take their places" holds pods '[.items[] | select(.metadata.name | startswith("vsphere-provider"))
    | .status.conditions[]? | select(.type == "Ready" and .status == "True")] | length == 3'
  check "$1: the volumes have stayed in use" in_pod reader 'for each in *; do write "$each" friday; has "$each" friday; done'
}

disks_of_claims() {
  vcsim_control list-disks '{}' | jq --raw-output '.[].path | select(test("worker-|control-plane|in-tree") | not)'
}

test_deletion() {
  check "$1: the new plugin unmounts what the old one mounted" remove pod reader
  eventually "$1: the disks are detached" nothing_is_attached worker-b
  check "$1: the snapshot is deleted" remove volumesnapshot monday
  quietly kubectl remove pvc --all
  quietly kubectl remove pv "$1-in-tree"
  eventually "$1: the PVs go with their claims" holds pv '.items == []'
  check "$1: so do the disks" is_silent disks_of_claims
}

test_lifecycle() {
  local kind=$1 claims=(ext4 xfs block "$1-in-tree")
  if [[ $kind == cns ]]; then
    create_share
    claims+=(share)
  fi
  test_writing "$kind" "${claims[@]}"
  test_growth "$kind"

  # Only a CNS volume can be copied while it is attached.
  if [[ $kind == cns ]]; then
    take_snapshot cns
    check "cns: the pod writes on after the snapshot" in_pod writer 'touch ext4/later; sync ext4/later'
    make_copies cns
    pod sharer worker-b share | create
    check "cns: a pod on the other Node starts with the share" runs sharer
    check "cns: it reads the first pod's data over NFS, and answers" in_pod sharer \
      'has_type share nfs4; has share share; touch share/answer'
    eventually "cns: the first pod sees the answer" in_pod writer '[ -e share/answer ]'
    check "cns: the pods end" remove pod writer sharer
  else
    check "path: the pod ends" remove pod writer
    eventually "path: its disks are detached" nothing_is_attached worker-a
    take_snapshot path
    make_copies path
  fi

  pod reader worker-b "${claims[@]}" restored cloned | create
  check "$kind: a pod on the other Node starts with the volumes and the copies" runs reader
  check "$kind: it reads what was written" in_pod reader "for each in ${claims[*]}; do has \$each \$each; done"
  check "$kind: the copies have their sources' data as it was, and the clone has its own size" in_pod reader \
    'write ext4 tuesday; write xfs tuesday; has restored ext4; [ ! -e restored/later ]; has cloned xfs; has_mib cloned 560'
  test_restarts "$kind"
  test_deletion "$kind"
}
