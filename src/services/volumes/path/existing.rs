//! Where an existing path volume is, and who has it.

use super::holders;
use super::open::Resolver;
use crate::actors::operations::Operation;
use crate::actors::vcenter::cache::Freshness;
use crate::error::Error;
use crate::services::volumes::holders::Scope;
use crate::services::volumes::storage::Storage;
use crate::services::volumes::topology::DatastoreList;
use crate::volume::holder::Holder;
use crate::volume::located::{LocatedVolume, VolumeFile};
use crate::volume::path::DiskPath;

pub async fn existing_file(storage: &Storage, path: &DiskPath) -> Result<VolumeFile, Error> {
    let DatastoreList { stores, unread } = storage.datastores(Freshness::now()).await?;
    Ok(Resolver::new(storage, &stores).despite(&unread).open(path).await?.existing_file()?)
}

/// The volume, and every VM that has it.
pub async fn lock_and_find_holders(
    storage: &Storage,
    operation: &Operation,
    path: &DiskPath,
) -> Result<(LocatedVolume, Vec<Holder>), Error> {
    let DatastoreList { stores, unread } = storage.datastores(Freshness::now()).await?;
    let mut resolver = Resolver::new(storage, &stores).despite(&unread);
    let mut volume = resolver.lock_and_open(operation, path).await?;
    let holders = holders::find(&mut resolver, &mut volume, Scope::AllVms).await?;
    Ok((volume, holders))
}
