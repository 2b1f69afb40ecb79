# The sandbox's supporting image: the test bed's vcsim and etcd, and the scripts that seed them.

ARG GO_IMAGE=docker.io/library/golang:1.26-bookworm
ARG BASE_IMAGE=docker.io/library/debian:bookworm-slim
# Any image that holds /etcd and /vcsim. The default is the stage that compiles them.
ARG SERVERS_IMAGE=compiled

FROM ${GO_IMAGE} AS compiled
WORKDIR /src
COPY tests/bed/servers .
RUN --mount=type=cache,id=vsphere-provider-go,target=/cache \
    CGO_ENABLED=0 GOCACHE=/cache/build GOMODCACHE=/cache/modules go build -o / ./etcd ./vcsim

FROM ${SERVERS_IMAGE} AS servers

FROM ${BASE_IMAGE}
RUN apt-get update \
    && apt-get install --yes --no-install-recommends curl openssl \
    && apt-get clean && rm -rf /var/lib/apt/lists/*
COPY --from=servers /etcd /vcsim /usr/local/bin/
COPY deploy/compose/*.sh deploy/compose/vsphere.yaml /sandbox/
