{{- define "vsphere-provider.rules.cns" }}
- {apiGroups: [cns.vmware.com], resources: [cnsvspherevolumemigrations], verbs: [get, list, create, delete]}
# VMware's driver defines its records' kinds when it starts, and so do we where it never ran.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames:
    - cnsvolumeinfoes.cns.vmware.com
    - cnsvolumeoperationrequests.cns.vmware.com
    - cnsvspherevolumemigrations.cns.vmware.com
  verbs: [get]
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [create]}
# For vCenter's Container Volumes view.
- {apiGroups: [""], resources: [pods], verbs: [list, watch]}
{{- end }}

{{- define "vsphere-provider.rules.cns-records" }}
# To tell whether VMware's controller still runs.
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [vsphere-csi-cluster-id], verbs: [get]}
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
- {apiGroups: [cns.vmware.com], resources: [cnsvolumeinfoes], verbs: [get, list, create, delete]}
- {apiGroups: [cns.vmware.com], resources: [cnsvolumeoperationrequests], verbs: [get, create, update, delete]}
{{- end }}

{{- define "vsphere-provider.rules.cns-view" }}
# Its holder keeps the Container Volumes view up to date.
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [vsphere-provider-container-volumes], verbs: [get, update]}
{{- end }}

{{- define "vsphere-provider.rules.snapshots" }}
- {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshotclasses], verbs: [get, list, watch]}
- {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshots], verbs: [get, list, watch, update]}
- {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshotcontents], verbs: [get, list, watch, update, patch]}
- {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshotcontents/status], verbs: [update, patch]}
{{- end }}

{{- $storage := include "vsphere-provider.storage" . | fromJson }}
{{- $name := include "vsphere-provider.name" . }}
{{- $grant := dict "root" . "component" "controller" "name" (print $name "-cns") "account" $name }}
{{- if $storage.usesCns }}
{{ include "vsphere-provider.grant" (merge (dict "rules" "vsphere-provider.rules.cns") $grant) }}
{{ include "vsphere-provider.grant" (merge (dict "rules" "vsphere-provider.rules.cns-records" "namespace" $storage.namespace) $grant) }}
{{ include "vsphere-provider.grant" (merge (dict "rules" "vsphere-provider.rules.cns-view" "name" (print $name "-cns-view") "namespace" "kube-system") $grant) }}
{{- end }}
{{- if $storage.snapshots }}
{{ include "vsphere-provider.grant" (merge (dict "rules" "vsphere-provider.rules.snapshots" "name" (print $name "-snapshots")) $grant) }}
{{- end }}
