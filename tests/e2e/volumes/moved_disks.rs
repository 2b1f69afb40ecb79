//! Disks that Storage vMotion has renamed, or that a snapshot has put under a delta.

use testbed::*;
use tonic::Code;
use vsphere_provider::Instance;

use crate::support::*;

/// A disk on the first VM, whose VolumeAttachment has its UUID.
async fn recorded(bed: &VolumeBed, driver: &Driver, name: &str, mode: DiskMode) -> String {
    let path = bed.volume(name).await;
    bed.vcenter.attach(&bed.vms[0], &path, mode).await;
    let uuid = driver.attach(&path, &bed.vms[0]).await.unwrap();
    bed.cluster
        .create_attachment(TestAttachment::new(DRIVER, name, "wrk-1").metadata("diskUUID", &uuid))
        .await;
    path
}

#[tokio::test]
async fn a_moved_disk_is_followed_by_its_recorded_uuid_also_after_a_restart() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1), storage_worker(2)]).await;
    let VolumeBed { vcenter, vms, .. } = bed;
    let dependent = recorded(bed, driver, "dependent", DiskMode::Persistent).await;
    let path = recorded(bed, driver, "plain", DiskMode::IndependentPersistent).await;
    let moved = vcenter.storage_vmotion(&vms[0], &path, "[red] wrk-1/wrk-1_1.vmdk").await;
    vcenter.storage_vmotion(&vms[0], &dependent, "[red] wrk-1/wrk-1_3.vmdk").await;
    let (driver, uuid) = (bed.restart(driver).await, vcenter.disk_file(&moved).await.unwrap().uuid);

    driver.wait_for_holders(&path, &[&vms[0].uuid]).await;
    assert_eq!(bed.library().await.disk_is_attached(&path, Instance::Named("wrk-1")).await, Ok(true));
    assert_eq!(driver.attach(&path, &vms[0]).await.unwrap(), uuid);
    assert_refused(driver.attach(&path, &vms[1]).await, Code::FailedPrecondition, &[&moved]);
    assert_refused(driver.delete(&path).await, Code::FailedPrecondition, &[&moved]);

    driver.detach(&path, &vms[0]).await.unwrap();
    assert_eq!(driver.attach(&path, &vms[1]).await.unwrap(), uuid);
    assert_eq!((bed.times_on(&vms[0], &moved).await, bed.times_on(&vms[1], &moved).await), (0, 1));
    driver.detach_everywhere(&path).await.unwrap();
    driver.delete(&path).await.unwrap();
    assert_eq!(vcenter.disk_file(&moved).await, None);

    // This one's old datastore is no more.
    let (retired, file) =
        ("[scrap] kubevols/retired.vmdk", vcenter.create_disk("[red] wrk-1/wrk-1_2.vmdk", GIB).await);
    vcenter.attach(&vms[0], &file.path, DiskMode::IndependentPersistent).await;
    bed.cluster.create_csi_pv("retired", DRIVER, retired).await;
    bed.cluster
        .create_attachment(TestAttachment::new(DRIVER, "retired", "wrk-1").metadata("diskUUID", &file.uuid))
        .await;
    driver.detach_everywhere(retired).await.unwrap();
    assert_eq!(driver.attach(retired, &vms[1]).await.unwrap(), file.uuid);

    driver.detach(&dependent, &vms[0]).await.unwrap();
    assert_eq!(vcenter.disks(&vms[0]).await.len(), 1);
}

#[tokio::test]
async fn a_disk_that_has_moved_unrecorded_or_is_under_a_snapshot_never_passes_for_detached() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1), storage_worker(2)]).await;
    let VolumeBed { vcenter, vms, .. } = bed;
    let (vm, other) = (&vms[0], &vms[1]);
    let (watched, racing, unseen) =
        (bed.volume("watched").await, bed.volume("racing").await, bed.volume("unseen").await);
    for path in [&watched, &racing, &unseen] {
        driver.attach(path, vm).await.unwrap();
        driver.wait_for_holders(path, &[&vm.uuid]).await;
    }
    let detach = async |path| {
        eventually("the detachment", async || driver.detach(path, vm).await, Result::is_ok).await
    };

    let moved = vcenter.storage_vmotion(vm, &watched, "[red] wrk-1/wrk-1_1.vmdk").await;
    detach(&watched).await.unwrap();
    assert_eq!(bed.times_on(vm, &moved).await, 0);

    vcenter.hold_tasks(TaskKind::ReconfigureVm).await;
    let meddle = async {
        vcenter.wait_for_held_tasks(TaskKind::ReconfigureVm, 1).await;
        vcenter.storage_vmotion(vm, &racing, "[red] wrk-1/wrk-1_2.vmdk").await;
        vcenter.release_tasks(TaskKind::ReconfigureVm).await;
    };
    assert_refused(tokio::join!(driver.detach(&racing, vm), meddle).0, Code::Unavailable, &["was moved"]);
    detach(&racing).await.unwrap();

    driver.process.terminate().await;
    let moved = vcenter.storage_vmotion(vm, &unseen, "[red] wrk-1/unseen.vmdk").await;
    let driver = bed.start_driver().await;
    assert_refused(driver.detach(&unseen, vm).await, Code::FailedPrecondition, &[&moved]);
    assert_refused(driver.detach_everywhere(&unseen).await, Code::FailedPrecondition, &[&moved]);
    assert_refused(driver.attach(&unseen, other).await, Code::FailedPrecondition, &[&moved]);
    driver.detach(&moved, vm).await.unwrap();
    assert_eq!(vcenter.disks(vm).await.len(), 1);

    let (ours, dependent) = (bed.volume("ours").await, bed.volume("dependent").await);
    driver.attach(&ours, vm).await.unwrap();
    vcenter.attach(vm, &dependent, DiskMode::Persistent).await;
    vcenter.snapshot(vm, "nightly").await;
    driver.wait_for_holders(&dependent, &[&vm.uuid]).await;
    driver.detach(&ours, vm).await.unwrap();
    assert_refused(driver.detach(&dependent, vm).await, Code::FailedPrecondition, &["nightly"]);
    assert_refused(driver.attach(&dependent, other).await, Code::FailedPrecondition, &["wrk-1"]);
    assert_refused(driver.delete(&dependent).await, Code::FailedPrecondition, &["wrk-1"]);
    vcenter.remove_snapshots(vm).await;
    driver.detach(&dependent, vm).await.unwrap();
    assert_eq!(vcenter.disks(vm).await.len(), 1);
}

#[tokio::test]
async fn a_moved_disk_is_no_more_visible_to_a_guest_without_disk_uuids() {
    let (bed, driver) = &VolumeBed::with_nodes([worker(1).boot_disk(ScsiKind::Pvscsi)]).await;
    let path = recorded(bed, driver, "plain", DiskMode::IndependentPersistent).await;
    bed.vcenter.storage_vmotion(&bed.vms[0], &path, "[red] wrk-1/wrk-1_1.vmdk").await;
    let attachment = bed.library().await.attach_disk(&path, Instance::Named("wrk-1"), None).await.unwrap();
    assert!(!attachment.is_uuid_visible);
}

#[tokio::test]
async fn a_moved_disk_is_known_by_its_uuid_whatever_has_become_of_its_old_place() {
    let bed = VolumeBed::builder().datastore("vmfs").node(storage_worker(1)).start().await;
    let (cluster, vcenter, vm) = (&bed.cluster, &bed.vcenter, &bed.vms[0]);
    let old = vcenter.create_datastore(DatastoreSpec::named("old")).await;
    let driver = bed.start_driver().await;
    let handle = &vcenter.create_disk("[old] kubevols/data.vmdk", GIB).await.path;
    let uuid = driver.attach(handle, vm).await.unwrap();
    cluster.create_csi_pv("data", DRIVER, handle).await;
    cluster.create_attachment(TestAttachment::new(DRIVER, "data", "wrk-1").metadata("diskUUID", &uuid)).await;
    cluster.create_csi_pv("namesake", DRIVER, "[elsewhere] wrk-1/wrk-1_1.vmdk").await;
    let moved = vcenter.storage_vmotion(vm, handle, "[vmfs] wrk-1/wrk-1_1.vmdk").await;

    let answer = format!(
        r#"<QueryVirtualDiskUuidResponse xmlns="urn:vim25"><returnval>{uuid}</returnval></QueryVirtualDiskUuidResponse>"#
    );
    let left_behind = vcenter.add_rule(Rule::on("QueryVirtualDiskUuid").reply(Reply::soap(&answer)));
    assert_refused(driver.detach(handle, vm).await, Code::FailedPrecondition, &[&moved, "stale file"]);
    vcenter.remove_rule(left_behind);

    vcenter.set_accessible(&old, false).await;
    driver.detach(handle, vm).await.unwrap();
    assert_eq!(vcenter.disks(vm).await.len(), 1);
    driver.delete(handle).await.unwrap();
    assert!(vcenter.disk_file(&moved).await.is_none());
}
