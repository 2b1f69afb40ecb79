//! Detaching First Class Disks, which goes by the VM's devices alone.

use testbed::*;
use tonic::Code;

use super::scene::*;
use crate::support::*;

#[tokio::test]
async fn a_disk_leaves_its_vm_when_cns_has_lost_it_or_is_down_and_from_any_unit() {
    let (bed, driver) = builder().start_with_driver().await;
    let (vcenter, vm) = (&bed.vcenter, &bed.vms[0]);
    let (lost, high) = (&vmwares_disk(&bed, "lost").await, &vmwares_disk(&bed, "high").await);
    vcenter.attach_fcd(vm, lost).await;
    vcenter.create_cns_snapshot(lost, "nightly").await;
    vcenter.cns_forget(lost).await;
    driver.detach(lost, vm).await.unwrap();

    vcenter.attach_fcd_at(vm, high, 1, 40).await;
    vcenter.add_rule(
        Rule::when(|request| request.method.starts_with("Cns") || request.method.starts_with("Vslm"))
            .unavailable(),
    );
    for _ in 0..2 {
        driver.detach(high, vm).await.unwrap();
    }
    assert_eq!((vcenter.disks(vm).await.len(), fcd(&bed, lost).await.snapshots.len()), (1, 1));
}

#[tokio::test]
async fn under_vmwares_documented_role_disks_are_detached_through_cns() {
    let (bed, driver) = builder().start_with_driver().await;
    let (vcenter, vm) = (&bed.vcenter, &bed.vms[0]);
    vcenter.revoke(&vm.reference, "VirtualMachine.Config.RemoveDisk").await;
    for name in ["a", "b"] {
        let id = &vmwares_disk(&bed, name).await;
        vcenter.attach_fcd(vm, id).await;
        driver.detach(id, vm).await.unwrap();
    }
    assert_eq!(
        (vcenter.disks(vm).await.len(), vcenter.count(RECONFIGURE), vcenter.count("CnsDetachVolume")),
        (1, 1, 2)
    );
}

#[tokio::test]
async fn each_answer_of_cns_for_a_disk_that_has_just_left_is_success() {
    let (bed, driver) = builder().flag("--attach-through-cns").start_with_driver().await;
    let (vcenter, vm, id) = (&bed.vcenter, &bed.vms[0], &vmwares_disk(&bed, "a").await);
    for answer in [AbsentDetach::Success, AbsentDetach::InvalidArgument, AbsentDetach::NotFound] {
        vcenter.answer_absent_detach(answer).await;
        vcenter.attach_fcd(vm, id).await;
        vcenter.hold_tasks(TaskKind::CnsDetach).await;
        let race = async {
            vcenter.wait_for_held_tasks(TaskKind::CnsDetach, 1).await;
            vcenter.detach_fcd(vm, id).await;
            vcenter.release_tasks(TaskKind::CnsDetach).await;
        };
        tokio::join!(driver.detach(id, vm), race).0.unwrap();
    }
    assert_eq!([RECONFIGURE, "CnsDetachVolume"].map(|method| vcenter.count(method)), [0, 3]);
}

#[tokio::test]
async fn a_snapshot_of_the_vm_is_named_and_its_disk_is_never_reported_detached() {
    let (bed, driver) = builder().start_with_driver().await;
    let (vcenter, vm, id) = (&bed.vcenter, &bed.vms[0], &vmwares_disk(&bed, "a").await);
    vcenter.attach_fcd(vm, id).await;
    vcenter.create_cns_snapshot(id, "its own").await;
    vcenter.snapshot(vm, "before the upgrade").await;
    assert_refused(driver.detach(id, vm).await, Code::FailedPrecondition, &["before the upgrade"]);
    assert_eq!(fcd(&bed, id).await.attached_to, ["wrk-1"]);
    vcenter.remove_snapshots(vm).await;
    driver.detach(id, vm).await.unwrap();
    assert_eq!(fcd(&bed, id).await.attached_to, [""; 0]);
}

#[tokio::test]
async fn a_disk_that_shows_no_id_is_found_by_its_file() {
    let (bed, driver) = builder().start_with_driver().await;
    let (vcenter, vm, id) = (&bed.vcenter, &bed.vms[0], &vmwares_disk(&bed, "a").await);
    vcenter.fill_vdisk_id(false).await;
    vcenter.attach(vm, &fcd(&bed, id).await.path, DiskMode::Persistent).await;
    assert_refused(driver.delete(id).await, Code::FailedPrecondition, &["Node wrk-1"]);
    driver.detach(id, vm).await.unwrap();
    assert_eq!(vcenter.disks(vm).await.len(), 1);
}

#[tokio::test]
async fn the_attachment_of_a_deleted_vm_ends_and_its_disk_goes_elsewhere() {
    let (bed, driver) = builder().start_with_driver().await;
    let (vms, id) = (&bed.vms, &vmwares_disk(&bed, "a").await);
    driver.attach(id, &vms[0]).await.unwrap();
    bed.vcenter.destroy(&vms[0]).await;
    until_final(async || driver.detach(id, &vms[0]).await).await.unwrap();
    until_final(async || driver.attach(id, &vms[1]).await).await.unwrap();
    assert_eq!(bed.vcenter.content(id).await, "a");
    driver.detach_everywhere(id).await.unwrap();
    assert_eq!(fcd(&bed, id).await.attached_to, [""; 0]);
}

#[tokio::test]
async fn a_disk_left_on_a_node_that_is_out_of_service_is_taken_off_when_its_vm_is_back() {
    let (bed, driver) = builder().start_with_driver().await;
    let (VolumeBed { cluster, vcenter, vms, .. }, id) = (&bed, &vmwares_disk(&bed, "a").await);
    cluster.create_csi_pv("data", DRIVER, id).await;
    driver.attach(id, &vms[0]).await.unwrap();
    vcenter.set_connection(&vms[0], ConnectionState::Disconnected).await;
    assert_refused(driver.detach(id, &vms[0]).await, Code::Unavailable, &["disconnected"]);
    cluster.set_out_of_service("wrk-1", true).await;
    until_final(async || driver.detach(id, &vms[0]).await).await.unwrap();

    vcenter.set_connection(&vms[0], ConnectionState::Connected).await;
    eventually(
        "the clearing",
        async || cluster.pv_annotation("data", "vsphere-provider/left-on").await,
        Option::is_none,
    )
    .await;
    assert_eq!(fcd(&bed, id).await.attached_to, [""; 0]);
}

#[tokio::test]
async fn a_disk_on_a_delta_that_was_never_consolidated_stays_on_its_vm() {
    let (bed, driver) = builder().start_with_driver().await;
    let (vcenter, vm, id) = (&bed.vcenter, &bed.vms[0], &vmwares_disk(&bed, "a").await);
    vcenter.attach_fcd(vm, id).await;
    vcenter.snapshot(vm, "backup").await;
    vcenter.add_rule(Rule::strip_property(&[vm], "snapshot"));
    assert_refused(driver.detach(id, vm).await, Code::FailedPrecondition, &["(none shown)", "consolidate"]);
}
