//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};

use super::check::CheckFlags;
use super::completions::CompletionsFlags;
use super::connection::ConnectionFlags;
use super::csi::CsiFlags;
use super::csi_node::CsiNodeFlags;
use super::election::ElectionFlags;
use super::features::FeatureFlags;
use super::https::HttpsFlags;
use super::nodes::NodesFlags;
use super::output::Format;
use super::selftest::SelftestFlags;
use super::status::StatusFlags;
use super::support_bundle::SupportBundleFlags;
use super::values::{object_name, positive_duration};
use super::volume::VolumeFlags;
use super::volume::snapshot::SnapshotFlags;
use crate::actors::cluster_id::DEFAULT_CONFIG_MAP;

/// Kubernetes on VMware vSphere. Without a command, it runs the controller.
#[derive(Debug, Parser)]
#[command(
    version,
    args_override_self = true,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub controller: ControllerFlags,
    #[command(flatten)]
    pub logging: LoggingFlags,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Check the config, vCenter, RBAC, Nodes and volumes, and change nothing
    Check(CheckFlags),
    /// Show what is wrong, and what each replica of the controller is doing
    Status(StatusFlags),
    /// Write one archive for a bug report, with no credential in it
    SupportBundle(SupportBundleFlags),
    /// Prove the driver on your vCenter, with a scratch VM and scratch disks
    Selftest(SelftestFlags),
    /// List each Node with its VM, or explain one Node's match and addresses
    Nodes(NodesFlags),
    /// Print this machine's host name, UUID, providerID and VMware addresses
    Whoami(WhoamiFlags),
    /// Find, move, recover and clean up volumes, or work on one by hand
    Volume(VolumeFlags),
    /// List the volumes' snapshots
    Snapshot(SnapshotFlags),
    /// Format and mount the volumes that are attached to this machine, for its kubelet
    CsiNode(CsiNodeFlags),
    /// Print a script that completes commands and flags in a shell
    Completions(CompletionsFlags),
}

impl Command {
    /// Its connection, if it needs the installed config for want of a `--cloud-config`.
    pub fn connection_without_config(&mut self) -> Option<&mut ConnectionFlags> {
        let connection = match self {
            Self::Check(flags) if flags.offline => return None,
            Self::Check(flags) => &mut flags.connection,
            Self::SupportBundle(flags) => &mut flags.connection,
            Self::Selftest(flags) => &mut flags.connection,
            Self::Nodes(flags) => &mut flags.connection,
            Self::Volume(flags) => &mut flags.connection,
            Self::Snapshot(flags) => &mut flags.connection,
            Self::Status(_) | Self::Whoami(_) | Self::CsiNode(_) | Self::Completions(_) => return None,
        };
        Some(connection).filter(|connection| !connection.names_config())
    }
}

#[derive(Debug, Args)]
pub struct WhoamiFlags {
    /// A cloud config whose vm-uuid replaces the firmware's UUID
    #[arg(long, value_name = "FILE")]
    pub cloud_config: Option<PathBuf>,
    /// How to print
    #[arg(short, long, value_enum, default_value_t)]
    pub output: Format,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Logging")]
pub struct LoggingFlags {
    /// Verbosity: 4 adds each decision, 6 each vCenter request
    #[arg(short = 'v', long = "v", value_name = "LEVEL", default_value_t = 0, global = true)]
    pub verbosity: u32,
    /// How logs are written to standard error
    #[arg(long, value_enum, default_value_t, value_name = "FORMAT", global = true)]
    pub logging_format: Format,
}

#[derive(Debug, Args)]
pub struct ControllerFlags {
    /// The vSphere config, as YAML or INI
    #[arg(long, value_name = "FILE", required = true)]
    pub cloud_config: Option<PathBuf>,
    /// The cluster to work on [default: the one that this pod is in]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<String>,
    /// The API server's URL, in place of the kubeconfig's
    #[arg(long, value_name = "URL")]
    pub master: Option<String>,
    /// Serve health, metrics and the status page here, over plain HTTP and to anyone
    #[arg(long, value_name = "HOST:PORT")]
    pub http_address: Option<String>,
    /// Nodes to work on at once; values under the default have no effect
    #[arg(long, value_name = "COUNT", default_value_t = 32)]
    pub concurrent_node_syncs: usize,
    /// Limit writes to the API server to this many a second [default: no limit]
    #[arg(long, value_name = "RATE", allow_negative_numbers = true)]
    pub kube_api_qps: Option<f64>,
    /// Writes that may go at once before --kube-api-qps applies
    #[arg(long, value_name = "COUNT", default_value_t = 30)]
    pub kube_api_burst: u32,
    /// Searches that may run at once, shared between the vCenters
    #[arg(long, value_name = "COUNT", default_value = "8", value_parser = clap::value_parser!(u8).range(1..))]
    pub search_workers: u8,
    /// How long vCenter may take over one request
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = positive_duration)]
    pub vcenter_timeout: Duration,
    /// Log each change instead of making it; takes no Lease and no default port
    #[arg(long)]
    pub dry_run: bool,
    /// Write Nodes and read Secrets as service accounts in kube-system, not as the pod
    #[arg(long)]
    pub use_service_account_credentials: bool,
    /// The ConfigMap in kube-system that holds the cluster's id
    #[arg(long, value_name = "NAME", default_value = DEFAULT_CONFIG_MAP, value_parser = object_name)]
    pub cluster_id_configmap: String,
    #[command(flatten)]
    pub features: FeatureFlags,
    #[command(flatten)]
    pub election: ElectionFlags,
    #[command(flatten)]
    pub https: HttpsFlags,
    #[command(flatten)]
    pub csi: CsiFlags,
}
