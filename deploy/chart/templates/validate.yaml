{{- /* The rules that values.schema.json cannot state with a remedy. */ -}}
{{- if not .Values.image.repository }}
{{- fail "image.repository is required: build and push the image as docs/install.md shows" }}
{{- end }}
{{- if not .Values.vcenters }}
{{- fail "vcenters is empty: list at least one, with its server" }}
{{- end }}
{{- $seen := list }}
{{- range .Values.vcenters }}
{{- if has (lower .server) $seen }}
{{- fail (printf "vcenters lists %s twice: give one entry all its datacenters" .server) }}
{{- end }}
{{- $seen = append $seen (lower .server) }}
{{- if and $.Values.existingSecret (or .username .password) }}
{{- fail (printf "%s has a username or password beside existingSecret: remove one or the other" .server) }}
{{- end }}
{{- if not (or $.Values.existingSecret (and .username .password)) }}
{{- fail (printf "%s has no credentials: set existingSecret, or its username and password" .server) }}
{{- end }}
{{- end }}
{{- with .Values.caBundle }}
{{- if and .pem .existingConfigMap }}
{{- fail "caBundle has both pem and existingConfigMap: remove one" }}
{{- end }}
{{- if and .pem (not (contains "-----BEGIN CERTIFICATE-----" .pem)) }}
{{- fail "caBundle.pem holds no PEM certificate: to read a file, use --set-file caBundle.pem=FILE" }}
{{- end }}
{{- if contains "PRIVATE KEY-----" .pem }}
{{- fail "caBundle.pem holds a private key, and would go into a ConfigMap: keep only the certificates" }}
{{- end }}
{{- end }}
{{- if ne (empty .Values.config.labels.zone) (empty .Values.config.labels.region) }}
{{- fail "config.labels needs both zone and region, or neither" }}
{{- end }}
{{- $defaults := list }}
{{- range .Values.csi.storageClasses }}
{{- if .default }}{{ $defaults = append $defaults .name }}{{ end }}
{{- end }}
{{- if gt (len $defaults) 1 }}
{{- fail (printf "csi.storageClasses has several defaults (%s): keep one" (join ", " $defaults)) }}
{{- end }}
