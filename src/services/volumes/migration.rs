//! Makes a path volume known to CNS, and writes the record by which either driver then finds it.

use super::path::existing::existing_file;
use super::storage::Storage;
use super::{cns, disk};
use crate::actors::operations::Operation;
use crate::error::Error;
use crate::k8s::cns_records::{self, Migration};
use crate::volume::handle::{DiskName, VolumeHandle};
use crate::volume::operation::Step;
use crate::volume::path::DiskPath;

/// From then on the volume is served by its id. None of this can be undone, and all of it may be repeated.
pub async fn register(storage: &Storage, operation: &Operation, path: &DiskPath) -> Result<DiskName, Error> {
    operation.enter(Step::Registering).await?;
    let file = existing_file(storage, path).await?;
    let id = disk::register::file(storage, &file, None).await?;
    let (handle, records) = (VolumeHandle::Path(path.clone()), storage.records().await?);
    let spelling =
        records.into_iter().find(|record| record.handle.is_spelt_like(&handle)).map(|it| it.volume_id);
    let record = Migration { id: id.clone(), path: spelling.unwrap_or_else(|| path.to_string()) };
    let written = cns_records::write_migration(storage.kube()?, &record).await;
    written.map_err(|error| cns::records::explain("the volume's CnsVSphereVolumeMigration", &error))?;
    Ok(DiskName { id, old_path: Some(path.clone()) })
}

/// For a call that has done its own work. The next attach tries again.
pub async fn register_or_warn(storage: &Storage, operation: &Operation, path: &DiskPath) {
    if let Err(error) = register(storage, operation, path).await {
        tracing::warn!("the volume works by its path, but is not in CNS yet: {error}");
    }
}
