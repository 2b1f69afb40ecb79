#!/usr/bin/env bash
# Runs a stage inside new namespaces: `sandbox.sh COMMAND...`. First it hides from dockerd, containerd and the kubelet
# all that they would change on the machine.
set -euo pipefail
private=$(mktemp --directory "$SCRATCH/sandbox.XXXXXX")

# These may be mounts, or links into /run, and would be lost below.
cp --dereference /etc/{hosts,resolv.conf} "$private/"
for directory in /etc /opt /var; do
  mkdir -p "$private$directory"/{upper,work}
  mount --types overlay overlay "$directory" \
    --options "lowerdir=$directory,upperdir=$private$directory/upper,workdir=$private$directory/work"
done
cp --remove-destination "$private"/{hosts,resolv.conf} /etc/
mount --types tmpfs tmpfs /run

for setting in vm/{overcommit_memory,panic_on_oom} kernel/{panic,panic_on_oops,keys/root_max{keys,bytes}}; do
  cat "/proc/sys/$setting" >"$private/${setting##*/}"
  mount --bind "$private/${setting##*/}" "/proc/sys/$setting"
done

tools=$PWD/.tools
export PATH=$tools/bin:$tools/kubernetes/bin:$tools/docker-engine/usr/bin:$tools/docker-engine/usr/sbin:$PATH:/usr/sbin
# No setting of the caller's may lead a client to another daemon or cluster.
exec env --ignore-environment PATH="$PATH" HOME="$private" SCRATCH="$SCRATCH" BINARY="$BINARY" CARGO="$CARGO" \
  COMPILE="${COMPILE-}" KINDS="${KINDS-}" FOCUS="${FOCUS-}" REPORTS="${REPORTS-}" "$@"
