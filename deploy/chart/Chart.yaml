apiVersion: v2
name: vsphere-provider
description: The vSphere cloud controller manager, with an optional CSI driver for disks and file shares
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
keywords: [vsphere, vmware, cloud-provider, csi]
