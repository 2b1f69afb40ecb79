//! Measures volume work on the test bed with 100 Nodes, and prints a table.

mod common;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/e2e/support.rs"]
mod support;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/e2e/volume_bed.rs"]
mod volume_bed;

use std::time::{Duration, Instant};

use common::{estate, report};
use futures::future::try_join_all;
use futures::{StreamExt, stream};
use testbed::*;
use volume_bed::{DRIVER, Driver, claim, grant_volume_rights};

const CREATIONS: usize = 40;
const BATCH: usize = 30;

#[tokio::main]
async fn main() {
    let (cluster, vcenter, vms) =
        estate(100, 1, |vm| vm.boot_disk(ScsiKind::Pvscsi).enable_disk_uuid()).await;
    tokio::join!(grant_volume_rights(&cluster), vcenter.fill_stock_datastores());
    let datastore = vcenter.create_datastore(DatastoreSpec::named("blue").free_bytes(1000 * GIB)).await;
    vcenter.create_policy("gold", &[&datastore]).await;
    let driver = Driver::start(&support::controller(&cluster, vcenter.ini())).await;
    cluster.wait_until_all_initialized().await;
    // The watch's first full read belongs to the start.
    tokio::time::sleep(Duration::from_secs(5)).await;

    let plain = ("datastore", "blue");
    let handles = create(&driver, &vcenter, "plain", plain, 10).await;

    vcenter.set_task_duration(Duration::from_secs(1)).await;
    let (vm, lone, batch) = (&vms[0], &handles[BATCH], &handles[..BATCH]);
    measure(&vcenter, "Attach one disk", driver.attach(lone, vm)).await;
    measure(&vcenter, "Detach it", driver.detach(lone, vm)).await;
    measure(&vcenter, "Delete it", driver.delete(lone)).await;

    for (number, handle) in batch.iter().enumerate() {
        cluster.create_csi_pv(&format!("pv-{number}"), DRIVER, handle).await;
    }
    measure(
        &vcenter,
        "Attach 30 disks to one VM",
        try_join_all(batch.iter().map(|it| driver.attach(it, vm))),
    )
    .await;
    measure(&vcenter, "The first ListVolumes after a change", driver.list()).await;
    idle(&driver, &vcenter).await;
    measure(&vcenter, "Detach the 30", try_join_all(batch.iter().map(|it| driver.detach(it, vm)))).await;

    vcenter.set_task_duration(Duration::ZERO).await;
    create(&driver, &vcenter, "plain", plain, 1).await;
    for width in [10, 1] {
        create(&driver, &vcenter, "policy", ("storagepolicyname", "gold"), width).await;
    }
}

async fn create(
    driver: &Driver,
    vcenter: &VCenter,
    kind: &str,
    parameter: (&str, &str),
    width: usize,
) -> Vec<String> {
    vcenter.forget_requests();
    let started = Instant::now();
    let create = async |number: usize| {
        let attempt =
            async || driver.create(claim(&format!("pvc-{kind}-{width}-{number}"), &[parameter])).await;
        // The provisioner retries too.
        eventually("a volume", attempt, Result::is_ok).await.unwrap().volume_id
    };
    let handles = stream::iter(0..CREATIONS).map(&create).buffer_unordered(width).collect().await;
    let each = vcenter.total_requests() as f64 / CREATIONS as f64;
    report(
        &format!("Create {CREATIONS} {kind} volumes, {width} at a time"),
        format!("{:.1?}, {each:.1} vCenter requests a volume", started.elapsed()),
    );
    handles
}

async fn measure<T>(vcenter: &VCenter, what: &str, work: impl Future<Output = Result<T, tonic::Status>>) {
    vcenter.forget_requests();
    let started = Instant::now();
    work.await.unwrap();
    let (elapsed, requests, tasks) =
        (started.elapsed(), vcenter.total_requests(), vcenter.count("ReconfigVM_Task"));
    report(what, format!("{elapsed:.1?}, {requests} vCenter requests, {tasks} reconfigure tasks"));
}

async fn idle(driver: &Driver, vcenter: &VCenter) {
    vcenter.forget_requests();
    for _ in 0..2 {
        tokio::time::sleep(Duration::from_secs(60)).await;
        driver.list().await.unwrap();
    }
    let result = format!(
        "{} vCenter requests, {} of them waits",
        vcenter.total_requests(),
        vcenter.count("WaitForUpdatesEx")
    );
    report("Idle for 2 minutes with them attached, and listed each minute", result);
}
