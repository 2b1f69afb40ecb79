{{/* What both kinds of pod need in order to start before the pod network and the cluster's DNS. */}}
{{- define "vsphere-provider.hostPod" -}}
hostNetwork: true
dnsPolicy: Default
enableServiceLinks: false
{{- with .Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/*
Takes the controller's values. A Node need match only one of the required terms, so controlPlaneOnly goes into each
of them: as a term of its own it would let the pod onto the workers.
*/}}
{{- define "vsphere-provider.controllerAffinity" -}}
{{- $affinity := deepCopy .affinity -}}
{{- if .controlPlaneOnly -}}
{{- $controlPlane := dict "key" "node-role.kubernetes.io/control-plane" "operator" "Exists" -}}
{{- $nodes := $affinity.nodeAffinity | default dict -}}
{{- $terms := ($nodes.requiredDuringSchedulingIgnoredDuringExecution).nodeSelectorTerms | default (list dict) -}}
{{- range $terms -}}
{{- $_ := set . "matchExpressions" (append (.matchExpressions | default list) $controlPlane) -}}
{{- end -}}
{{- $_ := set $nodes "requiredDuringSchedulingIgnoredDuringExecution" (dict "nodeSelectorTerms" $terms) -}}
{{- $_ = set $affinity "nodeAffinity" $nodes -}}
{{- end -}}
{{- toYaml $affinity -}}
{{- end }}

{{/* Takes (list $ VARIABLES). */}}
{{- define "vsphere-provider.env" -}}
{{- $server := (first .).Values.apiServer -}}
{{- $variables := last . -}}
{{- if $server.host -}}
{{- $variables = append $variables (dict "name" "KUBERNETES_SERVICE_HOST" "value" $server.host) -}}
{{- $variables = append $variables (dict "name" "KUBERNETES_SERVICE_PORT" "value" (toString $server.port)) -}}
{{- end -}}
{{- toJson $variables -}}
{{- end }}

{{- define "vsphere-provider.confined" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities:
  drop: [ALL]
{{- end }}

{{/* Takes a path. A pod has no address of its own until its Node is initialised, hence loopback. */}}
{{- define "vsphere-provider.probe" -}}
httpGet:
  scheme: HTTPS
  host: 127.0.0.1
  port: https
  path: {{ . }}
timeoutSeconds: 5
{{- end }}

{{/* Takes (list $ NAME ARGUMENTS). */}}
{{- define "vsphere-provider.sidecar" -}}
{{- $root := first . -}}
{{- $sidecars := $root.Values.csi.sidecars -}}
{{- $sidecar := get $sidecars (index . 1) -}}
- name: csi-{{ index . 1 }}
  image: {{ include "vsphere-provider.image" (list $root $sidecar.image) }}
  args:
    - --csi-address=/csi/csi.sock
    - --leader-election
    - --leader-election-namespace={{ $root.Release.Namespace }}
    - --timeout={{ $sidecars.timeout }}
    {{- /* At the default of 5 requests a second, a Node's attaches would arrive too far apart to share a task. */}}
    - --kube-api-qps=100
    - --kube-api-burst=100
    {{- range concat (last .) $sidecar.extraArgs }}
    - {{ toJson . }}
    {{- end }}
  env: {{ include "vsphere-provider.env" (list $root list) }}
  resources:
    {{- toYaml $sidecars.resources | nindent 4 }}
  securityContext:
    {{- include "vsphere-provider.confined" . | nindent 4 }}
  terminationMessagePolicy: FallbackToLogsOnError
  volumeMounts:
    - {name: socket, mountPath: /csi}
{{- end }}
