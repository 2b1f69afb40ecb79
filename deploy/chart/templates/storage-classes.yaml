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
  {{- $annotations := deepCopy (.annotations | default dict) }}
  {{- if .default }}
  {{- $_ := set $annotations "storageclass.kubernetes.io/is-default-class" "true" }}
  {{- end }}
  {{- if $storage.outlivesRelease }}
  {{- $_ := set $annotations "helm.sh/resource-policy" "keep" }}
  {{- end }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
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
