//! A call that vCenter never answers holds up only the operations that need it, and those only for a while.

use serde_json::Value;
use testbed::*;
use tonic::Code;

use crate::support::*;

async fn start(timeout: &str) -> (VolumeBed, Driver) {
    let builder = VolumeBed::builder().datastore("blue").policy("gold", &["blue"]).node(storage_worker(1));
    builder.flag(format!("--vcenter-timeout={timeout}")).start_with_driver().await
}

/// Needs neither a policy nor a search of a datastore.
async fn use_a_plain_volume(bed: &VolumeBed, driver: &Driver) {
    let handle = driver.create(claim("plain", &[])).await.unwrap().volume_id;
    driver.attach(&handle, &bed.vms[0]).await.unwrap();
    driver.detach(&handle, &bed.vms[0]).await.unwrap();
    driver.delete(&handle).await.unwrap();
}

fn gold_claim() -> csi::proto::CreateVolumeRequest {
    claim("golden", &[("storagepolicyname", "gold")])
}

#[tokio::test]
async fn other_volumes_are_served_while_a_policy_call_and_a_search_hang() {
    let (bed, driver) = &start("10m").await;
    let old = bed.volume("old").await;
    let policies = bed.vcenter.add_rule(Rule::on("PbmQueryProfile").hang());
    bed.vcenter.hold_tasks(TaskKind::SearchDatastore).await;

    let meanwhile = async {
        bed.vcenter.wait_for_requests("PbmQueryProfile", 1).await;
        bed.vcenter.wait_for_held_tasks(TaskKind::SearchDatastore, 2).await;
        use_a_plain_volume(bed, driver).await;
        bed.vcenter.remove_rule(policies);
        bed.vcenter.release_tasks(TaskKind::SearchDatastore).await;
    };
    let (created, grown, listed, ()) =
        tokio::join!(driver.create(gold_claim()), grow(driver, &old, 2), driver.list(), meanwhile);
    assert_eq!(datastore_of(&created.unwrap().volume_id), "blue");
    assert_eq!(grown.unwrap(), 2);
    assert!(listed.unwrap().contains_key(&old));
}

#[tokio::test]
async fn those_that_need_a_hung_call_end_as_unavailable_and_free_their_volume() {
    let (bed, driver) = &start("2s").await;
    let old = bed.volume("old").await;
    let policies = bed.vcenter.add_rule(Rule::on("PbmQueryProfile").hang());
    bed.vcenter.hold_tasks(TaskKind::SearchDatastore).await;

    let (created, grown) = tokio::join!(driver.create(gold_claim()), grow(driver, &old, 2));
    assert_refused(created, Code::Unavailable, &[]);
    assert_refused(
        grown,
        Code::Unavailable,
        &["did not show the files in [blue] kubevols", "--vcenter-timeout"],
    );

    bed.vcenter.remove_rule(policies);
    bed.vcenter.release_tasks(TaskKind::SearchDatastore).await;
    driver.create(gold_claim()).await.unwrap();
    assert_eq!(grow(driver, &old, 2).await.unwrap(), 2);
}

#[tokio::test]
async fn a_running_operation_shows_in_refusals_in_the_metrics_and_on_the_status_page() {
    let (bed, driver) = &start("30s").await;
    let disk = bed.disk("data").await;
    let running = async || {
        let metrics = driver.process.metrics().await;
        metrics.value("vsphere_volume_operations_running", &[("operation", "AttachVolumeOperation")])
    };
    bed.vcenter.hold_tasks(TaskKind::ReconfigureVm).await;

    let meanwhile = async {
        bed.vcenter.wait_for_held_tasks(TaskKind::ReconfigureVm, 1).await;
        assert_refused(
            driver.delete(&disk).await,
            Code::Aborted,
            &["AttachVolume began", "reconfiguring the VM"],
        );
        assert_eq!(running().await, Some(1.0));
        let report: Value = serde_json::from_str(&driver.process.get("/status.json").await.1).unwrap();
        assert_eq!(report["operations"][0]["volume"], *disk);
        let browser = Browser::open(&format!("http://{}/", driver.process.http_address().await)).await;
        let cells = "#operations tbody :is(th, [data-label=Operation], [data-label=Step])";
        browser.wait_for_texts(cells, &[&disk, "AttachVolume", "reconfiguring the VM"]).await;
        bed.vcenter.release_tasks(TaskKind::ReconfigureVm).await;
        browser.wait_for_texts("#operations .pager p", &["No volume operation is running."]).await;
    };
    tokio::join!(driver.attach(&disk, &bed.vms[0]), meanwhile).0.unwrap();
    assert_eq!(running().await, Some(0.0));
}
