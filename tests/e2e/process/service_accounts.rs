//! `--use-service-account-credentials`.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Api;
use testbed::*;

use crate::support::*;

const FLAG: &str = "--use-service-account-credentials";

fn accounts_behind(cluster: &Cluster, is_wanted: impl Fn(&ApiCall) -> bool) -> Vec<String> {
    let accounts = cluster.controller_calls().into_iter().filter(is_wanted).map(|call| call.account);
    BTreeSet::from_iter(accounts).into_iter().collect()
}

#[tokio::test]
async fn each_kind_of_work_is_done_as_upstreams_account_for_it() {
    let (cluster, vcenter) = bed().await;
    let reader = "system:serviceaccount:kube-system:vsphere-cloud-controller-manager";
    bind_role(&cluster, "system:cloud-controller-manager", reader).await;
    cluster.grant("", "serviceaccounts/token", &["create"]).await;
    join(&cluster, &vcenter, worker(1)).await;
    let config = config_with_secret(&cluster, &vcenter).await;
    let command = Controller::command(BINARY, cluster.controller_kubeconfig(), config);
    let controller = command.flag(FLAG).flag("--v=9").start().await;
    cluster.wait_for_event("wrk-1", "Synced").await;

    let pods = |call: &ApiCall| {
        ["leases", "configmaps"].contains(&call.resource.as_str())
            || call.resource == "nodes" && call.verb == "watch"
    };
    assert_eq!(accounts_behind(&cluster, pods), ["cloud-controller-manager"]);
    assert_eq!(accounts_behind(&cluster, ApiCall::is_node_write), ["node-controller"]);
    assert_eq!(
        accounts_behind(&cluster, |call| call.resource == "secrets"),
        ["vsphere-cloud-controller-manager"]
    );
    assert!(cluster.forbidden_calls().iter().all(|call| call.resource == "configmaps"));
    assert!(!controller.logs().contains("eyJ"), "a token is in the log");
}

#[tokio::test]
async fn a_deleted_account_is_made_again_and_writing_goes_on() {
    let (cluster, vcenter) = bed().await;
    cluster.grant("", "serviceaccounts/token", &["create"]).await;
    let controller = controller(&cluster, vcenter.ini()).flag(FLAG).start().await;
    let accounts = Api::<ServiceAccount>::namespaced(cluster.client(), "kube-system");
    accounts.delete("node-controller", &Default::default()).await.unwrap();

    join(&cluster, &vcenter, worker(1)).await;
    wait_for_ip(&cluster, "wrk-1", "192.0.2.1").await;
    assert!(accounts.get_opt("node-controller").await.unwrap().is_some(), "{}", controller.logs());
}

#[tokio::test]
async fn rbac_that_forbids_tokens_stops_the_start_before_the_lease_is_taken() {
    let (cluster, vcenter) = bed().await;
    let controller =
        Controller::command(BINARY, cluster.controller_kubeconfig(), vcenter.ini()).flag(FLAG).spawn();
    assert_eq!(controller.wait_for_exit().await.code(), Some(1));
    assert!(controller.logs().contains("needs create on serviceaccounts"), "{}", controller.logs());
    assert!(cluster.controller_calls().iter().all(|call| call.resource != "leases"));
}
