//! Makes a new disk as a copy of a detached one.
//!
//! The copy gets its final name last, so a file of that name holds all of the data.

use super::browse::size_of;
use super::existing::existing_file;
use super::holders;
use super::open::Resolver;
use crate::actors::operations::Operation;
use crate::error::Error;
use crate::node::notice::Notice;
use crate::services::volumes::holders::Scope;
use crate::services::volumes::storage::Storage;
use crate::vclib::{DiskFormat, DiskSpec, DiskUuid, FaultKind, Profile};
use crate::volume::located::VolumeFile;
use crate::volume::naming::partial_name;
use crate::volume::path::DiskPath;
use crate::volume::placement::StorageTopology;
use crate::volume::plan::clone;
use crate::volume::store::Store;

/// The file to copy, and its size. No VM has it, and this process gives it to none until the operation ends.
pub async fn open_source(
    storage: &Storage,
    operation: &Operation,
    path: &DiskPath,
    topology: &StorageTopology,
) -> Result<(VolumeFile, u64), Error> {
    let mut resolver = Resolver::new(storage, &topology.stores).despite(&topology.unread);
    let mut volume = resolver.lock_and_open(operation, path).await?;
    let holders = holders::find(&mut resolver, &mut volume, Scope::AllVms).await?;
    let file = clone::source(&volume, &holders)?;
    let bytes = size_of(storage, &file).await?;
    Ok((file, bytes))
}

/// `spec` is what the copy should be in the end. The notice says what of that vCenter could not do.
pub async fn copy(
    storage: &Storage,
    (source, source_bytes): &(VolumeFile, u64),
    store: &Store,
    path: &str,
    spec: DiskSpec<'_>,
) -> Result<Option<Notice>, Error> {
    let (api, datastore) = (storage.vcenters.api(&store.vcenter)?, &*store.datastore);
    let (from, partial) = ((&*source.store.datastore, &*source.path), &partial_name(path));
    let copy = |spec| {
        api.run_task(
            move |client| async move { client.start_disk_copy(from, (datastore, partial), spec).await },
        )
    };
    let copied = match copy(Some(DiskSpec { bytes: *source_bytes, ..spec })).await {
        // vCenter 7.0, and probably later ones, take no spec for a copy.
        Err(error) if error.is(FaultKind::NotImplemented) => copy(None).await.map(|_| shortfall(spec)),
        copied => copied.map(|_| None),
    };
    let shortfall = copied.map_err(|error| match error.is(FaultKind::FileAlreadyExists) {
        true => Error::Unknown(format!("{} is being made by an earlier try", datastore.path_of(partial))),
        // Each sidecar elects its own leader, and vSphere's lock is what keeps the copy from being torn.
        false if error.is(FaultKind::FileLocked) => Error::Blocked(format!(
            "{} has just been attached, and only a detached disk is cloned: {}",
            source.full_path(),
            api.explain(error)
        )),
        false => api.explain(error),
    })?;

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
    finishing.await.map_err(|error| Error::unknown(api.explain(error)))?;
    let explain = |what| {
        format!(
            "{} {what}, because this vCenter copies disks only in its default format",
            datastore.path_of(path)
        )
    };
    Ok(shortfall.map(|what| Notice::warning("CloneNotAsRequested", explain(what))))
}

/// For a copy that has its final name and has not been handed over. One try's rename can arrive late, and then give
/// that name to the next try's copy before that has its own UUID and its full size.
pub async fn complete(
    storage: &Storage,
    source: &DiskPath,
    copy: &VolumeFile,
    bytes: u64,
) -> Result<(), Error> {
    let (api, datastore, path) =
        (storage.vcenters.api(&copy.store.vcenter)?, &*copy.store.datastore, &*copy.path);
    let is_twin = match existing_file(storage, source).await {
        Err(Error::NotFound(_)) => false,
        source => source?.uuid == copy.uuid,
    };
    if is_twin {
        let uuid = &DiskUuid::random();
        api.call(|client| async move { client.set_disk_uuid(datastore, path, uuid).await }).await?;
    }
    if size_of(storage, copy).await? < bytes {
        let growth =
            api.run_task(|client| async move { client.start_disk_growth(datastore, path, bytes).await });
        growth.await.map_err(|error| api.explain(error))?;
    }
    Ok(())
}

/// What a copy without a spec lacks.
fn shortfall(spec: DiskSpec<'_>) -> Option<String> {
    let format = match spec.format {
        DiskFormat::Thin => Some("is thick and not thin"),
        DiskFormat::ZeroedThick => None,
        DiskFormat::EagerZeroedThick => Some("is not zeroed eagerly"),
    };
    let policy = spec.profile.map(|profile| match profile {
        Profile::Id(_) => "gets its storage policy only at its first attach",
        Profile::Inline(_) => "lacks its class's vSAN capabilities",
    });
    format.into_iter().chain(policy).map(str::to_owned).reduce(|all, next| format!("{all}, and {next}"))
}

/// Deletes a copy that an earlier try did not finish. No one was ever given its path.
pub async fn discard(storage: &Storage, VolumeFile { store, path, .. }: &VolumeFile) -> Result<(), Error> {
    let api = storage.vcenters.api(&store.vcenter)?;
    let deletion =
        api.run_task(|client| async move { client.start_disk_deletion(&store.datastore, path).await });
    deletion.await.map_err(|error| Error::unknown(api.explain(error)))?;
    tracing::info!("deleted the unfinished copy {}", store.datastore.path_of(path));
    Ok(())
}
