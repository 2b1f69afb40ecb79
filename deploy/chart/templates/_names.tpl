{{/* Short enough for the longest suffix to fit in 63 characters. */}}
{{- define "vsphere-provider.name" -}}
{{- $name := contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) -}}
{{- $name | replace "." "-" | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "vsphere-provider.selector" -}}
{{- $root := first . -}}
app.kubernetes.io/name: {{ $root.Chart.Name }}
app.kubernetes.io/instance: {{ $root.Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "vsphere-provider.labels" -}}
{{ include "vsphere-provider.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
{{- end }}

{{/* Takes a repository, a tag and a digest. */}}
{{- define "vsphere-provider.reference" -}}
{{- print .repository (empty .digest | ternary ":" "@") (.digest | default .tag) | quote -}}
{{- end }}

{{- define "vsphere-provider.controllerImage" -}}
{{- include "vsphere-provider.reference" (merge (deepCopy .Values.image) (dict "tag" .Chart.AppVersion)) -}}
{{- end }}

{{- define "vsphere-provider.nodeImage" -}}
{{- $defaults := dict "repository" (print .Values.image.repository "-node") "tag" (.Values.image.tag | default .Chart.AppVersion) -}}
{{- include "vsphere-provider.reference" (merge (deepCopy .Values.csi.node.image) $defaults) -}}
{{- end }}
