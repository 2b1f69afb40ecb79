# shellcheck shell=bash
# shellcheck disable=SC2016 # The scripts in single quotes run in a guest or a pod.
# What only a real guest can do to the node plugin. The two guests take their faults at the same time.

data_file() {
  vcsim_control data-file "{\"path\": \"$(disk_path "$1")\"}" | jq --raw-output .
}

disk_uuid() {
  vcsim_control find-disk "{\"path\": \"$(disk_path "$1")\"}" | jq --raw-output .uuid
}

# filled_disk NAME TYPE [SIZE] is an existing_disk that has a filesystem with its name as data. Its PV says ext4.
filled_disk() {
  local files=$STATE/files-$1
  existing_disk "$1" "{csi: {driver: \"csi.vsphere.vmware.com\", volumeHandle: \$path, fsType: \"ext4\"}}"
  mkdir "$files"
  sh -c "$DATA_FUNCTIONS; write $files $1"
  quietly mkfs mke2fs -t "$2" -d "$files" "$(data_file "$1")" "${3-64M}"
}

# damage DISK DEBUGFS_COMMAND also marks the filesystem, as the kernel does when it meets an error.
damage() {
  printf '%s\n' "$2" 'set_super_value state 3' | quietly debugfs debugfs -w -f - "$(data_file "$1")"
}

superblock_has() {
  dumpe2fs -h "$(data_file "$1")" | grep --extended-regexp "$2"
}

# The kubelet asks the plugin for each volume's condition.
is_reported_abnormal() {
  curl --silent --insecure "https://$(guest_address "$1"):10250/metrics" |
    grep "^kubelet_volume_stats_health_status_abnormal.*\"$2\"} $3$"
}

test_unusual_disks() {
  {
    filled_disk late ext4
    filled_disk ext2 ext2
    filled_disk ext3 ext3
    filled_disk grown ext4 32M
    filled_disk dirty ext4
    filled_disk damaged ext4
    claim small-xfs xfs 16Mi
  } | create
  withhold_disks worker-a "$(disk_uuid late)"
  pod survivor worker-a late ext2 ext3 grown dirty damaged small-xfs | create
  eventually "the kubelet stages the other disks while one has yet to appear" \
    in_guest worker-a '[ "$(grep -c globalmount /proc/mounts)" -ge 3 ]'
  withhold_disks worker-a
  check "a pod starts once its late disk has appeared" runs survivor
  check "ext2 and ext3 are mounted, though their PVs say ext4" in_pod survivor 'has late late; has ext2 ext2; has ext3 ext3'
  check "a disk that grew elsewhere has its filesystem grown" in_pod survivor 'has grown grown; has_mib grown 48'
  check "a claim that is too small for xfs has been rounded up" in_pod survivor 'has_type small-xfs xfs; write small-xfs a'
}

test_pulled_disk() {
  { filled_disk pulled ext4 && pod first worker-a pulled; } | create
  check "a pod starts with a disk that is to be pulled" runs first
  eventually "the kubelet reports the volume as healthy" is_reported_abnormal worker-a pulled 0
  withhold_disks worker-a "$(disk_uuid pulled)"
  eventually "the kubelet reports it as abnormal once its disk is pulled" is_reported_abnormal worker-a pulled 1
  withhold_disks worker-a
  pod second worker-a pulled | create
  check "a second pod starts once the disk is back, while the first holds the dead mount" runs second
  check "it reads and writes the disk" in_pod second 'has pulled pulled; write pulled again'
  check "both pods end" remove pod first second
}

test_power_cut() {
  check "a pod writes, and leaves its filesystems mounted" in_pod survivor 'write dirty monday; write damaged monday'
  quietly guest in_guest worker-a 'sync -f /'
  cut_power worker-a
  check "the power cut has left a journal to replay" superblock_has dirty needs_recovery
  quietly debugfs e2fsck -p -E journal_only "$(data_file damaged)"
  damage damaged 'set_inode_field /data links_count 7'
  power_on worker-a
  eventually "the pod starts again, with what it wrote before the power cut" in_pod survivor \
    'has dirty monday; has damaged monday'
  check "the damaged filesystem was repaired before it was mounted" in_pod survivor '[ "$(stat --format %h damaged/data)" = 1 ]'
}

test_ruined_filesystem() {
  filled_disk ruined ext4 | create
  damage ruined 'clri <2>'
  local identity
  identity=$(superblock_has ruined '^Filesystem UUID')
  pod hopeful worker-b ruined | create
  eventually "a filesystem that needs a person is refused, and the pod's events say what to run" \
    prints e2fsck events_of pod/hopeful
  check "it has not been formatted" superblock_has ruined "$identity"
  check "the pod ends" remove pod hopeful
  eventually "its disk is detached" nothing_is_attached worker-b
}

# Without its message ring, the guest's driver notices neither a new disk nor a removed one.
test_unannounced_disks() {
  local disk
  quietly guest in_guest worker-b 'modprobe --remove vmw_pvscsi; modprobe vmw_pvscsi use_msg=0'
  { filled_disk unannounced ext4 && filled_disk successor ext4; } | create
  # Each takes the SCSI address that the one before it has left.
  for disk in unannounced successor; do
    pod "$disk" worker-b "$disk" | create
    check "a pod starts with the $disk disk, of which the guest was not told" runs "$disk"
    check "it reads that disk and no other" in_pod "$disk" "has $disk $disk"
    check "the pod ends" remove pod "$disk"
    eventually "its disk is detached" nothing_is_attached worker-b
  done
}

test_disk_faults() {
  local other_guest
  (test_ruined_filesystem; test_unannounced_disks) &
  other_guest=$!
  test_unusual_disks
  test_pulled_disk
  wait "$other_guest"
  test_power_cut
}
