{{- if .Values.monitoring.rules.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "vsphere-provider.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "vsphere-provider.labels" (list . "monitoring") | fromYaml) .Values.monitoring.rules.labels | toYaml | nindent 4 }}
spec:
  {{- /* The job is named after the chart, which an alias renames. */}}
  {{- .Files.Get "files/alerts.yaml" | replace `job="vsphere-provider"` (printf "job=%q" .Chart.Name) | trim | nindent 2 }}
{{- end }}
