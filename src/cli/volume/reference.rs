//! The three ways to name a volume on the command line.

use anyhow::{Context, anyhow};
use clap::Args;

use super::values::claim_name;
use crate::cli::values::object_name;
use crate::k8s::claims::{self, ClaimName};
use crate::services::Services;
use crate::volume::handle::VolumeHandle;

#[derive(Clone, Debug, Args)]
pub struct VolumeArgument {
    /// pvc/NAMESPACE/NAME, pv/NAME, a path as in "[datastore] kubevols/name.vmdk", or a CNS volume's id
    volume: String,
}

pub enum Named {
    Volume(VolumeHandle),
    UnboundClaim(ClaimName),
}

impl VolumeArgument {
    pub async fn look_up(&self, services: &Services) -> anyhow::Result<Named> {
        look_up(services, &self.volume).await
    }

    pub async fn handle(&self, services: &Services) -> anyhow::Result<VolumeHandle> {
        handle(services, &self.volume).await
    }

    /// A handle as it was typed, or else the one that was found.
    pub fn spelling(&self, handle: &VolumeHandle) -> String {
        if VolumeHandle::parse(&self.volume).is_ok() { self.volume.clone() } else { handle.to_string() }
    }
}

pub async fn handle(services: &Services, text: &str) -> anyhow::Result<VolumeHandle> {
    match look_up(services, text).await? {
        Named::Volume(handle) => Ok(handle),
        Named::UnboundClaim(claim) => {
            Err(anyhow!("the claim {claim} has no volume yet; `volume describe {text}` says why"))
        }
    }
}

async fn look_up(services: &Services, text: &str) -> anyhow::Result<Named> {
    let (kube, explain) = (services.volumes.storage().kube()?, |why: &str| anyhow!("{text}: {why}"));
    let pv = match text.split_once('/') {
        Some(("pv", name)) => object_name(name).map_err(explain)?,
        Some(("pvc", name)) => {
            let claim = claim_name(name).map_err(explain)?;
            let Some(pv) = claim.volume(kube).await? else { return Ok(Named::UnboundClaim(claim)) };
            pv
        }
        _ => {
            return VolumeHandle::parse(text)
                .map(Named::Volume)
                .context("name a volume as pvc/NAMESPACE/NAME, as pv/NAME or by its handle");
        }
    };
    Ok(Named::Volume(claims::handle_of(kube, &pv).await?))
}
