{{- $storage := include "vsphere-provider.storage" . | fromJson }}
{{- if not (or .Values.existingSecret $storage.secret) }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "vsphere-provider.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "vsphere-provider.labels" (list . "controller") | nindent 4 }}
data:
  {{- /* The numbered layout, because a key cannot hold an IPv6 address. */}}
  {{- range $number, $vcenter := .Values.vcenters }}
  {{- range $key := list "server" "username" "password" }}
  {{ $key }}_{{ $number }}: {{ get $vcenter $key | b64enc | quote }}
  {{- end }}
  {{- end }}
{{- end }}
