//! Snapshots and restores.

use super::super::Site;
use super::super::soap::Outcome;
use super::{Cns, Creation, on_volume, wrapped};

impl Cns {
    async fn delete_snapshot(&self, id: &str, snapshot: &str) -> String {
        let spec = on_volume("snapshotDeleteSpecs", id, &wrapped("snapshotId", snapshot));
        self.run("CnsDeleteSnapshots", &spec).await.verdict()
    }

    async fn query_snapshots(&self, specs: &str) -> Outcome {
        self.run("CnsQuerySnapshots", &format!("<snapshotQueryFilter>{specs}</snapshotQueryFilter>")).await
    }
}

#[tokio::test]
async fn cns_and_the_disk_have_one_list_and_each_snapshot_changes_the_path() {
    let cns = Cns::start().await;
    let Site { vcenter, vm, .. } = &cns.site;
    let id = cns.volume().await;
    vcenter.attach_fcd(vm, &id).await;
    let before = vcenter.disks(vm).await;
    for depth in [1, 2] {
        assert_eq!(cns.snapshot(&id).await.verdict(), "ok");
        let (device, stored) =
            (vcenter.disks(vm).await.remove(0), cns.by_id("RetrieveVStorageObject", &id, "").await);
        assert_eq!((device.parents.len(), device.parents.last()), (depth, Some(&before[0].path)));
        assert_eq!(stored.0.values("filePath"), [vec![device.path], device.parents].concat());
    }
    let snapshots = vcenter.cns_volume(&id).await.unwrap().snapshots;
    let listed = cns.by_id("RetrieveSnapshotInfo", &id, "").await.0.values("id");
    assert_eq!(Vec::from_iter(listed.into_iter().filter(|text| !text.is_empty())), snapshots);
    assert_eq!(cns.query_snapshots("").await.0.values("description"), ["daily", "daily"]);

    for snapshot in &snapshots {
        assert_eq!(
            [cns.delete_snapshot(&id, snapshot).await, cns.delete_snapshot(&id, snapshot).await],
            ["ok", "NotFound"]
        );
    }
    assert_eq!(vcenter.disks(vm).await, before);
    let gone = on_volume("snapshotQuerySpecs", &id, &wrapped("snapshotId", &snapshots[0]));
    assert_eq!(cns.query_snapshots(&gone).await.verdict(), "CnsSnapshotNotFoundFault");
    assert_eq!(
        cns.query_snapshots(&on_volume("snapshotQuerySpecs", "absent", "")).await.verdict(),
        "CnsVolumeNotFoundFault"
    );
}

#[tokio::test]
async fn a_disk_takes_32_snapshots() {
    let cns = Cns::start().await;
    let id = cns.volume().await;
    for _ in 0..32 {
        cns.vcenter.create_cns_snapshot(&id, "hourly").await;
    }
    assert!(cns.snapshot(&id).await.0.body.contains("TooManySnapshotLevels"));
}

#[tokio::test]
async fn a_snapshot_that_cns_failed_to_record_goes_only_below_cns() {
    let cns = Cns::start().await;
    let id = cns.volume().await;
    cns.vcenter.lose_next_snapshot_record().await;
    let outcome = cns.snapshot(&id).await;
    let [snapshot] = cns.vcenter.fcd(&id).await.unwrap().snapshots.try_into().unwrap();
    assert_eq!(outcome.verdict(), "CnsSnapshotCreatedFault");
    assert!(outcome.0.values("id").contains(&snapshot.id));
    assert_eq!(cns.delete_snapshot(&id, &snapshot.id).await, "NotFound");
    assert_eq!(
        cns.by_id("DeleteSnapshot_Task", &id, &wrapped("snapshotId", &snapshot.id)).await.verdict(),
        "ok"
    );
    assert_eq!(cns.vcenter.fcd(&id).await.unwrap().snapshots, []);
    assert_eq!(cns.snapshot(&id).await.verdict(), "ok");
}

#[tokio::test]
async fn a_restore_copies_the_past_at_the_size_and_on_the_datastore_of_its_source() {
    let cns = Cns::start().await;
    let Site { vcenter, datastore, .. } = &cns.site;
    let (id, other) = (cns.volume().await, vcenter.create_datastore("other".into()).await);
    vcenter.write_content(&id, "then").await;
    let snapshot = vcenter.create_cns_snapshot(&id, "daily").await;
    vcenter.write_content(&id, "now").await;
    let source = |snapshot: &str| {
        let ids = wrapped("volumeId", &id) + &wrapped("snapshotId", snapshot);
        format!(r#"<volumeSource xsi:type="CnsSnapshotVolumeSource">{ids}</volumeSource>"#)
    };
    let (home, rest) = ([datastore], source(&snapshot));
    let restore = Creation { rest: &rest, ..Creation::on(&home) };
    for (wrong, verdict) in [
        (Creation { rest: &source("absent"), ..restore }, "CnsSnapshotNotFoundFault"),
        (Creation { backing: "<capacityInMb>2048</capacityInMb>", ..restore }, "InvalidArgument"),
        (Creation { datastores: &[&other], ..restore }, "CnsFault"),
    ] {
        assert_eq!(cns.create(wrong).await.verdict(), verdict);
    }
    cns.create(restore).await;
    vcenter.copies_keep_uuid(true).await;
    cns.create(restore).await;
    let [origin, copy, twin] = vcenter.fcds().await.try_into().unwrap();
    assert_eq!([&origin.content, &copy.content], ["now", "then"]);
    assert_eq!([copy.uuid == origin.uuid, twin.uuid == origin.uuid], [false, true]);
}
