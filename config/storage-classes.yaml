# Thin disks on the workspace's default datastore. With zones, on the emptiest datastore of the pod's zone.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: vsphere
provisioner: vmdk.csi.vsphere-provider
volumeBindingMode: WaitForFirstConsumer
---
# Thick disks on one member of a datastore cluster.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: vsphere-thick
provisioner: vmdk.csi.vsphere-provider
parameters:
  datastore: Pool-A/vmfs-red
  diskformat: eagerzeroedthick
  csi.storage.k8s.io/fstype: xfs
---
# The emptiest datastore that satisfies a storage policy. The disk outlives its claim.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: vsphere-gold
provisioner: vmdk.csi.vsphere-provider
reclaimPolicy: Retain
volumeBindingMode: WaitForFirstConsumer
parameters:
  storagepolicyname: gold
---
# vSAN capabilities in place of a named policy.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: vsphere-mirrored
provisioner: vmdk.csi.vsphere-provider
parameters:
  datastore: vsan-blue
  hostfailurestotolerate: "1"
  diskstripes: "2"
