//! Path volumes that have a migration record, or get one.

use serde_json::json;
use testbed::*;
use tonic::Code;

use super::scene::*;
use crate::support::*;

const VMWARES_FLAG: &str = "--csi-driver-name=csi.vsphere.vmware.com";

#[tokio::test]
async fn an_old_pv_is_found_through_its_record_after_a_move_and_the_record_goes_with_the_disk() {
    let (bed, driver) = builder().flag(VMWARES_FLAG).start_with_driver().await;
    let (VolumeBed { cluster, vcenter, vms, .. }, path) = (&bed, &bed.disk("legacy").await);
    let id = &vcenter.register_fcd(path).await.id;
    vcenter.register_with_cns(id, "a-random-name", CLUSTER_ID).await;
    cluster.create_in_tree_pv("old", path).await;
    let spec = json!({"volumeid": id, "volumepath": path, "protectvolumefromvmdelete": false});
    write_cns_record(cluster, MIGRATIONS, json!({"metadata": {"name": id}, "spec": spec})).await;
    vcenter.move_fcd(id, "[red] wrk-9/wrk-9_3.vmdk").await;

    let uuid = driver.attach(path, &vms[0]).await.unwrap();
    assert!(fcd(&bed, id).await.keep_after_delete_vm);
    cluster
        .create_attachment(TestAttachment::new(VMWARES_NAME, "old", "wrk-1").metadata("diskUUID", &uuid))
        .await;
    driver.wait_for_holders(path, &[&vms[0].uuid]).await;
    assert_eq!(grow(&driver, path, 2).await.unwrap(), 2);
    driver.detach(path, &vms[0]).await.unwrap();

    cluster.set_claim("old", "shop/books", "Bound").await;
    bed.volume_command(&["delete", id]).await.assert_fails_with(&["shop/books"]);
    cluster.set_claim("old", "shop/books", "Released").await;
    driver.delete(path).await.unwrap();
    assert_eq!((vcenter.fcds().await, cns_records(cluster, MIGRATIONS).await), (vec![], vec![]));
}

#[tokio::test]
async fn a_migrated_class_and_an_old_pv_get_records_in_their_own_spelling() {
    let (bed, driver) = builder().flag(VMWARES_FLAG).start_with_driver().await;
    let made = driver.create(claim("pvc-1", &[("csimigration", "true")])).await.unwrap();
    let (old, vm) = (&bed.disk("legacy").await.replace(".vmdk", ""), &bed.vms[0]);
    bed.cluster.create_in_tree_pv("old", old).await;
    driver.attach(old, vm).await.unwrap();

    let mut paths = Vec::new();
    for (id, record) in cns_records(&bed.cluster, MIGRATIONS).await {
        assert!(record["spec"]["volumeid"] == id && bed.vcenter.cns_volume(&id).await.is_some(), "{record}");
        paths.push(record["spec"]["volumepath"].as_str().unwrap().to_owned());
    }
    assert!(
        paths.len() == 2
            && paths.contains(old)
            && paths.contains(&made.volume_context["initialvolumefilepath"]),
        "{paths:?}"
    );
    driver.detach(old, vm).await.unwrap();
    assert_eq!(bed.vcenter.disks(vm).await.len(), 1);
}

#[tokio::test]
async fn a_path_volume_gets_its_first_snapshot_while_detached_and_later_ones_at_any_time() {
    let (bed, driver) =
        VolumeBed::builder().datastore("blue").node(storage_worker(1)).allow_cns().start_with_driver().await;
    let (vcenter, vm, path) = (&bed.vcenter, &bed.vms[0], &bed.volume("data").await);
    vcenter.write_content(path, "books").await;
    driver.attach(path, vm).await.unwrap();
    assert_refused(
        driver.snapshot("first", path).await,
        Code::FailedPrecondition,
        &["independent", "stop its pod"],
    );
    assert_eq!((vcenter.cns_volumes().await, cns_records(&bed.cluster, MIGRATIONS).await), (vec![], vec![]));

    driver.detach(path, vm).await.unwrap();
    let first = driver.snapshot("first", path).await.unwrap();
    let id = first.snapshot_id.split_once('+').unwrap().0;
    driver.attach(path, vm).await.unwrap();
    assert_eq!(bed.times_on(vm, &fcd(&bed, id).await.path).await, 1);
    let second = driver.snapshot("second", path).await.unwrap();
    assert_eq!(
        (&first.source_volume_id, driver.snapshots("", &second.snapshot_id).await),
        (path, vec![second])
    );
    driver.wait_for_holders(path, &[&vm.uuid]).await;
    let copy = driver.create(restore("copy", &first.snapshot_id, 1, &[])).await.unwrap().volume_id;
    assert_eq!(vcenter.content(&copy).await, "books");
}

#[tokio::test]
async fn the_base_of_a_disk_with_snapshots_is_never_changed_by_its_path() {
    let (bed, driver) = builder().flag("--no-protect-on-attach").start_with_driver().await;
    let id = &vmwares_disk(&bed, "a").await;
    let base = &fcd(&bed, id).await.path;
    bed.vcenter.create_cns_snapshot(id, "nightly").await;
    let before = fcd(&bed, id).await;
    for answer in [
        driver.attach(base, &bed.vms[0]).await.map(drop),
        grow(&driver, base, 2).await.map(drop),
        driver.delete(base).await,
    ] {
        assert_refused(answer, Code::FailedPrecondition, &["is the base of", id]);
    }
    bed.volume_command(&["attach", base, "--node=wrk-1"]).await.assert_fails_with(&["is the base of"]);
    assert_eq!(fcd(&bed, id).await, before);
}

#[tokio::test]
async fn a_snapshot_whose_record_cannot_be_written_registers_nothing() {
    let builder = VolumeBed::builder().datastore("blue").node(storage_worker(1));
    let (bed, driver) = builder.config("[Global]\ncluster-id = orchard\n").start_with_driver().await;
    let path = &bed.disk("plain").await;
    assert_refused(
        driver.snapshot("nightly", path).await,
        Code::FailedPrecondition,
        &["CnsVSphereVolumeMigration"],
    );
    assert_eq!(bed.vcenter.fcds().await, []);
}

#[tokio::test]
async fn a_disk_whose_record_has_another_path_gets_no_snapshot_by_this_one() {
    let (bed, driver) = builder().start_with_driver().await;
    let id = &vmwares_disk(&bed, "a").await;
    let spec = json!({"volumeid": id, "volumepath": "[blue] kubevols/old.vmdk"});
    write_cns_record(&bed.cluster, MIGRATIONS, json!({"metadata": {"name": id}, "spec": spec})).await;
    let answer = driver.snapshot("nightly", &fcd(&bed, id).await.path).await;
    assert_refused(answer, Code::FailedPrecondition, &["ties this disk to [blue] kubevols/old.vmdk"]);
    assert_eq!(fcd(&bed, id).await.snapshots, []);
}
