//! Attaching and detaching through races, lost replies, outages and restarts.

use std::time::Duration;

use testbed::csi::proto::ControllerUnpublishVolumeRequest;
use testbed::*;
use tonic::Code;

use crate::support::*;

const TASK: TaskKind = TaskKind::ReconfigureVm;

/// Runs `meddle` while the task that `call` starts is held.
async fn in_mid_task<T>(
    vcenter: &VCenter,
    call: impl Future<Output = T>,
    meddle: impl Future<Output = ()>,
) -> T {
    vcenter.hold_tasks(TASK).await;
    let meddling = async {
        vcenter.wait_for_held_tasks(TASK, 1).await;
        meddle.await;
        vcenter.release_tasks(TASK).await;
    };
    tokio::join!(call, meddling).0
}

#[tokio::test]
async fn a_disturbed_task_leaves_the_disk_attached_once() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1)]).await;
    let VolumeBed { vcenter, vms, .. } = bed;
    let (vm, paths) = (&vms[0], bed.disks("a", 6).await);

    let rival = vcenter.attach(vm, &paths[1], DiskMode::Persistent);
    in_mid_task(vcenter, driver.attach(&paths[0], vm), rival).await.unwrap();
    assert_eq!(vcenter.count(RECONFIGURE), 2);

    // The rival's new disk takes the slot and the key of the one that is to go.
    let swap = async {
        vcenter.detach(vm, &paths[0]).await;
        vcenter.attach(vm, &paths[2], DiskMode::Persistent).await;
    };
    in_mid_task(vcenter, driver.detach(&paths[0], vm), swap).await.unwrap();

    let (lost, before) =
        (vcenter.add_rule(Rule::on(RECONFIGURE).times(1).lose_reply()), vcenter.count(RECONFIGURE));
    vcenter.set_task_duration(Duration::from_millis(500)).await;
    driver.attach(&paths[3], vm).await.unwrap();
    assert_eq!((vcenter.rule_hits(lost), vcenter.count(RECONFIGURE) - before), (1, 1));

    in_mid_task(vcenter, driver.attach(&paths[4], vm), vcenter.end_sessions()).await.unwrap();

    let wait = async {
        assert_refused(driver.detach(&paths[5], vm).await, Code::Aborted, &["still running"]);
        assert_refused(driver.detach_everywhere(&paths[5]).await, Code::Aborted, &["still running"]);
        let before = vcenter.total_requests();
        let more = async || vcenter.total_requests() - before;
        consistently(Duration::from_secs(3), "no polling", more, |more| *more <= 4).await;
    };
    in_mid_task(vcenter, driver.attach(&paths[5], vm), wait).await.unwrap();

    for (number, path) in paths.iter().enumerate() {
        assert_eq!(bed.times_on(vm, path).await, usize::from(number > 0), "{path}");
    }

    let contended = vcenter.add_rule(Rule::on(RECONFIGURE).fault("ConcurrentAccess"));
    assert_refused(driver.attach(&paths[0], vm).await, Code::Unavailable, &["ConcurrentAccess"]);
    assert_eq!(vcenter.rule_hits(contended), 6);
}

#[tokio::test]
async fn an_attachment_that_outlives_its_process_is_neither_doubled_nor_overlooked() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1), storage_worker(2)]).await;
    let VolumeBed { vcenter, vms, .. } = bed;
    let (kept, dropped) = (bed.disk("kept").await, bed.disk("dropped").await);
    vcenter.hold_tasks(TASK).await;
    let kill = async {
        vcenter.wait_for_held_tasks(TASK, 2).await;
        bed.restart(driver).await
    };
    let (first, second, driver) =
        tokio::join!(driver.attach(&kept, &vms[0]), driver.attach(&dropped, &vms[1]), kill);
    assert!(first.is_err() && second.is_err());

    vcenter.forget_requests();
    let release = async {
        let looks = async || vcenter.requests().iter().filter(|it| it.body.contains("recentTask")).count();
        eventually("a look at each VM's tasks", looks, |count| *count >= 2).await;
        vcenter.release_tasks(TASK).await;
    };
    let (attached, detached, ()) =
        tokio::join!(driver.attach(&kept, &vms[0]), driver.detach(&dropped, &vms[1]), release);
    assert!(attached.is_ok() && detached.is_ok(), "{attached:?} {detached:?}");
    assert_eq!((bed.times_on(&vms[0], &kept).await, bed.times_on(&vms[1], &dropped).await), (1, 0));
}

#[tokio::test]
async fn a_disk_counts_as_detached_only_when_it_surely_is() {
    let (bed, driver) = &VolumeBed::with_nodes((1..=3).map(storage_worker)).await;
    let VolumeBed { cluster, vcenter, vms, .. } = bed;
    let paths = bed.disks("a", 3).await;
    for (path, vm) in paths.iter().zip(vms) {
        driver.attach(path, vm).await.unwrap();
    }

    vcenter.set_connection(&vms[0], ConnectionState::Disconnected).await;
    assert_refused(driver.detach(&paths[0], &vms[0]).await, Code::Unavailable, &["disconnected"]);
    vcenter.set_connection(&vms[0], ConnectionState::Connected).await;
    let withheld = vcenter.add_rule(Rule::fail_properties(&[&vms[0]], "NoPermission"));
    assert_refused(driver.detach(&paths[0], &vms[0]).await, Code::Unavailable, &[""]);
    vcenter.remove_rule(withheld);
    vcenter.down().await;
    assert_refused(driver.detach(&paths[0], &vms[0]).await, Code::Unavailable, &[""]);
    assert_refused(driver.detach_everywhere(&paths[0]).await, Code::Unavailable, &[""]);
    vcenter.up();

    cluster.node_api().delete("wrk-1", &Default::default()).await.unwrap();
    vcenter.set_power(&vms[0], Power::PoweredOff).await;
    eventually("the detachment", async || driver.detach(&paths[0], &vms[0]).await, Result::is_ok)
        .await
        .unwrap();
    assert_eq!(bed.times_on(&vms[0], &paths[0]).await, 0);

    vcenter.unregister(&vms[1]).await;
    let again = vcenter.register_again(&vms[1]).await;
    vcenter.attach(&again, &paths[0], DiskMode::IndependentPersistent).await;
    driver.detach(&paths[0], &vms[1]).await.unwrap();
    assert_eq!(bed.times_on(&again, &paths[0]).await, 0);

    vcenter.destroy(&vms[2]).await;
    driver.detach(&paths[2], &vms[2]).await.unwrap();
}

#[tokio::test]
async fn a_name_that_finds_no_vm_is_no_proof_while_a_stopped_vm_has_the_disk() {
    let bed = VolumeBed::builder().datastore("vmfs").node(storage_worker(1)).start().await;
    let vcenter = &bed.vcenter;
    let stopped = vcenter
        .create_vm(VmSpec::named("retired").boot_disk(ScsiKind::Pvscsi).power(Power::PoweredOff))
        .await;
    let handle = vcenter.create_disk("[vmfs] old/data.vmdk", GIB).await.path;
    vcenter.attach(&stopped, &handle, DiskMode::IndependentPersistent).await;
    let driver = bed.start_driver().await;
    let by_name = ControllerUnpublishVolumeRequest { volume_id: handle.clone(), node_id: "wrk-9".into() };
    assert_refused(
        driver.client().controller_unpublish_volume(by_name.clone()).await,
        Code::Unavailable,
        &["by its UUID"],
    );

    driver.detach(&handle, &stopped).await.unwrap();
    driver.client().controller_unpublish_volume(by_name).await.unwrap();
}
