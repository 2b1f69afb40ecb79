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

#[tokio::test]
async fn among_many_nodes_on_its_datastore_a_delete_reads_only_those_that_a_current_watch_cannot_clear() {
    let (bed, driver) = VolumeBed::with_nodes((1..=60).map(storage_worker)).await;
    let (vcenter, [running, stopped]) = (&bed.vcenter, [&bed.vms[0], &bed.vms[1]]);
    vcenter.set_power(stopped, Power::PoweredOff).await;
    let disk = async |name: &str| {
        vcenter.create_disk(&format!("[LocalDS_0] kubevols/{name}.vmdk"), 1 << 20).await.path
    };
    let vms_read = || {
        let reads = vcenter.requests_for("RetrievePropertiesEx").into_iter();
        let reads =
            reads.filter(|read| read.values("pathSet").iter().any(|it| it == "config.hardware.device"));
        Vec::from_iter(reads.flat_map(|read| read.values("obj")))
    };
    let (free, taken, unwatched) = (disk("free").await, disk("taken").await, disk("unwatched").await);
    vcenter.forget_requests();
    driver.delete(&free).await.unwrap();
    assert_eq!(vms_read(), [&*stopped.reference.id]);

    // The watch's reports are late from here on, and then do not come at all.
    vcenter.add_rule(Rule::on("WaitForUpdatesEx").delay(std::time::Duration::from_millis(500)));
    vcenter.set_guest(running, Guest::with_ip("wrk-1", "192.0.2.201")).await;
    wait_for_ip(&bed.cluster, "wrk-1", "192.0.2.201").await;
    vcenter.attach(running, &taken, DiskMode::Persistent).await;
    assert_refused(driver.delete(&taken).await, Code::FailedPrecondition, &["Node wrk-1"]);
    let hang = vcenter.add_rule(Rule::on("WaitForUpdatesEx").hang());
    vcenter.set_guest(running, Guest::with_ip("wrk-1", "192.0.2.202")).await;
    eventually("a wait that hangs", async || vcenter.rule_hits(hang), |hits| *hits > 0).await;
    vcenter.attach(running, &unwatched, DiskMode::Persistent).await;
    assert_refused(driver.delete(&unwatched).await, Code::FailedPrecondition, &["Node wrk-1"]);
}
