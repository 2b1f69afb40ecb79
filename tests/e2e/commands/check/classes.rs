//! StorageClasses, and which findings fail the check.

use k8s_openapi::api::storage::v1::StorageClass;
use serde_json::json;
use testbed::*;

use super::Report;
use crate::support::*;

#[tokio::test]
async fn each_class_that_would_leave_its_claims_pending_is_named_with_the_cause() {
    let (bed, _driver) = VolumeBed::builder()
        .datastore("red")
        .datastore(DatastoreSpec::named("full").free_bytes(MIB))
        .policy("gold", &["full"])
        .datastore("closed")
        .workspace("excluded-datastores = closed, rde")
        .node(storage_worker(1))
        .start_with_driver()
        .await;
    let classes = [
        (
            "good",
            json!({"datastore": "red", "csi.storage.k8s.io/provisioner-secret-name": "unused"}),
            "passed",
            "can place",
        ),
        ("filesystem", json!({"csi.storage.k8s.io/fstype": "ntfs"}), "failed", "use ext4, ext3 or xfs"),
        ("key", json!({"csi.storage.k8s.io/fstyp": "xfs"}), "failed", "is not known"),
        ("share", json!({"csi.storage.k8s.io/fstype": "nfs4"}), "passed", "can place"),
        ("misspelt", json!({"datastor": "red"}), "failed", "the nearest is datastore"),
        ("no-datastore", json!({"datastore": "green"}), "failed", "no datastore \"green\""),
        (
            "no-policy",
            json!({"storagepolicyname": "tin"}),
            "failed",
            "no storage policy called exactly \"tin\"",
        ),
        ("no-room", json!({"storagepolicyname": "gold"}), "failed", "has only 1 MiB free"),
        ("partly-gone", json!({"datastores": "red, green"}), "warning", "not in sight: green"),
    ];
    for (name, parameters, ..) in &classes {
        apply::<StorageClass>(
            &bed.cluster,
            json!({"metadata": {"name": name}, "provisioner": DRIVER, "parameters": parameters}),
        )
        .await;
    }
    apply::<StorageClass>(
        &bed.cluster,
        json!({"metadata": {"name": "other"}, "provisioner": "other.example", "parameters": {"a": "b"}}),
    )
    .await;

    let zone =
        json!([{"matchLabelExpressions": [{"key": "topology.kubernetes.io/zone", "values": ["nowhere"]}]}]);
    apply::<StorageClass>(
        &bed.cluster,
        json!({"metadata": {"name": "zoned"}, "provisioner": DRIVER, "allowedTopologies": zone}),
    )
    .await;

    let report = Report::of(&bed.operator(), "").await;
    assert_eq!(report.subjects("classes", "warning", "allowedTopologies"), ["zoned"]);
    assert_eq!(report.subjects("datastores", "warning", "excluded-datastores"), ["rde"]);
    for (name, _, outcome, text) in classes {
        report.assert_says("classes", name, outcome, text);
    }
    let mut failed = report.subjects("classes", "failed", "");
    failed.dedup();
    assert_eq!(failed, ["filesystem", "key", "misspelt", "no-datastore", "no-policy", "no-room"]);
}

#[tokio::test]
async fn fail_on_sets_the_mildest_finding_that_fails_and_a_pods_directory_is_a_skip() {
    let (cluster, vcenter) = tokio::join!(Cluster::start(), VCenter::start());
    let misspelt = format!("{}[Workspace]\ndefault-datastor = red\n", vcenter.ini());
    assert!(!Report::on(&cluster, &misspelt, "--offline").await.passed);
    let lenient = Report::on(&cluster, &misspelt, "--offline --fail-on error").await;
    assert_eq!((lenient.passed, lenient.topics("warning")), (true, vec!["config"]));
    assert!(!Report::on(&cluster, "[Global]\nport = none\n", "--offline --fail-on error").await.passed);

    let warned = Report::on(&cluster, vcenter.ini(), "").await;
    let strict = Report::on(&cluster, vcenter.ini(), "--fail-on warning").await;
    assert!(!warned.topics("warning").is_empty() && strict.topics("warning").is_empty());
    assert!(warned.topics("warning").iter().all(|topic| strict.topics("failed").contains(topic)));

    let directory = "[Global]\nsecrets-directory = /only/in/the/pod\n";
    let beside_password = Report::on(&cluster, format!("{}{directory}", vcenter.ini()), "--offline").await;
    assert!(beside_password.passed);
    beside_password.assert_has("config", "unchecked", "only in the controller's pod");
    let ini = vcenter.ini();
    let no_password = ini
        .lines()
        .filter(|line| !line.starts_with("password"))
        .fold(String::new(), |all, line| all + line + "\n");
    let alone = Report::on(&cluster, no_password + directory, "").await;
    alone.assert_has("login", "unchecked", "only in the controller's pod");
}
