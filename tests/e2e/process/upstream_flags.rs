//! The command lines that cloud-provider-vsphere is deployed with, under its RBAC.

use std::net::Ipv4Addr;

use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use serde_json::json;
use testbed::*;

use crate::support::*;

/// The release manifest, the Helm chart, Cluster API, Rancher and kubespray differ only in the config's path.
const BASE: &str = "--cloud-provider=vsphere --v=2";
const OPENSHIFT: &str = "--v=3 --cloud-provider=vsphere --controllers=* --configure-cloud-routes=false \
    --bind-address=127.0.0.1 --cluster-name=infra-x7 --leader-elect=true --leader-elect-lease-duration=137s \
    --leader-elect-renew-deadline=107s --leader-elect-retry-period=26s \
    --leader-elect-resource-namespace=openshift-cloud-controller-manager --feature-gates=A=true,B=false \
    --use-service-account-credentials=true --secure-port=0 --node-labels=node.openshift.io/platform-type=vsphere \
    --tls-cipher-suites=TLS_AES_128_GCM_SHA256 --tls-min-version=VersionTLS12";

fn deployed(cluster: &Cluster, config: String, line: &str) -> ControllerCommand {
    let command = Controller::command(BINARY, cluster.controller_kubeconfig(), config);
    line.split_whitespace().fold(command, ControllerCommand::flag)
}

#[tokio::test]
async fn the_base_command_line_needs_nothing_beyond_upstreams_rbac() {
    let (cluster, vcenter) = bed().await;
    let vm = join(&cluster, &vcenter, worker(1)).await;
    let config = config_with_secret(&cluster, &vcenter).await;
    let port = ReservedPort::on(Ipv4Addr::LOCALHOST);
    let line = format!("{BASE} --bind-address=127.0.0.1 --secure-port={}", port.address().port());
    let controller = deployed(&cluster, config, &line).start().await;

    cluster.wait_for_event("wrk-1", "Synced").await;
    vcenter.set_guest(&vm, Guest::with_ip("wrk-1", "192.0.2.101")).await;
    wait_for_ip(&cluster, "wrk-1", "192.0.2.101").await;
    for name in ["cloud-node", "cloud-node-lifecycle"] {
        let labels = [("name", name), ("manager", "cloud-controller-manager")];
        wait_for_metric(&controller, "running_managed_controllers", &labels, 1.0).await;
    }
    assert!(controller.terminate().await.success());
    let mut forbidden = cluster.forbidden_calls();
    forbidden.retain(|call| call.resource != "configmaps");
    assert!(forbidden.is_empty(), "{forbidden:?}");
}

#[tokio::test]
async fn openshifts_command_line_leads_in_its_own_namespace() {
    let (cluster, vcenter) = bed().await;
    let namespace =
        serde_json::from_value(json!({ "metadata": { "name": "openshift-cloud-controller-manager" } }));
    Api::<Namespace>::all(cluster.client()).create(&Default::default(), &namespace.unwrap()).await.unwrap();
    cluster.grant("", "serviceaccounts/token", &["create"]).await;
    join(&cluster, &vcenter, worker(1)).await;
    let _controller = deployed(&cluster, vcenter.ini(), OPENSHIFT).start().await;

    let node = cluster.wait_for_node("wrk-1", NodeFacts::is_initialized).await;
    assert_eq!(node.label("node.openshift.io/platform-type"), Some("vsphere"));
    let lease = super::leader_election::lease_in(&cluster, "openshift-cloud-controller-manager").await;
    assert_eq!(lease.lease_duration_seconds, Some(137));
}

#[tokio::test]
async fn each_extra_flag_that_means_nothing_gets_one_line_without_its_value() {
    let (cluster, vcenter) = bed().await;
    let extras = "--cluster-name=hush --allow-untagged-cloud --profiling=false --log_file hush --logtostderr \
        --vmodule=hush=4 --webhook-secure-port=0 --node-monitor-period 5s --cluster-name=hush";
    let controller = deployed(&cluster, vcenter.ini(), &format!("{BASE} {extras}")).flag("").start().await;
    let logs = controller.logs();
    assert_eq!(logs.matches(" is ignored: ").count(), 8, "{logs}");
    assert!(logs.contains("--log-file is ignored") && !logs.contains("hush"), "{logs}");
}

#[tokio::test]
async fn what_is_not_served_stops_the_start_before_any_request() {
    let (cluster, vcenter) = bed().await;
    for (section, flag, remedy) in [
        ("", "--cloud-provider=vsphere-paravirtual", "paravirtual mode is not served"),
        ("[LoadBalancer]\nsize = SMALL\n", "", "--controllers=*,-service"),
        ("[Route]\nrouter-path = /a\n", "", "--configure-cloud-routes=false"),
    ] {
        let controller = deployed(&cluster, vcenter.ini() + section, flag).spawn();
        assert!(!controller.wait_for_exit().await.success());
        assert!(controller.logs().contains(remedy), "{}", controller.logs());
    }
    assert_eq!((vcenter.total_requests(), cluster.controller_calls().len()), (0, 0));
}

#[tokio::test]
async fn a_dry_run_takes_no_lease_and_asks_for_no_account_or_token() {
    let (cluster, vcenter) = bed().await;
    let config = config_with_secret(&cluster, &vcenter).await;
    let controller = deployed(&cluster, config, &format!("{OPENSHIFT} --dry-run")).start().await;
    eventually("readiness", async || controller.is_ready().await, |is_ready| *is_ready).await;
    wait_for_metric(&controller, "running_managed_controllers", &[], 2.0).await;
    assert!(controller.terminate().await.success());

    let mut calls = cluster.controller_calls();
    calls.retain(|call| call.is_write() || ["leases", "serviceaccounts"].contains(&call.resource.as_str()));
    assert!(calls.is_empty(), "{calls:?}");
}
