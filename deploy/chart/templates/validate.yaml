{{- /* The rules that values.schema.json cannot state with a remedy. */ -}}
{{- $storage := include "vsphere-provider.storage" . | fromJson }}
{{- if not .Values.image.repository }}
{{- fail "image.repository is required: build and push the image as docs/guides/install.md shows" }}
{{- end }}
{{- range $key := list "name" "instance" "component" "version" }}
{{- if hasKey ($.Values.commonLabels | default dict) (print "app.kubernetes.io/" $key) }}
{{- fail (printf "commonLabels has app.kubernetes.io/%s, which the chart sets itself: remove it" $key) }}
{{- end }}
{{- end }}
{{- if $storage.secret }}
{{- $own := dict "vcenters" .Values.vcenters "existingSecret" .Values.existingSecret "caBundle" (or .Values.caBundle.pem .Values.caBundle.existingConfigMap) "config" (values .Values.config | compact) }}
{{- range $key, $value := $own }}
{{- if $value }}
{{- fail (printf "%s is set beside csi.vmwareConfig.existingSecret, which holds the whole config: remove one or the other" $key) }}
{{- end }}
{{- end }}
{{- else if not .Values.vcenters }}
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
{{- $annotated := eq (get (.annotations | default dict) "storageclass.kubernetes.io/is-default-class") "true" }}
{{- if or .default $annotated }}{{ $defaults = append $defaults .name }}{{ end }}
{{- end }}
{{- if gt (len $defaults) 1 }}
{{- fail (printf "csi.storageClasses has several defaults (%s): keep one" (join ", " $defaults)) }}
{{- end }}
{{- if not (or $storage.writesNodes .Values.csi.enabled) }}
{{- fail "controller.nodes and csi.enabled are both false, which leaves nothing to do: turn one on" }}
{{- end }}
{{- if and .Values.csi.enabled $storage.topologyLabels (not $storage.vmwareKeys) }}
{{- fail "csi.topologyLabels needs csi.topologyKeys=vmware" }}
{{- end }}
{{- if and $storage.vmwareKeys .Values.config.labels.zone (not $storage.topologyLabels) }}
{{- fail "csi.topologyKeys=vmware with zones needs csi.topologyLabels: `vsphere-provider check --take-over` prints them" }}
{{- end }}
{{- /* kube-system is found whenever there is a cluster to ask. */}}
{{- if and $storage.usesCns (ne $storage.namespace .Release.Namespace) (lookup "v1" "Namespace" "" "kube-system") }}
{{- if not (lookup "v1" "Namespace" "" $storage.namespace) }}
{{- fail (printf "CNS volumes keep their records in the namespace %s, which does not exist: create it, or set csi.namespace to where VMware's driver ran" $storage.namespace) }}
{{- end }}
{{- end }}
{{- if $storage.snapshots }}
{{- if not (.Capabilities.APIVersions.Has "snapshot.storage.k8s.io/v1") }}
{{- fail "csi.snapshots.enabled needs the VolumeSnapshot CRDs, which this cluster lacks: install them and the snapshot controller from kubernetes-csi/external-snapshotter, as docs/guides/install.md shows. With `helm template`, pass --api-versions snapshot.storage.k8s.io/v1" }}
{{- end }}
{{- if not .Values.csi.sidecars.snapshotter }}
{{- fail "csi.sidecars.snapshotter is missing, because the release is older than this value: upgrade with --reset-then-reuse-values" }}
{{- end }}
{{- $defaults := list }}
{{- range .Values.csi.snapshots.classes }}
{{- if .default }}{{ $defaults = append $defaults .name }}{{ end }}
{{- end }}
{{- if gt (len $defaults) 1 }}
{{- fail (printf "csi.snapshots.classes has several defaults (%s): keep one" (join ", " $defaults)) }}
{{- end }}
{{- end }}
