//! A replica of either release, called as the CSI sidecars would call it. Each answer is compared with vCenter.

use std::collections::BTreeMap;
use std::path::Path;

use testbed::csi::proto::{ControllerPublishVolumeRequest, Volume};
use testbed::*;
use tonic::{Code, Status};

use crate::support::*;

const IS_LEADER: &str = "leader_election_master_status";

/// A volume with a PV of the same name.
pub struct TestVolume {
    pub name: String,
    pub volume: Volume,
    /// Where the disk is now, which is its handle until it moves.
    pub path: String,
    /// The VM that should have the disk, and the name of the VolumeAttachment.
    attachment: Option<(Vm, String)>,
}

impl TestVolume {
    /// A disk that an administrator has made, and that no release has protected yet.
    pub async fn unprotected(bed: &VolumeBed, name: &str) -> Self {
        let volume = Volume { volume_id: bed.volume(name).await, ..Volume::default() };
        Self::new(name, volume)
    }

    fn new(name: &str, volume: Volume) -> Self {
        Self { name: name.into(), path: volume.volume_id.clone(), volume, attachment: None }
    }

    pub fn handle(&self) -> &str {
        &self.volume.volume_id
    }

    pub fn holder(&self) -> Option<&Vm> {
        self.attachment.as_ref().map(|(vm, _)| vm)
    }

    pub async fn file(&self, bed: &VolumeBed) -> DiskFile {
        bed.vcenter.disk_file(&self.path).await.unwrap_or_else(|| panic!("{} is lost", self.path))
    }

    /// The disk exists, and of all VMs only `holder` has it.
    pub async fn assert_is_on(&self, bed: &VolumeBed, holder: Option<&Vm>) {
        self.file(bed).await;
        for vm in &bed.vms {
            let expected = usize::from(holder.is_some_and(|holder| holder.uuid == vm.uuid));
            assert_eq!(bed.times_on(vm, &self.path).await, expected, "{} on {}", self.path, vm.name);
        }
    }
}

pub struct Replica<'a> {
    bed: &'a VolumeBed,
    pub driver: Driver,
    /// Tells this replica's requests apart in the audit log.
    route: ApiRelay,
}

impl<'a> Replica<'a> {
    /// Returns once it holds the Lease.
    pub async fn start_leader(bed: &'a VolumeBed, binary: &Path) -> Self {
        let replica = Self::start(bed, binary).await;
        wait_for_metric(&replica.driver.process, IS_LEADER, &[], 1.0).await;
        bed.cluster.wait_until_all_initialized().await;
        replica
    }

    /// Returns once it has found the Lease taken.
    pub async fn start_standby(bed: &'a VolumeBed, binary: &Path) -> Self {
        let replica = Self::start(bed, binary).await;
        replica.driver.process.wait_for_log("standing by").await;
        replica
    }

    async fn start(bed: &'a VolumeBed, binary: &Path) -> Self {
        let route = bed.cluster.relay();
        let driver = Driver::start(&Controller::command(binary, route.kubeconfig(), &bed.config)).await;
        eventually("the replica to be ready", async || driver.process.is_ready().await, |it| *it).await;
        Self { bed, driver, route }
    }

    /// Ends it as the kubelet does.
    pub async fn stop(self) {
        assert!(self.driver.process.terminate().await.success());
    }

    /// A new Node joins, and only this replica writes Nodes meanwhile.
    pub async fn initialise_node(&self, number: u8) {
        let VolumeBed { cluster, vcenter, .. } = self.bed;
        wait_for_metric(&self.driver.process, IS_LEADER, &[], 1.0).await;
        let earlier = cluster.controller_calls().len();
        let vm = join(cluster, vcenter, storage_worker(number)).await;
        wait_for_ip(cluster, &vm.name, &format!("192.0.2.{number}")).await;

        let writes = async || {
            Vec::from_iter(cluster.controller_calls().drain(earlier..).filter(ApiCall::is_node_write))
        };
        let writes = eventually("the write", writes, |calls| calls.iter().any(|it| it.name == vm.name)).await;
        assert!(writes.iter().all(|call| call.came_through(&self.route)), "{writes:#?}");
    }

    pub async fn provision(&self, name: &str, policy: Option<&str>) -> TestVolume {
        let volume = TestVolume::new(name, self.create(name, policy).await);
        self.bed.cluster.create_csi_pv(name, DRIVER, volume.handle()).await;
        assert_eq!(volume.file(self.bed).await.policy.as_deref(), policy);
        assert!(self.bed.is_protected(&volume.path).await);
        volume
    }

    /// Repeats the calls that another replica has answered, as the sidecars do when the answers are lost.
    pub async fn repeat_calls(&self, volume: &TestVolume) {
        let file = volume.file(self.bed).await;
        assert_eq!(self.create(&volume.name, file.policy.as_deref()).await, volume.volume);
        assert_eq!(self.publish(volume, volume.holder().unwrap()).await.unwrap(), file.uuid);
        volume.assert_is_on(self.bed, volume.holder()).await;
    }

    async fn create(&self, name: &str, policy: Option<&str>) -> Volume {
        let parameters = Vec::from_iter(policy.map(|policy| ("storagepolicyname", policy)));
        let volume = self.driver.create(claim(name, &parameters)).await.unwrap();
        assert_eq!(disks_for(&self.bed.vcenter, name).await, [volume.volume_id.as_str()]);
        volume
    }

    /// Only the call, which returns the disk's UUID.
    pub async fn publish(&self, volume: &TestVolume, vm: &Vm) -> Result<String, Status> {
        let request = ControllerPublishVolumeRequest {
            volume_id: volume.handle().into(),
            node_id: vm.uuid.clone(),
            volume_capability: Some(filesystem("")),
            volume_context: volume.volume.volume_context.clone(),
            readonly: false,
        };
        let reply = self.driver.client().controller_publish_volume(request).await?;
        Ok(reply.into_inner().publish_context["diskUUID"].clone())
    }

    pub async fn attach(&self, volume: &mut TestVolume, vm: &Vm) {
        let uuid = self.publish(volume, vm).await.unwrap();
        assert_eq!(uuid, volume.file(self.bed).await.uuid);
        volume.assert_is_on(self.bed, Some(vm)).await;
        let attachment = TestAttachment::new(DRIVER, &volume.name, &vm.name).metadata("diskUUID", &uuid);
        volume.attachment = Some((vm.clone(), self.bed.cluster.create_attachment(attachment).await));
    }

    pub async fn detach(&self, volume: &mut TestVolume) {
        let (vm, attachment) = volume.attachment.take().unwrap();
        self.driver.detach(volume.handle(), &vm).await.unwrap();
        volume.assert_is_on(self.bed, None).await;
        self.bed.cluster.delete_attachment(&attachment).await;
    }

    /// Adds 1 GiB.
    pub async fn grow(&self, volume: &TestVolume) {
        let size = volume.file(self.bed).await.bytes / GIB + 1;
        assert_eq!(grow(&self.driver, volume.handle(), size).await.unwrap(), size);
        assert_eq!(volume.file(self.bed).await.bytes, size * GIB);
    }

    /// An attached volume is neither deleted nor given to another Node.
    pub async fn assert_guards(&self, volume: &TestVolume, other: &Vm) {
        let holder = volume.holder().unwrap();
        assert_refused(self.driver.delete(volume.handle()).await, Code::FailedPrecondition, &[&holder.name]);
        assert_refused(self.publish(volume, other).await, Code::FailedPrecondition, &[&holder.name]);
        volume.assert_is_on(self.bed, Some(holder)).await;
    }

    pub async fn delete(&self, volume: TestVolume) {
        self.driver.delete(volume.handle()).await.unwrap();
        assert_eq!(self.bed.vcenter.disk_file(&volume.path).await, None);
        self.bed.cluster.delete_pv(&volume.name).await;
    }

    /// Waits until ListVolumes gives exactly these volumes, each with the VM that should have it.
    pub async fn wait_until_it_lists(&self, volumes: &[TestVolume]) {
        let holders = |volume: &TestVolume| Vec::from_iter(volume.holder().map(|vm| vm.uuid.clone()));
        let expected = BTreeMap::from_iter(volumes.iter().map(|it| (it.handle().to_owned(), holders(it))));
        let list = async || self.driver.list().await.map_err(|status| status.to_string());
        eventually(&format!("the list {expected:#?}"), list, |seen| seen.as_ref() == Ok(&expected))
            .await
            .unwrap();
    }
}
