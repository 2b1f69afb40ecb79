# The dockerd that builds has no bridge, so that it leaves the machine's network alone.
services:
  controller: &host {build: {network: host}}
  credentials: *host
  etcd: *host
  seed: *host
  vcsim: *host
