# shellcheck shell=bash
# What the stages share.

fail() {
  echo "FAILED: $1" >&2
  exit 1
}

# start NAME COMMAND...
start() {
  "${@:2}" >>"$SCRATCH/logs/$1.log" 2>&1 &
}

# quietly NAME COMMAND...
quietly() {
  "${@:2}" >>"$SCRATCH/logs/$1.log" 2>&1 || fail "${*:2}"
}

# eventually CLAIM COMMAND...
eventually() {
  local deadline=$((SECONDS + 180)) output
  until output=$("${@:2}" 2>&1); do
    ((SECONDS < deadline)) || fail "$1"$'\n'"$output"
    sleep 0.5
  done
  echo "ok: $1"
}

# check CLAIM COMMAND...
check() {
  local output
  output=$("${@:2}" 2>&1) || fail "$1"$'\n'"$output"
  echo "ok: $1"
}

# prints TEXT COMMAND...
prints() {
  local output
  output=$("${@:2}" 2>&1)
  echo "${output: -2000}"
  [[ $output == *"$1"* ]]
}

# start_docker [OPTION...]
start_docker() {
  mkdir -p ~/.docker/cli-plugins
  ln -s "$PWD"/.tools/bin/docker-{buildx,compose} ~/.docker/cli-plugins/
  start dockerd dockerd --config-file /dev/null --data-root "$SCRATCH/docker" --oom-score-adjust 0 \
    --exec-opt native.cgroupdriver=cgroupfs --cgroup-parent /vsphere-provider-test "$@"
  dockerd=$!
  eventually "dockerd answers" docker info
}

stop_docker() {
  kill "$dockerd"
  wait "$dockerd"
}

# Local images, in place of those that the Dockerfiles and the Compose file would pull or compile.
export BASE_IMAGE=local/debian BINARY_IMAGE=local/binary SERVERS_IMAGE=local/servers
export APISERVER_IMAGE=local/kube-apiserver KUBECTL_IMAGE=local/kubectl
