//! `volume attach` and `volume detach`.

use anyhow::ensure;
use clap::Args;
use serde_json::json;

use super::reference::VolumeArgument;
use super::session::{Answer, Session};
use crate::cli::output::printable;
use crate::services::Services;
use crate::services::nodes::NodeRef;
use crate::services::volumes::{Action, AttachOptions};
use crate::volume::handle::VolumeHandle;
use crate::volume::outcome::Effect;
use crate::volume::plan::guard::Caller;

#[derive(Debug, Args)]
pub struct AttachFlags {
    #[command(flatten)]
    target: Target,
    /// The storage policy to attach it under
    #[arg(long)]
    policy: Option<String>,
    /// Do not protect the disk first, so that deleting the VM deletes it
    #[arg(long)]
    no_protect: bool,
}

#[derive(Debug, Args)]
pub struct DetachFlags {
    #[command(flatten)]
    target: Target,
    /// Detach it even if a pod uses it, or another cluster made it
    #[arg(long)]
    force: bool,
}

#[derive(Debug, Args)]
struct Target {
    #[command(flatten)]
    volume: VolumeArgument,
    /// The Node [default: this machine]
    #[arg(long)]
    node: Option<String>,
}

impl Target {
    /// A mistyped path or Node would otherwise count as absent, and a detach would report success.
    async fn look_up(&self, services: &Services) -> anyhow::Result<(VolumeHandle, NodeRef)> {
        let (volume, node) =
            (self.volume.handle(services).await?, NodeRef::Named(self.node.clone().unwrap_or_default()));
        services.nodes.bios_uuid(&node).await?;
        Ok((volume, node))
    }
}

pub async fn attach(
    session: &Session<'_>,
    AttachFlags { target, policy, no_protect }: AttachFlags,
) -> anyhow::Result<Answer> {
    let (service, (volume, node)) = (&session.services.volumes, target.look_up(session.services).await?);
    let options = AttachOptions { policy, skips_protection: no_protect, ..AttachOptions::default() };
    if session.is_dry_run {
        return Ok(Answer::of_dry_run(service.dry_run(volume, Action::Attach(node, options)).await?));
    }
    let attachment = service.attach(volume, node, options).await?;
    if !attachment.is_uuid_visible {
        tracing::warn!("the VM lacks disk.EnableUUID, so its guest cannot find the disk by its UUID");
    }
    Ok(Answer::new(json!(attachment), attachment.disk_uuid))
}

pub async fn detach(
    session: &Session<'_>,
    DetachFlags { target, force }: DetachFlags,
) -> anyhow::Result<Answer> {
    let (service, (volume, node)) = (&session.services.volumes, target.look_up(session.services).await?);
    let (path, caller) = (target.volume.spelling(&volume), Caller::person(force));
    if session.is_dry_run {
        return Ok(Answer::of_dry_run(service.dry_run(volume, Action::Detach(node, caller)).await?));
    }
    ensure!(
        service.detach(volume, Some(node), caller).await? == Effect::Changed,
        "{path} is not attached to {}, so nothing was detached; `volume list` shows where it is",
        target.node.as_deref().unwrap_or("this machine")
    );
    Ok(Answer::new(json!({"path": path, "isAttached": false}), format!("{} is detached", printable(&path))))
}
