{{/* Short enough for the longest suffix to fit in 63 characters. */}}
{{- define "vsphere-provider.name" -}}
{{- $name := contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) -}}
{{- .Values.fullnameOverride | default $name | replace "." "-" | trunc 50 | trimSuffix "-" -}}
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
{{- with (first .).Values.commonLabels }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* Takes (list $ COMPONENT LABELS). LABELS win over commonLabels, but not over the chart's own. */}}
{{- define "vsphere-provider.labelsWith" -}}
{{- $labels := include "vsphere-provider.labels" (initial .) | fromYaml -}}
{{- range $key, $value := last . -}}
{{- if or (not (hasKey $labels $key)) (hasKey ((first $).Values.commonLabels | default dict) $key) -}}
{{- $_ := set $labels $key $value -}}
{{- end -}}
{{- end -}}
{{- toYaml $labels -}}
{{- end }}

{{/*
Takes (list $ REFERENCE), and moves it to global.imageRegistry. As in a container runtime, what comes before the
first slash is a host only if it has a dot, a colon or a capital, or is localhost.
*/}}
{{- define "vsphere-provider.image" -}}
{{- $reference := last . -}}
{{- with ((first .).Values.global).imageRegistry -}}
{{- $path := regexReplaceAll "^(localhost|[^/]*[.:A-Z][^/]*)/" $reference "" -}}
{{- $reference = print (trimSuffix "/" .) "/" $path -}}
{{- end -}}
{{- quote $reference -}}
{{- end }}

{{/* Takes a repository, a tag and a digest. */}}
{{- define "vsphere-provider.reference" -}}
{{- print .repository (empty .digest | ternary ":" "@") (.digest | default .tag) -}}
{{- end }}

{{- define "vsphere-provider.controllerImage" -}}
{{- $image := merge (deepCopy .Values.image) (dict "tag" .Chart.AppVersion) -}}
{{- include "vsphere-provider.image" (list . (include "vsphere-provider.reference" $image)) -}}
{{- end }}

{{- define "vsphere-provider.nodeImage" -}}
{{- $defaults := dict "repository" (print .Values.image.repository "-node") "tag" (.Values.image.tag | default .Chart.AppVersion) -}}
{{- $image := merge (deepCopy .Values.csi.node.image) $defaults -}}
{{- include "vsphere-provider.image" (list . (include "vsphere-provider.reference" $image)) -}}
{{- end }}
