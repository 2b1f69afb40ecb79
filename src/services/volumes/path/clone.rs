//! Makes a new disk as a copy of a detached one.
//!
//! The copy gets its final name last, so a file of that name is whole, has its own UUID and its full size.

use super::browse::{probe_own, size_of};
use super::open::Resolver;
use crate::actors::operations::Operation;
use crate::error::Error;
use crate::node::matching::SearchDepth;
use crate::services::volumes::storage::Storage;
use crate::vclib::{DiskSpec, DiskUuid, FaultKind};
use crate::volume::handle::VolumeHandle;
use crate::volume::located::VolumeFile;
use crate::volume::naming::partial_name;
use crate::volume::placement::StorageTopology;
use crate::volume::plan::clone;
use crate::volume::store::Store;

/// The file to copy, and its size. No Node has it, and this process gives it to none until the operation ends.
pub async fn open_source(
    storage: &Storage,
    operation: &Operation,
    source: &VolumeHandle,
    topology: &StorageTopology,
) -> Result<(VolumeFile, u64), Error> {
    let path = source.as_path().ok_or_else(|| source.not_served())?;
    let volume = Resolver::new(storage, &topology.stores).lock_and_open(operation, path).await?;
    let file = clone::source(&volume, &storage.holders(&volume.identity, SearchDepth::Proof).await?)?;
    let bytes = size_of(storage, &file).await?;
    Ok((file, bytes))
}

/// `spec` is what the copy must be in the end.
pub async fn copy(
    storage: &Storage,
    (source, source_bytes): &(VolumeFile, u64),
    store: &Store,
    path: &str,
    spec: DiskSpec<'_>,
) -> Result<(), Error> {
    let (api, datastore) = (storage.vcenters.api(&store.vcenter)?, &*store.datastore);
    let (from, partial) = ((&*source.store.datastore, &*source.path), &partial_name(path));
    let copy = |spec| {
        api.run_task(
            move |client| async move { client.start_disk_copy(from, (datastore, partial), spec).await },
        )
    };
    let copied = match copy(Some(DiskSpec { bytes: *source_bytes, ..spec })).await {
        // Some vCenters copy only in the default format.
        Err(error) if error.is(FaultKind::NotImplemented) => copy(None).await,
        copied => copied,
    };
    copied.map_err(|error| api.explain(error))?;

    let finishing = async {
        // A guest finds a disk by its UUID, and a copy starts with its original's.
        let uuid = &DiskUuid::random();
        api.session
            .call(|client| async move { client.set_disk_uuid(datastore, partial, uuid).await })
            .await?;
        if spec.bytes > *source_bytes {
            api.run_task(
                |client| async move { client.start_disk_growth(datastore, partial, spec.bytes).await },
            )
            .await?;
        }
        api.run_task(|client| async move { client.start_disk_renaming(datastore, partial, path).await }).await
    };
    // A file has been made, so the caller must come back whatever went wrong.
    finishing.await.map(drop).map_err(|error| Error::unknown(api.explain(error)))
}

/// Those of earlier tries, which may have chosen another datastore. No one was ever given their paths.
pub async fn discard_partial_copies(
    storage: &Storage,
    file_name: &str,
    stores: &[&Store],
) -> Result<(), Error> {
    for store in stores.iter().filter(|store| store.datastore.is_accessible) {
        if let Some(VolumeFile { path, .. }) = &probe_own(storage, store, &partial_name(file_name)).await? {
            let api = storage.vcenters.api(&store.vcenter)?;
            let deletion = api
                .run_task(|client| async move { client.start_disk_deletion(&store.datastore, path).await });
            deletion.await.map_err(|error| Error::unknown(api.explain(error)))?;
        }
    }
    Ok(())
}
