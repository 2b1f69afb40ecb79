//! Whose permissions are reviewed, and which.

use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Api;

use super::Report;
use crate::support::*;

#[tokio::test]
async fn an_administrator_learns_of_the_controllers_permissions_and_not_their_own() {
    let (cluster, vcenter) = bed().await;
    let config = config_with_secret(&cluster, &vcenter).await;
    let report = Report::on(&cluster, &config, "").await;
    report.assert_has("rbac", "passed", "kube-system/cloud-controller-manager");
    assert!(
        report.passed
            && report
                .subjects("rbac", "warning", "for volumes")
                .contains(&"list volumeattachments.storage.k8s.io")
    );
    assert_eq!(
        Report::on(&cluster, &config, "--volumes=required")
            .await
            .subjects("rbac", "failed", "for volumes")
            .len(),
        4
    );
    assert!(
        !Report::on(&cluster, &config, "--service-account=self").await.topics("warning").contains(&"rbac")
    );

    let flag = "--service-account=kube-system/bare";
    Report::on(&cluster, &config, flag).await.assert_has("rbac", "failed", "there is no service account");
    let accounts = Api::<ServiceAccount>::namespaced(cluster.client(), "kube-system");
    let bare = serde_json::from_value(serde_json::json!({"metadata": {"name": "bare"}})).unwrap();
    accounts.create(&Default::default(), &bare).await.unwrap();
    let report = Report::on(&cluster, &config, flag).await;
    assert!(report.subjects("rbac", "failed", "Node work").contains(&"patch nodes/status"));
    assert!(report.subjects("rbac", "failed", "credentials").contains(&"watch secrets login in kube-system"));
    assert!(report.subjects("rbac", "warning", "for volumes").contains(&"get nodes"));
    report.assert_has("rbac", "failed", "leader election");
    let report = Report::on(&cluster, &config, &format!("{flag} --leader-elect=false")).await;
    assert!(report.findings.iter().all(|finding| !finding.message.contains("leader election")));

    let report = Report::on(&cluster, &config, "--use-service-account-credentials").await;
    let lacking = report.subjects("rbac", "failed", "--use-service-account-credentials");
    assert!(lacking.contains(&"create serviceaccounts/token node-controller in kube-system"));

    accounts.delete("cloud-controller-manager", &Default::default()).await.unwrap();
    let report = Report::on(&cluster, &config, "").await;
    report.assert_has("rbac", "unchecked", "install the controller");
    assert!(report.passed && !report.topics("passed").contains(&"rbac"));

    let charts = serde_json::from_value(serde_json::json!({"metadata": {"name": "vsphere-provider"}}));
    accounts.create(&Default::default(), &charts.unwrap()).await.unwrap();
    Report::on(&cluster, &config, "").await.assert_has("rbac", "failed", "kube-system/vsphere-provider");
}

#[tokio::test]
async fn a_service_account_can_review_itself_and_is_told_that_it_cannot_review_another() {
    let (cluster, vcenter) = bed().await;
    let operator = Operator::new(cluster.controller_kubeconfig(), vcenter.ini());
    let report = Report::of(&operator, "").await;
    assert!(report.topics("passed").contains(&"rbac") && !report.topics("unchecked").contains(&"rbac"));
    report.assert_has("volumes", "unchecked", "storageclasses");
    let report = Report::of(&operator, "--use-service-account-credentials").await;
    report.assert_has(
        "rbac",
        "unchecked",
        "you may not review the access of service account kube-system/node-controller",
    );
}

#[tokio::test]
async fn without_node_controllers_neither_the_lease_nor_a_write_to_nodes_is_asked_for() {
    let (cluster, vcenter) = bed().await;
    let bare = serde_json::from_value(serde_json::json!({"metadata": {"name": "bare"}})).unwrap();
    let accounts = Api::<ServiceAccount>::namespaced(cluster.client(), "kube-system");
    accounts.create(&Default::default(), &bare).await.unwrap();
    let flags = "--service-account=kube-system/bare --controllers=service --volumes=required \
                 --use-service-account-credentials";
    let report = Report::on(&cluster, vcenter.ini(), flags).await;
    let lacking = report.subjects("rbac", "failed", "lacks permissions");
    for needed in ["watch nodes", "get nodes", "create events in default"] {
        assert!(lacking.contains(&needed), "{lacking:?}");
    }
    for needless in [
        "leases.coordination.k8s.io cloud-controller-manager",
        "patch nodes",
        "delete nodes",
        "node-controller",
    ] {
        assert!(lacking.iter().all(|it| !it.contains(needless)), "{lacking:?}");
    }
}
