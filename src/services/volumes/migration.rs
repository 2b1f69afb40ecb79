//! What a migrated in-tree volume needs: its place in CNS, the record by which either driver finds it, and its policy.

use super::path::existing::existing_file;
use super::storage::Storage;
use super::{cns, disk};
use crate::actors::operations::Operation;
use crate::error::Error;
use crate::k8s::cns_records::{self, Migration};
use crate::k8s::{self, ApiError};
use crate::volume::handle::{DiskName, VolumeHandle};
use crate::volume::naming::volume_name_in;
use crate::volume::operation::Step;
use crate::volume::parameters::Parameters;
use crate::volume::path::DiskPath;
use crate::volume::refusal::Refusal;

/// From then on the volume is served by its id. None of this can be undone, and all of it may be repeated.
pub async fn register(storage: &Storage, operation: &Operation, path: &DiskPath) -> Result<DiskName, Error> {
    operation.enter(Step::Registering).await?;
    // Without its record the registration would serve nothing, and it cannot be undone.
    cns_records::dry_run_migration(storage.kube()?, path.to_string()).await.map_err(explain)?;
    let file = existing_file(storage, path).await?;
    let id = disk::register::file(storage, &file, None).await?;
    let (handle, records) = (VolumeHandle::Path(path.clone()), storage.records().await?);
    let spelling =
        records.into_iter().find(|record| record.handle.is_spelt_like(&handle)).map(|it| it.volume_id);
    let record = Migration { id: id.clone(), path: spelling.unwrap_or_else(|| path.to_string()) };
    cns_records::write_migration(storage.kube()?, &record).await.map_err(explain)?;
    let stored = storage.migrated_disks().await?.into_iter().find(|name| name.id == id);
    match stored.and_then(|name| name.old_path).filter(|stored| !stored.is_spelt_like(path)) {
        Some(other) => Err(Refusal::OtherMigration { id: id.to_string(), path: other.to_string() }.into()),
        None => Ok(DiskName { id, old_path: Some(path.clone()) }),
    }
}

fn explain(error: ApiError) -> Error {
    cns::records::explain("the volume's CnsVSphereVolumeMigration", &error)
}

/// For a call that has done its own work. The next attach tries again.
pub async fn register_or_warn(storage: &Storage, operation: &Operation, path: &DiskPath) {
    if let Err(error) = register(storage, operation, path).await {
        tracing::warn!("the volume works by its path, but is not in CNS yet: {error}");
    }
}

/// A provisioned disk's file is named after its PersistentVolume, so this takes no listing.
pub async fn policy_of_class(storage: &Storage, volume: &VolumeHandle) -> Result<Option<String>, Error> {
    let pv = volume.as_path().and_then(|path| volume_name_in(path.file_name()));
    let Some((kube, pv)) = storage.kube.as_ref().zip(pv) else { return Ok(None) };
    let parameters = k8s::volumes::class_parameters(kube, pv, volume).await?;
    Ok(Parameters::parse(&parameters).ok().and_then(|parameters| parameters.policy))
}
