#!/usr/bin/env bash
# Builds every image from local ones, and checks the two that users deploy.
set -euo pipefail
source tests/cluster/common.sh

# holding NAME FILE...
holding() {
  tar --create --dereference --absolute-names --transform 's|.*/||' "${@:2}" | quietly build docker import - "$1"
}

# running NAME PROGRAM
running() {
  quietly build docker build --tag "$1" --file - .tools/kubernetes/bin <<END
FROM $BASE_IMAGE
COPY $2 /usr/local/bin/
ENTRYPOINT ["$2"]
END
}

# A stand-in for rust:*-slim, with the same C compiler and CARGO_HOME. It has this machine's toolchain, and the
# crates that run.sh has vendored.
make_rust_image() {
  (cd "${CARGO%/bin/cargo}" &&
    tar --create bin/{cargo,rustc} lib/lib{LLVM,rustc_driver}* lib/rustlib --directory "$SCRATCH" crates) |
    quietly build docker import - local/toolchain
  quietly build docker build --network host --tag "$RUST_IMAGE" - <<END
FROM $BASE_IMAGE
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev
COPY --from=local/toolchain / /usr/local/
ENV CARGO_HOME=/usr/local/cargo
RUN mkdir /usr/local/cargo && printf '%s\\n' >/usr/local/cargo/config.toml \
  'source.crates-io.replace-with = "vendored"' 'source.vendored.directory = "/usr/local/crates"'
END
}

# An argument whose variable is not set keeps the Dockerfile's default.
build() {
  quietly build docker build --network host --build-arg BASE_IMAGE --build-arg BINARY_IMAGE --build-arg RUST_IMAGE "$@" .
}

run() {
  docker run --rm --network none "$@"
}

context_has_sources() {
  grep --only-matching "$PWD/[^ :]*" "$BINARY.d" | grep --invert-match "^${BINARY%/*}/" |
    sed "s|^$PWD|$SCRATCH/context|" | xargs ls >/dev/null
}

start_docker --bridge none --iptables=false --ip-forward=false --ip-masq=false
quietly build docker import .tools/debian.tar "$BASE_IMAGE"
if [[ -n $COMPILE ]]; then
  make_rust_image
  echo "Compiling the release build from $SECONDS s on. It takes minutes, and logs to $SCRATCH/logs/build.log."
else
  holding "$BINARY_IMAGE" "$BINARY"
fi
holding "$SERVERS_IMAGE" .tools/bin/{etcd,vcsim}
running "$APISERVER_IMAGE" kube-apiserver
running "$KUBECTL_IMAGE" kubectl
quietly build docker build --tag local/pause - <<END
FROM $BASE_IMAGE
ENTRYPOINT ["/bin/sleep", "infinity"]
END

controller=registry.lab.example/vsphere-provider:0.1.0
node=registry.lab.example/vsphere-provider-node:0.1.0
build --tag "$controller"
if [[ -n $COMPILE ]]; then
  check "the Dockerfile has compiled a release build" grep 'Finished .release. profile .optimized.' "$SCRATCH/logs/build.log"
fi
build --tag "$node" --target node
COMPOSE_BAKE=false quietly build docker compose --file docker-compose.yml --file tests/cluster/host-network.yaml build

version=$("$BINARY" --version)
check "the controller image starts the binary" prints "$version" run "$controller" --version
check "it answers at cloud-provider-vsphere's path, through bash" \
  prints "$version" run --entrypoint /bin/bash "$controller" -c 'exec /bin/vsphere-cloud-controller-manager --version'
# shellcheck disable=SC2016
check "it is not root" prints "user 1001." run --entrypoint /bin/bash "$controller" -c 'echo "user $EUID."'
# shellcheck disable=SC2016
check "it has the public roots" prints "BEGIN CERTIFICATE" \
  run --entrypoint /bin/bash "$controller" -c 'read -r line </etc/ssl/certs/ca-certificates.crt && echo "$line"'
check "the node image has the filesystem tools" run --entrypoint /bin/bash "$node" \
  -c 'hash blkid mkfs.ext3 mkfs.ext4 e2fsck resize2fs mkfs.xfs xfs_growfs'

quietly build docker build --output "$SCRATCH/context" --file - . <<<$'FROM scratch\nCOPY . /'
check ".dockerignore lets through every file that the binary was compiled from" context_has_sources
check "and every target that cargo looks for" "$CARGO" metadata --no-deps --manifest-path "$SCRATCH/context/Cargo.toml"

docker save --output "$SCRATCH/images.tar" "$controller" "$node" local/pause
docker images --format '{{.Repository}} {{.Size}}' 'registry.lab.example/*'
stop_docker
