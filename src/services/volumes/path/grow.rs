//! Grows a disk, attached or not.

use super::browse::size_of;
use super::holders::{self, Scope};
use super::open::Resolver;
use crate::actors::operations::Operation;
use crate::actors::vcenter::cache::Freshness;
use crate::actors::volume_map::Note;
use crate::error::Error;
use crate::services::volumes::storage::Storage;
use crate::services::volumes::topology::DatastoreList;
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
    let (volume, plan) = operation.plan(Step::Planning, plan(storage, operation, path)).await?;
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
    let DatastoreList { stores, unread } = storage.datastores(Freshness::now()).await?;
    let mut resolver = Resolver::new(storage, &stores).despite(&unread);
    let mut volume = resolver.lock_and_open(operation, path).await?;
    let holders = holders::find(&mut resolver, &mut volume, Scope::AllVms).await?;
    let plan = grow::plan(&volume, &holders)?;
    Ok((volume.identity, plan))
}

async fn grow_file(storage: &Storage, file: &VolumeFile, bytes: u64) -> Result<u64, Error> {
    let (api, present) = (storage.vcenters.api(&file.store.vcenter)?, size_of(storage, file).await?);
    if present < bytes {
        let task = api.run_task(|client| async move {
            client.start_disk_growth(&file.store.datastore, &file.path, bytes).await
        });
        task.await.map_err(|error| api.explain(error))?;
    }
    Ok(present.max(bytes))
}
