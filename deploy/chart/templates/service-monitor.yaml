{{- if .Values.monitoring.serviceMonitor.enabled }}
{{- $monitor := .Values.monitoring.serviceMonitor }}
{{- $name := include "vsphere-provider.name" . }}
{{- $component := list . "controller" -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "vsphere-provider.labels" $component | nindent 4 }}
spec:
  clusterIP: None
  # A replica that has lost vCenter is not ready, and its metrics say why.
  publishNotReadyAddresses: true
  selector:
    {{- include "vsphere-provider.selector" $component | nindent 4 }}
  ports:
    - {name: https, port: {{ .Values.controller.securePort }}, targetPort: https}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "vsphere-provider.labelsWith" (list . "controller" $monitor.labels) | nindent 4 }}
spec:
  # The alerts know the job by this label's value.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "vsphere-provider.selector" $component | nindent 6 }}
  endpoints:
    - port: https
      scheme: https
      interval: {{ $monitor.interval }}
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        {{- toYaml $monitor.tlsConfig | nindent 8 }}
      {{- range $key, $rules := pick $monitor "relabelings" "metricRelabelings" }}
      {{- with $rules }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
{{- end }}
