//! Finds the VMs that have a path volume's disk.

use super::moves::trace;
use super::open::Resolver;
use crate::error::Error;
use crate::services::volumes::holders::Scope;
use crate::volume::holder::Holder;
use crate::volume::located::LocatedVolume;
use crate::volume::presence::Presence;

/// A volume that is neither at its path nor on a Node is traced first.
pub async fn find(
    resolver: &mut Resolver<'_>,
    volume: &mut LocatedVolume,
    scope: Scope,
) -> Result<Vec<Holder>, Error> {
    let holders = search(resolver, volume, scope).await?;
    if holders.is_empty() && trace(resolver, volume, scope == Scope::AllVms).await? {
        return search(resolver, volume, scope).await;
    }
    Ok(holders)
}

async fn search(
    resolver: &mut Resolver<'_>,
    volume: &LocatedVolume,
    scope: Scope,
) -> Result<Vec<Holder>, Error> {
    let views = match &volume.file {
        Presence::Present(file) if scope == Scope::AllVms => resolver.views_of(file),
        _ => Vec::new(),
    };
    resolver.storage.find_holders(&volume.identity, &views, scope, resolver.records()).await
}
