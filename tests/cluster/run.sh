#!/usr/bin/env bash
# `run.sh BINARY STAGE...` builds the images, and runs the stages. Each has namespaces of its own, so that its
# processes and mounts end with it. Stages share only the directory SCRATCH.
# The images hold BINARY, unless COMPILE is set: then the Dockerfile compiles their binary, as it does for users.
set -euo pipefail
BINARY=$(realpath "$1")
cd "$(dirname "$0")/../.."
SCRATCH=$(mktemp --directory /tmp/vsphere-provider.XXXXXX)
CARGO=$(rustc --print sysroot)/bin/cargo
export BINARY CARGO SCRATCH

# Control groups are the one thing that the runtimes leave outside the namespaces.
runtime_cgroups() {
  find /sys/fs/cgroup -regextype posix-extended -type d -regex '.*/(k8s\.io|vsphere-provider-test)(/.*)?' | sort
}

clean_up() {
  local status=$? log
  if [[ -n ${stage_pid-} ]] && kill -KILL "$stage_pid" 2>/dev/null; then
    wait "$stage_pid" || true
  fi
  if ((status != 0)); then
    for log in "$SCRATCH"/logs/*.log; do
      [[ ! -s $log ]] || { echo "--- ${log##*/}" && tail --lines 25 "$log" | cut -c-300; }
    done >&2
  fi
  # After a signal the kernel is still ending the stage's processes.
  for _ in {1..50}; do
    runtime_cgroups | comm -13 "$SCRATCH/cgroups" - | tac | xargs --no-run-if-empty rmdir 2>/dev/null && break
    sleep 0.1
  done
  rm -rf "$SCRATCH"
}

# stage SCRIPT [UNSHARE_OPTION...]
stage() {
  local started=$SECONDS
  rm -rf "$SCRATCH/logs"
  mkdir "$SCRATCH/logs"
  unshare --mount --uts --ipc --pid --fork --kill-child --mount-proc "${@:2}" \
    tests/cluster/sandbox.sh "tests/cluster/$1" &
  stage_pid=$!
  wait "$stage_pid"
  stage_pid=
  echo "$1 passed in $((SECONDS - started)) s"
}

runtime_cgroups >"$SCRATCH/cgroups"
trap clean_up EXIT
# The stages do not get the caller's settings for cargo, which say where crates come from.
if [[ -n ${COMPILE-} ]]; then
  cargo vendor --quiet --locked --respect-source-config "$SCRATCH/crates"
fi
# Only this stage keeps the machine's network, for the Dockerfiles' apt-get. It listens on no port.
stage images.sh
for script in "${@:2}"; do
  stage "$script" --net
done
