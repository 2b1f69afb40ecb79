//! Privileges that the account lacks, and questions about them that vCenter does not answer.

use testbed::*;

use super::{Report, join_initialized};
use crate::support::*;

const QUESTION: &str = "HasPrivilegeOnEntities";

#[tokio::test]
async fn a_missing_privilege_names_its_objects_and_fails_only_a_cluster_that_needs_it() {
    let VolumeBed { cluster, vcenter, .. } = VolumeBed::builder().start().await;
    join_initialized(&cluster, &vcenter, storage_worker(1)).await;
    let vm = join_initialized(&cluster, &vcenter, storage_worker(2)).await;
    let red = vcenter.create_datastore(DatastoreSpec::named("red").vsan()).await;
    vcenter.revoke(&vm.reference, "VirtualMachine.Config.RemoveDisk").await;
    vcenter.revoke(&red.reference, "Datastore.Config").await;
    vcenter.revoke(&vcenter.find("/DC0/vm").await, "VirtualMachine.Inventory.Create").await;
    let lacks = |report: &Report, [volumes, policies]: [&str; 2]| {
        assert_eq!(
            report.subjects("privileges", volumes, "account VirtualMachine.Config.RemoveDisk on"),
            ["wrk-2"]
        );
        assert_eq!(report.subjects("privileges", volumes, "account Datastore.Config on"), ["red"]);
        assert_eq!(
            report.subjects("privileges", policies, "VirtualMachine.Inventory.Create on"),
            ["/DC0/vm"]
        );
        let passed =
            report.findings.iter().find(|it| it.check == "privileges" && it.outcome == "passed").unwrap();
        assert!(!passed.message.contains("volumes") && !passed.message.contains("policies"), "{passed:?}");
    };

    let report = Report::on(&cluster, vcenter.ini(), "").await;
    lacks(&report, ["warning", "warning"]);
    assert!(report.passed);
    lacks(&Report::on(&cluster, vcenter.ini(), "--volumes=required").await, ["failed", "warning"]);

    let class = serde_json::json!({
        "metadata": {"name": "gold"},
        "provisioner": DRIVER,
        "parameters": {"storagePolicyName": "gold", "csi.storage.k8s.io/provisioner-secret-name": "unused"},
    });
    let classes = kube::Api::<k8s_openapi::api::storage::v1::StorageClass>::all(cluster.client());
    classes.create(&Default::default(), &serde_json::from_value(class).unwrap()).await.unwrap();
    lacks(&Report::on(&cluster, vcenter.ini(), "").await, ["failed", "failed"]);

    let report = Report::on(&cluster, vcenter.ini(), "--volumes=off").await;
    assert!(report.passed && !report.topics("warning").contains(&"privileges"));
    assert_eq!(report.topics("unchecked"), ["datastores", "volumes"]);
}

#[tokio::test]
async fn a_refused_question_fails_and_an_unanswered_one_does_not_pass() {
    let (cluster, vcenter) = bed().await;
    join_initialized(&cluster, &vcenter, worker(1)).await;
    vcenter.add_rule(
        Rule::when(|it| it.method == QUESTION && it.body.contains("Datacenter")).fault("NoPermission"),
    );
    vcenter.add_rule(Rule::on(QUESTION).unavailable());
    let report = Report::on(&cluster, vcenter.ini(), "").await;
    assert_eq!(report.subjects("privileges", "failed", "cannot even read"), ["/DC0"]);
    report.assert_has("privileges", "unchecked", "HTTP 503");
    assert!(!report.topics("passed").contains(&"privileges"));
}
