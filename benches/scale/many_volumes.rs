//! A cluster that has many attached volumes already, at three sizes.

use std::process::Stdio;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use serde_json::Value;
use testbed::csi::proto::ListVolumesRequest;
use testbed::*;

use crate::estate::{latency, machine};
use crate::meter::{Meter, in_words, peak_mib};
use crate::support::{DRIVER, Driver, VolumeBed, claim};

const BY: &str = "vsphere-provider";
const SIZES: [usize; 3] = [1000, 2000, 10_000];
const PAGE: i32 = 100;
const ARRANGED_AT_ONCE: usize = 8;

pub async fn measure(nodes: usize) {
    let bed = &VolumeBed::builder()
        .datastore(DatastoreSpec::named("blue").free_bytes(100_000 * GIB))
        .nodes((0..nodes).map(|number| machine(number).boot_disk(ScsiKind::Pvscsi).enable_disk_uuid()))
        .start()
        .await;
    let (prefix, mut count) = (&name_prefix(bed).await, 0);
    bed.vcenter.add_rule(latency());
    for size in SIZES {
        stream::iter(count..size)
            .for_each_concurrent(ARRANGED_AT_ONCE, |number| arrange(bed, prefix, number))
            .await;
        count = size;

        let (mut meter, started) = (Meter::new(&bed.cluster, &bed.vcenter), Instant::now());
        let driver = bed.start_driver().await;
        assert_eq!(list(&driver, 0).await, size);
        let time = started.elapsed();
        meter.settle().await;
        meter.print(&format!("{size}: start, and the first ListVolumes"), BY, time, &driver.process);

        for page in [0, PAGE] {
            let (mut meter, started) =
                (Meter::on(&driver.process, &bed.cluster, &bed.vcenter), Instant::now());
            assert_eq!(list(&driver, page).await, size);
            let time = started.elapsed();
            meter.settle().await;
            let is_pv_list = |call: &&ApiCall| call.verb == "list" && call.resource == "persistentvolumes";
            let lists = meter.audit.calls().iter().filter(is_pv_list).count();
            let work = format!("{size}: ListVolumes with max_entries {page} (requests for PVs: {lists})");
            meter.print(&work, BY, time, &driver.process);
        }
        if size == SIZES[2] {
            let (meter, started) = (Meter::on(&driver.process, &bed.cluster, &bed.vcenter), Instant::now());
            tokio::time::sleep(Duration::from_secs(60)).await;
            list(&driver, 0).await;
            meter.print(&format!("{size}: idle, then ListVolumes"), BY, started.elapsed(), &driver.process);
        }
        driver.process.terminate().await;
        if size != SIZES[1] {
            volume_list(bed, size).await;
        }
    }
}

/// What the paths of this cluster's disks begin with. The Nodes are initialised meanwhile.
async fn name_prefix(bed: &VolumeBed) -> String {
    let driver = bed.start_driver().await;
    bed.cluster.wait_until_all_initialized().await;
    let path = driver.create(claim("sample", &[])).await.unwrap().volume_id;
    driver.delete(&path).await.unwrap();
    driver.process.terminate().await;
    path.strip_suffix("sample.vmdk").unwrap().to_owned()
}

async fn arrange(bed: &VolumeBed, prefix: &str, number: usize) {
    let (name, vm) = (format!("pvc-00000000-0000-4000-8000-{number:012}"), &bed.vms[number % bed.vms.len()]);
    let disk = bed.vcenter.create_disk(&format!("{prefix}{name}.vmdk"), GIB).await;
    bed.vcenter.register_fcd(&disk.path).await;
    bed.vcenter.attach(vm, &disk.path, DiskMode::IndependentPersistent).await;
    bed.cluster.create_csi_pv(&name, DRIVER, &disk.path).await;
    bed.cluster.create_attachment(TestAttachment::new(DRIVER, &name, &vm.name).node_id(&vm.uuid)).await;
}

/// Counts the volumes that are listed with one Node.
async fn list(driver: &Driver, max_entries: i32) -> usize {
    let (mut starting_token, mut count) = (String::new(), 0);
    loop {
        let page = driver.client().list_volumes(ListVolumesRequest { max_entries, starting_token }).await;
        let page = page.unwrap().into_inner();
        count += page
            .entries
            .iter()
            .filter(|it| it.status.as_ref().unwrap().published_node_ids.len() == 1)
            .count();
        starting_token = page.next_token;
        if starting_token.is_empty() {
            return count;
        }
    }
}

async fn volume_list(bed: &VolumeBed, size: usize) {
    let (operator, started) = (bed.operator(), Instant::now());
    bed.vcenter.forget_requests();
    let child = operator.command("volume list --output json").stdout(Stdio::piped()).spawn().unwrap();
    let (pid, mut peak) = (child.id().unwrap(), 0.0);
    let follow_memory = async {
        while let Some(now) = peak_mib(pid) {
            peak = now;
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    let output = tokio::join!(child.wait_with_output(), follow_memory).0.unwrap();
    let time = in_words(started.elapsed());
    assert_eq!(serde_json::from_slice::<Vec<Value>>(&output.stdout).unwrap().len(), size);
    let (requests, kilobytes) = (bed.vcenter.total_requests(), bed.vcenter.total_bytes().div_ceil(1000));
    println!("| {size}: `volume list` | {BY} | {time} | {requests} | {kilobytes} | | | | {peak:.1} | | |");
}
