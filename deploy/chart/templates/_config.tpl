{{/* Any text, or a list of texts, as an INI value. */}}
{{- define "vsphere-provider.ini" -}}
"{{ join "," . | replace "\\" "\\\\" | replace "\"" "\\\"" }}"
{{- end }}

{{/* INI, because only that form has the sections for volumes. */}}
{{- define "vsphere-provider.cloudConfig" -}}
[Global]
secrets-directory = "/etc/vsphere-provider/credentials"
{{- if or .Values.caBundle.pem .Values.caBundle.existingConfigMap }}
ca-file = "/etc/vsphere-provider/config/ca.crt"
{{- end }}
{{- range .Values.vcenters }}

[VirtualCenter {{ include "vsphere-provider.ini" .server }}]
{{- range $key, $value := pick . "port" "datacenters" "thumbprint" "ipFamily" }}
{{- if $value }}
{{ kebabcase $key }} = {{ include "vsphere-provider.ini" $value }}
{{- end }}
{{- end }}
{{- if .insecure }}
insecure-flag = true
{{- end }}
{{- end }}
{{- range $section, $settings := .Values.config }}
{{- if $settings }}

[{{ title $section }}]
{{- range $key, $value := $settings }}
{{ kebabcase $key }} = {{ include "vsphere-provider.ini" $value }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
