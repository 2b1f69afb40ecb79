//! The work on volumes, through CSI.

use std::time::{Duration, Instant};

use futures::future::try_join_all;
use futures::{StreamExt, stream};
use k8s_openapi::jiff::Timestamp;
use testbed::*;
use tonic::Status;

use crate::cold_start::time_until_written;
use crate::estate::{latency, machine};
use crate::meter::Meter;
use crate::support::{DRIVER, Driver, VolumeBed, claim};

const BY: &str = "vsphere-provider";
const BATCH: usize = 30;
const FEW: usize = 5;

struct Bench {
    driver: Driver,
    bed: VolumeBed,
}

pub async fn measure(nodes: usize) {
    let bench = &Bench::start(nodes).await;
    let Bench { driver, bed: VolumeBed { cluster, vcenter, vms, .. } } = bench;
    let vm = &vms[0];
    let plain = ("datastore", "blue");
    let batch = bench.create("plain", plain, BATCH, 10).await;
    let lone = &bench.create("plain", plain, FEW, 1).await[0];

    vcenter.set_task_duration(Duration::from_secs(1)).await;
    bench.reconfigure("Attach one", driver.attach(lone, vm)).await;
    bench.reconfigure("Detach it", driver.detach(lone, vm)).await;
    bench.time("Delete it", driver.delete(lone)).await;
    let beside_nodes = vcenter.create_disk("[LocalDS_0] kubevols/static.vmdk", 1 << 20).await.path;
    vcenter.register_fcd(&beside_nodes).await;
    bench.time("Delete one from the datastore that all Nodes boot from", driver.delete(&beside_nodes)).await;

    for (number, handle) in batch.iter().enumerate() {
        cluster.create_csi_pv(&format!("pv-{number}"), DRIVER, handle).await;
    }
    bench
        .reconfigure("Attach 30 to one VM", try_join_all(batch.iter().map(|it| driver.attach(it, vm))))
        .await;
    bench.time("The first ListVolumes", driver.list()).await;
    bench.reconfigure("Detach the 30", try_join_all(batch.iter().map(|it| driver.detach(it, vm)))).await;

    vcenter.set_task_duration(Duration::ZERO).await;
    let policy = ("storagepolicyname", "gold");
    bench.create("policy", policy, BATCH, 10).await;
    bench.create("policy", policy, FEW, 1).await;
}

impl Bench {
    async fn start(nodes: usize) -> Self {
        let equipped = |number| machine(number).boot_disk(ScsiKind::Pvscsi).enable_disk_uuid();
        let bed = VolumeBed::builder()
            .datastore(DatastoreSpec::named("blue").free_bytes(1000 * GIB))
            .policy("gold", &["blue"])
            .nodes((0..nodes).map(equipped))
            .start()
            .await;
        bed.vcenter.add_rule(latency());

        let (mut meter, started) = (Meter::new(&bed.cluster, &bed.vcenter), Timestamp::now());
        let driver = bed.start_driver().await;
        let time = time_until_written(&mut meter.audit, nodes, started).await;
        meter.settle().await;
        meter.print("Cold start, watching disks", BY, time, &driver.process);
        Self { driver, bed }
    }

    async fn create(&self, kind: &str, parameter: (&str, &str), count: usize, width: usize) -> Vec<String> {
        let create = async |number: usize| {
            let request = claim(&format!("pvc-{kind}-{width}-{number}"), &[parameter]);
            // The provisioner retries too.
            let attempt = async || self.driver.create(request.clone()).await;
            eventually("a volume", attempt, Result::is_ok).await.unwrap().volume_id
        };
        let creating =
            async { Ok(stream::iter(0..count).map(&create).buffer_unordered(width).collect().await) };
        self.time(&format!("Create {count} {kind}, {width} at a time"), creating).await
    }

    async fn time<T>(&self, what: &str, work: impl Future<Output = Result<T, Status>>) -> T {
        self.measure(|| what.to_owned(), work).await
    }

    async fn reconfigure<T>(&self, what: &str, work: impl Future<Output = Result<T, Status>>) {
        self.measure(|| format!("{what} (tasks: {})", self.bed.vcenter.count("ReconfigVM_Task")), work).await;
    }

    async fn measure<T>(
        &self,
        what: impl Fn() -> String,
        work: impl Future<Output = Result<T, Status>>,
    ) -> T {
        let (mut meter, started) =
            (Meter::on(&self.driver.process, &self.bed.cluster, &self.bed.vcenter), Instant::now());
        let (result, time) = (work.await.unwrap(), started.elapsed());
        meter.settle().await;
        meter.print(&what(), BY, time, &self.driver.process);
        result
    }
}
