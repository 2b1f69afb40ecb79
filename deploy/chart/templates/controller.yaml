{{- $storage := include "vsphere-provider.storage" . | fromJson -}}
{{- $name := include "vsphere-provider.name" . -}}
{{- $component := list . "controller" -}}
{{- $controller := .Values.controller -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "vsphere-provider.labels" $component | nindent 4 }}
spec:
  replicas: {{ $controller.replicas }}
  strategy:
    # An extra pod would find the host's port taken.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels:
      {{- include "vsphere-provider.selector" $component | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "vsphere-provider.labelsWith" (list . "controller" $controller.podLabels) | nindent 8 }}
      annotations:
        {{- $annotations := dict "kubectl.kubernetes.io/default-container" "controller" }}
        {{- if .Values.csi.enabled }}
        {{- /* The controller reloads its config, but the provisioner asks only at its start whether there are zones. */}}
        {{- $_ := set $annotations "vsphere-provider/zones" (toString (not (empty (or .Values.config.labels.zone $storage.topologyLabels)))) }}
        {{- end }}
        {{- merge $annotations $controller.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "vsphere-provider.hostPod" . | nindent 6 }}
      serviceAccountName: {{ $name }}
      priorityClassName: {{ $controller.priorityClassName | quote }}
      nodeSelector:
        {{- merge (dict "kubernetes.io/os" "linux") $controller.nodeSelector | toYaml | nindent 8 }}
      {{- if $controller.affinity }}
      affinity:
        {{- include "vsphere-provider.controllerAffinity" $controller | nindent 8 }}
      {{- else if $controller.controlPlaneOnly }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      {{- end }}
      {{- with $controller.topologySpreadConstraints }}
      {{- /* Without a selector, a constraint counts no pod and so spreads nothing. */}}
      {{- $ownPods := dict "matchLabels" (include "vsphere-provider.selector" $component | fromYaml) }}
      topologySpreadConstraints:
        {{- range . }}
        - {{ set (deepCopy .) "labelSelector" (dig "labelSelector" $ownPods .) | toJson }}
        {{- end }}
      {{- end }}
      tolerations:
        - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists}
        - {key: node.kubernetes.io/not-ready, operator: Exists}
        - {key: node.kubernetes.io/network-unavailable, operator: Exists}
        - {key: node.cilium.io/agent-not-ready, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists}
        - {key: node-role.kubernetes.io/master, operator: Exists}
        - {key: node-role.kubernetes.io/etcd, operator: Exists}
        - {key: CriticalAddonsOnly, operator: Exists}
        {{- with $controller.extraTolerations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1001
        runAsGroup: 1001
        fsGroup: 1001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: {{ include "vsphere-provider.controllerImage" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --cloud-config={{ $storage.configPath }}
            - --secure-port={{ $controller.securePort }}
            - --v={{ $controller.logLevel }}
            - --logging-format={{ $controller.logFormat }}
            {{- with $controller.httpAddress }}
            - {{ print "--http-address=" . | quote }}
            {{- end }}
            {{- if .Values.csi.enabled }}
            - --csi-endpoint=unix:///csi/csi.sock
            - --csi-driver-name={{ .Values.csi.driverName }}
            {{- if .Values.csi.attachThroughCns }}
            - --attach-through-cns
            {{- end }}
            {{- if and $storage.topologyLabels (not $storage.writesNodes) }}
            - --label-topology
            {{- end }}
            {{- end }}
            {{- range include "vsphere-provider.storageFlags" . | fromJsonArray }}
            - {{ . }}
            {{- end }}
            {{- range $controller.extraArgs }}
            - {{ toJson . }}
            {{- end }}
          env: {{ include "vsphere-provider.env" (list . $controller.extraEnv) }}
          ports:
            # The scheduler keeps replicas apart by this port.
            - {name: https, containerPort: {{ $controller.securePort }}, hostPort: {{ $controller.securePort }}}
          startupProbe:
            {{- include "vsphere-provider.probe" "/healthz" | nindent 12 }}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            {{- include "vsphere-provider.probe" "/healthz" | nindent 12 }}
          readinessProbe:
            {{- include "vsphere-provider.probe" "/readyz" | nindent 12 }}
            periodSeconds: 5
          resources:
            {{- toYaml $controller.resources | nindent 12 }}
          securityContext:
            {{- include "vsphere-provider.confined" . | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            {{- if $storage.secret }}
            - {name: config, mountPath: /etc/cloud, readOnly: true}
            {{- else }}
            - {name: config, mountPath: /etc/vsphere-provider/config, readOnly: true}
            - {name: credentials, mountPath: /etc/vsphere-provider/credentials, readOnly: true}
            {{- end }}
            {{- if .Values.csi.enabled }}
            - {name: socket, mountPath: /csi}
            {{- end }}
            {{- with $controller.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
        {{- if .Values.csi.enabled }}
        {{- /* A disk goes to its pod's zone or nowhere. */}}
        {{- $provisioning := list "--extra-create-metadata" "--strict-topology" }}
        {{- if not $storage.snapshots }}
        {{- /* The sweep would need rights on snapshots. */}}
        {{- $provisioning = append $provisioning "--snapshot-orphan-sweep-interval=0" }}
        {{- end }}
        {{- if or $storage.usesCns (ne $storage.fsGroupPolicy "File") (not $storage.createsDriver) }}
        {{- /* Under the default fsGroupPolicy, a volume gets its pod's fsGroup only if it names a filesystem. */}}
        {{- $provisioning = append $provisioning "--default-fstype=ext4" }}
        {{- end }}
        {{- include "vsphere-provider.sidecar" (list . "provisioner" $provisioning) | nindent 8 }}
        {{- /* Many workers, because attaches that wait for one VM share a task. */}}
        {{- include "vsphere-provider.sidecar" (list . "attacher" (list "--worker-threads=100")) | nindent 8 }}
        {{- /* Disks grow while in use, so it need not watch every pod. */}}
        {{- include "vsphere-provider.sidecar" (list . "resizer" (list "--handle-volume-inuse-error=false")) | nindent 8 }}
        {{- if $storage.snapshots }}
        {{- include "vsphere-provider.sidecar" (list . "snapshotter" (list "--extra-create-metadata")) | nindent 8 }}
        {{- end }}
        {{- end }}
      volumes:
        {{- if $storage.secret }}
        - name: config
          secret:
            secretName: {{ quote $storage.secret }}
            defaultMode: 288 # 0440
        {{- else }}
        - name: config
          projected:
            sources:
              - configMap:
                  name: {{ $name }}
              {{- with .Values.caBundle.existingConfigMap }}
              - configMap:
                  name: {{ quote . }}
                  items: [{key: {{ quote $.Values.caBundle.key }}, path: ca.crt}]
              {{- end }}
        # Mounted, so that the account needs no access to Secrets.
        - name: credentials
          secret:
            secretName: {{ .Values.existingSecret | default $name | quote }}
            defaultMode: 288 # 0440
        {{- end }}
        {{- if .Values.csi.enabled }}
        - name: socket
          emptyDir: {}
        {{- end }}
        {{- with $controller.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
