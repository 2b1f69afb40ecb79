{{- $storage := include "vsphere-provider.storage" . | fromJson }}
{{- if .Values.csi.enabled }}
{{- range .Values.csi.storageClasses }}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: {{ quote .name }}
  labels:
    {{- include "vsphere-provider.labels" (list $ "storage") | nindent 4 }}
  {{- if or .default $storage.outlivesRelease }}
  annotations:
    {{- if .default }}
    storageclass.kubernetes.io/is-default-class: "true"
    {{- end }}
    {{- if $storage.outlivesRelease }}
    helm.sh/resource-policy: keep
    {{- end }}
  {{- end }}
provisioner: {{ quote $.Values.csi.driverName }}
reclaimPolicy: {{ .reclaimPolicy | default "Delete" }}
volumeBindingMode: {{ .volumeBindingMode | default "WaitForFirstConsumer" }}
allowVolumeExpansion: {{ dig "allowVolumeExpansion" true . }}
{{- with .parameters }}
parameters:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .allowedTopologies }}
allowedTopologies: {{ toJson . }}
{{- end }}
{{- with .mountOptions }}
mountOptions: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}
