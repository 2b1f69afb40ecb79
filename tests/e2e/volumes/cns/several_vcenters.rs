//! An id names no vCenter, so each is asked.

use serde_json::json;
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

fn with_two_vcenters() -> VolumeBedBuilder {
    builder().another_vcenter(VCenterOptions::default()).datastore("west")
}

async fn recorded(cluster: &Cluster) -> [Vec<String>; 2] {
    let names =
        async |kind| Vec::from_iter(cns_records(cluster, kind).await.into_iter().map(|(name, _)| name));
    [names(MIGRATIONS).await, names(VOLUME_INFOS).await]
}

#[tokio::test]
async fn a_paths_migration_record_goes_last_since_a_retry_would_need_it() {
    let (bed, driver) = with_two_vcenters().start_with_driver().await;
    let (cluster, path) = (&bed.cluster, &bed.disk("legacy").await);
    driver.delete_snapshot(&driver.snapshot("first", path).await.unwrap().snapshot_id).await.unwrap();
    let [migrations, volume_infos] = recorded(cluster).await;
    assert!(migrations.len() == 1 && migrations == volume_infos);

    driver.delete(path).await.unwrap();
    let deletions = async || {
        let calls = cluster.controller_calls().into_iter();
        Vec::from_iter(calls.filter(|call| call.verb == "delete").map(|call| call.resource))
    };
    let deleted = eventually("two deletions", deletions, |deleted| deleted.len() == 2).await;
    assert_eq!(deleted, [VOLUME_INFOS.1, MIGRATIONS.1]);
    assert_eq!((bed.vcenter.fcds().await, recorded(cluster).await), (vec![], Default::default()));
}

#[tokio::test]
async fn a_record_that_has_outlived_its_volume_goes_once_every_vcenter_has_answered() {
    let bed = with_two_vcenters().flag("--container-volumes-interval=1s").start().await;
    let (cluster, west) = (&bed.cluster, &bed.other_vcenters[0]);
    let outside_cns = west.create_fcd("forgotten", bed.datastore("west"), GIB).await.id;
    let [deleted, with_pv] = ["0", "1"].map(|digit| format!("{digit}0000000-0000-4000-8000-000000000000"));
    cluster.create_csi_pv("lost", DRIVER, &with_pv).await;
    for id in [&outside_cns, &deleted, &with_pv, &format!("file:{deleted}")] {
        let metadata = json!({"name": id.replace(':', "-"), "namespace": VMWARES_NAMESPACE});
        let spec = json!({"volumeID": id, "vCenterServer": west.host()});
        write_cns_record(cluster, VOLUME_INFOS, json!({"metadata": metadata, "spec": spec})).await;
    }
    let spec = json!({"volumeid": deleted, "volumepath": "[west] kubevols/deleted.vmdk"});
    write_cns_record(cluster, MIGRATIONS, json!({"metadata": {"name": deleted}, "spec": spec})).await;
    let all = recorded(cluster).await;

    west.down().await;
    let _driver = bed.start_driver().await;
    bed.vcenter.wait_for_requests("CnsQueryVolume", 4).await;
    assert_eq!(recorded(cluster).await, all);

    west.up();
    let mut kept = vec![outside_cns, with_pv];
    kept.sort();
    let expected = [vec![], kept];
    eventually("the stale records to go", async || recorded(cluster).await, |left| *left == expected).await;
}
