# shellcheck shell=bash
# What the stages share.

declare -A servers
# The seconds that `eventually` waits in all, and between tries.
PATIENCE=120
PAUSE=0.5

fail() {
  echo "FAILED: $1" >&2
  exit 1
}

# start NAME COMMAND...
start() {
  "${@:2}" >>"$SCRATCH/logs/$1.log" 2>&1 &
  servers[$1]=$!
}

# stop NAME SIGNAL
stop() {
  kill -s "$2" "${servers[$1]}"
  wait "${servers[$1]}" 2>/dev/null || true
  unset "servers[$1]"
}

# quietly NAME COMMAND...
quietly() {
  "${@:2}" >>"$SCRATCH/logs/$1.log" 2>&1 || fail "${*:2}"
}

# eventually CLAIM COMMAND...
eventually() {
  local deadline=$((SECONDS + PATIENCE)) output name
  until output=$("${@:2}" 2>&1); do
    ((SECONDS < deadline)) || fail "$1"$'\n'"$output"
    for name in "${!servers[@]}"; do
      kill -0 "${servers[$name]}" 2>/dev/null || fail "$name has ended"
    done
    sleep "$PAUSE"
  done
  echo "ok at $SECONDS s: $1"
}

# check CLAIM COMMAND...
check() {
  local output
  output=$("${@:2}" 2>&1) || fail "$1"$'\n'"$output"
  echo "ok at $SECONDS s: $1"
}

# prints TEXT COMMAND...
prints() {
  local output
  output=$("${@:2}" 2>&1)
  echo "${output: -2000}"
  [[ $output == *"$1"* ]]
}

is_silent() {
  local output
  output=$("$@") && echo "$output" && [[ -z $output ]]
}

# start_docker [OPTION...]
start_docker() {
  mkdir -p ~/.docker/cli-plugins
  ln -s "$PWD"/.tools/bin/docker-{buildx,compose} ~/.docker/cli-plugins/
  echo '{}' >~/daemon.json
  start dockerd dockerd --config-file ~/daemon.json --data-root "$SCRATCH/docker" --oom-score-adjust 0 --log-level warn \
    --exec-opt native.cgroupdriver=cgroupfs --cgroup-parent /vsphere-provider-test "$@"
  eventually "dockerd answers" docker info
}

stop_docker() {
  kill "${servers[dockerd]}"
  wait "${servers[dockerd]}"
}

# Local images, in place of those that the Dockerfiles and the Compose file would pull or compile.
export BASE_IMAGE=local/debian BINARY_IMAGE=local/binary SERVERS_IMAGE=local/servers
export APISERVER_IMAGE=local/kube-apiserver KUBECTL_IMAGE=local/kubectl RUST_IMAGE=local/rust
[[ -z $COMPILE ]] || unset BINARY_IMAGE
