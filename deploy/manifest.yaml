# The controller without Helm. docs/guides/install.md says what to fill in.
# Rendered from deploy/chart by `make manifest`.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: vsphere-provider
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: vsphere-provider
    app.kubernetes.io/instance: "vsphere-provider"
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  # No replica is ready while vCenter is down, and that must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: vsphere-provider
      app.kubernetes.io/instance: "vsphere-provider"
      app.kubernetes.io/component: controller
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: vsphere-provider
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: vsphere-provider
    app.kubernetes.io/instance: "vsphere-provider"
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: vsphere-provider
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: vsphere-provider
    app.kubernetes.io/instance: "vsphere-provider"
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: "0.1.0"
data:
  vsphere.conf: |
    [Global]
    secrets-directory = "/etc/vsphere-provider/credentials"
    ca-file = "/etc/vsphere-provider/config/ca.crt"

    [VirtualCenter "vc-a.lab.example"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: vsphere-provider
    app.kubernetes.io/name: vsphere-provider
    app.kubernetes.io/version: 0.1.0
  name: vsphere-provider
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # To check who asks for metrics and status.
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: vsphere-provider
    app.kubernetes.io/name: vsphere-provider
    app.kubernetes.io/version: 0.1.0
  name: vsphere-provider
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: vsphere-provider}
subjects:
  - {kind: ServiceAccount, name: vsphere-provider, namespace: "kube-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: vsphere-provider
    app.kubernetes.io/name: vsphere-provider
    app.kubernetes.io/version: 0.1.0
  name: vsphere-provider
  namespace: kube-system
rules:
  # The Lease is cloud-provider-vsphere's, so that the two never write at once.
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cloud-controller-manager], verbs: [get, update, watch]}
  # The record of refused logins, which keeps the replicas from locking the vCenter account.
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [vsphere-provider-logins], verbs: [get, update]}
  # The cluster id.
  - {apiGroups: [""], resources: [configmaps], resourceNames: [ingress-uid], verbs: [list, watch]}
  # The authority of client certificates.
  - {apiGroups: [""], resources: [configmaps], resourceNames: [extension-apiserver-authentication], verbs: [get]}
  # Kubernetes cannot limit `create` to a name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: vsphere-provider
    app.kubernetes.io/name: vsphere-provider
    app.kubernetes.io/version: 0.1.0
  name: vsphere-provider
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: vsphere-provider}
subjects:
  - {kind: ServiceAccount, name: vsphere-provider, namespace: "kube-system"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: vsphere-provider
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: vsphere-provider
    app.kubernetes.io/instance: "vsphere-provider"
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  strategy:
    # An extra pod would find the host's port taken.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: vsphere-provider
      app.kubernetes.io/instance: "vsphere-provider"
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/instance: vsphere-provider
        app.kubernetes.io/name: vsphere-provider
        app.kubernetes.io/version: 0.1.0
      annotations:
        kubectl.kubernetes.io/default-container: controller
    spec:
      hostNetwork: true
      dnsPolicy: Default
      enableServiceLinks: false
      serviceAccountName: vsphere-provider
      priorityClassName: "system-cluster-critical"
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      tolerations:
        - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists}
        - {key: node.kubernetes.io/not-ready, operator: Exists}
        - {key: node.kubernetes.io/network-unavailable, operator: Exists}
        - {key: node.cilium.io/agent-not-ready, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists}
        - {key: node-role.kubernetes.io/master, operator: Exists}
        - {key: node-role.kubernetes.io/etcd, operator: Exists}
        - {key: CriticalAddonsOnly, operator: Exists}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1001
        runAsGroup: 1001
        fsGroup: 1001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: "registry.lab.example/vsphere-provider:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - --cloud-config=/etc/vsphere-provider/config/vsphere.conf
            - --secure-port=10258
            - --v=2
            - --logging-format=text
          env: []
          ports:
            # The scheduler keeps replicas apart by this port.
            - {name: https, containerPort: 10258, hostPort: 10258}
          startupProbe:
            httpGet:
              scheme: HTTPS
              host: 127.0.0.1
              port: https
              path: /healthz
            timeoutSeconds: 5
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet:
              scheme: HTTPS
              host: 127.0.0.1
              port: https
              path: /healthz
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              scheme: HTTPS
              host: 127.0.0.1
              port: https
              path: /readyz
            timeoutSeconds: 5
            periodSeconds: 5
          resources:
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/vsphere-provider/config, readOnly: true}
            - {name: credentials, mountPath: /etc/vsphere-provider/credentials, readOnly: true}
      volumes:
        - name: config
          projected:
            sources:
              - configMap:
                  name: vsphere-provider
              - configMap:
                  name: "vsphere-ca"
                  items: [{key: "ca.crt", path: ca.crt}]
        # Mounted, so that the account needs no access to Secrets.
        - name: credentials
          secret:
            secretName: "vsphere-cloud-secret"
            defaultMode: 288 # 0440
