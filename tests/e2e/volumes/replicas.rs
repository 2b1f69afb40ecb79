//! Several replicas, which all serve CSI whichever of them holds the Lease.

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
