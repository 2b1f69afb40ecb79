#!/usr/bin/env bash
# Adds local stand-ins for the storage suite's images to those of the guests, under the names that it would pull.
set -euo pipefail
source tests/cluster/common.sh

# The suite lists several versions of some images.
names_of() {
  .tools/conformance/e2e.test --list-images | grep "/$1:" | sort --unique
}

# stand_in LOCAL_IMAGE NAME...
stand_in() {
  local name image
  for name in "${@:2}"; do
    for image in $(names_of "$name"); do
      docker tag "$1" "$image"
      images+=("$image")
    done
  done
}

start_docker --bridge none --iptables=false --ip-forward=false --ip-masq=false
mkdir "$SCRATCH/programs"
cp .tools/guest/bin/busybox .tools/conformance/agnhost "$SCRATCH/programs/"
quietly build docker build --network none --tag local/busybox --file - "$SCRATCH/programs" <<'END'
FROM scratch
COPY busybox /bin/
RUN ["/bin/busybox", "--install", "-s", "/bin"]
RUN mkdir -m 1777 /tmp
CMD ["sh"]
END
quietly build docker build --tag local/agnhost --file - "$SCRATCH/programs" <<'END'
FROM local/busybox
COPY agnhost /
ENTRYPOINT ["/agnhost"]
CMD ["pause"]
END

images=()
stand_in local/busybox busybox
stand_in local/agnhost agnhost
# The suite uses these only for their shell and GNU tools.
stand_in "$BASE_IMAGE" nginx jessie-dnsutils
stand_in local/pause pause
docker save --output "$SCRATCH/guest-images/conformance.tar" "${images[@]}"
stop_docker
