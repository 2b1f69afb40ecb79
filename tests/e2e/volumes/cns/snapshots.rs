//! Taking, listing and deleting snapshots.

use testbed::csi::proto::ListSnapshotsRequest;
use testbed::*;
use tonic::Code;

use super::scene::*;
use crate::support::*;

#[tokio::test]
async fn a_snapshot_is_stored_as_vmwares_driver_stores_it_and_stops_growth_and_deletion() {
    let (bed, driver) = builder().start_with_driver().await;
    let id = &vmwares_disk(&bed, "a").await;
    let snapshot = driver.snapshot("snapshot-1", id).await.unwrap();
    let stored = &fcd(&bed, id).await.snapshots[0];
    assert_eq!(
        (&snapshot.snapshot_id, &stored.description),
        (&format!("{id}+{}", stored.id), &format!("snapshot-1-{id}"))
    );
    assert!(
        snapshot.ready_to_use
            && snapshot.size_bytes as u64 == GIB
            && snapshot.creation_time.unwrap().seconds > 0
    );
    assert_refused(
        driver.snapshot("snapshot-1", &vmwares_disk(&bed, "b").await).await,
        Code::AlreadyExists,
        &[id],
    );

    assert_refused(grow(&driver, id, 2).await, Code::FailedPrecondition, &[&snapshot.snapshot_id]);
    assert_refused(driver.delete(id).await, Code::FailedPrecondition, &[&snapshot.snapshot_id]);
    for _ in 0..2 {
        driver.delete_snapshot(&snapshot.snapshot_id).await.unwrap();
    }
    assert_eq!(bed.vcenter.cns_volume(id).await.unwrap().snapshots, [""; 0]);
    driver.delete(id).await.unwrap();
    driver.delete_snapshot(&snapshot.snapshot_id).await.unwrap();
}

#[tokio::test]
async fn the_last_snapshot_that_the_limit_allows_can_be_asked_for_again() {
    let limit = "[Snapshot]\nglobal-max-snapshots-per-block-volume = 2\n";
    let (bed, driver) = builder().config(limit).start_with_driver().await;
    let id = &vmwares_disk(&bed, "a").await;
    let vmwares = bed.vcenter.create_cns_snapshot(id, &format!("first-{id}")).await;
    let last = driver.snapshot("last", id).await.unwrap();
    assert_eq!(driver.snapshot("last", id).await.unwrap(), last);
    assert_eq!(driver.snapshot("first", id).await.unwrap().snapshot_id, format!("{id}+{vmwares}"));
    assert_refused(driver.snapshot("extra", id).await, Code::FailedPrecondition, &["limit", "[Snapshot]"]);
}

#[tokio::test]
async fn a_snapshot_that_cns_failed_to_record_is_taken_again() {
    let (bed, driver) = builder().start_with_driver().await;
    let vcenter = &bed.vcenter;
    for is_reply_lost in [false, true] {
        let (id, name) = (&vmwares_disk(&bed, "a").await, &format!("nightly-{is_reply_lost}"));
        vcenter.lose_next_snapshot_record().await;
        if is_reply_lost {
            vcenter.add_rule(Rule::on("CnsCreateSnapshots").times(1).lose_reply());
        }
        let handle = until_final(async || driver.snapshot(name, id).await).await.unwrap().snapshot_id;
        let on_disk = Vec::from_iter(fcd(&bed, id).await.snapshots.into_iter().map(|it| it.id));
        assert_eq!(vcenter.cns_volume(id).await.unwrap().snapshots, on_disk);
        assert_eq!(on_disk, [handle.split_once('+').unwrap().1]);
    }
}

#[tokio::test]
async fn a_snapshot_that_only_the_disk_knows_is_restored_and_deleted() {
    let (bed, driver) = builder().start_with_driver().await;
    let id = &vmwares_disk(&bed, "books").await;
    let handle = &format!("{id}+{}", bed.vcenter.create_fcd_snapshot(id, &format!("nightly-{id}")).await);
    assert_eq!(driver.snapshot("nightly", id).await.unwrap().snapshot_id, *handle);
    let copy = &driver.create(restore("copy", handle, 1, &[])).await.unwrap().volume_id;
    assert!(bed.vcenter.content(copy).await == "books" && fcd(&bed, copy).await.keep_after_delete_vm);
    assert_eq!(bed.vcenter.cns_volume(copy).await.unwrap().name, "copy");
    driver.delete_snapshot(handle).await.unwrap();
    assert_eq!(fcd(&bed, id).await.snapshots, []);
}

#[tokio::test]
async fn the_list_keeps_to_this_cluster_pages_and_is_empty_for_what_is_absent() {
    let (bed, driver) = builder().start_with_driver().await;
    let (one, other) = (&vmwares_disk(&bed, "a").await, &vmwares_disk(&bed, "b").await);
    let strangers = CnsVolumeSpec::block("c", bed.datastore("blue")).cluster_id("another");
    bed.vcenter.create_cns_snapshot(&bed.vcenter.create_cns_volume(strangers).await.id, "theirs").await;
    let first = driver.snapshot("first", one).await.unwrap();
    driver.snapshot("second", other).await.unwrap();

    assert_eq!(driver.snapshots("", "").await.len(), 2);
    assert_eq!(
        [driver.snapshots(one, "").await, driver.snapshots("", &first.snapshot_id).await],
        [[first.clone()], [first.clone()]]
    );
    let absent = [format!("{one}+{UNKNOWN_ID}"), format!("{UNKNOWN_ID}+{UNKNOWN_ID}")];
    for (source, handle) in
        [("", &*absent[0]), ("", &absent[1]), ("", "nonsense"), (UNKNOWN_ID, ""), (other, &first.snapshot_id)]
    {
        assert_eq!(driver.snapshots(source, handle).await, [], "{source} {handle}");
    }
    let page = async |starting_token| {
        let request = ListSnapshotsRequest { max_entries: 1, starting_token, ..Default::default() };
        driver.client().list_snapshots(request).await.unwrap().into_inner()
    };
    let start = page(String::new()).await;
    let end = page(start.next_token).await;
    assert!(end.entries.len() == 1 && end.entries != start.entries && end.next_token.is_empty());
}
