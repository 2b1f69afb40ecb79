//! Reads datastores: their folders, the disks in those, and how large the disks are.

use crate::actors::vcenter::cache::{DiskSizes, FolderUuid, Freshness};
use crate::error::Error;
use crate::services::volumes::storage::Storage;
use crate::services::volumes::topology::STRUCTURE_LIFE;
use crate::volume::located::VolumeFile;
use crate::volume::naming::{FOLDER, file_prefix};
use crate::volume::path::DiskPath;
use crate::volume::plan::list::OwnFile;
use crate::volume::presence::Presence;
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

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

/// This cluster's disks on these datastores, with their sizes.
pub async fn own_files(
    storage: &Storage,
    stores: &[&Store],
    freshness: Freshness,
) -> Result<Vec<OwnFile>, Error> {
    // Without an id this cluster has made no disks, or none that can be told from others'.
    let Ok(id) = storage.cluster_id.get().await else { return Ok(Vec::new()) };
    let pattern = format!("{}*.vmdk", file_prefix(&id));
    let mut files = Vec::new();
    for store in stores.iter().filter(|store| store.datastore.is_accessible) {
        let folder = true_folder(storage, store, FOLDER, freshness).await?;
        let query = DiskSizes {
            datastore: store.datastore.clone(),
            folder: folder.clone(),
            pattern: pattern.clone(),
        };
        for (name, bytes) in
            storage.vcenters.get(&store.vcenter)?.listings.recall(query, freshness).await?.iter()
        {
            files.push((DiskPath::parse(&store.datastore.path_of(&format!("{folder}/{name}")))?, *bytes));
        }
    }
    Ok(files)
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
