//! Reads datastores: their folders, the disks in those, and how large the disks are.

use futures::{StreamExt, stream};

use crate::actors::vcenter::cache::{DiskSizes, FolderUuid, Freshness};
use crate::error::Error;
use crate::services::volumes::storage::Storage;
use crate::services::volumes::topology::STRUCTURE_LIFE;
use crate::volume::located::VolumeFile;
use crate::volume::naming::{FOLDER, file_prefix, without_deltas};
use crate::volume::path::DiskPath;
use crate::volume::plan::list::OwnFile;
use crate::volume::presence::Presence;
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

const SEARCHES_AT_ONCE: usize = 4;

/// A top-level folder as VMs refer to it, which on vSAN is by a UUID. One that does not exist keeps its name.
pub async fn true_folder(
    storage: &Storage,
    store: &Store,
    name: &str,
    freshness: Freshness,
) -> Result<String, Error> {
    if !store.datastore.has_namespaces {
        return Ok(name.to_owned());
    }
    let query = FolderUuid { datastore: store.datastore.clone(), name: name.to_owned() };
    let cache = storage.vcenters.get(&store.vcenter)?.inventory;
    let uuid =
        match cache.recall(query.clone(), Freshness::within(STRUCTURE_LIFE.max(freshness.tolerance))).await {
            // The folder may be made at any moment, so a miss must be as fresh as the caller asks.
            Ok(None) => cache.recall(query, freshness).await,
            known => known,
        };
    match uuid {
        // No file can be looked for there anyway, and that is the better reason to give.
        Err(_) if !store.datastore.is_accessible => Ok(name.to_owned()),
        uuid => Ok(uuid?.unwrap_or_else(|| name.to_owned())),
    }
}

/// Looks for one file, and reads its UUID.
pub async fn probe(storage: &Storage, store: &Store, path: &str) -> Presence<VolumeFile> {
    if !store.datastore.is_accessible {
        return Presence::Unknown(Refusal::DatastoreInaccessible(store.clone()));
    }
    let read = async {
        let api = storage.vcenters.api(&store.vcenter)?;
        let uuid = api.call(|client| async move { client.disk_uuid(&store.datastore, path).await }).await?;
        Ok(uuid.map(|uuid| VolumeFile { store: store.clone(), path: path.to_owned(), uuid: Some(uuid) }))
    };
    read.await.into()
}

/// Looks for a file in the folder that new disks go to.
pub async fn probe_own(storage: &Storage, store: &Store, name: &str) -> Result<Option<VolumeFile>, Error> {
    let folder = true_folder(storage, store, FOLDER, Freshness::now()).await?;
    Ok(probe(storage, store, &format!("{folder}/{name}")).await.known()?)
}

/// This cluster's disks on these datastores, with their sizes, and each datastore that could not be searched.
pub async fn own_files<'a>(
    storage: &Storage,
    stores: &[&'a Store],
    freshness: Freshness,
) -> (Vec<OwnFile>, Vec<(&'a Store, Error)>) {
    let (mut files, mut unread) = (Vec::new(), Vec::new());
    // Without an id this cluster has made no disks, or none that can be told from others'.
    let Ok(id) = storage.cluster_id.get().await else { return (files, unread) };
    let pattern = &format!("{}*.vmdk", file_prefix(&id));
    let searches = stores
        .iter()
        .map(|store| async move { (*store, files_on(storage, store, pattern, freshness).await) });
    for (store, found) in
        stream::iter(Vec::from_iter(searches)).buffered(SEARCHES_AT_ONCE).collect::<Vec<_>>().await
    {
        match found {
            Ok(found) => files.extend(found),
            Err(error) => unread.push((store, error)),
        }
    }
    (files, unread)
}

async fn files_on(
    storage: &Storage,
    store: &Store,
    pattern: &str,
    freshness: Freshness,
) -> Result<Vec<OwnFile>, Error> {
    if !store.datastore.is_accessible {
        return Err(Refusal::DatastoreInaccessible(store.clone()).into());
    }
    let folder = true_folder(storage, store, FOLDER, freshness).await?;
    let query =
        DiskSizes { datastore: store.datastore.clone(), folder: folder.clone(), pattern: pattern.into() };
    let sizes = storage.vcenters.get(&store.vcenter)?.listings.recall(query, freshness).await?;
    let path = |name: &str| DiskPath::parse(&store.datastore.path_of(&format!("{folder}/{name}")));
    without_deltas(&sizes, |(name, _)| name).map(|(name, bytes)| Ok((path(name)?, *bytes))).collect()
}

pub async fn size_of(storage: &Storage, file: &VolumeFile) -> Result<u64, Error> {
    let (folder, name) = file.path.rsplit_once('/').unwrap_or(("", &file.path));
    // A name with a bracket or a backslash would be read as a pattern.
    let pattern = name.replace(['[', ']', '\\'], "?");
    let found = storage
        .vcenters
        .api(&file.store.vcenter)?
        .disk_sizes(&file.store.datastore, folder, &pattern)
        .await?;
    let size = found.into_iter().find(|(found, _)| found == name).map(|(_, bytes)| bytes);
    size.ok_or_else(|| Error::Unknown(format!("{} has just vanished", file.full_path())))
}
