# The YAML form of cloud-provider-vsphere. Every key is described in docs/reference/configuration.md.

# Defaults for every vCenter.
global:
  port: 443
  # The Secret that holds the credentials; see secret.yaml.
  secretName: vsphere-cloud-secret
  secretNamespace: kube-system

vcenter:
  # The name is yours to choose. It appears in logs and metrics.
  harbour:
    server: vc-a.lab.example
    # Names or inventory paths. Leave the list out to search all datacenters.
    datacenters:
      - Harbour
      - /Regions/North Coast/Quay
    # Replaces the system's roots.
    caFile: /etc/cloud/vmca.pem
  upland:
    server: vc-b.lab.example
    # Accepted when the certificate's chain does not verify.
    thumbprint: "5D:1B:7E:40:C2:93:A8:6F:0E:D4:31:B9:72:8C:E5:07:4A:F6:19:D0"
    # Every family listed is required of every node.
    ipFamily: [ipv4, ipv6]

# Which of a VM's addresses its Node gets; see docs/reference/addresses.md.
nodes:
  internalNetworkSubnetCidr: 192.0.2.0/24,2001:db8::/64
  externalVmNetworkName: Public
  # Keeps a floating control-plane address from becoming a node's.
  excludeInternalNetworkSubnetCidr: 192.0.2.10/32

# The tag categories that name zones and regions. Set both or neither.
labels:
  zone: k8s-zone
  region: k8s-region
