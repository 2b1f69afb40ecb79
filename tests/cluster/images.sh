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

build() {
  quietly build docker build --network host --build-arg BASE_IMAGE --build-arg BINARY_IMAGE "$@" .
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
holding "$BINARY_IMAGE" "$BINARY"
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
