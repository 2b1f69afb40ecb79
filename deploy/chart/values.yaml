# docs/guides/install.md walks through an installation. ci/full-values.yaml turns everything on.

image:
  # Required. No image is published, so build and push your own.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  # sha256:..., which takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
global:
  # HOST[:PORT][/PATH] to pull every image from, the sidecars too. It replaces the host that an image names.
  imageRegistry: ""

# The objects' name, or the start of it, in place of one made from the release's. At most 50 characters.
fullnameOverride: ""
# For every object and pod. They go into no selector, so an upgrade may change them.
commonLabels: {}

# At least one, unless csi.vmwareConfig gives the config.
vcenters: []
#  - server: vc-a.lab.example
#    port: 443
#    # All of them if left out.
#    datacenters: [Harbour]
#    # Accepted when the certificate's chain does not verify.
#    thumbprint: ""
#    insecure: false
#    ipFamily: [ipv4]
#    # Only without existingSecret. They are kept in Helm's record of the release.
#    username: ""
#    password: ""

# A Secret in the release's namespace, in any layout of docs/reference/configuration.md.
existingSecret: ""

# The authorities that sign the vCenters' certificates, in place of the public ones. Set at most one.
caBundle:
  pem: ""
  existingConfigMap: ""
  # The bundle's key in that ConfigMap.
  key: ca.crt

# Further sections of the cloud config, with the keys of docs/reference/configuration.md in camelCase.
config:
  # zone, region
  labels: {}
  # internalNetworkSubnetCidr, externalVmNetworkName, ...
  nodes: {}
  # server, datacenter, folder, defaultDatastore, resourcepoolPath, and the list excludedDatastores
  workspace: {}
  # scsicontrollertype
  disk: {}

# Where pods reach the API server. Set it if the `kubernetes` Service does not work before Nodes are
# initialised, as when the network plugin replaces kube-proxy.
apiServer:
  host: ""
  port: 6443

controller:
  # False serves only volumes, beside another cloud provider. That one may have securePort already.
  nodes: true
  # Each needs a Node of its own, so use 1 on a single control-plane Node.
  replicas: 2
  # HTTPS on the host's network: health for anyone, metrics and status for those authorised.
  securePort: 10258
  # HOST:PORT for the same over plain HTTP, for anyone who can reach it. Off if empty.
  httpAddress: ""
  logLevel: 2
  logFormat: text
  # See docs/reference/flags.md.
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}
  podAnnotations: {}
  podLabels: {}
  priorityClassName: system-cluster-critical
  # Keeps the vCenter credentials off the workers. Turn it off where the control plane has no Nodes.
  controlPlaneOnly: true
  nodeSelector: {}
  # As in a pod. With controlPlaneOnly, a Node must satisfy both.
  affinity: {}
  # As in a pod. One without a labelSelector counts the controller's pods. Spread over zones with ScheduleAnyway:
  # a new cluster's Nodes have no zone until this controller runs.
  topologySpreadConstraints: []
  # In addition to those that a new control-plane Node calls for.
  extraTolerations: []

csi:
  enabled: false
  # csi.vsphere.vmware.com serves in-tree volumes and those of VMware's driver, and rules that driver out.
  driverName: vmdk.csi.vsphere-provider
  # vmdk or cns. With cns, new volumes are First Class Disks or file shares, as VMware's driver makes them.
  newVolumes: vmdk
  # Attach each CNS disk by a task of its own, as VMware's driver does.
  attachThroughCns: false
  # Where VMware's driver keeps its Leases, its cluster id and its records. CNS volumes need it to exist.
  namespace: vmware-system-csi
  vmwareConfig:
    # VMware's Secret, usually vsphere-config-secret, in the release's namespace. Its csi-vsphere.conf takes the
    # place of vcenters, existingSecret, caBundle and config.
    existingSecret: ""
  # standard, or vmware for exactly the keys that VMware's driver reports with the same config.
  topologyKeys: standard
  # With vmware, those keys. `vsphere-provider check --take-over` prints them.
  topologyLabels: []
  csiDriver:
    # False leaves an existing CSIDriver object alone.
    create: true
    # If empty, that of the existing object; without one, ReadWriteOnceWithFSType for CNS volumes and else File.
    fsGroupPolicy: ""
  snapshots:
    # Needs the VolumeSnapshot CRDs and the snapshot controller.
    enabled: false
    classes:
      - name: vsphere
        default: false
        deletionPolicy: Delete
        labels: {}
  # An empty list leaves existing classes alone.
  storageClasses:
    - name: vsphere
      default: false
      annotations: {}
      reclaimPolicy: Delete
      volumeBindingMode: WaitForFirstConsumer
      allowVolumeExpansion: true
      # See docs/reference/volumes.md.
      parameters: {}
      # As in a StorageClass.
      allowedTopologies: []
      mountOptions: []
  sidecars:
    # For one call. Writing a thick disk can take minutes.
    timeout: 5m
    resources:
      requests: {cpu: 10m, memory: 32Mi}
    provisioner:
      image: registry.k8s.io/sig-storage/csi-provisioner:v6.3.0
      extraArgs: []
    attacher:
      image: registry.k8s.io/sig-storage/csi-attacher:v4.12.0
      extraArgs: []
    resizer:
      image: registry.k8s.io/sig-storage/csi-resizer:v2.2.1
      extraArgs: []
    snapshotter:
      image: registry.k8s.io/sig-storage/csi-snapshotter:v8.6.0
      extraArgs: []
    registrar:
      image: registry.k8s.io/sig-storage/csi-node-driver-registrar:v2.17.0
      extraArgs: []
  node:
    image:
      # If empty, image.repository with "-node" added.
      repository: ""
      # If empty, the controller's.
      tag: ""
      digest: ""
    kubeletDirectory: /var/lib/kubelet
    extraArgs: []
    resources:
      requests: {cpu: 10m, memory: 32Mi}
    podAnnotations: {}
    priorityClassName: system-node-critical
    nodeSelector: {}
    affinity: {}
    tolerations:
      - operator: Exists

monitoring:
  # This and the rules need the Prometheus Operator.
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
    # The controller's certificate is self-signed unless --tls-cert-file gives one.
    tlsConfig:
      insecureSkipVerify: true
    # As in a ServiceMonitor's endpoint. The alerts need `job` to stay as it is.
    relabelings: []
    metricRelabelings: []
  rules:
    enabled: false
    labels: {}
    # Where your people can read this page. Each alert's runbook_url adds # and its name in lower case.
    runbookUrl: docs/guides/alerts.md
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"
