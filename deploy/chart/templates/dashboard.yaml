{{- if .Values.monitoring.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "vsphere-provider.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "vsphere-provider.labelsWith" (list . "monitoring" .Values.monitoring.dashboard.labels) | nindent 4 }}
data:
  vsphere-provider.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
