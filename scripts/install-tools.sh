#!/usr/bin/env bash
# Installs pinned tools under .tools: `install-tools.sh bed`, `test`, `chart`, `cluster`, `guests`,
# `conformance` or `lint`.
# A step runs again only when its recipe, which holds its pins, or its sources change.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/.tools

require() {
  command -v "$1" >/dev/null || fail "$1 is missing. Install $2 and try again."
}

fail() {
  echo "error: $1" >&2
  exit 1
}

# step RECIPE PRODUCT [SOURCE...]
step() {
  local recipe=$1 product=$tools/$2 stamp=$tools/stamps/$1 digest
  shift 2
  digest=$({ declare -f "$recipe"; cat /dev/null "$@"; } | sha256sum)
  if [[ -e $product && -f $stamp && $(<"$stamp") == "$digest" ]]; then
    return
  fi
  echo "${recipe//_/ }" >&2
  "$recipe"
  echo "$digest" >"$stamp"
}

fetch_micromamba() {
  local platform=linux-64 releases=https://github.com/mamba-org/micromamba-releases/releases
  [[ $(uname -m) == aarch64 ]] && platform=linux-aarch64
  require curl "curl or micromamba"
  curl --fail --silent --show-error --location --output "$tools/bin/micromamba" \
    "$releases/download/2.9.0-0/micromamba-$platform"
  chmod +x "$tools/bin/micromamba"
}

# from_conda_forge DIRECTORY PROGRAMS PACKAGE...
from_conda_forge() {
  local directory=$1 programs=$2 micromamba program
  shift 2
  if ! micromamba=$(command -v micromamba); then
    step fetch_micromamba bin/micromamba
    micromamba=$tools/bin/micromamba
  fi
  rm -rf "${tools:?}/$directory"
  "$micromamba" create --quiet --yes --prefix "$tools/$directory" --override-channels --channel conda-forge "$@"
  for program in $programs; do
    ln -sf "../$directory/bin/$program" "$tools/bin/$program"
  done
}

# from_pypi DIRECTORY PACKAGE...
from_pypi() {
  local directory=$tools/$1
  shift
  require python3 "Python 3.10 or later"
  python3 -m venv --clear "$directory" || fail "Python cannot create a venv. On Debian, install python3-venv."
  "$directory/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
}

install_kubernetes() {
  from_conda_forge kubernetes "kube-apiserver kubectl" kubernetes-server=1.34.3 kubernetes-client=1.34.3
}

install_xmlsec() {
  from_conda_forge xmlsec xmlsec1 libxmlsec1=1.3.11
}

# The system's xmlsec1 if there is one, and conda-forge's otherwise.
provide_xmlsec() {
  local found
  while read -r found; do
    if [[ ! ${found%/*} -ef $tools/bin ]]; then
      ln -sf "$found" "$tools/bin/xmlsec1"
      return
    fi
  done < <(type -aP xmlsec1)
  step install_xmlsec xmlsec/bin/xmlsec1
  ln -sf ../xmlsec/bin/xmlsec1 "$tools/bin/xmlsec1"
}

build_etcd_and_vcsim() {
  require go "Go 1.26 or later"
  CGO_ENABLED=0 go build -C tests/bed/servers -buildvcs=false -o "$tools/bin/" ./...
}

build_csi_sanity() {
  require go "Go 1.26 or later"
  CGO_ENABLED=0 go build -C tests/bed/servers -buildvcs=false -o "$tools/bin/" \
    github.com/kubernetes-csi/csi-test/v5/cmd/csi-sanity
}

# The tests compare our trimmed proto files with this one. go.mod pins its version, and go.sum its content.
copy_csi_specification() {
  local module=github.com/container-storage-interface/spec directory
  require go "Go 1.26 or later"
  go mod download -C tests/bed/servers "$module"
  directory=$(go list -C tests/bed/servers -m -f '{{.Dir}}' "$module")
  install -D --mode=644 "$directory/csi.proto" "$tools/csi-spec/csi.proto"
}

install_nextest() {
  from_conda_forge nextest cargo-nextest cargo-nextest=0.9.132
}

# system_programs PROGRAM:DEBIAN_PACKAGE...
# Installs the missing ones where that is possible, and names them otherwise.
system_programs() {
  local PATH=$PATH:/usr/sbin:/sbin need missing=()
  for need; do
    command -v "${need%:*}" >/dev/null || missing+=("${need#*:}")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)) || ! command -v apt-get >/dev/null; then
    fail "Some programs are missing. On Debian, install: ${missing[*]}"
  fi
  apt-get update -qq
  apt-get install -qq --yes "${missing[@]}"
}

install_bed() {
  system_programs setpriv:util-linux
  step install_kubernetes bin/kube-apiserver
  step build_etcd_and_vcsim bin/vcsim tests/bed/servers/go.{mod,sum} tests/bed/servers/{*,*/*}/*.go
  step dump_vsphere_schema vsphere-schema.json scripts/dump_vsphere_schema.py
}

dump_vsphere_schema() {
  from_pypi pyvmomi pyvmomi==9.1.1.0
  "$tools/pyvmomi/bin/python" scripts/dump_vsphere_schema.py >"$tools/vsphere-schema.json"
}

install_shellcheck() {
  from_conda_forge shellcheck shellcheck shellcheck=0.11.0
}

install_python_linters() {
  from_pypi linters ruff==0.17.8 mypy==2.5.0
}

# from_debian DIRECTORY PACKAGE...
# Unpacks them, because installing would start their services.
from_debian() {
  local directory=$tools/$1 package
  shift
  rm -rf "$directory"
  mkdir "$directory"
  ((EUID != 0)) || apt-get update -qq
  (cd "$directory" && apt-get download -qq -o APT::Sandbox::User=root "$@")
  for package in "$directory"/*.deb; do
    dpkg-deb --extract "$package" "$directory"
    rm "$package"
  done
}

install_helm() {
  from_conda_forge helm helm kubernetes-helm=4.2.0
}

# conda-forge's package has no promtool.
install_prometheus() {
  local packages=(prometheus)
  require apt-get "Prometheus with promtool"
  # Debian 13 split it off.
  ! apt-cache show promtool 2>/dev/null | grep -q . || packages+=(promtool)
  from_debian prometheus "${packages[@]}"
  ln -sf ../prometheus/usr/bin/{prometheus,promtool} "$tools/bin/"
}

install_chart_tools() {
  system_programs jq:jq
  step install_helm bin/helm
  if command -v promtool >/dev/null && command -v prometheus >/dev/null; then
    return
  fi
  step install_prometheus bin/promtool
}

# Compose 5 builds only through a buildx that states its version, which conda-forge's does not.
install_docker() {
  from_conda_forge docker-clients "docker docker-buildx docker-compose" \
    docker-cli=29.5.2 docker-buildx=0.34.1 docker-compose=2.40.1
  from_debian docker-engine containerd docker.io runc tini
  ln -sf tini-static "$tools/docker-engine/usr/bin/docker-init"
}

# new_debian TARGET OPTION...
# It is of this machine's release, so that a binary built here runs in it.
new_debian() {
  local release
  release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
  rm -rf "${tools:?}/$1"
  mmdebstrap --quiet "${@:2}" \
    --aptopt="$(apt-config dump | grep -E '^Acquire::(Check-|http::Proxy)' || echo '// The defaults.')" \
    --dpkgopt='path-exclude=/usr/share/'{doc,info,locale,man}'/*' --dpkgopt='path-include=/usr/share/doc/*/copyright' \
    "$release" "$tools/$1"
}

# A stand-in for debian:*-slim.
bootstrap_debian() {
  new_debian debian.tar --variant=minbase
}

# The files of the Nodes that run in QEMU. The cloud kernel finds a root disk on NVMe without an initramfs.
unpack_guest_system() {
  local packages=(bash busybox-static containerd containernetworking-plugins kmod linux-image-cloud-amd64 mount
    nfs-kernel-server runc udev util-linux)
  local directory
  new_debian guest --variant=extract --include="${packages[*]}"
  # Debian 12's packages still put files in /bin and /lib, and those of later releases expect links there.
  for directory in bin sbin lib lib64; do
    [[ -e $tools/guest/$directory ]] || ln -s "usr/$directory" "$tools/guest/$directory"
  done
  chroot "$tools/guest" /sbin/depmod "$(ls "$tools/guest/lib/modules")"
  chroot "$tools/guest" /bin/busybox --install -s /bin
}

# qemu-block-extra has QEMU's iSCSI client, and no program to look for.
install_emulator() {
  [[ $(uname -m) == x86_64 ]] || fail "The guests need an x86-64 machine."
  system_programs debugfs:e2fsprogs
  if ! command -v qemu-system-x86_64 >/dev/null || [[ ! -e /usr/lib/x86_64-linux-gnu/qemu/block-iscsi.so ]]; then
    apt-get update -qq
    apt-get install -qq --yes --no-install-recommends qemu-system-x86 qemu-block-extra
  fi
}

install_iscsi_target() {
  from_debian tgt tgt
  ln -sf ../tgt/usr/sbin/{tgtd,tgtadm} "$tools/bin/"
}

# unoptimised_go COMMAND MODULE ARGUMENT... is for programs that cost more to compile than to run.
unoptimised_go() {
  require go "Go 1.26 or later"
  CGO_ENABLED=0 go "$1" -C "$2" -buildvcs=false -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' "${@:3}"
}

build_storage_suite() {
  unoptimised_go build tests/bed/conformance -o "$tools/conformance/" tool
  unoptimised_go test tests/bed/conformance -c -vet=off -o "$tools/conformance/" k8s.io/kubernetes/test/e2e
}

build_sidecars() {
  local client=github.com/kubernetes-csi/external-snapshotter/client/v8 directory
  unoptimised_go build tests/bed/sidecars -o "$tools/sidecars/" tool
  directory=$(go list -C tests/bed/sidecars -m -f '{{.Dir}}' "$client")
  install -D --mode=644 --target-directory "$tools/sidecars/crds" "$directory"/config/crd/snapshot.storage.k8s.io_*.yaml
}

install_cluster_tools() {
  if ((EUID != 0)) || ! grep -qx ID=debian /etc/os-release; then
    fail "The cluster tests need root, on Debian."
  fi
  # dmsetup brings a library that dockerd needs.
  system_programs curl:curl dmsetup:dmsetup ip:iproute2 iptables:iptables mmdebstrap:mmdebstrap openssl:openssl
  install_bed
  install_chart_tools
  step install_docker docker-engine/usr/sbin/dockerd
  step bootstrap_debian debian.tar
}

install_guest_tools() {
  install_cluster_tools
  step build_sidecars sidecars/crds tests/bed/sidecars/go.{mod,sum}
  install_emulator
  step install_iscsi_target bin/tgtd
  step unpack_guest_system guest/boot
}

install_page_linters() {
  require npm "Node.js 20.19 or later, with npm,"
  rm -rf "$tools/page-linters"
  npm install --loglevel=error --no-audit --no-fund --ignore-scripts --prefix "$tools/page-linters" \
    eslint@10.17.0 @eslint/js@10.0.1 prettier@3.10.3 typescript@7.1.2
}

[[ $(uname -s) == Linux ]] || fail "The test bed runs on Linux only."
require cargo "Rust 1.95 or later"
require cc "a C compiler"
mkdir -p "$tools/bin" "$tools/stamps"

case ${1-} in
  bed) install_bed ;;
  test)
    install_bed
    system_programs unshare:util-linux hostname:hostname ip:iproute2 openssl:openssl chromium:chromium
    if ((EUID == 0)); then
      system_programs xmlsec1:xmlsec1 nsenter:util-linux blkid:util-linux losetup:mount sfdisk:fdisk \
        mkfs.ext4:e2fsprogs mkfs.xfs:xfsprogs
    fi
    provide_xmlsec
    step install_nextest bin/cargo-nextest
    step install_helm bin/helm
    step build_csi_sanity bin/csi-sanity tests/bed/servers/go.{mod,sum}
    step build_sidecars sidecars/crds tests/bed/sidecars/go.{mod,sum}
    step copy_csi_specification csi-spec/csi.proto tests/bed/servers/go.{mod,sum}
    ;;
  chart) install_chart_tools ;;
  cluster) install_cluster_tools ;;
  guests) install_guest_tools ;;
  conformance)
    install_guest_tools
    step build_storage_suite conformance/e2e.test tests/bed/conformance/go.{mod,sum}
    ;;
  lint)
    require go "Go 1.26 or later"
    if ! { cargo clippy --version && cargo fmt --version; } &>/dev/null; then
      require rustup "clippy and rustfmt"
      rustup component add clippy rustfmt
    fi
    install_chart_tools
    step install_shellcheck bin/shellcheck
    step install_python_linters linters/bin/mypy
    step install_page_linters page-linters/node_modules/.bin/tsc
    ;;
  *) fail "usage: $0 bed|test|chart|cluster|guests|conformance|lint" ;;
esac
