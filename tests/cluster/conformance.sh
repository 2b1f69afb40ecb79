#!/usr/bin/env bash
# Runs Kubernetes' external storage suite on the two Nodes in QEMU, once for each kind of new volume.
set -euo pipefail
source tests/cluster/common.sh
source tests/cluster/cluster.sh
source tests/cluster/guests.sh
source tests/cluster/workloads.sh
source tests/cluster/storage.sh

# run_suite KIND
run_suite() {
  # The control plane's Node has no network plugin, so it is never ready.
  .tools/conformance/ginkgo --procs 4 --timeout 6h --no-color --silence-skips --focus "External.Storage.*$FOCUS" \
    --output-dir "$REPORTS" --json-report "$1.json" "$PWD/.tools/conformance/e2e.test" -- \
    -storage.testdriver "$PWD/tests/cluster/driver-definition.yaml" -kubeconfig "$KUBECONFIG" \
    -allowed-not-ready-nodes 1 -minStartupPods -1 -disable-log-dump &>"$REPORTS/$1.log"
}

# summarise KIND leaves out the specs that the focus did not select, which have no message.
summarise() {
  jq --raw-output --arg kind "$1" '
    [.[].SpecReports[] | select(.LeafNodeType == "It" and (.State != "skipped" or .Failure.Message))] |
    "\($kind): \(group_by(.State) | map("\(length) \(.[0].State)") | join(", "))",
    (map(select(.State == "skipped") | .Failure.Message) | group_by(.)[] | "  \(length) skipped: \(.[0])"),
    (.[] | select(.State | IN("passed", "skipped") | not) |
      "  \(.State): \(.ContainerHierarchyTexts + [.LeafNodeText] | join(" "))")' "$REPORTS/$1.json"
}

trap 'describe_storage >"$SCRATCH/logs/cluster.log" 2>&1' EXIT
mkdir -p "$REPORTS"
start_storage_cluster
failed=()
for kind in $KINDS; do
  install_chart "$kind"
  echo "The suite is running; its output is in $REPORTS/$kind.log"
  run_suite "$kind" || failed+=("$kind")
  summarise "$kind"
done
check "RBAC has refused nothing" is_silent refused_requests
((${#failed[@]} == 0)) || fail "the suite, with ${failed[*]}"
trap - EXIT
