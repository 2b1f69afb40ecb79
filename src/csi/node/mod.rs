//! The node service: formats, mounts and grows the disks that the controller has attached, and mounts shares.
//!
//! It remembers nothing. Each call reads the disk and the mount table afresh and does what is left to
//! do, so repeating a call also repairs a crash in its middle.

mod access_point;
mod claims;
mod contents;
mod device;
mod disk_directory;
mod format;
mod grow;
mod health;
mod mount_options;
mod mount_table;
mod mounting;
mod own_node;
mod publish;
mod repair;
mod request;
mod scsi;
mod share;
mod stage;
mod statistics;
mod system;
mod wwn;

use std::path::Path;
use std::sync::Arc;

pub use disk_directory::DiskDirectory;
pub use own_node::OwnNode;
pub use share::Shares;
use tonic::{Request, Response};

use super::field::{required, signed, unsigned};
use super::proto::node_capabilities::{Capability, Feature, Rpc};
use super::proto::*;
use super::status::{Reply, reply};
use crate::error::Error;
use claims::Claims;
use mount_table::Mount;
use request::{Usage, absolute_path, access_point, disk_wwn, is_share, share_options};

const FEATURES: [Feature; 6] = [
    Feature::VolumeCondition,
    Feature::GetVolumeHealth,
    Feature::StageUnstageVolume,
    Feature::GetVolumeStats,
    Feature::ExpandVolume,
    Feature::SingleNodeMultiWriter,
];

pub struct NodeService {
    own_node: OwnNode,
    disks: Arc<DiskDirectory>,
    shares: Shares,
    claims: Claims,
    /// On the paths that are being measured.
    measurements: Claims,
}

impl NodeService {
    pub fn new(own_node: OwnNode, disks: DiskDirectory, shares: Shares) -> Self {
        Self { own_node, disks: disks.into(), shares, claims: Claims::start(), measurements: Claims::start() }
    }

    /// The claim goes with the work, which runs to its end even if the caller gives up.
    async fn exclusively<T: Send + 'static>(
        &self,
        volume_id: &str,
        work: impl FnOnce(&DiskDirectory) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let claim = self.claims.claim(required("volume id", volume_id)?).await?;
        let disks = self.disks.clone();
        on_own_thread(move || {
            let _held = claim;
            work(&disks)
        })
        .await
    }

    async fn stage(&self, request: NodeStageVolumeRequest) -> Result<Empty, Error> {
        let staging = absolute_path("staging path", &request.staging_target_path)?;
        if is_share(&request.volume_id) {
            return share_options(request.volume_capability.as_ref(), false).map(|_| Empty {});
        }
        let usage = Usage::parse(request.volume_capability.as_ref(), false)?;
        let wwn = disk_wwn(&request.publish_context)?;
        self.exclusively(&request.volume_id, move |disks| {
            stage::stage(disks, &disks.find(&wwn)?, &staging, &usage)
        })
        .await?;
        Ok(Empty {})
    }

    async fn unstage(&self, request: NodeUnstageVolumeRequest) -> Result<Empty, Error> {
        let staging = absolute_path("staging path", &request.staging_target_path)?;
        if !is_share(&request.volume_id) {
            self.exclusively(&request.volume_id, move |disks| stage::unstage(disks, &staging)).await?;
        }
        Ok(Empty {})
    }

    async fn publish(&self, request: NodePublishVolumeRequest) -> Result<Empty, Error> {
        required("volume id", &request.volume_id)?;
        let target = absolute_path("target path", &request.target_path)?;
        if is_share(&request.volume_id) {
            let options = share_options(request.volume_capability.as_ref(), request.readonly)?;
            let source = access_point(&request.publish_context)?;
            return self.shares.publish(&request.volume_id, source, target, options).await.map(|()| Empty {});
        }
        let usage = Usage::parse(request.volume_capability.as_ref(), request.readonly)?;
        if request.staging_target_path.is_empty() {
            return Err(Error::Blocked("the request has no staging path; stage the volume first".into()));
        }
        let staging = absolute_path("staging path", &request.staging_target_path)?;
        let wwn = disk_wwn(&request.publish_context)?;
        let staged_for = Usage::parse(request.volume_capability.as_ref(), false)?;
        let work = move |disks: &DiskDirectory| {
            let device = disks.find(&wwn)?;
            publish::renew_dead_mounts(disks, &device, &staging, &target, &staged_for)?;
            publish::publish(&device, &staging, &target, &usage)
        };
        self.exclusively(&request.volume_id, work).await?;
        Ok(Empty {})
    }

    async fn unpublish(&self, request: NodeUnpublishVolumeRequest) -> Result<Empty, Error> {
        let target = absolute_path("target path", &request.target_path)?;
        match is_share(&request.volume_id) {
            true => self.shares.unpublish(&request.volume_id, target).await?,
            false => self.exclusively(&request.volume_id, move |_| publish::unpublish(&target)).await?,
        }
        Ok(Empty {})
    }

    /// Does not claim the volume: the kubelet asks every minute, and that must not make a mount fail. It claims
    /// the path, because each question about a dead mount would otherwise tie up another thread.
    async fn look_at<T: Send + 'static>(
        &self,
        path: &str,
        look: impl FnOnce(&DiskDirectory, &Path) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (claim, disks, path) =
            (self.measurements.claim(path).await?, self.disks.clone(), path.to_owned());
        on_own_thread(move || {
            let _held = claim;
            look(&disks, Path::new(&path))
        })
        .await
    }

    /// A share is not examined, since any look at one may hang.
    async fn health(
        &self,
        request: NodeGetVolumeHealthRequest,
    ) -> Result<NodeGetVolumeHealthResponse, Error> {
        let NodeGetVolumeHealthRequest { volume_id, volume_publish_path, staging_target_path } = request;
        let is_disk = !is_share(required("volume id", &volume_id)?);
        let path = [volume_publish_path, staging_target_path].into_iter().find(|path| !path.is_empty());
        let fault = match path.filter(|_| is_disk) {
            Some(path) => self.look_at(&path, health::examine).await?,
            None => None,
        };
        let volume_health = Some(VolumeHealth { volume_id, health_statuses: Vec::from_iter(fault) });
        Ok(NodeGetVolumeHealthResponse { volume_health })
    }

    async fn statistics(
        &self,
        request: NodeGetVolumeStatsRequest,
    ) -> Result<NodeGetVolumeStatsResponse, Error> {
        required("volume id", &request.volume_id)?;
        let path = required("volume path", &request.volume_path)?;
        if is_share(&request.volume_id) {
            let usage = self.shares.measure(&request.volume_id, path.into()).await?;
            return Ok(NodeGetVolumeStatsResponse { usage, volume_condition: Some(Condition::default()) });
        }
        self.look_at(path, |disks, path| {
            let measured = statistics::measure(path);
            let fault = if path.is_absolute() { health::examine(disks, path)? } else { None };
            // The kubelet reads no condition from an answer without figures.
            let usage =
                measured.or_else(|error| fault.as_ref().map(|_| statistics::unknown()).ok_or(error))?;
            Ok(NodeGetVolumeStatsResponse { usage, volume_condition: Some(health::as_condition(fault)) })
        })
        .await
    }

    async fn expand(&self, request: NodeExpandVolumeRequest) -> Result<NodeExpandVolumeResponse, Error> {
        let path = Path::new(required("volume path", &request.volume_path)?).to_owned();
        let least_bytes = unsigned(request.capacity_range.unwrap_or_default().required_bytes)?;
        if is_share(&request.volume_id) {
            // A share's size is a quota on its server, so a Node has nothing to grow.
            on_own_thread(move || Mount::of_volume(&path)).await?;
            return Ok(NodeExpandVolumeResponse { capacity_bytes: signed(least_bytes) });
        }
        let bytes =
            self.exclusively(&request.volume_id, move |disks| grow::expand(disks, &path, least_bytes));
        Ok(NodeExpandVolumeResponse { capacity_bytes: signed(bytes.await?) })
    }
}

/// Any call on a disk can hang for as long as its datastore does.
async fn on_own_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(Error::unknown)?
}

#[tonic::async_trait]
impl node_server::Node for NodeService {
    async fn node_stage_volume(&self, request: Request<NodeStageVolumeRequest>) -> Reply<Empty> {
        reply("NodeStageVolume", self.stage(request.into_inner())).await
    }

    async fn node_unstage_volume(&self, request: Request<NodeUnstageVolumeRequest>) -> Reply<Empty> {
        reply("NodeUnstageVolume", self.unstage(request.into_inner())).await
    }

    async fn node_publish_volume(&self, request: Request<NodePublishVolumeRequest>) -> Reply<Empty> {
        reply("NodePublishVolume", self.publish(request.into_inner())).await
    }

    async fn node_unpublish_volume(&self, request: Request<NodeUnpublishVolumeRequest>) -> Reply<Empty> {
        reply("NodeUnpublishVolume", self.unpublish(request.into_inner())).await
    }

    async fn node_get_volume_stats(
        &self,
        request: Request<NodeGetVolumeStatsRequest>,
    ) -> Reply<NodeGetVolumeStatsResponse> {
        reply("NodeGetVolumeStats", self.statistics(request.into_inner())).await
    }

    async fn node_get_volume_health(
        &self,
        request: Request<NodeGetVolumeHealthRequest>,
    ) -> Reply<NodeGetVolumeHealthResponse> {
        reply("NodeGetVolumeHealth", self.health(request.into_inner())).await
    }

    async fn node_expand_volume(
        &self,
        request: Request<NodeExpandVolumeRequest>,
    ) -> Reply<NodeExpandVolumeResponse> {
        reply("NodeExpandVolume", self.expand(request.into_inner())).await
    }

    async fn node_get_capabilities(&self, _: Request<Empty>) -> Reply<NodeCapabilities> {
        let capabilities = FEATURES.map(|feature| Capability { rpc: Some(Rpc { r#type: feature.into() }) });
        Ok(Response::new(NodeCapabilities { capabilities: capabilities.into() }))
    }

    async fn node_get_info(&self, _: Request<Empty>) -> Reply<NodeInfo> {
        reply("NodeGetInfo", self.own_node.describe()).await
    }
}
