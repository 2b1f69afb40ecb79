{{- if .Values.csi.enabled }}
{{- $name := print (include "vsphere-provider.name" .) "-node" }}
{{- $storage := include "vsphere-provider.storage" . | fromJson }}
{{- $component := list . "node" }}
{{- $node := .Values.csi.node }}
{{- $kubelet := clean $node.kubeletDirectory }}
{{- $plugin := print $kubelet "/plugins/" .Values.csi.driverName -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "vsphere-provider.labels" $component | nindent 4 }}
spec:
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels:
      {{- include "vsphere-provider.selector" $component | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "vsphere-provider.labels" $component | nindent 8 }}
      annotations:
        {{- $annotations := dict "kubectl.kubernetes.io/default-container" "plugin" }}
        {{- /* The kubelet asks for a Node's zone only when the plugin starts. */}}
        {{- $_ := set $annotations "vsphere-provider/zones" (toString (not (empty .Values.config.labels.zone))) }}
        {{- merge $annotations $node.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- /* A share that was mounted from a pod's own network would hang once that pod is gone. */}}
      {{- include "vsphere-provider.hostPod" . | nindent 6 }}
      serviceAccountName: {{ $name }}
      priorityClassName: {{ $node.priorityClassName | quote }}
      nodeSelector:
        {{- merge (dict "kubernetes.io/os" "linux") $node.nodeSelector | toYaml | nindent 8 }}
      {{- with $node.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      tolerations:
        {{- toYaml $node.tolerations | nindent 8 }}
      containers:
        - name: plugin
          image: {{ include "vsphere-provider.nodeImage" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - csi-node
            - --csi-endpoint=unix:///csi/csi.sock
            - --csi-driver-name={{ .Values.csi.driverName }}
            - --node-name=$(NODE_NAME)
            - --v={{ .Values.controller.logLevel }}
            - --logging-format={{ .Values.controller.logFormat }}
            {{- if $storage.vmwareKeys }}
            - --topology-keys=vmware
            {{- end }}
            {{- with $storage.topologyLabels }}
            - --topology-labels={{ join "," . }}
            {{- end }}
            {{- range $node.extraArgs }}
            - {{ toJson . }}
            {{- end }}
          {{- $nodeName := dict "name" "NODE_NAME" "valueFrom" (dict "fieldRef" (dict "fieldPath" "spec.nodeName")) }}
          env: {{ include "vsphere-provider.env" (list . (list $nodeName)) }}
          resources:
            {{- toYaml $node.resources | nindent 12 }}
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: socket, mountPath: /csi}
            - {name: devices, mountPath: /dev}
            - {name: kubelet, mountPath: {{ quote $kubelet }}, mountPropagation: Bidirectional}
        - name: csi-registrar
          image: {{ include "vsphere-provider.image" (list . .Values.csi.sidecars.registrar.image) }}
          args:
            - --csi-address=/csi/csi.sock
            - {{ print "--kubelet-registration-path=" $plugin "/csi.sock" | quote }}
            {{- range .Values.csi.sidecars.registrar.extraArgs }}
            - {{ toJson . }}
            {{- end }}
          resources:
            {{- toYaml .Values.csi.sidecars.resources | nindent 12 }}
          securityContext:
            {{- include "vsphere-provider.confined" . | nindent 12 }}
            runAsUser: 0
            seccompProfile: {type: RuntimeDefault}
            # SELinux keeps an ordinary container from a privileged one's socket.
            seLinuxOptions: {type: spc_t}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: socket, mountPath: /csi}
            - {name: registration, mountPath: /registration}
      volumes:
        - name: socket
          hostPath: {path: {{ quote $plugin }}, type: DirectoryOrCreate}
        - name: registration
          hostPath: {path: {{ print $kubelet "/plugins_registry" | quote }}, type: Directory}
        - name: kubelet
          hostPath: {path: {{ quote $kubelet }}, type: Directory}
        - name: devices
          hostPath: {path: /dev, type: Directory}
{{- end }}
