//! A controller that serves CSI, and short ways to call it.

use std::collections::BTreeMap;

use testbed::csi::proto::controller_client::ControllerClient;
use testbed::csi::proto::*;
use testbed::{Controller, ControllerCommand, CsiSocket, GIB, Vm, eventually};
use tonic::Status;
use tonic::transport::Channel;

use super::{filesystem, gib};

pub struct Driver {
    pub process: Controller,
    pub socket: CsiSocket,
    channel: Channel,
}

impl Driver {
    pub async fn start(command: &ControllerCommand) -> Self {
        let socket = CsiSocket::default();
        let process = command.clone().flag(socket.flag()).start().await;
        Self::on(process, socket).await
    }

    /// Waits until the process serves on the socket.
    pub async fn on(process: Controller, socket: CsiSocket) -> Self {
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

    pub async fn detach_everywhere(&self, handle: &str) -> Result<(), Status> {
        let request = ControllerUnpublishVolumeRequest { volume_id: handle.into(), node_id: String::new() };
        self.client().controller_unpublish_volume(request).await.map(drop)
    }

    pub async fn snapshot(&self, name: &str, source: &str) -> Result<Snapshot, Status> {
        let request = CreateSnapshotRequest { name: name.into(), source_volume_id: source.into() };
        Ok(self.client().create_snapshot(request).await?.into_inner().snapshot.unwrap())
    }

    pub async fn delete_snapshot(&self, handle: &str) -> Result<(), Status> {
        self.client().delete_snapshot(DeleteSnapshotRequest { snapshot_id: handle.into() }).await.map(drop)
    }

    /// An empty filter matches any.
    pub async fn snapshots(&self, source: &str, handle: &str) -> Vec<Snapshot> {
        let request = ListSnapshotsRequest {
            source_volume_id: source.into(),
            snapshot_id: handle.into(),
            ..Default::default()
        };
        let entries = self.client().list_snapshots(request).await.unwrap().into_inner().entries;
        entries.into_iter().map(|entry| entry.snapshot.unwrap()).collect()
    }

    /// Each handle, with the ids of the Nodes that have it.
    pub async fn list(&self) -> Result<BTreeMap<String, Vec<String>>, Status> {
        let entries = self.client().list_volumes(ListVolumesRequest::default()).await?.into_inner().entries;
        Ok(entries
            .into_iter()
            .map(|it| (it.volume.unwrap().volume_id, it.status.unwrap().published_node_ids))
            .collect())
    }

    /// The message of each volume that ListVolumes marks as abnormal.
    pub async fn conditions(&self) -> BTreeMap<String, String> {
        let entries =
            self.client().list_volumes(ListVolumesRequest::default()).await.unwrap().into_inner().entries;
        let condition = |entry: list_volumes_response::Entry| {
            let condition = entry.status?.volume_condition.filter(|condition| condition.abnormal)?;
            Some((entry.volume?.volume_id, condition.message))
        };
        entries.into_iter().filter_map(condition).collect()
    }

    /// Waits until ListVolumes gives exactly these Node ids for the handle.
    pub async fn wait_for_holders(&self, handle: &str, ids: &[&str]) {
        let holders = async || self.list().await.map(|mut listed| listed.remove(handle));
        eventually(handle, holders, |seen| matches!(seen, Ok(Some(seen)) if seen == ids)).await.unwrap();
    }
}

/// Asks for `size` GiB, and returns the GiB that the volume then has.
pub async fn grow(driver: &Driver, handle: &str, size: u64) -> Result<u64, Status> {
    let request = ControllerExpandVolumeRequest { volume_id: handle.into(), capacity_range: gib(size) };
    let reply = driver.client().controller_expand_volume(request).await?.into_inner();
    assert!(reply.node_expansion_required);
    Ok(reply.capacity_bytes as u64 / GIB)
}
