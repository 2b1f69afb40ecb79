# A sandbox: the controller, an API server and a simulated vCenter. Every credential in it is throw-away.
#
#   docker compose up                          shows the Nodes being initialised
#   docker compose run --rm kubectl get nodes  talks to the API server
#   docker compose down --volumes              removes it all
name: vsphere-provider

x-simulators: &simulators
  build:
    context: .
    dockerfile: deploy/compose/Dockerfile
    args: [BASE_IMAGE, GO_IMAGE, SERVERS_IMAGE]
  init: true

x-kubectl: &kubectl
  image: ${KUBECTL_IMAGE:-registry.k8s.io/kubectl:v1.34.3}
  environment:
    KUBECONFIG: /credentials/kubeconfig
  volumes:
    - credentials:/credentials:ro

services:
  credentials:
    <<: *simulators
    command: [bash, /sandbox/credentials.sh, /credentials]
    volumes:
      - credentials:/credentials

  etcd:
    <<: *simulators
    command: [etcd]
    # It listens only on a socket in this directory.
    working_dir: /etcd
    network_mode: none
    attach: false
    volumes:
      - etcd:/etcd
    healthcheck:
      test: [CMD, test, -S, "etcd:0"]
      interval: 1s
      retries: 60

  kube-apiserver:
    image: ${APISERVER_IMAGE:-registry.k8s.io/kube-apiserver:v1.34.3}
    entrypoint: [kube-apiserver]
    command:
      - --etcd-servers=unix://etcd:0
      - --tls-cert-file=/credentials/certificate.pem
      - --tls-private-key-file=/credentials/key.pem
      - --token-auth-file=/credentials/tokens.csv
      - --authorization-mode=RBAC
      - --service-account-issuer=https://kubernetes.default.svc
      - --service-account-key-file=/credentials/key.pem
      - --service-account-signing-key-file=/credentials/key.pem
      - --service-cluster-ip-range=10.96.0.0/24
      # It adds a taint that only kube-controller-manager removes.
      - --disable-admission-plugins=TaintNodesByCondition
    working_dir: /etcd
    volumes:
      - credentials:/credentials:ro
      - etcd:/etcd
    attach: false
    depends_on:
      credentials: {condition: service_completed_successfully}
      etcd: {condition: service_healthy}

  vcsim:
    <<: *simulators
    command: [vcsim, -l=0.0.0.0:8989, -vm=0, -control, -username=sandbox, -password=sandbox]

  seed:
    <<: *simulators
    command: [bash, /sandbox/seed.sh]
    volumes:
      - credentials:/credentials:ro
    depends_on: [kube-apiserver, vcsim]

  nodes:
    <<: *kubectl
    command:
      - get
      - nodes
      - --watch
      - >-
        --output=custom-columns=NAME:.metadata.name,TAINTS:.spec.taints[*].key,ADDRESS:.status.addresses[?(@.type=="InternalIP")].address,ZONE:.metadata.labels.topology\.kubernetes\.io/zone,PROVIDER-ID:.spec.providerID
    depends_on:
      seed: {condition: service_completed_successfully}

  controller:
    build:
      context: .
      args: [BASE_IMAGE, BINARY_IMAGE, CARGO_PROFILE, RUST_IMAGE]
    command:
      - --cloud-config=/credentials/vsphere.yaml
      - --kubeconfig=/credentials/kubeconfig
      - --http-address=0.0.0.0:8080
      - --secure-port=0
    ports:
      - 127.0.0.1:${STATUS_PORT:-8080}:8080
    volumes:
      - credentials:/credentials:ro
    depends_on: [nodes]

  kubectl:
    <<: *kubectl
    profiles: [tools]

volumes:
  credentials:
  etcd:
