{{- define "vsphere-provider.rules.csi" }}
- {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch, create, patch, delete]}
- {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, watch, update]}
- {apiGroups: [""], resources: [persistentvolumeclaims/status], verbs: [patch]}
- {apiGroups: [""], resources: [events], verbs: [patch]}
- {apiGroups: [storage.k8s.io], resources: [csinodes, storageclasses, volumeattributesclasses], verbs: [get, list, watch]}
- {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [get, list, watch, patch]}
- {apiGroups: [storage.k8s.io], resources: [volumeattachments/status], verbs: [patch]}
# A path that has such a record is served by its disk's id.
- {apiGroups: [cns.vmware.com], resources: [cnsvspherevolumemigrations], verbs: [list]}
{{- end }}

{{- define "vsphere-provider.rules.csi-leases" }}
{{- $storage := include "vsphere-provider.storage" . | fromJson }}
{{- $driver := .Values.csi.driverName | replace "." "-" }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ quote $driver }}, external-attacher-leader-{{ $driver }}, external-resizer-{{ $driver }}{{ if $storage.snapshots }}, external-snapshotter-leader-{{ $driver }}{{ end }}]
  verbs: [get, update]
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
{{- end }}

{{- define "vsphere-provider.rules.csi-creations" }}
# The replicas share these records: which datastore each new volume went to, and who is working on which volume.
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [vsphere-provider-creations, vsphere-provider-locks], verbs: [get, update]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
{{- end }}

{{- define "vsphere-provider.rules.node" }}
- {apiGroups: [""], resources: [nodes], verbs: [get]}
{{- end }}

{{- if .Values.csi.enabled }}
{{- $name := include "vsphere-provider.name" . }}
{{- $node := print $name "-node" }}
{{- $grant := dict "root" . "component" "controller" "name" (print $name "-csi") "account" $name -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $node }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "vsphere-provider.labels" (list . "node") | nindent 4 }}
{{ include "vsphere-provider.grant" (dict "root" . "component" "node" "name" $node "account" $node "rules" "vsphere-provider.rules.node") }}
{{ include "vsphere-provider.grant" (merge (dict "rules" "vsphere-provider.rules.csi") $grant) }}
{{ include "vsphere-provider.grant" (merge (dict "rules" "vsphere-provider.rules.csi-leases" "namespace" .Release.Namespace) $grant) }}
{{ include "vsphere-provider.grant" (merge (dict "rules" "vsphere-provider.rules.csi-creations" "name" (print $name "-creations") "namespace" "kube-system") $grant) }}
{{- end }}
