#!/usr/bin/env bash
# Pods use volumes on two Nodes in QEMU, through the chart and Kubernetes' own sidecars.
set -euo pipefail
source tests/cluster/common.sh
source tests/cluster/cluster.sh
source tests/cluster/guests.sh
source tests/cluster/workloads.sh
source tests/cluster/storage.sh
source tests/cluster/lifecycle.sh
source tests/cluster/disk-faults.sh

trap 'describe_storage >"$SCRATCH/logs/cluster.log" 2>&1' EXIT
start_storage_cluster
test_lifecycle path
install_chart cns
test_lifecycle cns
test_disk_faults
check "RBAC has refused nothing" is_silent refused_requests
trap - EXIT
