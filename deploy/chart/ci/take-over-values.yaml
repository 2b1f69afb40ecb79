# Takes the place of VMware's CSI driver, in its namespace and beside cloud-provider-vsphere. See docs/guides/take-over.md.
image:
  repository: registry.lab.example/vsphere-provider

controller:
  nodes: false
  # cloud-provider-vsphere has 10258.
  securePort: 10278

csi:
  enabled: true
  driverName: csi.vsphere.vmware.com
  newVolumes: cns
  vmwareConfig:
    existingSecret: vsphere-config-secret
  topologyKeys: vmware
  # As `check --take-over` prints them.
  topologyLabels: []
  csiDriver:
    create: false
  storageClasses: []
  snapshots:
    # True if the cluster has the VolumeSnapshot CRDs.
    enabled: false
    classes: []
