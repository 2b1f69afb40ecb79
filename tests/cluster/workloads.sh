# shellcheck shell=bash
# Claims, and the pods that use them. A pod has each claim at /volumes/<claim>.

create() {
  quietly kubectl kubectl create --filename -
}

# claim NAME CLASS SIZE [JQ_OBJECT], where the object is added to the spec.
claim() {
  jq --null-input --arg name "$1" --arg class "$2" --arg size "$3" '{
    apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: {$name},
    spec: ({storageClassName: $class, accessModes: ["ReadWriteOnce"], resources: {requests: {storage: $size}}}
      + '"${4-null}"')}'
}

disk_path() {
  echo "[LocalDS_0] kubevols/$1.vmdk"
}

# existing_disk NAME JQ_OBJECT makes a blank disk of 64 MiB, and prints a PV and a claim for it. The object is the
# PV's source, in which $path is the disk's path.
existing_disk() {
  local path
  path=$(disk_path "$1")
  quietly vcsim vcsim_control create-disk "{\"file\": {\"path\": \"$path\"}, \"bytes\": $((64 << 20))}"
  jq --null-input --arg name "$1" --arg path "$path" '{
    apiVersion: "v1", kind: "PersistentVolume", metadata: {$name},
    spec: ({capacity: {storage: "64Mi"}, accessModes: ["ReadWriteOnce"], claimRef: {namespace: "kube-system", $name}}
      + '"$2"')}'
  claim "$1" "" 64Mi "{volumeName: \"$1\"}"
}

# pod NAME NODE CLAIM..., where a claim whose name ends in "block" is a raw device.
pod() {
  jq --null-input --arg name "$1" --arg node "$2" '$ARGS.positional as $claims | {
    apiVersion: "v1", kind: "Pod", metadata: {$name},
    spec: {
      nodeSelector: {"kubernetes.io/hostname": $node}, hostNetwork: true, dnsPolicy: "Default",
      automountServiceAccountToken: false, terminationGracePeriodSeconds: 1,
      volumes: [$claims[] | {name: ., persistentVolumeClaim: {claimName: .}}],
      containers: [{
        name: "shell", image: "local/pause", imagePullPolicy: "Never",
        volumeMounts: [$claims[] | select(endswith("block") | not) | {name: ., mountPath: "/volumes/\(.)"}],
        volumeDevices: [$claims[] | select(endswith("block")) | {name: ., devicePath: "/volumes/\(.)"}]}]}}' --args "${@:3}"
}

# reaches CONDITION OBJECT... waits on one watch, which takes less from the guests than asking again and again.
reaches() {
  kubectl wait --timeout "${PATIENCE}s" --for "$@"
}

runs() {
  reaches condition=Ready "${@/#/pod/}"
}

are_bound() {
  reaches 'jsonpath={.status.phase}=Bound' "${@/#/pvc/}"
}

remove() {
  kubectl delete --timeout "${PATIENCE}s" "$@"
}

nothing_is_attached() {
  holds volumeattachments "all(.items[]; .spec.nodeName != \"$1\")"
}

# volume_of CLAIM JQ_FILTER
volume_of() {
  kubectl get pv --output json | jq --raw-output --arg claim "$1" ".items[] | select(.spec.claimRef.name == \$claim) | $2"
}

events_of() {
  kubectl events --for "$1" --output json | jq --raw-output '.items[].message'
}

# The same bytes for the same word, and others for another: nearly 1 MiB, so that they fill blocks of their own.
# A raw device holds them at its start, and a filesystem in the file `data`.
# shellcheck disable=SC2016
DATA_FUNCTIONS='
  data() { seq --format "$1 %.0f" 1000; head --bytes 900000 /dev/zero | tr "\0" x; echo "$1"; }
  file() { if [ -b "$1" ]; then echo "$1"; else echo "$1/data"; fi; }
  write() { data "$2" | dd of="$(file "$1")" bs=1M iflag=fullblock conv=fsync status=none; }
  has() { data "$2" >/tmp/data; cmp --bytes "$(stat --format %s /tmp/data)" /tmp/data "$(file "$1")"; }
  has_mib() { size=$(df --block-size 1M --output=size "$1" | tail --lines 1); echo "$1: $size MiB"; [ "$size" -ge "$2" ]; }
  has_type() { findmnt --types "$2" --mountpoint "/volumes/$1"; }'

# in_pod POD SCRIPT runs it in /volumes, with the functions above.
in_pod() {
  timeout "$PATIENCE" kubectl exec "$1" -- sh -e -c "$DATA_FUNCTIONS; cd /volumes; $2"
}
