# Volumes, and every key that the chart writes into the cloud config.
vcenters:
  - server: vc-a.lab.example
    port: 443
    datacenters: [DC0]
    thumbprint: 5D:1B:7E:40:C2:93:A8:6F:0E:D4:31:B9:72:8C:E5:07:4A:F6:19:D0
    ipFamily: [ipv4]
config:
  labels: {zone: 'zone; "a" \t #1', region: k8s-region}
  nodes:
    internalNetworkSubnetCidr: [198.51.100.0/24, 192.0.2.0/24]
    externalNetworkSubnetCidr: 192.0.2.0/24
    excludeInternalNetworkSubnetCidr: 192.0.2.1/32
    excludeExternalNetworkSubnetCidr: 192.0.2.1/32
    internalVmNetworkName: VM Network
    externalVmNetworkName: VM Network
  workspace:
    server: vc-a.lab.example
    datacenter: DC0
    folder: /DC0/vm
    defaultDatastore: LocalDS_0
    resourcepoolPath: DC0_C0/Resources
    excludedDatastores: [retired, ISO images]
  disk: {scsicontrollertype: pvscsi}
apiServer:
  host: 192.0.2.10
controller:
  # This list replaces the one that the chart was installed with. The alerts and the dashboard need a survey's gauges.
  extraArgs: [--node-deletion-grace=1s, --volume-survey-interval=2s]
csi:
  enabled: true
