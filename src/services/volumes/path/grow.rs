//! Grows a disk, attached or not.

use super::browse::size_of;
use super::existing::lock_and_find_holders;
use super::protect::entry_unless_base;
use crate::actors::operations::Operation;
use crate::actors::volume_map::Note;
use crate::error::Error;
use crate::services::volumes::storage::Storage;
use crate::volume::identity::Identity;
use crate::volume::located::VolumeFile;
use crate::volume::operation::Step;
use crate::volume::path::DiskPath;
use crate::volume::plan::grow::{self, GrowPlan};
use crate::volume::plan::reconfigure::{DesiredState, DiskChange};

/// Returns the disk's size.
pub async fn run(
    storage: &Storage,
    operation: &Operation,
    path: &DiskPath,
    bytes: u64,
) -> Result<u64, Error> {
    let planned = operation.plan(Step::Planning, plan(storage, operation, path)).await?;
    let was_detached = matches!(planned.1, GrowPlan::AsFile(_));
    match carry_out(storage, operation, planned, bytes).await {
        // Each sidecar elects its own leader, so another replica may have attached the disk since it was looked at.
        Err(locked @ Error::Blocked(_)) if was_detached => {
            match operation.plan(Step::Planning, plan(storage, operation, path)).await? {
                (_, GrowPlan::AsFile(_)) => Err(locked),
                attached => carry_out(storage, operation, attached, bytes).await,
            }
        }
        grown => grown,
    }
}

async fn carry_out(
    storage: &Storage,
    operation: &Operation,
    (volume, plan): (Identity, GrowPlan),
    bytes: u64,
) -> Result<u64, Error> {
    operation.enter(Step::GrowingDisk).await?;
    let size = match plan {
        GrowPlan::ThroughVm(vm) => {
            let change = DiskChange { volume: volume.clone(), desired: DesiredState::Size(bytes) };
            volume.find(&storage.reconfigure(&vm, change).await?.disks).map_or(bytes, |disk| disk.bytes)
        }
        GrowPlan::AsFile(file) => grow_file(storage, &file, bytes).await?,
    };
    storage.note(Note::FilesChanged).await?;
    Ok(size)
}

async fn plan(
    storage: &Storage,
    operation: &Operation,
    path: &DiskPath,
) -> Result<(Identity, GrowPlan), Error> {
    let (volume, holders) = lock_and_find_holders(storage, operation, path).await?;
    let plan = grow::plan(&volume, &holders)?;
    Ok((volume.identity, plan))
}

async fn grow_file(storage: &Storage, file: &VolumeFile, bytes: u64) -> Result<u64, Error> {
    let (api, present) = (storage.vcenters.api(&file.store.vcenter)?, size_of(storage, file).await?);
    if present < bytes {
        entry_unless_base(storage, file).await?;
        let task = api.run_task(|client| async move {
            client.start_disk_growth(&file.store.datastore, &file.path, bytes).await
        });
        task.await.map_err(|error| api.explain(error))?;
    }
    Ok(present.max(bytes))
}
