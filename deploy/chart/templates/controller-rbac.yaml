{{- define "vsphere-provider.rules.controller" }}
{{- $storage := include "vsphere-provider.storage" . | fromJson }}
{{- if $storage.writesNodes }}
- {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch, delete]}
- {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
{{- else }}
- {apiGroups: [""], resources: [nodes], verbs: [get, list, watch{{ if $storage.topologyLabels }}, patch{{ end }}]}
{{- end }}
- {apiGroups: [""], resources: [events], verbs: [create]}
# To check who asks for metrics and status.
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- end }}

{{- define "vsphere-provider.rules.kube-system" }}
{{- if (include "vsphere-provider.storage" . | fromJson).writesNodes }}
# The Lease is cloud-provider-vsphere's, so that the two never write at once.
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cloud-controller-manager], verbs: [get, update, watch]}
{{- end }}
# The record of refused logins, which keeps the replicas from locking the vCenter account.
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [vsphere-provider-logins], verbs: [get, update]}
# The cluster id.
- {apiGroups: [""], resources: [configmaps], resourceNames: [ingress-uid], verbs: [list, watch]}
# The authority of client certificates.
- {apiGroups: [""], resources: [configmaps], resourceNames: [extension-apiserver-authentication], verbs: [get]}
# Kubernetes cannot limit `create` to a name.
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
{{- end }}

{{- $name := include "vsphere-provider.name" . -}}
{{- $grant := dict "root" . "component" "controller" "name" $name "account" $name -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "vsphere-provider.labels" (list . "controller") | nindent 4 }}
{{ include "vsphere-provider.grant" (merge (dict "rules" "vsphere-provider.rules.controller") $grant) }}
{{ include "vsphere-provider.grant" (merge (dict "rules" "vsphere-provider.rules.kube-system" "namespace" "kube-system") $grant) }}
