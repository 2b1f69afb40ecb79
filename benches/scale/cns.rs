//! The work on CNS volumes, through CSI, by us and by VMware's driver.

use std::fmt::Debug;
use std::time::{Duration, Instant};

use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::{Namespace, PersistentVolume, PersistentVolumeClaim};
use k8s_openapi::api::storage::v1::CSINode;
use kube::Api;
use kube::api::{Patch, PatchParams, PostParams};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use testbed::*;
use tonic::Status;

use crate::estate::{latency, machine};
use crate::meter::Meter;
use crate::support::{Driver, VMWARES_NAME, VMWARES_NAMESPACE, VolumeBed, claim};
use crate::vmware_driver::VmwareDriver;

const VOLUMES: usize = 100;
const AT_ONCE: usize = 10;
const BATCH: usize = 30;

struct Bench {
    driver: Driver,
    /// Only VMware's driver has one.
    syncer: Option<Controller>,
    bed: VolumeBed,
}

/// What one piece of work took.
struct Cost {
    time: Duration,
    requests: usize,
    peak_mib: f64,
}

pub async fn measure(nodes: usize, vmware: Option<&VmwareDriver>) {
    let ours = Bench::start(nodes, None).await.run().await;
    if vmware.is_some() {
        let theirs = Bench::start(nodes, vmware).await.run().await;
        println!("\n| Measure | Us | Other | Ratio |\n|---|--:|--:|--:|");
        for ((what, ours), (_, theirs)) in ours.into_iter().zip(theirs) {
            println!("| {what} | {ours:.1} | {theirs:.1} | {:.3} |", ours / theirs);
        }
    }
}

impl Bench {
    async fn start(nodes: usize, vmware: Option<&VmwareDriver>) -> Self {
        let bed = prepare(nodes).await;
        let (meter, started) = (Meter::new(&bed.cluster, &bed.vcenter), Instant::now());
        let (driver, syncer) = match vmware {
            Some(vmware) => {
                let (driver, syncer) = vmware.start(&bed).await;
                (driver, Some(syncer))
            }
            None => (bed.start_driver().await, None),
        };
        let (mut meter, time) = (meter.including(syncer.as_ref()), started.elapsed());
        meter.settle().await;
        meter.print("Start, until the socket answers", name_of(syncer.as_ref()), time, &driver.process);
        Self { driver, syncer, bed }
    }

    /// Gives the figures that are compared.
    async fn run(self) -> [(&'static str, f64); 3] {
        let Self { driver, bed: VolumeBed { cluster, vcenter, vms, .. }, .. } = &self;
        let creating =
            stream::iter(0..VOLUMES).map(|number| self.create(number)).buffered(AT_ONCE).try_collect();
        let (handles, creation): (Vec<_>, _) = self.time("Create 100, 10 at a time", creating).await;
        self.time("Bind them, until CNS shows each PV", self.bind(&handles)).await;

        vcenter.set_task_duration(Duration::from_secs(1)).await;
        let batch = || handles[..BATCH].iter();
        let attaching = try_join_all(batch().map(|handle| driver.attach(handle, &vms[0])));
        let (_, attachment) = self.time("Attach 30 to one VM", attaching).await;
        assert_eq!(vcenter.disks(&vms[0]).await.len(), BATCH + 1);
        self.time("Detach the 30", try_join_all(batch().map(|handle| driver.detach(handle, &vms[0])))).await;

        vcenter.set_task_duration(Duration::ZERO).await;
        for name in (0..VOLUMES).map(pv_name) {
            cluster.set_claim(&name, &format!("default/{name}"), "Released").await;
        }
        Meter::new(cluster, vcenter).settle().await;
        let deleting = stream::iter(&handles).map(|handle| driver.delete(handle)).buffered(AT_ONCE);
        let (_, last) = self.time("Delete 100, 10 at a time", deleting.try_collect::<Vec<()>>()).await;
        assert_eq!(vcenter.fcds().await, []);
        if self.syncer.is_some() {
            // The tests hold us to VMware's schema. Another driver is only measured.
            vcenter.take_violations();
        }
        [
            ("vCenter requests to create 100", creation.requests as f64),
            ("Seconds to attach 30 to one VM", attachment.time.as_secs_f64()),
            ("Peak MiB", last.peak_mib),
        ]
    }

    async fn create(&self, number: usize) -> Result<String, Status> {
        let name = pv_name(number);
        // Our provisioner runs with --extra-create-metadata. VMware's driver refuses those keys.
        let metadata = [
            ("csi.storage.k8s.io/pv/name", name.as_str()),
            ("csi.storage.k8s.io/pvc/name", &name),
            ("csi.storage.k8s.io/pvc/namespace", "default"),
        ];
        let parameters = if self.syncer.is_some() { &[][..] } else { &metadata };
        Ok(self.driver.create(claim(&name, parameters)).await?.volume_id)
    }

    /// Writes what the provisioner and the PV controller would, and waits until CNS has each PV. It does not wait
    /// for the claims, because the syncer takes them in turn and waits 5 s for each.
    async fn bind(&self, handles: &[String]) -> Result<(), Status> {
        let (client, bound) =
            (self.bed.cluster.client(), Patch::Merge(json!({ "status": { "phase": "Bound" } })));
        let volumes = Api::<PersistentVolume>::all(client.clone());
        let claims = Api::<PersistentVolumeClaim>::namespaced(client, "default");
        for (number, handle) in handles.iter().enumerate() {
            let (name, size, modes) = (pv_name(number), json!({ "storage": "1Gi" }), ["ReadWriteOnce"]);
            let attributes = json!({ "storage.kubernetes.io/csiProvisionerIdentity": VMWARES_NAME });
            let source =
                json!({ "driver": VMWARES_NAME, "volumeHandle": handle, "volumeAttributes": attributes });
            let owner = json!({ "namespace": "default", "name": name });
            post(
                &volumes,
                &name,
                json!({ "capacity": size, "accessModes": modes, "claimRef": owner, "csi": source }),
            )
            .await;
            post(
                &claims,
                &name,
                json!({ "resources": { "requests": size }, "accessModes": modes, "volumeName": name }),
            )
            .await;
            volumes.patch_status(&name, &PatchParams::default(), &bound).await.unwrap();
            claims.patch_status(&name, &PatchParams::default(), &bound).await.unwrap();
        }
        let lacking =
            async || self.bed.vcenter.cns_volumes().await.iter().filter(|it| it.entities.is_empty()).count();
        eventually("the entities", lacking, |count| *count == 0).await;
        Ok(())
    }

    async fn time<T>(&self, what: &str, work: impl Future<Output = Result<T, Status>>) -> (T, Cost) {
        let Self { driver, syncer, bed } = self;
        let mut meter = Meter::on(&driver.process, &bed.cluster, &bed.vcenter).including(syncer.as_ref());
        let started = Instant::now();
        let (result, time) = (work.await.unwrap(), started.elapsed());
        meter.settle().await;
        let cost =
            Cost { time, requests: bed.vcenter.total_requests(), peak_mib: meter.peak_mib(&driver.process) };
        meter.print(what, name_of(syncer.as_ref()), time, &driver.process);
        (result, cost)
    }
}

/// Both drivers get the same cluster, vCenter, account and config.
async fn prepare(nodes: usize) -> VolumeBed {
    let bed = VolumeBed::builder()
        .datastore(DatastoreSpec::named("blue").free_bytes(1000 * GIB))
        .nodes((0..nodes).map(|number| machine(number).boot_disk(ScsiKind::Pvscsi).enable_disk_uuid()))
        .config(&format!(
            "datacenters = DC0\n[Global]\ncluster-id = {CLUSTER_ID}\ncluster-distribution = bench\n"
        ))
        .flag("--new-volumes=cns")
        .flag(format!("--csi-driver-name={VMWARES_NAME}"))
        .start()
        .await;
    let VolumeBed { cluster, vcenter, vms, .. } = &bed;
    cluster.grant("*", "*", &["*"]).await;
    post(&Api::<Namespace>::all(cluster.client()), VMWARES_NAMESPACE, json!({})).await;
    for vm in vms {
        let drivers = json!({ "drivers": [{ "name": VMWARES_NAME, "nodeID": vm.uuid }] });
        post(&Api::<CSINode>::all(cluster.client()), &vm.name, drivers).await;
    }
    vcenter.grant(&vcenter.root_folder(), "Cns.Searchable").await;
    vcenter.add_rule(latency());
    bed
}

async fn post<K: Clone + Debug + Serialize + DeserializeOwned>(api: &Api<K>, name: &str, spec: Value) {
    let object = serde_json::from_value(json!({ "metadata": { "name": name }, "spec": spec })).unwrap();
    api.create(&PostParams::default(), &object).await.unwrap();
}

fn pv_name(number: usize) -> String {
    format!("pvc-00000000-0000-4000-8000-{number:012}")
}

fn name_of(syncer: Option<&Controller>) -> &'static str {
    if syncer.is_some() { "other" } else { "vsphere-provider" }
}
