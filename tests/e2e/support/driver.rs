//! A controller that serves CSI, and short ways to call it.

use std::collections::BTreeMap;

use testbed::csi::proto::controller_client::ControllerClient;
use testbed::csi::proto::volume_capability::{AccessMode, AccessType, Mode, Mount};
use testbed::csi::proto::*;
use testbed::{Cluster, Controller, ControllerCommand, CsiSocket, GIB, ScsiKind, VCenter, Vm, VmSpec};
use tonic::Status;
use tonic::transport::Channel;

use super::*;

pub const DRIVER: &str = "vmdk.csi.vsphere-provider";

/// A worker that can take volumes.
pub fn storage_worker(number: u8) -> VmSpec {
    worker(number).boot_disk(ScsiKind::Pvscsi).enable_disk_uuid()
}

/// A cluster whose controller may do volume work, and a vCenter whose stock datastores are full.
pub async fn storage_bed() -> (Cluster, VCenter) {
    let (cluster, vcenter) = bed().await;
    tokio::join!(grant_volume_rights(&cluster), vcenter.fill_stock_datastores());
    (cluster, vcenter)
}

pub async fn grant_volume_rights(cluster: &Cluster) {
    cluster.grant("", "configmaps", &["list", "watch", "create"]).await;
    cluster.grant("", "persistentvolumes", &["list", "patch"]).await;
    cluster.grant("storage.k8s.io", "volumeattachments", &["list"]).await;
}

pub struct Driver {
    pub process: Controller,
    pub socket: CsiSocket,
    channel: Channel,
}

impl Driver {
    pub async fn start(command: &ControllerCommand) -> Self {
        let socket = CsiSocket::default();
        let process = command.clone().flag(socket.flag()).start().await;
        Self { channel: socket.connect().await, process, socket }
    }

    pub fn client(&self) -> ControllerClient<Channel> {
        ControllerClient::new(self.channel.clone())
    }

    pub async fn create(&self, request: CreateVolumeRequest) -> Result<Volume, Status> {
        Ok(self.client().create_volume(request).await?.into_inner().volume.unwrap())
    }

    pub async fn delete(&self, handle: &str) -> Result<(), Status> {
        self.client().delete_volume(DeleteVolumeRequest { volume_id: handle.into() }).await.map(drop)
    }

    /// Returns the disk's UUID.
    pub async fn attach(&self, handle: &str, vm: &Vm) -> Result<String, Status> {
        let request = ControllerPublishVolumeRequest {
            volume_id: handle.into(),
            node_id: vm.uuid.clone(),
            volume_capability: Some(filesystem("")),
            ..Default::default()
        };
        Ok(self.client().controller_publish_volume(request).await?.into_inner().publish_context["diskUUID"]
            .clone())
    }

    pub async fn detach(&self, handle: &str, vm: &Vm) -> Result<(), Status> {
        let request = ControllerUnpublishVolumeRequest { volume_id: handle.into(), node_id: vm.uuid.clone() };
        self.client().controller_unpublish_volume(request).await.map(drop)
    }

    /// Each handle, with the ids of the Nodes that have it.
    pub async fn list(&self) -> Result<BTreeMap<String, Vec<String>>, Status> {
        let entries = self.client().list_volumes(ListVolumesRequest::default()).await?.into_inner().entries;
        Ok(entries
            .into_iter()
            .map(|it| (it.volume.unwrap().volume_id, it.status.unwrap().published_node_ids))
            .collect())
    }
}

pub fn filesystem(kind: &str) -> VolumeCapability {
    VolumeCapability {
        access_mode: Some(AccessMode { mode: Mode::SingleNodeWriter.into() }),
        access_type: Some(AccessType::Mount(Mount { fs_type: kind.into(), mount_flags: Vec::new() })),
    }
}

/// A request for 1 GiB.
pub fn claim(name: &str, parameters: &[(&str, &str)]) -> CreateVolumeRequest {
    CreateVolumeRequest {
        name: name.into(),
        capacity_range: Some(CapacityRange { required_bytes: GIB as i64, limit_bytes: 0 }),
        volume_capabilities: vec![filesystem("")],
        parameters: parameters.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect(),
        ..Default::default()
    }
}

/// The name of the datastore in a handle, with any cluster before it.
pub fn datastore_of(handle: &str) -> &str {
    &handle[1..handle.find(']').unwrap()]
}

/// The paths of the disks that were made for a volume of that name.
pub async fn disks_for(vcenter: &VCenter, name: &str) -> Vec<String> {
    let paths = vcenter.disk_files().await.into_iter().map(|file| file.path);
    paths.filter(|path| path.ends_with(&format!("-dynamic-{name}.vmdk"))).collect()
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(result: Result<T, Status>, code: tonic::Code, texts: &[&str]) {
    let status = result.unwrap_err();
    assert!(status.code() == code && texts.iter().all(|text| status.message().contains(text)), "{status:?}");
}

/// [`storage_bed`] with a vCenter of another shape.
pub async fn storage_bed_with(options: testbed::VCenterOptions) -> (Cluster, VCenter) {
    let (cluster, vcenter) = tokio::join!(Cluster::start(), VCenter::start_with(options));
    tokio::join!(grant_volume_rights(&cluster), vcenter.fill_stock_datastores());
    (cluster, vcenter)
}

/// The config of one vCenter, with these further keys in `[Workspace]`.
pub fn with_workspace(vcenter: &VCenter, keys: &str) -> String {
    format!("{}[Workspace]\nserver = {}\ndatacenter = DC0\n{keys}\n", vcenter.ini(), vcenter.host())
}
