{{- $storage := include "vsphere-provider.storage" . | fromJson }}
{{- if and .Values.csi.enabled $storage.createsDriver }}
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata:
  name: {{ .Values.csi.driverName | quote }}
  labels:
    {{- include "vsphere-provider.labels" (list . "storage") | nindent 4 }}
  {{- if $storage.outlivesRelease }}
  annotations:
    # VMware's driver needs it after a hand-back.
    helm.sh/resource-policy: keep
  {{- end }}
spec:
  attachRequired: true
  {{- if eq $storage.fsGroupPolicy "File" }}
  # The default would ignore a pod's fsGroup where the class names no filesystem.
  {{- end }}
  fsGroupPolicy: {{ $storage.fsGroupPolicy }}
  volumeLifecycleModes: [Persistent]
{{- end }}
