//! What the log and the metrics tell of volumes.

use serde_json::{Value, json};
use testbed::*;

use crate::support::*;

#[tokio::test]
async fn each_operation_logs_one_line_with_its_volume_claim_node_task_outcome_and_time() {
    let builder = VolumeBed::builder().datastore("red").nodes([1, 2].map(storage_worker));
    let bed = builder.flag("--logging-format=json").start().await;
    let path = bed.disk("books").await;
    bed.bind("books", &path).await;
    let driver = bed.start_driver().await;
    // An attach waits for the first listing of the PersistentVolumes, so every later line has its claim.
    driver.attach(&bed.disk("first").await, &bed.vms[0]).await.unwrap();

    driver.attach(&path, &bed.vms[0]).await.unwrap();
    driver.delete(&path).await.unwrap_err();
    driver.detach(&path, &bed.vms[0]).await.unwrap();
    let lines = async || {
        let logs = driver.process.logs();
        let own = logs.lines().filter(|line| line.contains("books.vmdk"));
        Vec::from_iter(own.map(|line| serde_json::from_str::<Value>(line).unwrap()))
    };
    let lines = eventually("the detach is logged", lines, |lines| {
        lines.iter().any(|it| it["span"]["kind"] == "DetachVolume")
    })
    .await;
    let told = |line: &Value| {
        let span = &line["span"];
        assert!(span["volume"].as_str().unwrap().contains(&path) && line["seconds"].is_f64(), "{line}");
        json!([
            span["kind"],
            span["claim"],
            span["node"],
            span["task"].as_str().map(|it| it.starts_with("task-")),
            line["outcome"]
        ])
    };
    assert_eq!(
        Vec::from_iter(lines.iter().map(told)),
        [
            json!(["AttachVolume", "shop/books", "wrk-1", true, "ok"]),
            json!(["DeleteVolume", "shop/books", null, null, "refused"]),
            json!(["DetachVolume", "shop/books", "wrk-1", true, "ok"]),
        ]
    );
}

#[tokio::test]
async fn the_survey_counts_orphans_and_unprotected_disks_and_measures_space() {
    let builder =
        VolumeBed::builder().datastore("red").node(storage_worker(1)).flag("--no-protect-on-attach");
    let (bed, driver) = builder.flag("--volume-survey-interval=300ms").start_with_driver().await;
    let wait_for =
        async |name, labels: &[_], value| wait_for_metric(&driver.process, name, labels, value).await;
    let (path, leaked) =
        (bed.disk("old").await, driver.create(claim("leaked", &[])).await.unwrap().volume_id);
    bed.bind("old", &path).await;
    bed.publish(&driver, "old", &path, &bed.vms[0]).await;
    bed.vcenter.set_free_bytes(bed.datastore("red"), GIB).await;

    wait_for("vsphere_volumes_unprotected", &[], 1.0).await;
    wait_for("vsphere_volume_orphans", &[("kind", "disk")], 1.0).await;
    wait_for("vsphere_datastore_free_bytes", &[("datastore", "red")], GIB as f64).await;
    let capacity =
        driver.process.metrics().await.value("vsphere_datastore_capacity_bytes", &[("datastore", "red")]);
    assert!(capacity > Some(GIB as f64), "{capacity:?}");

    assert_eq!(bed.volume_command(&["protect", "pvc/shop/old"]).await.status, 0);
    driver.delete(&leaked).await.unwrap();
    wait_for("vsphere_volumes_unprotected", &[], 0.0).await;
    wait_for("vsphere_volume_orphans", &[("kind", "disk")], 0.0).await;
}
