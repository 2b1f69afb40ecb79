{{- $storage := include "vsphere-provider.storage" . | fromJson }}
{{- if not $storage.secret -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "vsphere-provider.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "vsphere-provider.labels" (list . "controller") | nindent 4 }}
data:
  vsphere.conf: |
    {{- include "vsphere-provider.cloudConfig" . | nindent 4 }}
  {{- with .Values.caBundle.pem }}
  ca.crt: {{ toJson . }}
  {{- end }}
{{- end }}
