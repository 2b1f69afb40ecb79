# The driver, as Kubernetes' external storage suite is told of it: `e2e.test -storage.testdriver=<this file>`.
# It names the chart's classes, and holds for path volumes and CNS block volumes alike.
StorageClass:
  FromExistingClassName: vsphere
SnapshotClass:
  FromExistingClassName: vsphere
DriverInfo:
  Name: csi.vsphere.vmware.com
  SupportedSizeRange:
    # xfs needs 300 MiB.
    Min: 320Mi
    Max: 62Ti
  # The suite writes files up to this size.
  MaxFileSize: 1048576
  SupportedFsType: {"": {}, ext3: {}, ext4: {}, xfs: {}}
  SupportedMountOption: {noatime: {}}
  Capabilities:
    persistence: true
    block: true
    exec: true
    fsGroup: true
    multipods: true
    controllerExpansion: true
    nodeExpansion: true
    offlineExpansion: true
    onlineExpansion: true
    snapshotDataSource: true
    pvcDataSource: true
    readWriteOncePod: true
    multiplePVsSameID: true
    volumeLimits: true
  StressTestOptions: {NumPods: 2, NumRestarts: 2}
  VolumeSnapshotStressTestOptions: {NumPods: 2, NumSnapshots: 2}
