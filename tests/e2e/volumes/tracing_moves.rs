//! A disk that Storage vMotion has moved is never taken for deleted, whatever becomes of its VM.

use testbed::*;
use tonic::Code;

use crate::support::*;

const MOVED_TO: &str = "vsphere-provider/moved-to";

/// A new volume on `blue` with a PV, attached to the first VM. Returns its handle and its disk's UUID.
async fn attached(bed: &VolumeBed, driver: &Driver, name: &str) -> (String, String) {
    let handle = driver.create(claim(name, &[("datastore", "blue")])).await.unwrap().volume_id;
    bed.cluster.create_csi_pv(name, DRIVER, &handle).await;
    let uuid = driver.attach(&handle, &bed.vms[0]).await.unwrap();
    (handle, uuid)
}

async fn wait_for_note(bed: &VolumeBed, pv: &str, path: &str) {
    let note = async || bed.cluster.pv_annotation(pv, MOVED_TO).await;
    eventually("the note", note, |note| note.as_ref().is_some_and(|note| note.ends_with(path))).await;
}

#[tokio::test]
async fn each_move_is_noted_when_the_watch_shows_it_and_listings_and_the_delete_follow() {
    let (bed, driver) = &VolumeBed::with_nodes([1, 2].map(storage_worker)).await;
    let (vcenter, vm, (handle, _)) = (&bed.vcenter, &bed.vms[0], &attached(bed, driver, "pvc-1").await);
    let mut moved = handle.clone();
    for destination in ["[red] wrk-1/wrk-1_1.vmdk", "[blue] wrk-1/wrk-1_1.vmdk"] {
        // The watch must have shown the disk where it was.
        let is_shown = async || driver.process.get("/status.json").await.1.contains(&moved);
        eventually("the disk", is_shown, |is_shown| *is_shown).await;
        moved = vcenter.storage_vmotion(vm, &moved, destination).await;
        wait_for_note(bed, "pvc-1", &moved).await;
    }
    let listed = bed.volume_command(&["list"]).await;
    listed.assert_shows(&[&format!("{handle} 1Gi pvc-1 wrk-1"), &format!("{handle} has moved to {moved}")]);

    vcenter.destroy(vm).await;
    let driver = bed.restart(driver).await;
    driver.delete(handle).await.unwrap();
    assert_eq!(vcenter.disk_file(&moved).await, None);
}

#[tokio::test]
async fn a_move_that_no_replica_saw_is_noted_at_the_next_start() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1)]).await;
    let (handle, uuid) = &attached(bed, driver, "pvc-1").await;
    bed.cluster
        .create_attachment(TestAttachment::new(DRIVER, "pvc-1", "wrk-1").metadata("diskUUID", uuid))
        .await;
    driver.process.terminate().await;
    let moved = bed.vcenter.storage_vmotion(&bed.vms[0], handle, "[red] wrk-1/wrk-1_1.vmdk").await;
    let listed = bed.volume_command(&["list"]).await;
    listed.assert_shows(&[&format!("{handle} 1Gi pvc-1 wrk-1"), &format!("has moved to {moved}")]);

    let _driver = bed.start_driver().await;
    wait_for_note(bed, "pvc-1", &moved).await;
}

#[tokio::test]
async fn a_disk_whose_vm_went_before_anyone_saw_it_move_is_found_in_the_catalogue() {
    let (bed, driver) = &VolumeBed::with_nodes([1, 2].map(storage_worker)).await;
    let (vcenter, vm) = (&bed.vcenter, &bed.vms[0]);
    let ((kept, uuid), (doomed, _)) =
        (attached(bed, driver, "kept").await, attached(bed, driver, "doomed").await);
    driver.process.terminate().await;
    let moved = vcenter.storage_vmotion(vm, &kept, "[red] wrk-1/wrk-1_1.vmdk").await;
    let also_moved = vcenter.storage_vmotion(vm, &doomed, "[red] wrk-1/wrk-1_2.vmdk").await;
    vcenter.destroy(vm).await;
    let driver = bed.start_driver().await;

    vcenter.set_accessible(bed.datastore("red"), false).await;
    assert_refused(driver.delete(&doomed).await, Code::Unavailable, &["may have moved", "red"]);
    vcenter.set_accessible(bed.datastore("red"), true).await;
    driver.delete(&doomed).await.unwrap();
    assert_eq!(vcenter.disk_file(&also_moved).await, None);

    assert_eq!(driver.attach(&kept, &bed.vms[1]).await.unwrap(), uuid);
    wait_for_note(bed, "kept", &moved).await;
}

#[tokio::test]
async fn a_disk_that_takes_over_a_freed_name_is_not_taken_for_the_volume() {
    let (bed, driver) = &VolumeBed::with_nodes([1, 2].map(storage_worker)).await;
    let (vcenter, vm) = (&bed.vcenter, &bed.vms[0]);
    let handle = &vcenter.create_disk("[blue] wrk-1/wrk-1_1.vmdk", GIB).await.path;
    bed.cluster.create_csi_pv("static", DRIVER, handle).await;
    let uuid = driver.attach(handle, vm).await.unwrap();
    let attachment = TestAttachment::new(DRIVER, "static", "wrk-1").metadata("diskUUID", &uuid);
    let attachment = bed.cluster.create_attachment(attachment).await;
    let (other, _) = &attached(bed, driver, "other").await;
    driver.process.terminate().await;
    let moved = vcenter.storage_vmotion(vm, handle, "[red] wrk-1/wrk-1_1.vmdk").await;
    vcenter.storage_vmotion(vm, other, handle).await;
    let driver = bed.start_driver().await;
    wait_for_note(bed, "static", &moved).await;

    driver.detach(handle, vm).await.unwrap();
    bed.cluster.delete_attachment(&attachment).await;
    assert_eq!((bed.times_on(vm, &moved).await, bed.times_on(vm, handle).await), (0, 1));
    assert_eq!(driver.attach(handle, &bed.vms[1]).await.unwrap(), uuid);
    driver.detach(handle, &bed.vms[1]).await.unwrap();
    driver.delete(handle).await.unwrap();
    assert!(vcenter.disk_file(&moved).await.is_none() && vcenter.disk_file(handle).await.is_some());
}

#[tokio::test]
async fn a_catalogue_that_was_read_for_another_volume_does_not_hide_a_later_move() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1)]).await;
    let (vcenter, vm) = (&bed.vcenter, &bed.vms[0]);
    let handle = &driver.create(claim("pvc-1", &[("datastore", "blue")])).await.unwrap().volume_id;
    bed.cluster.create_csi_pv("pvc-1", DRIVER, handle).await;
    bed.cluster.create_csi_pv("gone", DRIVER, "[blue] kubevols/gone.vmdk").await;
    let attach_in_vain = async || {
        assert_refused(driver.attach("[blue] kubevols/gone.vmdk", vm).await, Code::NotFound, &[]);
        vcenter.count("ListVStorageObject")
    };
    assert_eq!(attach_in_vain().await, attach_in_vain().await);

    // This is what a restore of etcd leaves of a `volume move`: the disk has moved, and its PV has no note.
    let moved = vcenter.move_fcd(&vcenter.fcds().await[0].id, "[red] fcd/moved.vmdk").await;
    driver.attach(handle, vm).await.unwrap();
    assert_eq!(bed.times_on(vm, &moved.path).await, 1);
}

#[tokio::test]
async fn a_moved_disk_whose_uuid_is_on_no_record_is_detached_with_the_help_of_the_catalogue() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1)]).await;
    let (vm, (handle, _)) = (&bed.vms[0], &attached(bed, driver, "pvc-1").await);
    driver.process.terminate().await;
    let moved = bed.vcenter.storage_vmotion(vm, handle, "[red] wrk-1/wrk-1_1.vmdk").await;

    let driver = bed.start_driver().await;
    driver.detach(handle, vm).await.unwrap();
    assert_eq!(bed.times_on(vm, &moved).await, 0);
    wait_for_note(bed, "pvc-1", &moved).await;
}

#[tokio::test]
async fn an_empty_disk_that_appears_at_the_old_path_serves_only_once_the_moved_one_is_gone() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1)]).await;
    let (vcenter, vm, (handle, uuid)) = (&bed.vcenter, &bed.vms[0], &attached(bed, driver, "pvc-1").await);
    bed.cluster
        .create_attachment(TestAttachment::new(DRIVER, "pvc-1", "wrk-1").metadata("diskUUID", uuid))
        .await;
    let moved = &vcenter.storage_vmotion(vm, handle, "[red] wrk-1/wrk-1_1.vmdk").await;
    driver.detach(handle, vm).await.unwrap();
    let empty = vcenter.create_disk(handle, GIB).await;

    let driver = bed.restart(driver).await;
    assert_eq!(driver.attach(handle, vm).await.unwrap(), *uuid);
    driver.detach(handle, vm).await.unwrap();
    bed.volume_command(&["attach", handle, "--node=wrk-1", "--dry-run"]).await.assert_shows(&[moved]);

    vcenter.delete_disk(moved).await;
    assert_eq!(driver.attach(handle, vm).await.unwrap(), empty.uuid);
}
