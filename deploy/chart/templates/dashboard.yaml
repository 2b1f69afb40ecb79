{{- if .Values.monitoring.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "vsphere-provider.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "vsphere-provider.labels" (list . "monitoring") | fromYaml) .Values.monitoring.dashboard.labels | toYaml | nindent 4 }}
data:
  vsphere-provider.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
