//! Where an existing volume is, and whether it exists.

use super::open::Resolver;
use crate::actors::vcenter::cache::Freshness;
use crate::error::Error;
use crate::node::zones::Zone;
use crate::services::volumes::storage::Storage;
use crate::services::volumes::topology::DatastoreList;
use crate::volume::located::VolumeFile;
use crate::volume::path::DiskPath;
use crate::volume::store::Store;

/// The zones in which every host, with or without Nodes, mounts the volume's datastore.
pub async fn of(storage: &Storage, path: &DiskPath) -> Result<Vec<Zone>, Error> {
    let (file, mut views) = existing_file(storage, path).await?;
    views.retain(|store| store.is_same_storage(&file.store));
    let mut zones = storage.nodes.zoned_hosts().await?;
    zones.retain(|_, hosts| hosts.iter().all(|(host, _)| views.iter().any(|view| view.is_usable_from(host))));
    Ok(zones.into_keys().collect())
}

/// The volume's file, and all the datastores that it was looked for among.
pub async fn existing_file(storage: &Storage, path: &DiskPath) -> Result<(VolumeFile, Vec<Store>), Error> {
    let DatastoreList { stores, unread } = storage.datastores(Freshness::now()).await?;
    let file = Resolver::new(storage, &stores).despite(&unread).open(path).await?.existing_file()?;
    Ok((file, stores))
}
