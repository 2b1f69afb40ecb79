//! `volume grow`, `volume protect` and `volume delete`.

use anyhow::{Context, ensure};
use clap::Args;
use serde_json::json;

use super::reference::VolumeArgument;
use super::session::{Answer, Session};
use super::values::quantity;
use crate::cli::output::{printable, size};
use crate::k8s::claims::ClaimName;
use crate::services::volumes::Action;
use crate::volume::outcome::Effect;
use crate::volume::parameters::SizeRange;
use crate::volume::plan::guard::Caller;

#[derive(Debug, Args)]
pub struct GrowFlags {
    #[command(flatten)]
    volume: VolumeArgument,
    /// The new size, as in a claim: 20Gi, 500M
    #[arg(long, value_parser = quantity)]
    size: u64,
}

#[derive(Debug, Args)]
pub struct DeleteFlags {
    #[command(flatten)]
    volume: VolumeArgument,
    /// Delete it even if a claim is bound to it, or another cluster made it
    #[arg(long)]
    force: bool,
}

/// The disk grows first, so that vSphere's refusal leaves no claim behind that asks for what it cannot get.
pub async fn grow(session: &Session<'_>, flags: GrowFlags) -> anyhow::Result<Answer> {
    let (service, volume) = (&session.services.volumes, flags.volume.handle(session.services).await?);
    let (path, kube) = (flags.volume.spelling(&volume), service.storage().kube()?);
    let (present, bytes) = (service.size(&volume).await?, SizeRange { least: flags.size, most: 0 }.pick()?);
    ensure!(bytes >= present, "{path} has {}, and a volume cannot shrink", size(present));
    let records = service.storage().records().await?;
    let own = records.iter().filter(|record| record.handle.is_spelt_like(&volume));
    let claims = Vec::from_iter(own.filter_map(|record| ClaimName::parse(record.claim.as_ref()?)));
    for claim in &claims {
        claim
            .request_size(kube, bytes, true)
            .await
            .context("nothing was changed, since Kubernetes would not follow")?;
    }
    if session.is_dry_run {
        let growth =
            (bytes > present).then(|| format!("grow {path} from {} to {}", size(present), size(bytes)));
        let requests = claims.iter().map(|claim| format!("have the claim {claim} ask for {}", size(bytes)));
        return Ok(Answer::of_dry_run(growth.into_iter().chain(requests).collect()));
    }
    let grown = service.grow(volume, bytes).await?;
    for claim in &claims {
        claim
            .request_size(kube, bytes, false)
            .await
            .context("the volume has grown, but its claim has not; run this again")?;
    }
    let filesystem = if claims.is_empty() { "is as it was" } else { "grows once Kubernetes has caught up" };
    let text = format!("{} has {}; any filesystem on it {filesystem}", printable(&path), size(grown));
    let claims = Vec::from_iter(claims.iter().map(ToString::to_string));
    Ok(Answer::new(json!({"path": path, "bytes": grown, "claims": claims}), text))
}

pub async fn protect(session: &Session<'_>, argument: VolumeArgument) -> anyhow::Result<Answer> {
    let (service, volume) = (&session.services.volumes, argument.handle(session.services).await?);
    let path = argument.spelling(&volume);
    if session.is_dry_run {
        return Ok(Answer::of_dry_run(service.dry_run(volume, Action::Protect).await?));
    }
    service.protect(volume).await?;
    Ok(Answer::new(json!({"path": path, "isProtected": true}), format!("{} is protected", printable(&path))))
}

pub async fn delete(session: &Session<'_>, flags: DeleteFlags) -> anyhow::Result<Answer> {
    let (service, volume) = (&session.services.volumes, flags.volume.handle(session.services).await?);
    let (path, caller) = (flags.volume.spelling(&volume), Caller::person(flags.force));
    if session.is_dry_run {
        return Ok(Answer::of_dry_run(service.dry_run(volume, Action::Delete(caller)).await?));
    }
    ensure!(
        service.delete(volume, caller).await? == Effect::Changed,
        "there is no disk {path}, so nothing was deleted; `volume list` shows those that exist"
    );
    Ok(Answer::new(json!({"path": path, "exists": false}), format!("{} is gone", printable(&path))))
}
