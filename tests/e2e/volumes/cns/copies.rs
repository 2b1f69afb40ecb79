//! Restores and clones.

use testbed::csi::proto::{CapacityRange, CreateVolumeRequest};
use testbed::*;
use tonic::Code;

use super::scene::*;
use crate::support::*;

#[tokio::test]
async fn a_snapshot_is_restored_as_it_was_also_into_a_larger_volume_and_another_class() {
    let (bed, driver) = builder().start_with_driver().await;
    let id = &vmwares_disk(&bed, "then").await;
    let handle = &driver.snapshot("nightly", id).await.unwrap().snapshot_id;
    bed.vcenter.write_content(id, "now").await;
    bed.vcenter.set_free_bytes(bed.datastore("red"), 2000 * GIB).await;
    for (name, size, parameters, datastore, policy) in
        [("same", 1, &[][..], "blue", None), ("gold", 3, &[GOLD], "red", Some("gold"))]
    {
        let request = restore(name, handle, size, parameters);
        let volume = driver.create(request.clone()).await.unwrap();
        assert_eq!(
            (&volume.content_source, volume.capacity_bytes as u64),
            (&request.volume_content_source, size * GIB)
        );
        assert_eq!(driver.create(request).await.unwrap(), volume);
        let disk = fcd(&bed, &volume.volume_id).await;
        assert_eq!(
            (&*disk.content, disk.bytes, datastore_of(&disk.path), disk.policy.as_deref()),
            ("then", size * GIB, datastore, policy)
        );
    }
    assert_eq!(cns_records(&bed.cluster, OPERATION_REQUESTS).await, []);
}

#[tokio::test]
async fn a_copy_that_cannot_be_made_is_refused_and_leaves_nothing() {
    let (bed, driver) = builder().start_with_driver().await;
    let (vcenter, id) = (&bed.vcenter, &vmwares_disk(&bed, "a").await);
    for absent in [&*format!("{id}+{UNKNOWN_ID}"), &format!("{UNKNOWN_ID}+{UNKNOWN_ID}"), "nonsense"] {
        assert_refused(
            driver.create(restore("copy", absent, 1, &[])).await,
            Code::NotFound,
            &["no snapshot"],
        );
    }
    assert_refused(driver.create(clone("copy", UNKNOWN_ID, 1, &[])).await, Code::NotFound, &["to clone"]);
    let capacity_range = Some(CapacityRange { required_bytes: MIB as i64, limit_bytes: MIB as i64 });
    assert_refused(
        driver.create(CreateVolumeRequest { capacity_range, ..clone("copy", id, 1, &[]) }).await,
        Code::OutOfRange,
        &[],
    );

    vcenter.attach_fcd(&bed.vms[0], id).await;
    vcenter.fail_next(TaskKind::CnsCreate, "CnsFault/NoDiskSpace", FaultPlace::Entry).await;
    assert_refused(
        until_final(async || driver.create(clone("copy", id, 1, &[])).await).await,
        Code::ResourceExhausted,
        &[],
    );
    assert_eq!((vcenter.fcds().await.len(), fcd(&bed, id).await.snapshots), (1, vec![]));
}

#[tokio::test]
async fn a_clone_has_its_sources_content_and_can_be_attached_beside_it() {
    let (bed, driver) = builder().start_with_driver().await;
    let (vcenter, vm, id) = (&bed.vcenter, &bed.vms[0], &vmwares_disk(&bed, "books").await);
    let path = &bed.disk("plain").await;
    vcenter.write_content(path, "books").await;
    vcenter.copies_keep_uuid(true).await;
    let of_detached = driver.create(clone("of-detached", id, 2, &[GOLD])).await.unwrap().volume_id;
    let of_path = driver.create(clone("of-path", path, 2, &[GOLD])).await.unwrap().volume_id;
    vcenter.copies_keep_uuid(false).await;
    driver.attach(id, vm).await.unwrap();
    let of_attached = driver.create(clone("of-attached", id, 2, &[GOLD])).await.unwrap().volume_id;

    for copy in [&of_detached, &of_path, &of_attached] {
        let disk = fcd(&bed, copy).await;
        assert_eq!(
            (&*disk.content, disk.bytes, datastore_of(&disk.path), disk.keep_after_delete_vm),
            ("books", 2 * GIB, "red", true)
        );
        assert!(vcenter.cns_volume(copy).await.is_some());
        driver.attach(copy, vm).await.unwrap();
    }
    assert_eq!(fcd(&bed, id).await.snapshots, []);
}

#[tokio::test]
async fn a_restored_twin_is_not_attached_beside_its_source() {
    let (bed, driver) = builder().start_with_driver().await;
    let id = &vmwares_disk(&bed, "a").await;
    bed.vcenter.copies_keep_uuid(true).await;
    driver.attach(id, &bed.vms[0]).await.unwrap();
    let twin = driver.create(clone("twin", id, 1, &[])).await.unwrap().volume_id;
    assert_refused(driver.attach(&twin, &bed.vms[0]).await, Code::FailedPrecondition, &["same disk UUID"]);
}

#[tokio::test]
async fn a_running_clone_hides_its_snapshot_and_one_that_was_left_behind_stops_nothing() {
    let (bed, driver) = builder().start_with_driver().await;
    let (vcenter, vm, id) = (&bed.vcenter, &bed.vms[0], &vmwares_disk(&bed, "a").await);
    driver.attach(id, vm).await.unwrap();
    vcenter.hold_tasks(TaskKind::CnsCreate).await;
    let meanwhile = async {
        vcenter.wait_for_held_tasks(TaskKind::CnsCreate, 1).await;
        assert_eq!((fcd(&bed, id).await.snapshots.len(), driver.snapshots(id, "").await), (1, vec![]));
        assert_refused(grow(&driver, id, 2).await, Code::Aborted, &["being cloned"]);
        driver.detach(id, vm).await.unwrap();
        vcenter.release_tasks(TaskKind::CnsCreate).await;
    };
    tokio::join!(driver.create(clone("copy", id, 1, &[])), meanwhile).0.unwrap();

    vcenter.create_cns_snapshot(id, "vsphere-provider-clone-abandoned").await;
    assert_eq!(grow(&driver, id, 2).await.unwrap(), 2);
    assert_eq!(fcd(&bed, id).await.snapshots, []);
}

#[tokio::test]
async fn a_restore_that_cannot_reach_its_datastore_is_refused_and_leaves_nothing() {
    let (bed, driver) = builder().start_with_driver().await;
    let (vcenter, id) = (&bed.vcenter, &vmwares_disk(&bed, "a").await);
    let request = restore("copy", &driver.snapshot("nightly", id).await.unwrap().snapshot_id, 1, &[GOLD]);
    vcenter.add_rule(Rule::on("CnsRelocateVolume").fault("MethodNotFound"));
    assert_refused(
        driver.create(request.clone()).await,
        Code::FailedPrecondition,
        &["cannot be moved", "blue"],
    );
    assert_eq!(vcenter.fcds().await.len(), 1);

    vcenter.forget_requests();
    vcenter.revoke(&bed.datastore("red").reference, "Datastore.AllocateSpace").await;
    assert_refused(
        driver.create(request.clone()).await,
        Code::FailedPrecondition,
        &["Datastore.AllocateSpace"],
    );
    vcenter.set_free_bytes(bed.datastore("blue"), MIB).await;
    assert_refused(driver.create(request).await, Code::ResourceExhausted, &["beside its volume", "no room"]);
    assert_eq!(vcenter.count("CnsCreateVolume"), 0);
}

#[tokio::test]
async fn the_retry_of_a_clone_removes_its_snapshot_though_the_source_has_been_detached_since() {
    let (bed, driver) = builder().start_with_driver().await;
    let (vm, id) = (&bed.vms[0], &vmwares_disk(&bed, "a").await);
    driver.attach(id, vm).await.unwrap();
    bed.vcenter.add_rule(Rule::on("CnsCreateVolume").times(1).unavailable());
    assert_refused(driver.create(clone("copy", id, 1, &[])).await, Code::Unavailable, &[]);
    assert_eq!(fcd(&bed, id).await.snapshots.len(), 1);
    driver.detach(id, vm).await.unwrap();
    driver.create(clone("copy", id, 1, &[])).await.unwrap();
    assert_eq!(fcd(&bed, id).await.snapshots, []);
}
