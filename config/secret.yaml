# The credentials for vsphere.yaml and vsphere.conf. Values need no INI escaping.
apiVersion: v1
kind: Secret
metadata:
  name: vsphere-cloud-secret
  namespace: kube-system
stringData:
  # Keys start with the vCenter's `server`, not with its name.
  vc-a.lab.example.username: k8s-reader@sso.example
  vc-a.lab.example.password: "change#me"
  # The numbered layout also serves IPv6 addresses, which a key cannot hold.
  server_0: vc-b.lab.example
  username_0: 'ORCHARD\k8s-reader'
  password_0: "change#me"
