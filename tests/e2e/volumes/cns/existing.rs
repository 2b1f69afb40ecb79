//! Finding, growing, listing and deleting a First Class Disk, whatever CNS believes of it.

use testbed::*;
use tonic::Code;

use super::scene::*;
use crate::support::*;

#[tokio::test]
async fn a_disk_that_storage_drs_has_moved_or_cns_has_forgotten_is_served_and_leaks_nothing() {
    let (bed, driver) = builder().start_with_driver().await;
    let (vcenter, vm) = (&bed.vcenter, &bed.vms[0]);
    let ids = [
        vmwares_disk(&bed, "moved").await,
        vmwares_disk(&bed, "forgotten").await,
        vmwares_disk(&bed, "leaked").await,
    ];
    vcenter.move_fcd(&ids[0], "[red] wrk-9/wrk-9_3.vmdk").await;
    vcenter.cns_forget(&ids[1]).await;
    for id in &ids[..2] {
        assert_eq!(grow(&driver, id, 2).await.unwrap(), 2);
        driver.attach(id, vm).await.unwrap();
        driver.detach(id, vm).await.unwrap();
    }
    vcenter.cns_forget(&ids[2]).await;
    for id in &ids {
        driver.delete(id).await.unwrap();
    }
    assert_eq!((vcenter.fcds().await, vcenter.cns_volumes().await), (vec![], vec![]));
}

#[tokio::test]
async fn a_deletion_succeeds_only_when_the_disk_is_surely_gone() {
    let (bed, driver) = builder().start_with_driver().await;
    let (vcenter, id) = (&bed.vcenter, &vmwares_disk(&bed, "a").await);
    vcenter.set_accessible(bed.datastore("blue"), false).await;
    assert_refused(driver.delete(id).await, Code::Unavailable, &["naccessible"]);
    vcenter.set_accessible(bed.datastore("blue"), true).await;

    let silence = vcenter.add_rule(Rule::on("VslmRetrieveVStorageObject").unavailable());
    assert_refused(driver.delete(UNKNOWN_ID).await, Code::Unavailable, &["503"]);
    vcenter.remove_rule(silence);
    driver.delete(UNKNOWN_ID).await.unwrap();

    vcenter.fail_next(TaskKind::CnsDelete, "CnsFault", FaultPlace::Entry).await;
    assert_refused(driver.delete(id).await, Code::Unavailable, &["VSLM task failed", "operation"]);
    vcenter.fail_next(TaskKind::CnsDelete, "NotFound", FaultPlace::Entry).await;
    driver.delete(id).await.unwrap();
    assert_eq!(vcenter.fcds().await, []);
}

#[tokio::test]
async fn a_disk_that_is_in_use_or_is_another_clusters_is_deleted_only_by_force() {
    let (bed, driver) = builder().start_with_driver().await;
    let (VolumeBed { cluster, vcenter, vms, .. }, id) = (&bed, &vmwares_disk(&bed, "a").await);
    cluster.create_csi_pv("data", DRIVER, id).await;
    cluster.set_claim("data", "shop/books", "Bound").await;
    let file = &fcd(&bed, id).await.path;
    for handle in [id, file] {
        assert_refused(driver.delete(handle).await, Code::FailedPrecondition, &["shop/books"]);
        bed.volume_command(&["delete", handle]).await.assert_fails_with(&["shop/books", "--force"]);
    }
    driver.attach(id, &vms[0]).await.unwrap();
    cluster.create_attachment(TestAttachment::new(DRIVER, "data", "wrk-1")).await;
    bed.volume_command(&["detach", id, "--node=wrk-1"]).await.assert_fails_with(&["a pod on Node wrk-1"]);
    bed.volume_command(&["delete", id, "--force"]).await.assert_fails_with(&["detach it first"]);

    let strangers = CnsVolumeSpec::block("b", bed.datastore("blue")).cluster_id("another");
    let strangers = &vcenter.create_cns_volume(strangers).await.id;
    bed.volume_command(&["delete", strangers]).await.assert_fails_with(&["\"another\""]);
    bed.volume_command(&["delete", strangers, "--force", "--dry-run"]).await.assert_shows(&["would delete"]);
    assert_eq!(vcenter.fcds().await.len(), 2);
    bed.volume_command(&["delete", strangers, "--force"]).await.assert_shows(&["is gone"]);
    assert_eq!(disks_named(&bed, "b").await, [""; 0]);
}

#[tokio::test]
async fn the_lists_show_holders_and_orphans_however_many_volumes_cns_lacks() {
    let (bed, driver) = builder().start_with_driver().await;
    let (VolumeBed { cluster, vcenter, vms, .. }, used, orphan) =
        (&bed, vmwares_disk(&bed, "used").await, vmwares_disk(&bed, "orphan").await);
    cluster.create_csi_pv("used", DRIVER, &used).await;
    vcenter.attach_fcd(&vms[1], &used).await;
    for number in 10..70 {
        cluster
            .create_csi_pv(&format!("lost-{number}"), DRIVER, &format!("{}{number}", &UNKNOWN_ID[..34]))
            .await;
    }
    driver.wait_for_holders(&used, &[&vms[1].uuid]).await;
    vcenter.forget_requests();
    assert_eq!((driver.list().await.unwrap().len(), vcenter.count("CnsQueryAllVolume")), (62, 0));

    let rows = bed.volume_command(&["list", "-o", "json"]).await.json();
    let row = |id: &str| rows.as_array().unwrap().iter().find(|row| row["path"] == id).unwrap().clone();
    assert!(
        row(&used)["holders"][0] == "wrk-2" && row(&used)["bytes"] == GIB && row(&used)["isOrphan"] == false,
        "{rows}"
    );
    assert_eq!(row(&orphan)["isOrphan"], true);
}
