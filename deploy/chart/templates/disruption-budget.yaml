{{- if gt (int .Values.controller.replicas) 1 }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "vsphere-provider.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "vsphere-provider.labels" (list . "controller") | nindent 4 }}
spec:
  maxUnavailable: 1
  # No replica is ready while vCenter is down, and that must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "vsphere-provider.selector" (list . "controller") | nindent 6 }}
{{- end }}
