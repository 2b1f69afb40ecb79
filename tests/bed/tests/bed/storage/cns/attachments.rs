//! CNS and reconfigures change the same devices.

use testbed::{AbsentDetach, DiskMode, Power, ScsiKind, TaskKind, VmSpec};

use super::super::specs::{DiskChange, attach};
use super::super::{DISK, Site, vm_with_controller};
use super::{Cns, on_vm};

#[tokio::test]
async fn an_attach_adds_a_device_with_the_disks_id_and_uuid() {
    let cns = Cns::start().await;
    let Site { vcenter, vm, .. } = &cns.site;
    let (id, other) = (cns.volume().await, vm_with_controller(vcenter, "other").await);
    let reported = cns.attach(&id, vm).await.value("diskUUID");
    let [device] = vcenter.disks(vm).await.try_into().unwrap();
    assert_eq!((device.id.as_ref(), device.mode), (Some(&id), DiskMode::Persistent));
    assert_eq!(reported.replace('-', "").to_lowercase(), device.uuid);
    assert_ne!(cns.attach(&cns.volume().await, vm).await.value("diskUUID"), reported);

    for holder in [vm, &other] {
        assert_eq!(cns.attach(&id, holder).await.verdict(), "ResourceInUse");
    }
    assert_eq!(cns.attach("absent", vm).await.verdict(), "CnsVolumeNotFoundFault");
    let batch = on_vm("attachSpecs", &id, vm).repeat(2);
    assert_eq!(cns.run("CnsAttachVolume", &batch).await.verdict(), "InvalidArgument");
    vcenter.destroy(&other).await;
    assert_eq!(cns.attach(&id, &other).await.verdict(), "ManagedObjectNotFound");
}

#[tokio::test]
async fn an_attach_adds_controllers_until_the_vm_is_full() {
    let cns = Cns::start().await;
    let vm = cns.vcenter.create_vm(VmSpec::named("legacy")).await;
    for _ in 0..3 {
        cns.vcenter.add_controller(&vm, ScsiKind::LsiLogic).await;
    }
    for _ in 0..15 {
        assert_eq!(cns.attach(&cns.volume().await, &vm).await.verdict(), "ok");
    }
    let last = cns.volume().await;
    assert_eq!(cns.attach(&last, &vm).await.verdict(), "CnsMissingControllerFault");

    cns.vcenter.attach_fcd_at(&vm, &last, 3, 63).await;
    assert_eq!(cns.vcenter.disks(&vm).await[15].unit, 63);
    assert_eq!(cns.detach(&last, &vm).await.verdict(), "ok");
    assert_eq!(cns.vcenter.disks(&vm).await.len(), 15);
}

#[tokio::test]
async fn an_attach_waits_for_the_vms_other_tasks() {
    let cns = Cns::start().await;
    let Site { vcenter, session, vm, .. } = &cns.site;
    vcenter.hold_tasks(TaskKind::ReconfigureVm).await;
    session.start_reconfigure(vm, &attach(DISK, 0)).await;
    let task = cns.begin("CnsAttachVolume", &on_vm("attachSpecs", &cns.volume().await, vm)).await;
    assert_eq!(cns.vsan.read(&task, "info").await.value("state"), "queued");
    vcenter.release_tasks(TaskKind::ReconfigureVm).await;
    assert_eq!(cns.vsan.finish(&task).await.verdict(), "ok");
    assert_eq!(vcenter.disks(vm).await.len(), 2);
}

#[tokio::test]
async fn a_detach_touches_only_the_named_vm_and_has_three_answers_for_an_absent_disk() {
    let cns = Cns::start().await;
    let Site { vcenter, vm, .. } = &cns.site;
    let (id, other) = (cns.volume().await, vm_with_controller(vcenter, "other").await);
    vcenter.attach_fcd(vm, &id).await;
    for (answer, verdict) in [
        (AbsentDetach::Success, "ok"),
        (AbsentDetach::InvalidArgument, "InvalidArgument"),
        (AbsentDetach::NotFound, "NotFound"),
    ] {
        vcenter.answer_absent_detach(answer).await;
        assert_eq!(cns.detach(&id, &other).await.verdict(), verdict);
        assert_eq!(vcenter.fcd(&id).await.unwrap().attached_to, ["worker"]);
    }
    assert_eq!(cns.detach(&id, vm).await.verdict(), "ok");
    assert_eq!(vcenter.disks(vm).await, []);
}

#[tokio::test]
async fn a_disk_added_by_its_path_is_known_by_its_id_and_outlives_the_vm() {
    let cns = Cns::start().await;
    let Site { vcenter, session, vm, .. } = &cns.site;
    let id = cns.volume().await;
    let path = vcenter.fcd(&id).await.unwrap().path;
    for is_filled in [false, true] {
        vcenter.fill_vdisk_id(is_filled).await;
        assert_eq!(session.reconfigure(vm, &attach(&path, 0)).await.verdict(), "ok");
        let consumers = cns.by_id("RetrieveVStorageObject", &id, "").await.0.values("consumerId");
        assert_eq!([vcenter.disks(vm).await[0].id.is_some(), consumers.len() == 1], [is_filled; 2]);
        assert_eq!(cns.detach(&id, vm).await.verdict(), "ok");
    }

    session.reconfigure(vm, &attach(&path, 0)).await;
    let other = vm_with_controller(vcenter, "other").await;
    vcenter.set_power(&other, Power::PoweredOff).await;
    assert_eq!(session.reconfigure(&other, &attach(&path, 0)).await.verdict(), "FileLocked");
    vcenter.destroy(vm).await;
    assert_eq!(vcenter.fcd(&id).await.unwrap().attached_to, [""; 0]);
}

#[tokio::test]
async fn a_disk_with_snapshots_is_added_only_by_the_top_of_its_chain() {
    let cns = Cns::start().await;
    let Site { vcenter, session, vm, .. } = &cns.site;
    let id = cns.volume().await;
    vcenter.create_cns_snapshot(&id, "daily").await;
    let disk = vcenter.fcd(&id).await.unwrap();
    assert_eq!(session.reconfigure(vm, &attach(&disk.parents[0], 0)).await.verdict(), "InvalidDeviceSpec");
    assert_eq!(session.reconfigure(vm, &attach(&disk.path, 0)).await.verdict(), "ok");
    let [device] = vcenter.disks(vm).await.try_into().unwrap();
    assert_eq!((device.id, device.parents, device.uuid), (Some(id.clone()), disk.parents, disk.uuid));
    // The reconfigure made it independent.
    assert_eq!(cns.snapshot(&id).await.verdict(), "CnsFault");
}

#[tokio::test]
async fn a_tracked_disk_needs_a_tracking_vm() {
    let cns = Cns::start().await;
    let Site { vcenter, vm, .. } = &cns.site;
    let id = cns.volume().await;
    vcenter.set_disk_change_tracking(&id, true).await;
    assert_eq!(
        cns.by_id("RetrieveVStorageObject", &id, "").await.value("changedBlockTrackingEnabled"),
        "true"
    );
    assert!(cns.attach(&id, vm).await.0.values("reason").contains(&"VSLM task failed".into()));
    vcenter.set_vm_change_tracking(vm, true).await;
    assert_eq!(cns.attach(&id, vm).await.verdict(), "ok");
}

#[tokio::test]
async fn a_snapshot_of_the_vm_pins_its_volumes() {
    let cns = Cns::start().await;
    let Site { vcenter, session, vm, .. } = &cns.site;
    let id = cns.volume().await;
    vcenter.create_cns_snapshot(&id, "daily").await;
    vcenter.attach_fcd(vm, &id).await;
    let before = vcenter.disks(vm).await;
    vcenter.snapshot(vm, "backup").await;
    assert_eq!(cns.detach(&id, vm).await.value("localizedMessage"), "Invalid configuration for device '0'.");
    let removal = DiskChange::of_first("remove", "").xml();
    assert_eq!(session.reconfigure(vm, &removal).await.verdict(), "InvalidDeviceSpec");
    vcenter.remove_snapshots(vm).await;
    assert_eq!(vcenter.disks(vm).await, before);
    assert_eq!(cns.detach(&id, vm).await.verdict(), "ok");
}
