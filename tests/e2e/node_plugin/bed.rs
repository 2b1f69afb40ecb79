//! A node plugin on a machine of its own, and short ways to call it as the kubelet does.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use tempfile::NamedTempFile;
use testbed::csi::proto::volume_capability::{AccessMode, AccessType, Mode, Mount};
use testbed::csi::proto::*;
use testbed::{LoopDisk, MIB, NodeMachine, NodePlugin, ReservedPort};
use tonic::{Code, Status};

use crate::support::BINARY;
pub use crate::support::filesystem;

pub const NODE_ID: &str = "4217a9c3-5be1-7d40-9f26-0c81d3e5b7a4";
pub const UUID: &str = "6000c29a1b2c3d4e5f60718293a4b5c6";
pub const OTHER_UUID: &str = "6000c29f00112233445566778899aabb";
/// The mount table writes the spaces in these as `\040`.
pub const STAGING: &str = "global mount";
pub const POD: &str = "pod one";
pub const OTHER_POD: &str = "pod two";
pub const SMALL: u64 = 32 * MIB;
/// mkfs.xfs refuses less than 300 MiB.
pub const LARGE: u64 = 320 * MIB;

pub struct Node {
    pub plugin: NodePlugin,
    pub machine: NodeMachine,
    /// The id that calls name, in place of a path that is made from the disk's UUID.
    pub volume_id: Option<String>,
    flags: Vec<String>,
    _cluster_that_is_down: (ReservedPort, NamedTempFile),
}

impl Node {
    pub async fn start() -> Self {
        let (port, kubeconfig) = (ReservedPort::on(Ipv4Addr::LOCALHOST), NamedTempFile::new().unwrap());
        let config = serde_json::json!({
            "current-context": "test",
            "contexts": [{ "name": "test", "context": { "cluster": "test" } }],
            "clusters": [{ "name": "test", "cluster": { "server": format!("http://{}", port.address()) } }],
        });
        std::fs::write(&kubeconfig, config.to_string()).unwrap();
        let flags = vec![
            format!("--kubeconfig={}", kubeconfig.path().display()),
            format!("--node-id={NODE_ID}"),
            "--disk-timeout=2s".into(),
            "--share-timeout=2s".into(),
            "--v=6".into(),
        ];
        let machine = NodeMachine::start().await;
        let plugin = machine.plugin(BINARY, &flags).await;
        Self { plugin, machine, volume_id: None, flags, _cluster_that_is_down: (port, kubeconfig) }
    }

    pub async fn with_disk(bytes: u64) -> (Self, LoopDisk) {
        let node = Self::start().await;
        let disk = node.machine.attach(UUID, bytes);
        (node, disk)
    }

    pub async fn restart(&mut self) {
        self.plugin = self.machine.plugin(BINARY, &self.flags).await;
    }

    /// Restarts the plugin as a pod with a network of its own, and with these further flags.
    pub async fn restart_off_the_network(&mut self, flags: &[String]) {
        self.plugin = self.machine.plugin_off_the_network(BINARY, &[&self.flags, flags].concat()).await;
    }

    fn handle(&self, uuid: &str) -> String {
        self.volume_id.clone().unwrap_or_else(|| format!("[vmfs] kubevols/{uuid}.vmdk"))
    }

    pub async fn stage(&self, usage: &VolumeCapability) -> Result<(), Status> {
        self.stage_at(UUID, STAGING, usage).await
    }

    pub async fn stage_at(&self, uuid: &str, staging: &str, usage: &VolumeCapability) -> Result<(), Status> {
        let request = NodeStageVolumeRequest {
            volume_id: self.handle(uuid),
            publish_context: context(uuid),
            staging_target_path: self.machine.path(staging),
            volume_capability: Some(usage.clone()),
        };
        self.plugin.client().node_stage_volume(request).await.map(drop)
    }

    pub async fn unstage(&self) -> Result<(), Status> {
        self.unstage_at(STAGING).await
    }

    pub async fn unstage_at(&self, staging: &str) -> Result<(), Status> {
        let request = NodeUnstageVolumeRequest {
            volume_id: self.handle(UUID),
            staging_target_path: self.machine.path(staging),
        };
        self.plugin.client().node_unstage_volume(request).await.map(drop)
    }

    pub async fn publish(&self, target: &str, usage: &VolumeCapability) -> Result<(), Status> {
        self.publish_as(target, usage, false).await
    }

    pub async fn publish_read_only(&self, target: &str, usage: &VolumeCapability) -> Result<(), Status> {
        self.publish_as(target, usage, true).await
    }

    async fn publish_as(&self, target: &str, usage: &VolumeCapability, readonly: bool) -> Result<(), Status> {
        self.publish_from(STAGING, target, usage, readonly).await
    }

    pub async fn publish_from(
        &self,
        staging: &str,
        target: &str,
        usage: &VolumeCapability,
        readonly: bool,
    ) -> Result<(), Status> {
        let request = NodePublishVolumeRequest {
            volume_id: self.handle(UUID),
            publish_context: context(UUID),
            staging_target_path: self.machine.path(staging),
            target_path: self.machine.path(target),
            volume_capability: Some(usage.clone()),
            readonly,
        };
        self.plugin.client().node_publish_volume(request).await.map(drop)
    }

    pub async fn unpublish(&self, target: &str) -> Result<(), Status> {
        let request = NodeUnpublishVolumeRequest {
            volume_id: self.handle(UUID),
            target_path: self.machine.path(target),
        };
        self.plugin.client().node_unpublish_volume(request).await.map(drop)
    }

    pub async fn expand(&self, path: &str, bytes: u64) -> Result<u64, Status> {
        let request = NodeExpandVolumeRequest {
            volume_id: self.handle(UUID),
            volume_path: self.machine.path(path),
            capacity_range: Some(CapacityRange { required_bytes: bytes as i64, limit_bytes: 0 }),
        };
        Ok(self.plugin.client().node_expand_volume(request).await?.into_inner().capacity_bytes as u64)
    }

    pub async fn usage(&self, path: &str) -> Result<Vec<VolumeUsage>, Status> {
        let request =
            NodeGetVolumeStatsRequest { volume_id: self.handle(UUID), volume_path: self.machine.path(path) };
        Ok(self.plugin.client().node_get_volume_stats(request).await?.into_inner().usage)
    }

    /// The reasons why the volume is unhealthy. The older volume condition must agree.
    pub async fn faults(&self, path: &str) -> Vec<String> {
        let (volume_id, path) = (self.handle(UUID), self.machine.path(path));
        let request = NodeGetVolumeHealthRequest {
            volume_id: volume_id.clone(),
            volume_publish_path: path.clone(),
            ..Default::default()
        };
        let health = self.plugin.client().node_get_volume_health(request).await.unwrap().into_inner();
        let faults = health.volume_health.unwrap().health_statuses;
        let request = NodeGetVolumeStatsRequest { volume_id, volume_path: path };
        let figures = self.plugin.client().node_get_volume_stats(request).await.unwrap().into_inner();
        assert_eq!(figures.volume_condition.unwrap().abnormal, !faults.is_empty());
        faults.into_iter().map(|fault| fault.reason).collect()
    }

    pub async fn total_bytes(&self, path: &str) -> u64 {
        self.usage(path).await.unwrap()[0].total as u64
    }

    /// Stages and publishes, twice each.
    pub async fn bring_up(&self, usage: &VolumeCapability) {
        for _ in 0..2 {
            self.stage(usage).await.unwrap();
            self.publish(POD, usage).await.unwrap();
        }
        assert_eq!(self.machine.mounts_at(POD).len(), 1);
    }

    /// Unpublishes and unstages, twice each.
    pub async fn take_down(&self) {
        for _ in 0..2 {
            self.unpublish(POD).await.unwrap();
            self.unstage().await.unwrap();
            assert!(!self.machine.reach(POD).exists() && self.machine.mounts_at(STAGING).is_empty());
        }
    }

    pub fn write(&self, directory: &str, data: impl AsRef<[u8]>) -> std::io::Result<()> {
        std::fs::write(self.machine.reach(directory).join("data"), data)
    }

    pub fn read(&self, directory: &str) -> Vec<u8> {
        std::fs::read(self.machine.reach(directory).join("data")).unwrap()
    }
}

fn context(uuid: &str) -> BTreeMap<String, String> {
    [("diskUUID".into(), uuid.into())].into()
}

pub fn raw_block() -> VolumeCapability {
    VolumeCapability { access_type: Some(AccessType::Block(Empty {})), ..filesystem("") }
}

pub fn with_flags(flags: &[&str]) -> VolumeCapability {
    let mount =
        Mount { fs_type: String::new(), mount_flags: flags.iter().map(|it| it.to_string()).collect() };
    VolumeCapability { access_type: Some(AccessType::Mount(mount)), ..filesystem("") }
}

pub fn in_mode(mode: Mode, usage: &VolumeCapability) -> VolumeCapability {
    VolumeCapability { access_mode: Some(AccessMode { mode: mode.into() }), ..usage.clone() }
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(result: Result<T, Status>, code: Code, text: &str) {
    let status = result.unwrap_err();
    assert!(status.code() == code && status.message().contains(text), "{status:?}");
}
