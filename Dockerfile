# Two images: the controller, which is the default, and the CSI node plugin (`--target node`).
# docs/reference/chart.md describes the arguments.

ARG RUST_IMAGE=docker.io/library/rust:1.95-slim-bookworm
# Its C library must be no older than RUST_IMAGE's.
ARG BASE_IMAGE=docker.io/library/debian:bookworm-slim
# Any image that holds /vsphere-provider. The default is the stage that compiles it.
ARG BINARY_IMAGE=compiled

FROM ${RUST_IMAGE} AS compiled
ARG CARGO_PROFILE=release
WORKDIR /src
COPY . .
RUN --mount=type=cache,id=vsphere-provider-registry,target=/usr/local/cargo/registry \
    --mount=type=cache,id=vsphere-provider-target,target=/src/target,sharing=locked \
    cargo install --locked --path . --profile "${CARGO_PROFILE}" --root /out \
    && mv /out/bin/vsphere-provider /vsphere-provider

FROM ${BINARY_IMAGE} AS binary

FROM ${BASE_IMAGE} AS node
RUN apt-get update \
    && apt-get install --yes --no-install-recommends e2fsprogs util-linux xfsprogs \
    && apt-get clean && rm -rf /var/lib/apt/lists/*
COPY --from=binary /vsphere-provider /usr/bin/
COPY LICENSE /usr/share/doc/vsphere-provider/
LABEL org.opencontainers.image.title="vsphere-provider-node" \
      org.opencontainers.image.licenses="Apache-2.0"
# It stays root, because it formats and mounts disks.
ENTRYPOINT ["/usr/bin/vsphere-provider"]

FROM ${BASE_IMAGE} AS controller-root
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates
COPY --from=binary /vsphere-provider /usr/bin/
COPY deploy/image/assemble-root.sh /
RUN bash /assemble-root.sh /rootfs
COPY LICENSE /rootfs/usr/share/doc/vsphere-provider/

FROM scratch AS controller
COPY --from=controller-root /rootfs /
LABEL org.opencontainers.image.title="vsphere-provider" \
      org.opencontainers.image.licenses="Apache-2.0"
# By default the C library keeps a heap for each thread and puts large replies in it, and then gives little back.
ENV GLIBC_TUNABLES=glibc.malloc.arena_max=1:glibc.malloc.mmap_threshold=65536
# The user that cloud-provider-vsphere's manifests ask for.
USER 1001:1001
ENTRYPOINT ["/usr/bin/vsphere-provider"]
