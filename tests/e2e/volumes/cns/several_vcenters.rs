//! An id names no vCenter, so each is asked.

use testbed::*;
use tonic::Code;

use super::scene::*;
use crate::support::*;

#[tokio::test]
async fn a_disk_is_found_in_its_own_vcenter_and_a_dead_one_stops_only_proofs_of_absence() {
    let builder =
        builder().another_vcenter(VCenterOptions::default()).datastore("west").node(storage_worker(3));
    let (bed, driver) = builder.start_with_driver().await;
    let (VolumeBed { cluster, vcenter: east, vms, .. }, west) = (&bed, &bed.other_vcenters[0]);
    let id = &west.create_fcd("static", bed.datastore("west"), GIB).await.id;
    assert_refused(driver.attach(id, &vms[0]).await, Code::FailedPrecondition, &["no usable mount", "west"]);
    driver.attach(id, &vms[2]).await.unwrap();
    let [(name, record)] = &cns_records(cluster, VOLUME_INFOS).await[..] else { panic!("not one record") };
    assert!(
        name == id && record["spec"]["volumeID"] == **id && record["spec"]["vCenterServer"] == *west.host(),
        "{record}"
    );

    east.down().await;
    driver.detach(id, &vms[2]).await.unwrap();
    until_final(async || driver.delete(id).await).await.unwrap();
    assert_eq!((west.fcds().await, cns_records(cluster, VOLUME_INFOS).await), (vec![], vec![]));
    assert_refused(driver.delete(id).await, Code::Unavailable, &[&east.host().to_string()]);
}

#[tokio::test]
async fn a_vcenter_without_cns_is_left_out_and_the_other_serves() {
    let builder = VolumeBed::builder().datastore("east").node(storage_worker(1)).cns();
    let (bed, driver) =
        builder.another_vcenter(VCenterOptions::without_cns()).datastore("west").start_with_driver().await;
    let id = &driver.create(claim("pvc-1", &[])).await.unwrap().volume_id;
    assert_eq!(cns_records(&bed.cluster, VOLUME_INFOS).await.len(), 1);
    for _ in 0..2 {
        driver.delete(id).await.unwrap();
    }
    assert_eq!(bed.vcenter.fcds().await, []);
    // Nothing but CNS could tell that the other vCenter lacks a share.
    let share = driver.delete(&format!("file:{UNKNOWN_ID}")).await;
    assert_refused(share, Code::FailedPrecondition, &["does not offer CNS"]);
}
