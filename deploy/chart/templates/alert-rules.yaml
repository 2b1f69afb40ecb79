{{- if .Values.monitoring.rules.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "vsphere-provider.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "vsphere-provider.labels" (list . "monitoring") | fromYaml) .Values.monitoring.rules.labels | toYaml | nindent 4 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- end }}
