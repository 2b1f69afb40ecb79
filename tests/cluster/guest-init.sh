#!/bin/bash
# The first process of a Node in QEMU. The kernel's command line gives it NODE_NAME and NODE_ADDRESS.
set -eu
# BusyBox's programs are in /bin, and fill in for those that Debian's packages did not bring.
export PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t tmpfs tmpfs /run
mount -t devtmpfs devtmpfs /dev
mkdir -p /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
mount --make-rshared /

/lib/systemd/systemd-udevd --daemon --resolve-names=never
modprobe --all virtio_pci virtio_net sd_mod vmw_pvscsi overlay loop veth

hostname "$NODE_NAME"
ip link set lo up
ip address add "$NODE_ADDRESS/24" dev eth0
ip link set eth0 up
ip route add default dev eth0

# The tests' way in. Only the stage's own network namespace can reach it.
busybox nc -ll -p 23 -e /bin/bash &

# Memory is cheaper here than collecting garbage.
export GOGC=400
containerd --config /etc/containerd.toml &>>/var/log/containerd.log &
until [[ -S /run/containerd/containerd.sock ]]; do sleep 1; done
# As systemd would, start the kubelet again if it ends.
while true; do
  kubelet --config /etc/kubelet.yaml --kubeconfig /etc/kubeconfig --cloud-provider external \
    --node-labels lab.example/emulated=true --housekeeping-interval 1m &>>/var/log/kubelet.log || sleep 1
done
