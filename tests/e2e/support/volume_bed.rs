//! Nodes, a datastore and a running driver, for tests of disks that exist already.

use testbed::csi::proto::ControllerUnpublishVolumeRequest;
use testbed::*;
use tonic::Status;
use vsphere_provider::Provider;

use super::*;

pub const RECONFIGURE: &str = "ReconfigVM_Task";

pub struct AttachBed {
    pub driver: Driver,
    pub cluster: Cluster,
    pub vcenter: VCenter,
    pub vms: Vec<Vm>,
}

impl AttachBed {
    /// The datastores are `blue` and `red`.
    pub async fn start(specs: impl IntoIterator<Item = VmSpec>) -> Self {
        let (cluster, vcenter) = storage_bed().await;
        for name in ["blue", "red"] {
            vcenter.create_datastore(DatastoreSpec::named(name)).await;
        }
        let vms = vcenter.create_vms(specs).await;
        cluster.register_all(vms.iter().map(TestNode::on)).await;
        let driver = Driver::start(&controller(&cluster, vcenter.ini())).await;
        cluster.wait_until_all_initialized().await;
        Self { driver, cluster, vcenter, vms }
    }

    /// Kills the driver, and starts another.
    pub async fn restart(&self) -> Driver {
        self.driver.process.signal(Signal::SIGKILL);
        self.driver.process.wait_for_exit().await;
        Driver::start(&controller(&self.cluster, self.vcenter.ini())).await
    }

    pub async fn library(&self) -> Provider {
        let kubeconfig = Some(self.cluster.controller_kubeconfig());
        Provider::connect_to_cluster(self.vcenter.ini().parse().unwrap(), kubeconfig).await.unwrap()
    }

    pub async fn disk(&self, name: &str) -> String {
        self.vcenter.create_disk(&format!("[blue] kubevols/{name}.vmdk"), GIB).await.path
    }

    pub async fn disks(&self, prefix: &str, count: usize) -> Vec<String> {
        let mut paths = Vec::new();
        for number in 0..count {
            paths.push(self.disk(&format!("{prefix}-{number}")).await);
        }
        paths
    }

    /// A disk with a PV of the same name.
    pub async fn volume(&self, name: &str) -> String {
        let path = self.disk(name).await;
        self.cluster.create_csi_pv(name, DRIVER, &path).await;
        path
    }

    /// How many times the VM has the file.
    pub async fn times_on(&self, vm: &Vm, path: &str) -> usize {
        self.vcenter.disks(vm).await.iter().filter(|disk| disk.path == path).count()
    }
}

impl Driver {
    pub async fn detach_everywhere(&self, handle: &str) -> Result<(), Status> {
        let request = ControllerUnpublishVolumeRequest { volume_id: handle.into(), node_id: String::new() };
        self.client().controller_unpublish_volume(request).await.map(drop)
    }

    pub async fn wait_for_holders(&self, handle: &str, ids: &[&str]) {
        let holders = async || self.list().await.map(|mut listed| listed.remove(handle));
        eventually(handle, holders, |seen| matches!(seen, Ok(Some(seen)) if seen == ids)).await.unwrap();
    }
}
