//! The `volume` commands.

use std::collections::BTreeMap;

use anyhow::ensure;
use clap::{Args, Subcommand};
use serde_json::json;
use tokio::sync::watch;

use super::connection::ConnectionFlags;
use super::output::{Format, print, printable, size, spinner, table};
use crate::actors::Settings;
use crate::services::Services;
use crate::services::nodes::NodeRef;
use crate::services::volumes::{self, AttachOptions, Form, NewVolume};
use crate::volume::handle::VolumeHandle;
use crate::volume::outcome::{Effect, VolumeListing};
use crate::volume::parameters::{Parameters, SizeRange};
use crate::volume::plan::create::Accessibility;
use crate::volume::plan::guard::Caller;

const SMALLEST_DISK: u64 = 1 << 20;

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
    pub connection: ConnectionFlags,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Create a disk and print its path. The same name gives the same disk
    Create(NewDisk),
    /// Delete a disk for good. One that any VM has is refused
    Delete {
        /// As in "[datastore] kubevols/name.vmdk", or a CNS volume's id
        path: String,
        /// Delete it even if a claim is bound to it, or another cluster made it
        #[arg(long)]
        force: bool,
    },
    /// Attach a disk to a Node, and print the disk's UUID
    Attach {
        #[command(flatten)]
        target: Target,
        /// The storage policy to attach it under
        #[arg(long)]
        policy: Option<String>,
        /// Do not protect the disk first, so that deleting the VM deletes it
        #[arg(long)]
        no_protect: bool,
    },
    /// Detach a disk from a Node, and keep its file
    Detach {
        #[command(flatten)]
        target: Target,
        /// Detach it even if a pod uses it, or another cluster made it
        #[arg(long)]
        force: bool,
    },
    /// Keep a disk from being deleted along with a VM that it is attached to. This cannot be undone
    Protect {
        /// As in "[datastore] kubevols/name.vmdk", or a CNS volume's id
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
            form: Form::Path,
            claim: None,
        })
    }
}

#[derive(Debug, Args)]
struct Target {
    /// As in "[datastore] kubevols/name.vmdk", or a CNS volume's id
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
    // The other commands have no call to create the cluster's id, and a refusal must leave nothing behind.
    let is_read_only = dry_run || !matches!(action, Action::Create(_));
    let settings = Settings { is_read_only, progress, ..Settings::default() };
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
            Self::Detach { .. } => "Detaching",
            Self::Protect { .. } => "Protecting",
            Self::List => "Reading the datastores",
        }
    }

    /// The plan, as JSON and as text.
    async fn describe(self, services: &Services) -> anyhow::Result<(serde_json::Value, String)> {
        let service = &services.volumes;
        let steps = match self {
            Self::Create(disk) => service.dry_run_creation(disk.request()?).await?,
            Self::Delete { path, force } => {
                service.dry_run(VolumeHandle::parse(&path)?, volumes::Action::Delete(caller(force))).await?
            }
            Self::Attach { target, policy, no_protect } => {
                let (volume, node) = target.parse(services).await?;
                let options =
                    AttachOptions { policy, skips_protection: no_protect, ..AttachOptions::default() };
                service.dry_run(volume, volumes::Action::Attach(node, options)).await?
            }
            Self::Detach { target, force } => {
                let (volume, node) = target.parse(services).await?;
                service.dry_run(volume, volumes::Action::Detach(node, caller(force))).await?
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
                let volume = service.create(disk.request()?).await?.volume;
                (json!(volume), printable(&volume.path))
            }
            Self::Delete { path, force } => {
                let effect = service.delete(VolumeHandle::parse(&path)?, caller(force)).await?;
                ensure!(
                    effect == Effect::Changed,
                    "there is no disk {path}, so nothing was deleted; `volume list` shows those that exist"
                );
                (json!({"path": path, "exists": false}), format!("{path} is gone"))
            }
            Self::Attach { target, policy, no_protect } => {
                let (volume, node) = target.parse(services).await?;
                let attachment = service
                    .attach(
                        volume,
                        node,
                        AttachOptions { policy, skips_protection: no_protect, ..AttachOptions::default() },
                    )
                    .await?;
                if !attachment.is_uuid_visible {
                    tracing::warn!(
                        "the VM lacks disk.EnableUUID, so its guest cannot find the disk by its UUID"
                    );
                }
                (json!(attachment), attachment.disk_uuid)
            }
            Self::Detach { target, force } => {
                let (volume, node) = target.parse(services).await?;
                let effect = service.detach(volume, Some(node), caller(force)).await?;
                let (path, node) = (&target.path, target.node.as_deref().unwrap_or("this machine"));
                ensure!(
                    effect == Effect::Changed,
                    "{path} is not attached to {node}, so nothing was detached; `volume list` shows where it is"
                );
                (json!({"path": target.path, "isAttached": false}), format!("{} is detached", target.path))
            }
            Self::Protect { path } => {
                service.protect(VolumeHandle::parse(&path)?).await?;
                (json!({"path": path, "isProtected": true}), format!("{path} is protected"))
            }
            Self::List => {
                let volumes = service.list().await?;
                let notes = volumes.iter().flat_map(notes).map(|note| printable(&note));
                let text =
                    [table(["PATH", "SIZE", "PV", "NODE"], volumes.iter().map(row))].into_iter().chain(notes);
                (json!(volumes), Vec::from_iter(text).join("\n"))
            }
        })
    }
}

fn caller(force: bool) -> Caller {
    if force { Caller::Forced } else { Caller::Person }
}

fn row(volume: &VolumeListing) -> [String; 4] {
    let unnamed = match volume {
        VolumeListing { is_orphan: true, .. } => "<orphan>",
        VolumeListing { is_inline: true, .. } => "<inline>",
        _ => "<none>",
    };
    let size = volume.bytes.map_or_else(|| "<unknown>".into(), size);
    let pv = volume.persistent_volume.clone().unwrap_or_else(|| unnamed.into());
    [volume.path.clone(), size, pv, volume.holders.join(",")]
}

/// What the table has no column for.
fn notes(VolumeListing { path, moved_to, other_holders, condition, .. }: &VolumeListing) -> Vec<String> {
    let moved = moved_to.iter().map(|file| format!("{path} has moved to {file}"));
    let held = other_holders
        .iter()
        .map(|vm| format!("{path} is attached to {vm}, which is no Node of this cluster"));
    moved
        .chain(held)
        .chain(condition.iter().map(|why| format!("{path} is shown as last seen: {why}")))
        .collect()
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
    match bytes {
        None | Some(0) => Err("write a size above zero, like 10Gi or 500M"),
        Some(..SMALLEST_DISK) if suffix.is_empty() => {
            Err("a bare number counts bytes, and no disk is under 1Mi; add a unit, as in 20Gi")
        }
        Some(bytes) => Ok(bytes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_in_a_claim() {
        assert_eq!(
            ["10Gi", "1.5Mi", "500M", "1048576"].map(quantity),
            [10 << 30, 3 << 19, 500_000_000, 1 << 20].map(Ok)
        );
        assert!(["", "0", "20", "1048575", "-1Gi", "10GB", "Gi"].map(quantity).iter().all(Result::is_err));
    }
}
