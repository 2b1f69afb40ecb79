{{/*
The settings for CNS volumes, as JSON. `helm upgrade --reuse-values` brings no default that is newer than the
release, so each is given again here.
*/}}
{{- define "vsphere-provider.storage" -}}
{{- $csi := .Values.csi -}}
{{- $secret := and $csi.enabled (dig "vmwareConfig" "existingSecret" "" $csi) | default "" -}}
{{- $namespace := $csi.namespace | default "vmware-system-csi" -}}
{{- $hasVmwaresName := eq $csi.driverName "csi.vsphere.vmware.com" -}}
{{- $makesCns := eq ($csi.newVolumes | default "vmdk") "cns" -}}
{{- $snapshots := dig "snapshots" "enabled" false $csi -}}
{{- $usesCns := and $csi.enabled (or $makesCns $secret $snapshots $csi.attachThroughCns) -}}
{{- /* Where VMware's driver has been, its volumes and its Leases may be there whatever we are to make. */ -}}
{{- if and $csi.enabled $hasVmwaresName (not $usesCns) -}}
{{- $usesCns = lookup "v1" "Namespace" "" $namespace -}}
{{- end -}}

{{- /*
File would make a kubelet re-own every file of a share. But an existing object keeps its policy: that is
immutable before Kubernetes 1.29, and volumes that name no filesystem would lose their fsGroup.
*/ -}}
{{- $policy := dig "csiDriver" "fsGroupPolicy" "" $csi -}}
{{- if and $csi.enabled (not $policy) -}}
{{- $fresh := empty (or $makesCns $secret) | ternary "File" "ReadWriteOnceWithFSType" -}}
{{- $policy = dig "spec" "fsGroupPolicy" $fresh (lookup "storage.k8s.io/v1" "CSIDriver" "" $csi.driverName) -}}
{{- end -}}

{{- dict
  "usesCns" (not (empty $usesCns))
  "makesCns" $makesCns
  "snapshots" (and $csi.enabled $snapshots)
  "namespace" $namespace
  "secret" $secret
  "configPath" (empty $secret | ternary "/etc/vsphere-provider/config/vsphere.conf" "/etc/cloud/csi-vsphere.conf")
  "fsGroupPolicy" $policy
  "createsDriver" (dig "csiDriver" "create" true $csi)
  "outlivesRelease" (and $hasVmwaresName (not (empty $usesCns)))
  "vmwareKeys" (and $csi.enabled (eq ($csi.topologyKeys | default "standard") "vmware"))
  "topologyLabels" ($csi.topologyLabels | default list)
  "writesNodes" (dig "nodes" true .Values.controller)
  | toJson -}}
{{- end }}

{{/* The flags that the controller and `check` share, as a JSON list. */}}
{{- define "vsphere-provider.storageFlags" -}}
{{- $storage := include "vsphere-provider.storage" . | fromJson -}}
{{- $flags := list -}}
{{- if not $storage.writesNodes }}{{ $flags = append $flags "--controllers=-cloud-node,-cloud-node-lifecycle" }}{{ end -}}
{{- if and .Values.csi.enabled (or $storage.usesCns (ne $storage.namespace "vmware-system-csi")) }}{{ $flags = append $flags (print "--csi-namespace=" $storage.namespace) }}{{ end -}}
{{- if and .Values.csi.enabled $storage.makesCns }}{{ $flags = append $flags "--new-volumes=cns" }}{{ end -}}
{{- if $storage.vmwareKeys }}{{ $flags = append $flags "--topology-keys=vmware" }}{{ end -}}
{{- toJson $flags -}}
{{- end }}
