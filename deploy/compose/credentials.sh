#!/usr/bin/env bash
# Makes the sandbox's throw-away certificates, token and kubeconfig, once: `credentials.sh DIRECTORY`.
set -euo pipefail
cd "$1"
# Not mounted from the checkout, where a strict umask would hide it from the controller's user.
cat /sandbox/vsphere.yaml >vsphere.yaml
[[ ! -e kubeconfig ]] || exit 0

certify() {
  openssl req -x509 -newkey rsa:2048 -noenc -days 3650 "$@" 2>openssl.log || { cat openssl.log >&2 && false; }
}

certify -subj /CN=sandbox-ca -keyout ca-key.pem -out ca.pem
certify -subj /CN=kube-apiserver -keyout key.pem -out certificate.pem -CA ca.pem -CAkey ca-key.pem \
  -addext basicConstraints=CA:FALSE -addext "subjectAltName=DNS:kube-apiserver"
rm ca-key.pem openssl.log

openssl rand -hex 16 >token
echo "$(<token),admin,admin,system:masters" >tokens.csv
cat >kubeconfig <<END
apiVersion: v1
kind: Config
current-context: sandbox
contexts: [{name: sandbox, context: {cluster: sandbox, user: admin}}]
clusters: [{name: sandbox, cluster: {server: "https://kube-apiserver:6443", certificate-authority: $PWD/ca.pem}}]
users: [{name: admin, user: {token: "$(<token)"}}]
END
