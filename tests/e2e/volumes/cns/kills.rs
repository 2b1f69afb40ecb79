//! A replica is killed while vCenter works, and the retry goes to another.

use testbed::*;
use tonic::Status;

use super::scene::*;
use crate::support::*;

/// Kills a replica while a task of that kind is running, and releases the task only once the retry waits for it.
async fn retried_elsewhere<T: std::fmt::Debug>(
    bed: &VolumeBed,
    survivor: &Driver,
    step: TaskKind,
    call: impl AsyncFn(&Driver) -> Result<T, Status>,
) -> T {
    let (vcenter, victim) = (&bed.vcenter, bed.start_driver().await);
    vcenter.hold_tasks(step).await;
    let kill = async {
        vcenter.wait_for_held_tasks(step, 1).await;
        victim.process.signal(Signal::SIGKILL);
        victim.process.wait_for_exit().await;
    };
    tokio::join!(call(&victim), kill).0.unwrap_err();

    let task = format!(">{}<", vcenter.running_tasks(step).await[0]);
    let release = async {
        let waits = async || {
            vcenter.requests_for("ModifyListView").iter().filter(|it| it.body.contains(&task)).count()
        };
        let before = waits().await;
        eventually("the retry's wait", waits, |count| *count > before).await;
        vcenter.release_tasks(step).await;
    };
    tokio::join!(release, until_final(async || call(survivor).await)).1.unwrap()
}

#[tokio::test]
async fn a_kill_in_the_middle_of_a_creation_leaves_one_disk_though_free_space_has_changed() {
    let (bed, survivor) = builder().start_with_driver().await;
    let thick = &[("diskformat", "zeroedthick")][..];
    for (name, parameters, step) in [
        ("thin", &[][..], TaskKind::CnsCreate),
        ("thick", thick, TaskKind::CreateFcd),
        ("registering", thick, TaskKind::CnsCreate),
    ] {
        let free = std::cell::Cell::new(900 * GIB);
        let create = async |driver: &Driver| {
            bed.vcenter.set_free_bytes(bed.datastore("blue"), free.replace(10 * GIB)).await;
            driver.create(claim(name, parameters)).await
        };
        let id = retried_elsewhere(&bed, &survivor, step, create).await.volume_id;
        assert_eq!(bed.vcenter.cns_volume(&id).await.unwrap().name, name);
        assert_eq!(disks_named(&bed, name).await, [id]);
    }
}

#[tokio::test]
async fn a_kill_in_the_middle_of_a_snapshot_leaves_one_snapshot() {
    let (bed, survivor) = builder().start_with_driver().await;
    let id = &vmwares_disk(&bed, "a").await;
    let take = async |driver: &Driver| driver.snapshot("nightly", id).await;
    let handle = retried_elsewhere(&bed, &survivor, TaskKind::CnsCreateSnapshot, take).await.snapshot_id;
    assert_eq!(
        Vec::from_iter(fcd(&bed, id).await.snapshots.iter().map(|it| format!("{id}+{}", it.id))),
        [handle]
    );
}

#[tokio::test]
async fn a_kill_at_any_step_of_a_restore_leaves_one_whole_volume() {
    let (bed, survivor) = builder().start_with_driver().await;
    let handle = &survivor.snapshot("nightly", &vmwares_disk(&bed, "books").await).await.unwrap().snapshot_id;
    for (name, step) in [
        ("copying", TaskKind::CnsCreate),
        ("moving", TaskKind::CnsRelocate),
        ("growing", TaskKind::CnsExtend),
    ] {
        let create = async |driver: &Driver| driver.create(restore(name, handle, 2, &[GOLD])).await;
        let id = retried_elsewhere(&bed, &survivor, step, create).await.volume_id;
        let disk = fcd(&bed, &id).await;
        assert_eq!(
            (&*disk.content, disk.bytes, datastore_of(&disk.path)),
            ("books", 2 * GIB, "red"),
            "{name}"
        );
        assert_eq!(disks_named(&bed, name).await, [id]);
    }
    assert_eq!(cns_records(&bed.cluster, OPERATION_REQUESTS).await, []);
}

#[tokio::test]
async fn a_kill_at_any_step_of_a_clone_leaves_one_volume_and_no_snapshot() {
    let (bed, survivor) = builder().start_with_driver().await;
    let source = &vmwares_disk(&bed, "books").await;
    for (name, step) in [
        ("detached", TaskKind::CloneFcd),
        ("taking", TaskKind::CnsCreateSnapshot),
        ("copying", TaskKind::CnsCreate),
        ("clearing", TaskKind::CnsDeleteSnapshot),
    ] {
        let create = async |driver: &Driver| driver.create(clone(name, source, 1, &[])).await;
        let id = retried_elsewhere(&bed, &survivor, step, create).await.volume_id;
        assert_eq!(
            (bed.vcenter.content(&id).await, fcd(&bed, source).await.snapshots),
            ("books".into(), vec![]),
            "{name}"
        );
        assert_eq!(disks_named(&bed, name).await, [id]);
        survivor.attach(source, &bed.vms[0]).await.unwrap();
    }
}
