//! The `volume` commands.

use std::collections::BTreeMap;

use clap::{Args, Subcommand};
use serde_json::json;
use tokio::sync::watch;

use super::connection::ConnectionFlags;
use super::flags::Format;
use super::output::{print, printable, size, spinner, table};
use crate::actors::Settings;
use crate::provider::{Instance, Provider, VolumeListing, VolumeRequest};

#[derive(Debug, Args)]
pub struct VolumeFlags {
    #[command(subcommand)]
    action: Action,
    /// How to print
    #[arg(short, long, value_enum, default_value_t, global = true)]
    output: Format,
    #[command(flatten)]
    connection: ConnectionFlags,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Create a disk and print its path. The same name gives the same disk
    Create {
        /// Becomes part of the file's name
        name: String,
        /// As in a claim: 10Gi, 500M
        #[arg(long, default_value = "10Gi", value_parser = quantity)]
        size: u64,
        /// A StorageClass parameter; repeat it for more
        #[arg(short, long = "parameter", value_name = "KEY=VALUE", value_parser = parameter)]
        parameters: Vec<(String, String)>,
        /// A zone whose Nodes must all reach the disk; repeat it for more
        #[arg(long = "zone", value_name = "ZONE")]
        zones: Vec<String>,
        /// The Node that will use it, whose zone then counts
        #[arg(long)]
        node: Option<String>,
    },
    /// Delete a disk for good. One that is attached is refused
    Delete {
        /// As in "[datastore] kubevols/name.vmdk"
        path: String,
    },
    /// Attach a disk to a Node, and print the disk's UUID
    Attach {
        #[command(flatten)]
        target: Target,
        /// The storage policy to attach it under
        #[arg(long)]
        policy: Option<String>,
    },
    /// Detach a disk from a Node, and keep its file
    Detach(Target),
    /// Keep a disk from being deleted along with a VM that it is attached to. This cannot be undone
    Protect {
        /// As in "[datastore] kubevols/name.vmdk"
        path: String,
    },
    /// Show each volume's size, PersistentVolume and holder, and mark orphans
    List,
}

#[derive(Debug, Args)]
struct Target {
    /// As in "[datastore] kubevols/name.vmdk"
    path: String,
    /// The Node [default: this machine]
    #[arg(long)]
    node: Option<String>,
}

impl Target {
    /// A mistyped path or Node would otherwise count as absent, and a detach would report success.
    async fn check(&self, provider: &Provider) -> anyhow::Result<Instance<'_>> {
        let instance = Instance::Named(self.node.as_deref().unwrap_or_default());
        crate::volume::path::DiskPath::parse(&self.path)?;
        provider.instance_id(instance).await?;
        Ok(instance)
    }
}

pub async fn run(VolumeFlags { action, output, connection }: VolumeFlags) -> anyhow::Result<()> {
    let spinner = spinner(action.doing())?;
    let (progress, mut percent) = watch::channel(None);
    let progress = (!spinner.is_hidden()).then_some(progress);
    let settings = Settings { is_read_only: matches!(action, Action::List), progress, ..Settings::default() };
    let showing = async {
        while percent.changed().await.is_ok() {
            spinner
                .set_message(percent.borrow().map(|percent: u8| format!("{percent}%")).unwrap_or_default());
        }
        std::future::pending().await
    };
    let (value, text) = tokio::select! {
        outcome = connection.run(settings, async |provider| action.perform(provider).await) => outcome?,
        never = showing => never,
    };
    spinner.finish_and_clear();
    print(output, &value, |_| text)
}

impl Action {
    fn doing(&self) -> &'static str {
        match self {
            Self::Create { .. } => "Creating",
            Self::Delete { .. } => "Deleting",
            Self::Attach { .. } => "Attaching",
            Self::Detach(_) => "Detaching",
            Self::Protect { .. } => "Protecting",
            Self::List => "Reading the datastores",
        }
    }

    /// Returns the result as JSON and as text.
    async fn perform(self, provider: &Provider) -> anyhow::Result<(serde_json::Value, String)> {
        Ok(match self {
            Self::Create { name, size, parameters, zones, node } => {
                let request = VolumeRequest {
                    parameters: each_once(parameters)?,
                    zones,
                    selected_node: node,
                    ..VolumeRequest::new(name, size)
                };
                let volume = provider.create_volume(request).await?;
                (json!(volume), printable(&volume.path))
            }
            Self::Delete { path } => {
                provider.delete_volume(&path).await?;
                (json!({"path": path, "exists": false}), format!("{path} is gone"))
            }
            Self::Attach { target, policy } => {
                let attachment = provider
                    .attach_disk(&target.path, target.check(provider).await?, policy.as_deref())
                    .await?;
                if !attachment.is_uuid_visible {
                    tracing::warn!(
                        "the VM lacks disk.EnableUUID, so its guest cannot find the disk by its UUID"
                    );
                }
                (json!(attachment), attachment.disk_uuid)
            }
            Self::Detach(target) => {
                provider.detach_disk(&target.path, target.check(provider).await?).await?;
                (json!({"path": target.path, "isAttached": false}), format!("{} is detached", target.path))
            }
            Self::Protect { path } => {
                provider.protect_volume(&path).await?;
                (json!({"path": path, "isProtected": true}), format!("{path} is protected"))
            }
            Self::List => {
                let volumes = provider.volumes().await?;
                (json!(volumes), table(["PATH", "SIZE", "PV", "NODE"], volumes.into_iter().map(row)))
            }
        })
    }
}

fn row(volume: VolumeListing) -> [String; 4] {
    let unnamed = if volume.is_orphan { "<orphan>" } else { "<inline>" };
    let size = volume.bytes.map_or_else(|| "<unknown>".into(), size);
    [volume.path, size, volume.persistent_volume.unwrap_or_else(|| unnamed.into()), volume.holders.join(",")]
}

fn parameter(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("write it as KEY=VALUE")
}

fn each_once(pairs: Vec<(String, String)>) -> anyhow::Result<BTreeMap<String, String>> {
    let mut parameters = BTreeMap::new();
    for (key, value) in pairs {
        anyhow::ensure!(!parameters.contains_key(&key), "the parameter {key} is given twice");
        parameters.insert(key, value);
    }
    Ok(parameters)
}

fn quantity(text: &str) -> Result<u64, &'static str> {
    let (number, suffix) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len()));
    let power = |suffixes: [&str; 5]| suffixes.iter().position(|it| *it == suffix).map(|power| power as i32);
    let unit = power(["", "Ki", "Mi", "Gi", "Ti"]).map(|it| 1024_f64.powi(it));
    let unit = unit.or(power(["", "k", "M", "G", "T"]).map(|it| 1000_f64.powi(it)));
    let bytes = number.parse::<f64>().ok().zip(unit).map(|(number, unit)| (number * unit).ceil() as u64);
    bytes.filter(|bytes| *bytes > 0).ok_or("write a size above zero, like 10Gi or 500M")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_in_a_claim() {
        assert_eq!(["10Gi", "1.5Mi", "500M", "7"].map(quantity), [10 << 30, 3 << 19, 500_000_000, 7].map(Ok));
        assert!(["", "0", "-1Gi", "10GB", "Gi"].map(quantity).iter().all(Result::is_err));
    }
}
