//! The node plugin's process. It reads no cloud config and never talks to vCenter.

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Args;

use super::csi::driver_name;
use super::signals::StopSignals;
use super::values::{label_key, object_name, positive_duration, topology_keys};
use crate::config::TopologyKeys;
use crate::csi::{self, DEFAULT_DRIVER_NAME, DiskDirectory, OwnNode, Shares, Socket};
use crate::k8s::ClusterOptions;
use crate::node::identity::BiosUuid;
use crate::services::nodes::Machine;

#[derive(Debug, Args)]
pub struct CsiNodeFlags {
    /// Serve CSI on this socket
    #[arg(long, value_name = "unix://PATH", value_parser = Socket::parse_endpoint)]
    csi_endpoint: PathBuf,
    /// The name by which StorageClasses and PersistentVolumes know the driver
    #[arg(long, value_name = "NAME", default_value = DEFAULT_DRIVER_NAME, value_parser = driver_name)]
    csi_driver_name: String,
    /// This machine's Node [default: the host name]
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    node_name: Option<String>,
    /// The VM's BIOS UUID [default: the firmware's]
    #[arg(long, value_name = "UUID", value_parser = bios_uuid)]
    node_id: Option<BiosUuid>,
    /// The cluster [default: the one that this pod is in]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// How many volumes the scheduler may put on this Node
    #[arg(long, value_name = "COUNT", default_value_t = 59, value_parser = clap::value_parser!(u8).range(1..))]
    max_volumes_per_node: u8,
    /// As given to the controller
    #[arg(long, value_name = "standard|vmware", default_value = "standard", value_parser = topology_keys)]
    topology_keys: TopologyKeys,
    /// With --topology-keys=vmware, the Node labels to report as topology [default: none]
    #[arg(long, value_name = "KEY,...", value_delimiter = ',', value_parser = label_key)]
    topology_labels: Vec<Option<String>>,
    /// Where udev links each disk under its WWN
    #[arg(long, value_name = "DIRECTORY", default_value = "/dev/disk/by-id")]
    disk_directory: PathBuf,
    /// How long one call waits for a disk to appear or to show its new size
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = positive_duration)]
    disk_timeout: Duration,
    /// How long one call waits for a share's file server
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = positive_duration)]
    share_timeout: Duration,
    /// The host's network namespace, to mount shares from, if the plugin is not on the host's network
    #[arg(long, value_name = "FILE")]
    host_network_namespace: Option<PathBuf>,
}

fn bios_uuid(text: &str) -> Result<BiosUuid, &'static str> {
    BiosUuid::parse(text).ok_or("it is not a UUID")
}

pub async fn run(flags: CsiNodeFlags) -> anyhow::Result<()> {
    let labels = Vec::from_iter(flags.topology_labels.into_iter().flatten());
    let has_vmware_keys = flags.topology_keys == TopologyKeys::Vmware;
    ensure!(has_vmware_keys || labels.is_empty(), "--topology-labels needs --topology-keys=vmware");
    let mut signals = StopSignals::listen()?;
    let uuid = flags.node_id.map(|uuid| uuid.to_string());
    let machine = Machine::inspect_with(uuid.as_deref()).context("cannot tell the node id; see --node-id")?;
    let kube = ClusterOptions { kubeconfig: flags.kubeconfig, master: None }.connect().await?;
    let own_node = OwnNode {
        driver: flags.csi_driver_name.into(),
        name: flags.node_name.unwrap_or_else(|| machine.host_name.to_lowercase()),
        id: machine.uuid,
        volume_limit: flags.max_volumes_per_node,
        topology_labels: has_vmware_keys.then_some(labels),
        api: kube::Api::all(kube),
    };
    let disks = DiskDirectory::new(flags.disk_directory, flags.disk_timeout);
    let network = flags.host_network_namespace.map(File::open).transpose();
    let shares = Shares::new(network.context("cannot open --host-network-namespace")?, flags.share_timeout);
    let socket = Socket::bind(&flags.csi_endpoint).await?;
    tokio::select! {
        failed = csi::serve_node(socket, own_node, disks, shares) => failed,
        () = signals.next() => Ok(()),
    }
}
