{{- if .Values.monitoring.rules.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "vsphere-provider.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "vsphere-provider.labelsWith" (list . "monitoring" .Values.monitoring.rules.labels) | nindent 4 }}
spec:
  {{- /* The job is named after the chart, which an alias renames. */}}
  {{- $rules := .Files.Get "files/alerts.yaml" | replace `job="vsphere-provider"` (printf "job=%q" .Chart.Name) }}
  {{- with .Values.monitoring.rules.runbookUrl }}
  {{- $rules = replace "docs/guides/alerts.md#" (print . "#") $rules }}
  {{- end }}
  {{- trim $rules | nindent 2 }}
{{- end }}
