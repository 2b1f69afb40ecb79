//! Several replicas, which all serve CSI whichever of them holds the Lease.

use std::time::Duration;

use futures::future::join_all;
use testbed::csi::proto::{ContentSource, CreateVolumeRequest, content_source};
use testbed::*;
use tonic::Code;

use crate::support::*;

#[tokio::test]
async fn a_call_that_is_repeated_on_the_standby_gets_the_leaders_answer() {
    let bed = VolumeBed::builder().datastore("blue").node(storage_worker(1)).start().await;
    let (vcenter, vm) = (&bed.vcenter, &bed.vms[0]);
    let leader = bed.start_replica().await;
    wait_for_metric(&leader.process, "leader_election_master_status", &[], 1.0).await;
    let standby = bed.start_replica().await;
    wait_for_metric(&standby.process, "leader_election_master_status", &[], 0.0).await;

    let volume = leader.create(claim("pvc-1", &[])).await.unwrap();
    assert_eq!(standby.create(claim("pvc-1", &[])).await.unwrap(), volume);
    let handle = volume.volume_id.as_str();
    assert_eq!(disks_for(vcenter, "pvc-1").await, [handle]);

    let uuid = leader.attach(handle, vm).await.unwrap();
    assert_eq!(standby.attach(handle, vm).await.unwrap(), uuid);
    assert_eq!(bed.times_on(vm, handle).await, 1);
    assert_refused(standby.delete(handle).await, Code::FailedPrecondition, &["wrk-1"]);

    standby.detach(handle, vm).await.unwrap();
    assert_eq!(bed.times_on(vm, handle).await, 0);
}

fn clone_of(source: &str) -> CreateVolumeRequest {
    let r#type = Some(content_source::Type::Volume(content_source::Id { id: source.into() }));
    CreateVolumeRequest { volume_content_source: Some(ContentSource { r#type }), ..claim("copy", &[]) }
}

/// A replica of the previous release, or one under an older role, sees none of the other's locks.
#[tokio::test]
async fn without_the_shared_locks_an_attach_on_another_replica_neither_fails_a_growth_nor_tears_a_clone() {
    let (bed, first) = VolumeBed::with_nodes([storage_worker(1)]).await;
    bed.cluster.revoke_leases().await;
    let (vcenter, vm, second) = (&bed.vcenter, &bed.vms[0], bed.start_driver().await);
    let attach_during = async |kind, path: &str| {
        vcenter.wait_for_held_tasks(kind, 1).await;
        second.attach(path, vm).await.unwrap();
        vcenter.release_tasks(kind).await;
    };
    let (grown, source) = (&bed.volume("grown").await, &bed.volume("source").await);
    vcenter.hold_tasks(TaskKind::ExtendDisk).await;
    let size = tokio::join!(grow(&first, grown, 2), attach_during(TaskKind::ExtendDisk, grown)).0;
    assert_eq!((size.unwrap(), vcenter.disk_file(grown).await.unwrap().bytes), (2, 2 * GIB));

    vcenter.hold_tasks(TaskKind::CopyDisk).await;
    let copy = tokio::join!(first.create(clone_of(source)), attach_during(TaskKind::CopyDisk, source)).0;
    assert_refused(copy, Code::FailedPrecondition, &[source, "has just been attached"]);
    assert!(vcenter.disk_files().await.iter().all(|file| !file.path.contains("copy")));
    assert!(first.process.logs().contains("update on the Lease kube-system/vsphere-provider-locks"));
}

#[tokio::test]
async fn while_one_replica_works_on_a_volume_every_other_call_for_it_is_aborted_on_another() {
    let builder = VolumeBed::builder().datastore("blue").cns().nodes([storage_worker(1), storage_worker(2)]);
    let (bed, first) = builder.start_with_driver().await;
    let (vcenter, second) = (&bed.vcenter, bed.start_driver().await);
    let disk = first.create(claim("pvc-1", &[])).await.unwrap().volume_id;
    for handle in [&bed.volume("path").await, &disk] {
        vcenter.hold_tasks(TaskKind::ReconfigureVm).await;
        let meanwhile = async {
            vcenter.wait_for_held_tasks(TaskKind::ReconfigureVm, 1).await;
            let refusals = [
                second.attach(handle, &bed.vms[1]).await.map(drop),
                second.detach(handle, &bed.vms[0]).await,
                second.delete(handle).await,
                grow(&second, handle, 2).await.map(drop),
            ];
            for refusal in refusals {
                assert_refused(refusal, Code::Aborted, &["still running: AttachVolume"]);
            }
            vcenter.release_tasks(TaskKind::ReconfigureVm).await;
        };
        tokio::join!(first.attach(handle, &bed.vms[0]), meanwhile).0.unwrap();
        second.detach(handle, &bed.vms[0]).await.unwrap();
        first.delete(handle).await.unwrap();
    }
}

/// vSphere does not lock the disk of a VM that is off, so only the replicas themselves can prevent this.
#[tokio::test]
async fn attaches_to_two_stopped_vms_on_two_replicas_give_one_holder_even_while_no_watch_reports() {
    let (bed, first) = VolumeBed::with_nodes([storage_worker(1), storage_worker(2)]).await;
    let (vcenter, second, mut paths) = (&bed.vcenter, bed.start_driver().await, Vec::new());
    for number in 0..5 {
        let name = format!("pv-{number}");
        paths.push(bed.volume(&name).await);
        for vm in &bed.vms {
            bed.cluster.create_attachment(TestAttachment::new(DRIVER, &name, &vm.name).pending()).await;
        }
    }
    for vm in &bed.vms {
        vcenter.set_power(vm, Power::PoweredOff).await;
    }
    second.list().await.unwrap();
    vcenter.add_rule(Rule::on("WaitForUpdatesEx").rewrite(|_, reply| {
        reply.body = reply.body.replace("<name>config.hardware.device</name>", "<name>config.ftInfo</name>");
    }));
    let race = async |path| tokio::join!(first.attach(path, &bed.vms[0]), second.attach(path, &bed.vms[1]));
    for (path, (one, other)) in paths.iter().zip(join_all(paths.iter().map(|path| race(path))).await) {
        let holders = [bed.times_on(&bed.vms[0], path).await, bed.times_on(&bed.vms[1], path).await];
        assert_eq!(holders, [one.is_ok(), other.is_ok()].map(usize::from), "{one:?} {other:?}");
        assert_eq!(holders[0] + holders[1], 1, "{one:?} {other:?}");
    }
}

#[tokio::test]
async fn a_replica_that_wakes_after_its_lock_has_lapsed_sends_nothing_and_does_not_answer_ok() {
    let (bed, first) = VolumeBed::with_nodes([storage_worker(1)]).await;
    let (vcenter, vm, second) = (&bed.vcenter, &bed.vms[0], bed.start_driver().await);
    let path = &first.create(claim("pvc-1", &[])).await.unwrap().volume_id;
    // The read of the VM's devices is the last step before the reconfigure.
    let is_last_read =
        |request: &Request| request.values("pathSet").iter().any(|it| it == "config.changeVersion");
    let hang = vcenter.add_rule(Rule::when(is_last_read).times(1).hang());
    let meanwhile = async {
        eventually("the read", async || vcenter.rule_hits(hang), |hits| *hits == 1).await;
        first.process.signal(Signal::SIGSTOP);
        second.detach(path, vm).await.unwrap();
        vcenter.remove_rule(hang);
        first.process.signal(Signal::SIGCONT);
    };
    let attach = tokio::join!(first.attach(path, vm), meanwhile).0;
    assert_refused(attach, Code::Unavailable, &["was paused or cut off"]);
    assert_eq!(bed.times_on(vm, path).await, 0);
    assert!(
        vcenter.requests_for(RECONFIGURE).iter().all(|request| request.values("deviceChange").is_empty())
    );
}

#[tokio::test]
async fn an_attach_that_a_dead_replica_had_sent_cannot_land_after_another_has_attached_the_disk_elsewhere() {
    let (bed, first) = VolumeBed::with_nodes([storage_worker(1), storage_worker(2)]).await;
    let (vcenter, second, path) = (&bed.vcenter, bed.start_driver().await, &bed.volume("pv").await);
    vcenter.set_power(&bed.vms[0], Power::PoweredOff).await;
    let late = vcenter.add_rule(Rule::on(RECONFIGURE).times(1).hang());
    let kill = async {
        eventually("the reconfigure", async || vcenter.rule_hits(late), |hits| *hits == 1).await;
        first.process.signal(Signal::SIGKILL);
    };
    tokio::join!(first.attach(path, &bed.vms[0]), kill).0.unwrap_err();
    second.attach(path, &bed.vms[1]).await.unwrap();
    let is_empty = |request: &Request| request.values("deviceChange").is_empty();
    let requests = vcenter.requests_for(RECONFIGURE);
    assert_eq!(Vec::from_iter(requests.iter().map(is_empty)), [false, true, false]);
    assert_eq!(requests[1].values("_this"), [&*bed.vms[0].reference.id]);
}

/// By then the sidecar may have had the opposite done, through the replica that had the lock.
#[tokio::test]
async fn a_call_that_is_given_up_while_it_waits_for_another_replicas_lock_changes_nothing() {
    let (bed, first) = VolumeBed::with_nodes([storage_worker(1)]).await;
    let (vcenter, vm, second) = (&bed.vcenter, &bed.vms[0], bed.start_driver().await);
    let (path, other) = (&bed.volume("data").await, &bed.volume("other").await);
    second.attach(other, vm).await.unwrap();
    vcenter.hold_tasks(TaskKind::ReconfigureVm).await;
    let kill = async {
        vcenter.wait_for_held_tasks(TaskKind::ReconfigureVm, 1).await;
        first.process.signal(Signal::SIGKILL);
    };
    tokio::join!(first.attach(path, vm), kill).0.unwrap_err();
    vcenter.release_tasks(TaskKind::ReconfigureVm).await;

    // The dead replica's lock takes 8 s to lapse.
    tokio::time::timeout(Duration::from_secs(2), second.detach(path, vm)).await.unwrap_err();
    second.process.wait_for_log("the caller gave up before the volume was locked").await;
    assert_eq!(bed.times_on(vm, path).await, 1);
}
