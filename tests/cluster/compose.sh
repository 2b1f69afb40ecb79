#!/usr/bin/env bash
# Brings docker-compose.yml up, and sees its Nodes initialised.
set -euo pipefail
source tests/cluster/common.sh

initialised='worker-2 +<none> +192\.0\.2\.12 +north-c +vsphere://42000000-0000-4000-8000-000000000012'

shows() {
  local output
  output=$(docker compose logs nodes)
  echo "$output"
  grep --quiet --extended-regexp "$1" <<<"$output"
}

all_are_initialised() {
  docker compose --progress quiet run --rm --no-TTY kubectl get nodes --output json |
    jq --exit-status '.items | map(select(.spec.providerID and .spec.taints == null)) | length == 3'
}

ip link set lo up
start_docker --ip-masq=false
trap 'docker compose logs --tail 8 >"$SCRATCH/logs/services.log"' EXIT

quietly compose docker compose up --detach
eventually "the output shows a Node initialised" shows "$initialised"
eventually "so are the others" all_are_initialised
eventually "the controller is ready on the published port" curl --silent --fail http://127.0.0.1:8080/readyz
check "that port is bound to loopback" prints 127.0.0.1:8080 docker compose port controller 8080

# The simulator forgets its VMs, and etcd keeps the Nodes.
quietly compose docker compose stop --timeout 2
quietly compose docker compose up --detach
eventually "after a restart the controller finds the VMs again" \
  prints 'vsphere_nodes{vm="found"} 3' bash -c 'curl --silent http://127.0.0.1:8080/metrics | grep ^vsphere_nodes'

trap - EXIT
quietly compose docker compose down --volumes --timeout 2
stop_docker
