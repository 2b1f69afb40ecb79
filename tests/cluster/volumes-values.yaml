image:
  repository: registry.lab.example/vsphere-provider
vcenters:
  - server: vc-a.lab.example
apiServer:
  host: 192.0.2.10
controller:
  replicas: 1
csi:
  enabled: true
  # Kubernetes sends in-tree PVs to this name only.
  driverName: csi.vsphere.vmware.com
  snapshots:
    enabled: true
  storageClasses:
    - name: vsphere
    - name: xfs
      parameters: {csi.storage.k8s.io/fstype: xfs}
    # These make a volume before any pod uses it.
    - name: immediate
      volumeBindingMode: Immediate
    - name: immediate-xfs
      volumeBindingMode: Immediate
      parameters: {csi.storage.k8s.io/fstype: xfs}
  sidecars:
    registrar:
      # On a busy machine, an emulated plugin takes longer than the default second to answer.
      extraArgs: [--timeout=2m]
  node:
    # The control plane's Node is this machine, which has no virtual disks.
    nodeSelector: {lab.example/emulated: "true"}
