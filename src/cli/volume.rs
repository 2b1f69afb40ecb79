//! The `volume` commands.

use std::collections::BTreeMap;

use clap::{Args, Subcommand};
use serde_json::json;
use tokio::sync::watch;

use super::connection::ConnectionFlags;
use super::output::{Format, print, printable, size, spinner, table};
use crate::actors::Settings;
use crate::services::Services;
use crate::services::nodes::NodeRef;
use crate::services::volumes::{self, AttachOptions, NewVolume};
use crate::volume::handle::VolumeHandle;
use crate::volume::outcome::VolumeListing;
use crate::volume::parameters::{Parameters, SizeRange};
use crate::volume::plan::create::Accessibility;

#[derive(Debug, Args)]
pub struct VolumeFlags {
    #[command(subcommand)]
    action: Action,
    /// How to print
    #[arg(short, long, value_enum, default_value_t, global = true)]
    output: Format,
    /// Print what would be done, or why it would be refused, and change nothing
    #[arg(long, global = true)]
    dry_run: bool,
    #[command(flatten)]
    connection: ConnectionFlags,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Create a disk and print its path. The same name gives the same disk
    Create(NewDisk),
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
struct NewDisk {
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
}

impl NewDisk {
    fn request(self) -> anyhow::Result<NewVolume> {
        Ok(NewVolume {
            name: self.name,
            size: SizeRange { least: self.size, most: 0 },
            parameters: Parameters::parse(&each_once(self.parameters)?)?,
            accessibility: Accessibility::AllOf { zones: self.zones, selected_node: self.node },
            source: None,
        })
    }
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
    async fn parse(&self, services: &Services) -> anyhow::Result<(VolumeHandle, NodeRef)> {
        let (volume, node) =
            (VolumeHandle::parse(&self.path)?, NodeRef::Named(self.node.clone().unwrap_or_default()));
        services.nodes.bios_uuid(&node).await?;
        Ok((volume, node))
    }
}

pub async fn run(VolumeFlags { action, output, dry_run, connection }: VolumeFlags) -> anyhow::Result<()> {
    let spinner = spinner(if dry_run { "Planning" } else { action.doing() })?;
    let (progress, mut percent) = watch::channel(None);
    let progress = (!spinner.is_hidden()).then_some(progress);
    let settings =
        Settings { is_read_only: dry_run || matches!(action, Action::List), progress, ..Settings::default() };
    let showing = async {
        while percent.changed().await.is_ok() {
            spinner
                .set_message(percent.borrow().map(|percent: u8| format!("{percent}%")).unwrap_or_default());
        }
        std::future::pending().await
    };
    let work = async |services: &Services| match dry_run {
        true => action.describe(services).await,
        false => action.perform(services).await,
    };
    let (value, text) = tokio::select! {
        outcome = connection.run(settings, work) => outcome?,
        never = showing => never,
    };
    spinner.finish_and_clear();
    print(output, &value, |_| text)
}

impl Action {
    fn doing(&self) -> &'static str {
        match self {
            Self::Create(_) => "Creating",
            Self::Delete { .. } => "Deleting",
            Self::Attach { .. } => "Attaching",
            Self::Detach(_) => "Detaching",
            Self::Protect { .. } => "Protecting",
            Self::List => "Reading the datastores",
        }
    }

    /// The plan, as JSON and as text.
    async fn describe(self, services: &Services) -> anyhow::Result<(serde_json::Value, String)> {
        let service = &services.volumes;
        let steps = match self {
            Self::Create(disk) => service.dry_run_creation(disk.request()?).await?,
            Self::Delete { path } => {
                service.dry_run(VolumeHandle::parse(&path)?, volumes::Action::Delete).await?
            }
            Self::Attach { target, policy } => {
                let (volume, node) = target.parse(services).await?;
                let options = AttachOptions { policy, ..AttachOptions::default() };
                service.dry_run(volume, volumes::Action::Attach(node, options)).await?
            }
            Self::Detach(target) => {
                let (volume, node) = target.parse(services).await?;
                service.dry_run(volume, volumes::Action::Detach(node)).await?
            }
            Self::Protect { path } => {
                service.dry_run(VolumeHandle::parse(&path)?, volumes::Action::Protect).await?
            }
            Self::List => return self.perform(services).await,
        };
        let lines = Vec::from_iter(steps.iter().map(|step| format!("would {}", printable(step))));
        let text = if lines.is_empty() { "nothing would change".into() } else { lines.join("\n") };
        Ok((json!({"dryRun": true, "steps": steps}), text))
    }

    /// The result, as JSON and as text.
    async fn perform(self, services: &Services) -> anyhow::Result<(serde_json::Value, String)> {
        let service = &services.volumes;
        Ok(match self {
            Self::Create(disk) => {
                let volume = service.create(disk.request()?).await?;
                (json!(volume), printable(&volume.path))
            }
            Self::Delete { path } => {
                service.delete(VolumeHandle::parse(&path)?).await?;
                (json!({"path": path, "exists": false}), format!("{path} is gone"))
            }
            Self::Attach { target, policy } => {
                let (volume, node) = target.parse(services).await?;
                let attachment = service
                    .attach(volume, node, AttachOptions { policy, ..AttachOptions::default() })
                    .await?;
                if !attachment.is_uuid_visible {
                    tracing::warn!(
                        "the VM lacks disk.EnableUUID, so its guest cannot find the disk by its UUID"
                    );
                }
                (json!(attachment), attachment.disk_uuid)
            }
            Self::Detach(target) => {
                let (volume, node) = target.parse(services).await?;
                service.detach(volume, Some(node)).await?;
                (json!({"path": target.path, "isAttached": false}), format!("{} is detached", target.path))
            }
            Self::Protect { path } => {
                service.protect(VolumeHandle::parse(&path)?).await?;
                (json!({"path": path, "isProtected": true}), format!("{path} is protected"))
            }
            Self::List => {
                let volumes = service.list().await?;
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
