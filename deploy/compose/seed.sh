#!/usr/bin/env bash
# Creates the sandbox's VMs, and registers a Node for each as its kubelet would. It can run again.
set -euo pipefail

request() {
  curl --silent --show-error --fail --header Content-Type:application/json "$@"
}

# The simulator's certificate is self-signed.
vcsim() {
  request --insecure "https://vcsim:8989/control/$1" --data "$2"
}

kubernetes() {
  request --cacert /credentials/ca.pem --oauth2-bearer "$(</credentials/token)" \
    "https://kube-apiserver:6443$1" "${@:2}"
}

wait_for() {
  until "$@" &>/dev/null; do
    ((SECONDS < 180)) || { "$@" && return; }
    sleep 0.5
  done
}

# tag OBJECT CATEGORY TAG
tag() {
  vcsim tag "{\"object\": $(vcsim find "\"$1\""), \"category\": \"$2\", \"tag\": \"$3\"}" >/dev/null
}

# create_vm NAME UUID HOST ADDRESS
create_vm() {
  vcsim create-vms @- >/dev/null <<END
[{"name": "$1", "uuid": "$2", "host": "$3", "guestID": "ubuntu64Guest", "cpus": 4, "memoryMB": 8192,
  "diskUUIDEnabled": true,
  "state": {"power": "poweredOn", "guest": {"hostName": "$1", "nics": [
    {"network": "VM Network", "deviceConfigID": 4000, "addresses": [{"ip": "$4"}]}]}}}]
END
}

# register_node NAME UUID
register_node() {
  kubernetes /api/v1/nodes --data @- >/dev/null <<END
{"metadata": {"name": "$1"},
 "spec": {"taints": [{"key": "node.cloudprovider.kubernetes.io/uninitialized", "value": "true", "effect": "NoSchedule"}]},
 "status": {"nodeInfo": {"systemUUID": "$2"}, "conditions": [{"type": "Ready", "status": "True"}]}}
END
}

# machine NAME NUMBER HOST ZONE
machine() {
  local uuid=42000000-0000-4000-8000-0000000000$2
  tag "$3" k8s-zone "$4"
  vcsim find "\"$1\"" &>/dev/null || create_vm "$1" "$uuid" "$3" "192.0.2.$2"
  kubernetes "/api/v1/nodes/$1" &>/dev/null || register_node "$1" "$uuid"
  echo "$1 is a VM on $3, and a Node"
}

wait_for vcsim find '"DC0"'
wait_for kubernetes /readyz
tag DC0 k8s-region north
machine control-plane 10 DC0_C0_H0 north-a
machine worker-1 11 DC0_C0_H1 north-b
machine worker-2 12 DC0_C0_H2 north-c
