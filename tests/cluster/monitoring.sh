# shellcheck shell=bash
# A Prometheus that scrapes the controller as the chart's ServiceMonitor would have it, and what to ask it.

start_prometheus() {
  quietly kubectl kubectl create serviceaccount prometheus
  quietly kubectl kubectl create clusterrole prometheus --verb get --non-resource-url /metrics
  quietly kubectl kubectl create clusterrolebinding prometheus --clusterrole prometheus \
    --serviceaccount kube-system:prometheus
  cat >"$STATE/prometheus.yaml" <<END
scrape_configs:
  - job_name: vsphere-provider
    scrape_interval: 1s
    scheme: https
    tls_config: {insecure_skip_verify: true}
    authorization: {credentials: $(kubectl create token prometheus)}
    static_configs: [{targets: ["$NODE_IP:10258"]}]
END
  start prometheus prometheus --config.file "$STATE/prometheus.yaml" --storage.tsdb.path "$STATE/prometheus" \
    --web.listen-address 127.0.0.1:9090
}

has_data() {
  curl --silent http://127.0.0.1:9090/api/v1/query --data-urlencode "query=$1" |
    jq --exit-status '.data.result | length > 0' >/dev/null
}

without_data() {
  local query count=0
  while read -r query; do
    has_data "$query" || echo "$query"
    count=$((count + 1))
  done
  ((count > 0))
}

metrics_not_served() {
  grep --only-matching --extended-regexp '\<(vsphere|cloudprovider|leader|node)_[a-z_]+' deploy/chart/files/alerts.yaml |
    without_data
}

# These series have no `cluster` label, so Grafana would leave that variable empty.
queries_without_data() {
  jq --raw-output '.panels[].targets[]?.expr
    | gsub("\\$cluster"; "") | gsub("\\$job"; "vsphere-provider") | gsub("\\$__rate_interval"; "5m")' \
    deploy/chart/files/dashboard.json | without_data
}
