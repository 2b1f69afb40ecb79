#!/usr/bin/env bash
# Gathers the controller image's whole filesystem from a Debian system: `assemble-root.sh DIRECTORY`.
set -euo pipefail
root=$1
# bash is there for OpenShift, which starts the controller through it.
programs=(/usr/bin/vsphere-provider /bin/bash)
packages=(bash ca-certificates libc6 libgcc-s1 libtinfo6)

mkdir -p "$root"/{etc/ssl/certs,usr/bin,var/lib/dpkg/status.d}
ln -s usr/bin "$root/bin"
cp "${programs[@]}" "$root/usr/bin/"
ln -s bash "$root/usr/bin/sh"
ln -s vsphere-provider "$root/usr/bin/vsphere-cloud-controller-manager"
ldd "${programs[@]}" | grep --only-matching --perl-regexp '/\S+(?= \(0x)' | sort --unique |
  xargs cp --dereference --parents --target-directory "$root"

# OpenShift mounts the cluster's own roots over this file, and Debian's path is the one that is read.
roots=/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem
install -D --mode 644 /etc/ssl/certs/ca-certificates.crt "$root$roots"
ln -s "$roots" "$root/etc/ssl/certs/ca-certificates.crt"

printf '%s\n' root:x:0:0::/:/bin/sh vsphere-provider:x:1001:1001::/:/bin/sh >"$root/etc/passwd"
printf '%s\n' root:x:0: vsphere-provider:x:1001: >"$root/etc/group"

# Vulnerability scanners know an image's contents by these records.
cp --dereference /etc/{os-release,debian_version} "$root/etc/"
for package in "${packages[@]}"; do
  dpkg-query --status "$package" >"$root/var/lib/dpkg/status.d/$package"
  cp --dereference --parents "/usr/share/doc/$package/copyright" "$root"
done

# A library that is missing or too old fails the build, not the pod.
chroot "$root" /bin/bash -c '/bin/vsphere-cloud-controller-manager --version'
