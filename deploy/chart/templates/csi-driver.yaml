{{- if .Values.csi.enabled }}
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata:
  name: {{ .Values.csi.driverName | quote }}
  labels:
    {{- include "vsphere-provider.labels" (list . "storage") | nindent 4 }}
spec:
  attachRequired: true
  # The default would ignore a pod's fsGroup where the class names no filesystem.
  fsGroupPolicy: File
  volumeLifecycleModes: [Persistent]
{{- end }}
