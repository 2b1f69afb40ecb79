# Turns everything on. The credentials are made up.
image:
  repository: registry.lab.example/vsphere-provider
imagePullSecrets:
  - name: registry-login
global:
  imageRegistry: mirror.lab.example:5000/platform

fullnameOverride: vsphere
commonLabels: {lab.example/team: platform, lab.example/cost-centre: "4711"}

vcenters:
  - server: vc-a.lab.example
    datacenters: [Harbour, /Regions/North "Coast"/Quay]
    username: ORCHARD\tom
    password: 'a"b\n$c''{{ d }} #e'
  - server: 2001:db8::7
    port: 8443
    thumbprint: 5D:1B:7E:40:C2:93:A8:6F:0E:D4:31:B9:72:8C:E5:07:4A:F6:19:D0
    ipFamily: [ipv6, ipv4]
    username: k8s@sso.example
    password: "0123"

caBundle:
  existingConfigMap: vcenter-roots
  key: roots.pem

config:
  labels: {zone: k8s-zone, region: k8s-region}
  nodes:
    internalNetworkSubnetCidr: [192.0.2.0/24, 2001:db8::/64]
    excludeInternalNetworkSubnetCidr: 192.0.2.10/32
    externalVmNetworkName: 'Public; #1 \ "DMZ"'
  workspace:
    server: vc-a.lab.example
    datacenter: Harbour
    folder: kubernetes
    defaultDatastore: vmfs-red
    resourcepoolPath: Compute/Resources
    excludedDatastores: [vmfs-old, ISO images]
  disk: {scsicontrollertype: pvscsi}

apiServer: {host: api.lab.example, port: 6443}

controller:
  replicas: 3
  httpAddress: 127.0.0.1:10268
  logFormat: json
  extraArgs:
    - --tls-cert-file=/etc/serving/tls.crt
    - --tls-private-key-file=/etc/serving/tls.key
  extraEnv:
    - {name: NO_PROXY, value: api.lab.example}
  extraVolumes:
    - {name: serving, secret: {secretName: vsphere-provider-serving}}
  extraVolumeMounts:
    - {name: serving, mountPath: /etc/serving, readOnly: true}
  resources:
    limits: {memory: 1Gi}
  podAnnotations: {lab.example/owner: platform}
  podLabels: {lab.example/tier: infrastructure}
  nodeSelector: {kubernetes.io/arch: amd64}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{key: lab.example/rack, operator: In, values: [a, b]}]
          - matchFields: [{key: metadata.name, operator: In, values: [cp-9]}]
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 10
          podAffinityTerm:
            topologyKey: vsphere-provider/host
            labelSelector: {matchLabels: {app.kubernetes.io/name: vsphere-provider}}
  topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}
  extraTolerations:
    - {key: lab.example/dedicated, operator: Exists}

csi:
  enabled: true
  newVolumes: cns
  attachThroughCns: true
  namespace: kube-system
  snapshots:
    enabled: true
    classes:
      - name: vsphere
        default: true
        labels: {velero.io/csi-volumesnapshot-class: "true"}
      - {name: vsphere-kept, deletionPolicy: Retain}
  storageClasses:
    - name: vsphere
      default: true
      annotations: {lab.example/backup: nightly}
      parameters: {datastores: "vmfs-red,vmfs-blue"}
    - name: vsphere-gold
      reclaimPolicy: Retain
      volumeBindingMode: Immediate
      allowVolumeExpansion: false
      parameters: {storagepolicyname: gold, csi.storage.k8s.io/fstype: xfs}
      allowedTopologies:
        - matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [north-a]}]
      mountOptions: [noatime]
  sidecars:
    provisioner:
      extraArgs: [--worker-threads=20]
  node:
    image:
      digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
    kubeletDirectory: /var/lib/k0s/kubelet
    extraArgs: [--max-volumes-per-node=45]
    nodeSelector: {lab.example/platform: vsphere}
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
            - matchExpressions: [{key: lab.example/diskless, operator: DoesNotExist}]

monitoring:
  serviceMonitor:
    enabled: true
    labels: {release: prometheus}
    tlsConfig:
      insecureSkipVerify: false
      serverName: vsphere-provider
      ca: {secret: {name: vsphere-provider-serving, key: ca.crt}}
    relabelings:
      - {targetLabel: cluster, replacement: harbour}
    metricRelabelings:
      - {sourceLabels: [__name__], regex: cloudprovider_vsphere_api_.*, action: drop}
  rules:
    enabled: true
    runbookUrl: https://wiki.lab.example/vsphere/alerts
    labels: {release: prometheus}
  dashboard:
    enabled: true
