//! Attaching First Class Disks, in the VM's merged task where that is safe and through CNS where it is not.

use futures::future::{join_all, try_join_all};
use k8s_openapi::api::storage::v1::VolumeAttachment;
use testbed::*;
use tonic::Code;

use super::scene::*;
use crate::support::*;

const CNS_ATTACH: &str = "CnsAttachVolume";

async fn vmwares_disks(bed: &VolumeBed, count: usize) -> Vec<String> {
    join_all((0..count).map(async |number| vmwares_disk(bed, &format!("pvc-{number}")).await)).await
}

#[tokio::test]
async fn thirty_attaches_that_wait_together_share_a_task_and_so_do_their_detaches() {
    let (bed, driver) = builder().start_with_driver().await;
    let (vcenter, vm, ids) = (&bed.vcenter, &bed.vms[0], vmwares_disks(&bed, 31).await);
    for _ in 0..2 {
        vcenter.add_controller(vm, ScsiKind::Pvscsi).await;
    }
    // The first keeps the VM busy until the others have all been queued.
    vcenter.hold_tasks(TaskKind::ReconfigureVm).await;
    let rest = async {
        vcenter.wait_for_held_tasks(TaskKind::ReconfigureVm, 1).await;
        let release = async {
            wait_for_metric(&driver.process, "vsphere_actor_in_flight", &[("actor", "DiskQueueActor")], 31.0)
                .await;
            vcenter.release_tasks(TaskKind::ReconfigureVm).await;
        };
        tokio::join!(try_join_all(ids[1..].iter().map(|id| driver.attach(id, vm))), release).0
    };
    tokio::try_join!(driver.attach(&ids[0], vm), rest).unwrap();
    assert_eq!([RECONFIGURE, CNS_ATTACH].map(|method| vcenter.count(method)), [2, 0]);
    assert!(vcenter.count("CnsQueryAllVolume") < 31);
    let disks = vcenter.disks(vm).await;
    assert_eq!(
        disks.iter().filter(|disk| disk.id.is_some() && disk.mode == DiskMode::Persistent).count(),
        31
    );

    vcenter.forget_requests();
    try_join_all(ids.iter().map(|id| driver.detach(id, vm))).await.unwrap();
    assert!(
        vcenter.count(RECONFIGURE) < 10 && vcenter.count("CnsQueryAllVolume") == 0,
        "{:?}",
        vcenter.counts()
    );
    assert_eq!((vcenter.disks(vm).await.len(), vcenter.fcds().await.len()), (1, 31));
}

#[tokio::test]
async fn a_disk_with_snapshots_is_attached_at_the_top_of_its_chain_also_if_one_is_taken_meanwhile() {
    let (bed, driver) = builder().start_with_driver().await;
    let (vcenter, vm, ids) = (&bed.vcenter, &bed.vms[0], vmwares_disks(&bed, 2).await);
    vcenter.create_cns_snapshot(&ids[0], "before").await;
    driver.attach(&ids[0], vm).await.unwrap();
    assert_eq!([RECONFIGURE, CNS_ATTACH].map(|method| vcenter.count(method)), [0, 1]);

    vcenter.hold_tasks(TaskKind::ReconfigureVm).await;
    let race = async {
        vcenter.wait_for_held_tasks(TaskKind::ReconfigureVm, 1).await;
        vcenter.create_cns_snapshot(&ids[1], "meanwhile").await;
        vcenter.release_tasks(TaskKind::ReconfigureVm).await;
    };
    tokio::join!(until_final(async || driver.attach(&ids[1], vm).await), race).0.unwrap();
    for id in &ids {
        assert_eq!(bed.times_on(vm, &fcd(&bed, id).await.path).await, 1);
        driver.detach(id, vm).await.unwrap();
    }
    assert_eq!(vcenter.disks(vm).await.len(), 1);
}

#[tokio::test]
async fn a_vcenter_that_loses_the_id_in_a_reconfigure_gets_all_later_disks_through_cns() {
    let (bed, driver) = builder().start_with_driver().await;
    let (vcenter, vm, ids) = (&bed.vcenter, &bed.vms[0], vmwares_disks(&bed, 2).await);
    vcenter.fill_vdisk_id(false).await;
    for id in &ids {
        driver.attach(id, vm).await.unwrap();
    }
    assert_eq!(Vec::from_iter(vcenter.disks(vm).await.into_iter().filter_map(|disk| disk.id)), ids);
    assert_eq!([RECONFIGURE, CNS_ATTACH].map(|method| vcenter.count(method)), [2, 2]);
}

#[tokio::test]
async fn the_flag_sends_every_disk_through_cns_and_a_lost_answer_is_settled_by_the_devices() {
    let (bed, driver) = builder().flag("--attach-through-cns").start_with_driver().await;
    let (vcenter, vm, id) = (&bed.vcenter, &bed.vms[0], &vmwares_disk(&bed, "a").await);
    vcenter.add_rule(Rule::on(CNS_ATTACH).times(1).lose_reply());
    assert_eq!(driver.attach(id, vm).await.unwrap(), driver.attach(id, vm).await.unwrap());
    driver.detach(id, vm).await.unwrap();
    assert_eq!([RECONFIGURE, CNS_ATTACH, "CnsDetachVolume"].map(|method| vcenter.count(method)), [0, 1, 1]);
}

#[tokio::test]
async fn a_disk_is_taken_from_a_node_only_when_nothing_expects_it_there_and_never_from_another_vm() {
    let (bed, driver) = builder().start_with_driver().await;
    let (VolumeBed { cluster, vcenter, vms, .. }, ids) = (&bed, vmwares_disks(&bed, 2).await);
    driver.attach(&ids[0], &vms[0]).await.unwrap();
    cluster.set_volumes_in_use("wrk-1", &[&format!("kubernetes.io/csi/{DRIVER}^{}", ids[0])]).await;
    assert_refused(driver.attach(&ids[0], &vms[1]).await, Code::FailedPrecondition, &[&ids[0], "Node wrk-1"]);
    cluster.set_volumes_in_use("wrk-1", &[]).await;
    driver.attach(&ids[0], &vms[1]).await.unwrap();
    assert_eq!(fcd(&bed, &ids[0]).await.attached_to, ["wrk-2"]);

    let stranger =
        vcenter.create_vm(VmSpec::named("backup").boot_disk(ScsiKind::Pvscsi).power(Power::PoweredOff)).await;
    vcenter.attach_fcd(&stranger, &ids[1]).await;
    assert_refused(driver.attach(&ids[1], &vms[0]).await, Code::FailedPrecondition, &["backup", "no Node"]);
    assert_refused(driver.delete(&ids[1]).await, Code::FailedPrecondition, &["backup"]);
    assert_refused(grow(&driver, &ids[1], 2).await, Code::FailedPrecondition, &["backup"]);
}

#[tokio::test]
async fn change_tracking_on_the_disk_alone_is_named_and_left_on() {
    let (bed, driver) = builder().start_with_driver().await;
    let (vcenter, vm, id) = (&bed.vcenter, &bed.vms[0], &vmwares_disk(&bed, "a").await);
    vcenter.set_disk_change_tracking(id, true).await;
    assert_refused(
        driver.attach(id, vm).await,
        Code::FailedPrecondition,
        &["changed block tracking", "ctkEnabled"],
    );
    vcenter.set_vm_change_tracking(vm, true).await;
    driver.attach(id, vm).await.unwrap();
    assert!(fcd(&bed, id).await.change_tracking);
}

#[tokio::test]
async fn the_sixtieth_disk_is_refused_by_either_route_for_want_of_a_slot() {
    let (bed, driver) = builder().start_with_driver().await;
    let (vcenter, vm, ids) = (&bed.vcenter, &bed.vms[0], vmwares_disks(&bed, 61).await);
    for id in &ids[..59] {
        vcenter.attach_fcd(vm, id).await;
    }
    vcenter.create_cns_snapshot(&ids[60], "nightly").await;
    for id in &ids[59..] {
        assert_refused(driver.attach(id, vm).await, Code::ResourceExhausted, &["no free SCSI slot"]);
    }
}

#[tokio::test]
async fn a_static_disk_outside_cns_is_protected_and_registered_and_an_unknown_one_is_not_found() {
    let (bed, driver) = builder().start_with_driver().await;
    let (vcenter, vm) = (&bed.vcenter, &bed.vms[0]);
    let id = &vcenter.register_fcd(&bed.disk("static").await).await.id;
    driver.attach(id, vm).await.unwrap();
    assert_eq!(vcenter.cns_volume(id).await.unwrap().owners[0].cluster_id, CLUSTER_ID);
    assert_refused(driver.attach(UNKNOWN_ID, vm).await, Code::NotFound, &[UNKNOWN_ID]);
    vcenter.destroy(vm).await;
    assert_eq!(fcd(&bed, id).await.attached_to, [""; 0]);
}

#[tokio::test]
async fn a_twin_whose_uuid_could_not_be_read_is_taken_off_again() {
    let (bed, driver) = builder().start_with_driver().await;
    let (vcenter, vm, id) = (&bed.vcenter, &bed.vms[0], &vmwares_disk(&bed, "a").await);
    vcenter.copies_keep_uuid(true).await;
    driver.attach(id, vm).await.unwrap();
    let twin = &driver.create(clone("twin", id, 1, &[])).await.unwrap().volume_id;
    vcenter.add_rule(Rule::on("QueryVirtualDiskUuid").unavailable());
    assert_refused(driver.attach(twin, vm).await, Code::FailedPrecondition, &["same disk UUID"]);
    assert_eq!((fcd(&bed, twin).await.attached_to.len(), fcd(&bed, id).await.attached_to.len()), (0, 1));
}

#[tokio::test]
async fn a_disk_found_attached_below_its_snapshot_is_never_handed_out() {
    let (bed, driver) = builder().start_with_driver().await;
    let (VolumeBed { cluster, vcenter, vms, .. }, id) = (&bed, &vmwares_disk(&bed, "a").await);
    let base = fcd(&bed, id).await.path;
    vcenter.create_cns_snapshot(id, "nightly").await;
    vcenter.attach_fcd(&vms[0], id).await;
    // The bed refuses a stale path, which a real host takes. So the VM's replies are made to show one.
    let top = format!(">{}</fileName>", fcd(&bed, id).await.path);
    let stale = move |_: &Request, reply: &mut Reply| {
        reply.body = reply.body.replace(&top, &format!(">{base}</fileName>"))
    };
    vcenter.add_rule(Rule::on("RetrievePropertiesEx").rewrite(stale));

    cluster.create_csi_pv("data", DRIVER, id).await;
    cluster.create_attachment(TestAttachment::new(DRIVER, "data", "wrk-1")).await;
    assert_refused(driver.attach(id, &vms[0]).await, Code::FailedPrecondition, &["below its snapshots"]);
    assert_eq!(fcd(&bed, id).await.attached_to, ["wrk-1"]);
    kube::Api::<VolumeAttachment>::all(cluster.client())
        .delete_collection(&Default::default(), &Default::default())
        .await
        .unwrap();
    assert_refused(driver.attach(id, &vms[0]).await, Code::Unavailable, &["has been taken off"]);
    assert_eq!(fcd(&bed, id).await.attached_to, [""; 0]);
}
