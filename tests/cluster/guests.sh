# shellcheck shell=bash
# Nodes that are VMs. Each is a QEMU with VMware's serial number and a PVSCSI controller, into which vcsim plugs the
# disks of its VM. It emulates the processor, so that it needs no /dev/kvm.

# The last part of each one's address and UUID.
declare -A GUESTS=([worker-a]=21 [worker-b]=22)

guest_address() {
  echo "192.0.2.${GUESTS[$1]}"
}

guest_uuid() {
  echo "42000000-0000-4000-8000-0000000000${GUESTS[$1]}"
}

vm_id() {
  vcsim_control find "\"$1\"" | jq --raw-output .id
}

# in_guest NODE SCRIPT
in_guest() {
  local connection output
  exec {connection}<>"/dev/tcp/$(guest_address "$1")/23" || return
  printf '(set -e; %s) </dev/null 2>&1; echo "status $?"; exit\n' "$2" >&"$connection"
  output=$(timeout "$PATIENCE" cat <&"$connection")
  exec {connection}>&-
  printf %s "${output%status *}"
  [[ $output == *"status 0" ]]
}

write_guest_settings() {
  kubectl config view --flatten >etc/kubeconfig
  echo 'root:x:0:0::/root:/bin/sh' >etc/passwd
  echo '127.0.0.1 localhost' >etc/hosts
  touch etc/{fstab,resolv.conf}
  openssl rand -hex 16 >etc/machine-id
  # A pod gets an address, but reaches only its own Node.
  echo '{"cniVersion": "0.4.0", "name": "pods", "type": "ptp", "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}' \
    >etc/cni/net.d/pods.conf
  cat >etc/containerd.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "docker.io/local/pause:latest"
disable_apparmor = true
cni.bin_dir = "/usr/lib/cni"
END
  cat >etc/kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
# Making a key of its own would take an emulated processor many seconds.
tlsCertFile: /etc/api.pem
tlsPrivateKeyFile: /etc/api-key.pem
featureGates: {CSIVolumeHealth: true}
# These decide how soon it grows a filesystem, and how soon it asks for a volume's condition.
syncFrequency: 15s
volumeStatsAggPeriod: 15s
makeIPTablesUtilChains: false
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
END
  cp "$STATE"/api{,-key}.pem etc/
}

# This machine's containerd unpacks the images into the guest's files, many times faster than the guest would.
import_guest_images() {
  local socket=/run/import/containerd.sock archive
  printf '%s\n' 'version = 2' 'disabled_plugins = ["io.containerd.grpc.v1.cri"]' >"$STATE/import.toml"
  start import containerd --config "$STATE/import.toml" --root "$1/var/lib/containerd" --state /run/import --address "$socket"
  eventually "a containerd for the guests' images answers" ctr --address "$socket" version
  for archive in "$SCRATCH"/guest-images/*.tar; do
    quietly ctr ctr --address "$socket" --namespace k8s.io images import "$archive"
  done
  stop import TERM
}

make_root_disk() {
  local root=$STATE/guest-root
  cp --archive .tools/guest "$root"
  mkdir -p "$root"/{etc/cni/net.d,usr/local/bin,var/log}
  cp .tools/kubernetes/bin/kubelet "$root/usr/local/bin/"
  cp tests/cluster/guest-init.sh "$root/init"
  (cd "$root" && write_guest_settings)
  import_guest_images "$root"
  quietly mkfs mkfs.ext4 -d "$root" "$STATE/root.raw" 4G
  rm -rf "$root"
}

# The kernel gives up its defences for speed. Without norandmaps, QEMU translates a program anew each time it runs.
power_on() {
  local number=${GUESTS[$1]} monitor=$STATE/$1.qmp
  rm -f "$monitor"
  start "$1" qemu-system-x86_64 -accel tcg -m 2048 -nodefaults -display none -serial stdio -no-reboot \
    -uuid "$(guest_uuid "$1")" -smbios "type=1,serial=VMware-42 00 00 00 00 00 40 00-80 00 00 00 00 00 00 $number" \
    -kernel .tools/guest/boot/vmlinuz-* \
    -append "root=/dev/nvme0n1 rootwait rw init=/init console=ttyS0 quiet panic=-1 no_timer_check tsc=reliable \
      mitigations=off norandmaps init_on_alloc=0 transparent_hugepage=never \
      net.ifnames=0 NODE_NAME=$1 NODE_ADDRESS=$(guest_address "$1")" \
    -drive "if=none,id=root,format=raw,cache=unsafe,file=$STATE/$1.raw" -device nvme,drive=root,serial=root \
    -netdev "tap,id=network,ifname=$1,script=no,downscript=no" \
    -device "virtio-net-pci,netdev=network,romfile=,mac=00:50:56:00:00:$number" \
    -device virtio-rng-pci -device pvscsi,id=scsi0 -qmp "unix:$monitor,server=on,wait=off"
  eventually "$1 is powered on" test -S "$monitor"
  quietly vcsim vcsim_control connect-guest "{\"vm\": \"$(vm_id "$1")\", \"monitor\": \"$monitor\"}"
}

cut_power() {
  stop "$1" KILL
}

start_guests() {
  local node
  mkdir /run/tgtd
  start tgtd tgtd --foreground --nr_iothreads 2 --iscsi portal=127.0.0.1:3260
  make_root_disk
  eventually "tgtd answers" tgtadm --mode system --op show
  ip link add vm-network up type bridge
  ip link set peer0 master vm-network
  for node in "${!GUESTS[@]}"; do
    ip tuntap add "$node" mode tap
    ip link set "$node" up master vm-network
    cp --sparse=always "$STATE/root.raw" "$STATE/$node.raw"
    create_vm "$node" "$(guest_uuid "$node")" "$(guest_address "$node")"
    power_on "$node"
  done
}

# withhold_disks NODE [UUID...]
withhold_disks() {
  quietly vcsim vcsim_control withhold-disks \
    "$(jq --null-input --arg vm "$(vm_id "$1")" '{$vm, uuids: $ARGS.positional}' --args "${@:2}")"
}

# serve_share NODE DIRECTORY stands in for vSAN's file service with the guest's own NFS server.
serve_share() {
  quietly nfs in_guest "$1" "
    mkdir -p /srv/nfs$2 /var/lib/nfs/v4recovery
    touch /var/lib/nfs/etab
    modprobe nfsd
    mount -t nfsd nfsd /proc/fs/nfsd
    exportfs -i -o rw,fsid=0,no_root_squash,no_subtree_check 192.0.2.0/24:/srv/nfs
    rpc.mountd --no-nfs-version 3
    rpc.nfsd --no-nfs-version 3 --grace-time 10 2"
}
