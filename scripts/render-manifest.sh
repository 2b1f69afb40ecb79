#!/usr/bin/env bash
# Prints deploy/manifest.yaml as the chart renders it.
set -euo pipefail
cd "$(dirname "$0")/.."

echo '# The controller without Helm. docs/guides/install.md says what to fill in.'
echo "# Rendered from deploy/chart by \`make manifest\`."
helm template vsphere-provider deploy/chart --namespace kube-system \
  --set image.repository=registry.lab.example/vsphere-provider \
  --set 'vcenters[0].server=vc-a.lab.example' \
  --set existingSecret=vsphere-cloud-secret \
  --set caBundle.existingConfigMap=vsphere-ca |
  sed -e '/^# Source: /d' -e '/^$/d' -e 's/ *$//'
