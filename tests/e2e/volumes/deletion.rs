//! Deleting a volume removes that file, or nothing.

use testbed::*;
use tonic::Code;

use crate::support::*;

#[tokio::test]
async fn a_disk_is_deleted_only_when_it_is_surely_the_one_meant_and_no_node_has_it() {
    let bed = VolumeBed::builder()
        .vcenter(VCenterOptions { datacenters: 2, ..Default::default() })
        .datastore(DatastoreSpec::named("vsan").vsan().in_cluster("Pool"))
        .datastore("vmfs")
        .datastore("twin")
        .datastore(DatastoreSpec::named("twin").datacenter("DC1"))
        .node(storage_worker(1).power(Power::PoweredOff))
        .node(storage_worker(2).datacenter("DC1"))
        .start()
        .await;
    let VolumeBed { cluster, vcenter, .. } = &bed;
    let (off, vsan) = (&bed.vms[0], bed.datastore("vsan"));
    vcenter.create_disk_on(bed.datastore("twin"), "kubevols/a.vmdk", GIB).await;
    for name in ["held", "forked", "moved", "free", "lost"] {
        let file = vcenter.create_disk(&format!("[vsan] ledger/{name}.vmdk"), GIB).await;
        match name {
            "held" | "moved" => vcenter.attach(off, &file.path, DiskMode::IndependentPersistent).await,
            "forked" => vcenter.attach(off, &file.path, DiskMode::Persistent).await,
            _ => {}
        }
    }
    let uuid = vcenter.disk_file("[vsan] ledger/moved.vmdk").await.unwrap().uuid;
    cluster.create_csi_pv("moved", DRIVER, "[vsan] ledger/moved.vmdk").await;
    cluster
        .create_attachment(TestAttachment::new(DRIVER, "moved", "wrk-1").metadata("diskUUID", &uuid))
        .await;
    vcenter.storage_vmotion(off, "[vsan] ledger/moved.vmdk", "[vmfs] wrk-1/wrk-1_3.vmdk").await;
    let boot = vcenter.disks(off).await.remove(0).path;
    vcenter.snapshot(off, "backup").await;
    let driver = bed.start_driver().await;
    let before = vcenter.disk_files().await;

    for (handle, code, why) in [
        ("[Pool/vsan] ledger/held", Code::FailedPrecondition, "attached to Node wrk-1"),
        ("[vsan] ledger/forked.vmdk", Code::FailedPrecondition, "attached to Node wrk-1"),
        ("[vsan] ledger/moved.vmdk", Code::FailedPrecondition, "has moved to [vmfs] wrk-1/wrk-1_3.vmdk"),
        (&boot, Code::FailedPrecondition, ""),
        ("[twin] kubevols/a.vmdk", Code::FailedPrecondition, "could be on"),
        ("[vsan] kubevols/../ledger/free.vmdk", Code::InvalidArgument, "climbs out"),
        ("[unseen] ledger/free.vmdk", Code::Unavailable, "no datastore"),
        ("", Code::InvalidArgument, "volume id"),
    ] {
        assert_refused(driver.delete(handle).await, code, &[why]);
    }
    for absent in ["fake-vol-id-1", "[vsan] ledger/none.vmdk", "[vsan] nowhere/free.vmdk"] {
        driver.delete(absent).await.unwrap();
    }
    let free = "[Pool/vsan] ledger/free";
    for (rule, code) in [
        (Rule::on("QueryVirtualDiskUuid").fault("NoPermission"), Code::Internal),
        (Rule::on("QueryVirtualDiskUuid").unavailable(), Code::Unavailable),
        (Rule::on("QueryVirtualDiskUuid").fault("SystemError"), Code::Unavailable),
    ] {
        let rule = vcenter.add_rule(rule);
        assert_refused(driver.delete(free).await, code, &[]);
        vcenter.remove_rule(rule);
    }
    vcenter.set_accessible(vsan, false).await;
    assert_refused(driver.delete(free).await, Code::Unavailable, &[]);
    vcenter.set_accessible(vsan, true).await;
    assert_eq!(vcenter.disk_files().await, before);

    let rule = vcenter.add_rule(Rule::on("DeleteVirtualDisk_Task").times(1).lose_reply());
    for handle in ["[vsan] ledger/lost.vmdk", free] {
        eventually(handle, async || driver.delete(handle).await, Result::is_ok).await.unwrap();
    }
    assert_eq!(vcenter.rule_hits(rule), 1);
    let is_kept = |file: &DiskFile| !file.path.ends_with("/free.vmdk") && !file.path.ends_with("/lost.vmdk");
    assert_eq!(vcenter.disk_files().await, Vec::from_iter(before.into_iter().filter(is_kept)));
}
