//! Gathers all that is known of a path volume's disk.

use super::browse::size_of;
use super::holders;
use super::open::Resolver;
use crate::actors::operations::Operation;
use crate::actors::vcenter::cache::{Catalogue, Freshness};
use crate::error::Error;
use crate::services::volumes::holders::Scope;
use crate::services::volumes::storage::Storage;
use crate::services::volumes::topology::{DatastoreList, MOUNT_LIFE};
use crate::vclib::{self, FirstClassDisk, VolumeId};
use crate::volume::examined::ExaminedDisk;
use crate::volume::located::VolumeFile;
use crate::volume::path::DiskPath;
use crate::volume::plan::detach::base_file;
use crate::volume::presence::Presence;
use crate::volume::store::Store;

pub async fn run(storage: &Storage, operation: &Operation, path: &DiskPath) -> Result<ExaminedDisk, Error> {
    let DatastoreList { stores, unread } = storage.datastores(Freshness::now()).await?;
    let mut resolver = Resolver::new(storage, &stores).despite(&unread);
    let mut volume = resolver.lock_and_open(operation, path).await?;
    let holders = holders::find(&mut resolver, &mut volume, Scope::AllVms).await;
    if !matches!(volume.file, Presence::Present(_))
        && let Some(moved_to) = holders.clone()?.first().and_then(|holder| base_file(&holder.disk))
    {
        let candidates = resolver.candidate_paths(&moved_to, Freshness::now()).await?;
        volume.file = resolver.find_file(&candidates).await;
    }
    let file = volume.existing_file()?;
    let bytes = match holders.as_deref() {
        Ok([holder, ..]) => holder.disk.bytes,
        _ => size_of(storage, &file).await?,
    };
    let examined = ExaminedDisk {
        entry: entry_of(storage, &file).await.into(),
        identity: volume.identity,
        file,
        bytes,
        by_id: None,
        policy: None,
        holders,
        records: Vec::new(),
        other_records: Vec::new(),
    };
    Ok(examined.with_records(resolver.records().await?.to_vec()))
}

/// The file that a path spells, without a look at whether it exists.
pub async fn file_at(storage: &Storage, stores: &[Store], path: &DiskPath) -> Result<VolumeFile, Error> {
    let places =
        Resolver::new(storage, stores).candidate_paths(path, Freshness::within(MOUNT_LIFE)).await?.places;
    let (store, path) =
        places.into_iter().next().ok_or_else(|| Error::Unknown(path.datastore.out_of_reach()))?;
    Ok(VolumeFile { store, path, uuid: None })
}

/// The entry of the First Class Disk that the file is, or is the base of.
pub async fn entry_of(storage: &Storage, file: &VolumeFile) -> Result<Option<FirstClassDisk>, Error> {
    let (vcenter, datastore) = (storage.vcenters.get(&file.store.vcenter)?, &file.store.datastore);
    match vcenter
        .api
        .session
        .call(|client| async move { client.registration(datastore, &file.path).await })
        .await
    {
        Err(vclib::Error::SnapshotBase { id, .. }) => {
            storage.read_entry(&file.store, &VolumeId::new(&id)).await
        }
        // Older roles may not read descriptors.
        Err(error) if error.is_withheld_file() => {
            let catalogue =
                vcenter.listings.recall(Catalogue(datastore.clone()), Freshness::within(MOUNT_LIFE)).await?;
            let path = file.full_path();
            Ok(catalogue.iter().find(|entry| entry.file == path || entry.parents.contains(&path)).cloned())
        }
        entry => entry.map_err(|error| vcenter.api.explain(error)),
    }
}
