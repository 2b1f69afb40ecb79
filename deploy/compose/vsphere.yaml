# The sandbox's cloud config. A real one keeps its credentials in a Secret, and verifies certificates.
vcenter:
  sandbox:
    server: vcsim
    port: 8989
    user: sandbox
    password: sandbox
    insecureFlag: true
labels:
  zone: k8s-zone
  region: k8s-region
