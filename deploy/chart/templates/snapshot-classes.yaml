{{- $storage := include "vsphere-provider.storage" . | fromJson }}
{{- if $storage.snapshots }}
{{- range .Values.csi.snapshots.classes }}
---
apiVersion: snapshot.storage.k8s.io/v1
kind: VolumeSnapshotClass
metadata:
  name: {{ quote .name }}
  labels:
    {{- include "vsphere-provider.labelsWith" (list $ "storage" .labels) | nindent 4 }}
  {{- if or .default $storage.outlivesRelease }}
  annotations:
    {{- if .default }}
    snapshot.storage.kubernetes.io/is-default-class: "true"
    {{- end }}
    {{- if $storage.outlivesRelease }}
    helm.sh/resource-policy: keep
    {{- end }}
  {{- end }}
driver: {{ quote $.Values.csi.driverName }}
deletionPolicy: {{ .deletionPolicy | default "Delete" }}
{{- end }}
{{- end }}
