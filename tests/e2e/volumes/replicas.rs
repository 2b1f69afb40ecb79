//! Several replicas, which all serve CSI whichever of them holds the Lease.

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

#[tokio::test]
async fn an_attach_on_another_replica_neither_fails_a_growth_nor_tears_a_clone() {
    let (bed, first) = VolumeBed::with_nodes([storage_worker(1)]).await;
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

    let r#type = Some(content_source::Type::Volume(content_source::Id { id: source.clone() }));
    let request =
        CreateVolumeRequest { volume_content_source: Some(ContentSource { r#type }), ..claim("copy", &[]) };
    vcenter.hold_tasks(TaskKind::CopyDisk).await;
    let copy = tokio::join!(first.create(request), attach_during(TaskKind::CopyDisk, source)).0;
    assert_refused(copy, Code::FailedPrecondition, &[source, "has just been attached"]);
    assert!(vcenter.disk_files().await.iter().all(|file| !file.path.contains("copy")));
}
