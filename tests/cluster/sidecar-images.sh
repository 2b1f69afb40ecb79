#!/usr/bin/env bash
# Adds the chart's sidecars to the images of the stage before, under the names that the chart would pull.
set -euo pipefail
source tests/cluster/common.sh

start_docker --bridge none --iptables=false --ip-forward=false --ip-masq=false
mapfile -t sidecars < <(grep --only-matching 'registry\.k8s\.io/sig-storage/.*' deploy/chart/values.yaml)
for image in "${sidecars[@]}"; do
  program=${image##*/}
  program=${program%:*}
  tar --create --directory .tools/sidecars "$program" |
    quietly build docker import --change "ENTRYPOINT [\"/$program\"]" - "$image"
done

docker save --output "$SCRATCH/images.tar" local/pause registry.lab.example/vsphere-provider "${sidecars[@]}"
mkdir "$SCRATCH/guest-images"
docker save --output "$SCRATCH/guest-images/chart.tar" local/pause registry.lab.example/vsphere-provider-node \
  registry.k8s.io/sig-storage/csi-node-driver-registrar
stop_docker
