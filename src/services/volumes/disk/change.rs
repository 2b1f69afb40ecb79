//! Deletes, grows and protects a First Class Disk.

use super::guard::Guard;
use super::{register, snapshots};
use crate::actors::operations::Operation;
use crate::actors::volume_map::Note;
use crate::error::Error;
use crate::services::volumes::cns::attempt::may_be_running;
use crate::services::volumes::holders::Scope;
use crate::services::volumes::storage::Storage;
use crate::vclib::{DiskSnapshot, FaultKind, VolumeId, unless};
use crate::volume::creations::Edit;
use crate::volume::handle::DiskName;
use crate::volume::identity::Identity;
use crate::volume::located::LocatedDisk;
use crate::volume::naming::{clone_of, cns_key};
use crate::volume::operation::Step;
use crate::volume::outcome::Effect;
use crate::volume::plan::cns::change::ChangeFacts;
use crate::volume::plan::guard::Caller;
use crate::volume::plan::reconfigure::{DesiredState, DiskChange, Route};
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

pub async fn delete(
    storage: &Storage,
    operation: &Operation,
    name: &DiskName,
    caller: Caller,
) -> Result<Effect, Error> {
    let planned = operation.plan(Step::Planning, plan_deletion(storage, operation, name, caller)).await?;
    if let Some((disk, leftovers)) = &planned {
        remove_leftovers(storage, operation, disk, leftovers).await?;
        operation.enter(Step::DeletingDisk).await?;
        let deleted = storage.metrics.api_requests.time("DeleteVolume", erase(storage, name, disk)).await;
        storage.note(Note::FilesChanged).await?;
        deleted?;
        tracing::info!("deleted {name}");
        // An entry that outlived its disk would only hold a new volume of that name to this datastore.
        if let Err(error) = storage.edit_creation(&cns_key(&disk.entry.name), Edit::Forget).await {
            tracing::debug!("{error}");
        }
    }
    storage.remove_records(&name.id).await?;
    Ok(if planned.is_some() { Effect::Changed } else { Effect::NothingToDo })
}

pub async fn dry_run_deletion(
    storage: &Storage,
    operation: &Operation,
    name: &DiskName,
    caller: Caller,
) -> Result<Vec<String>, Error> {
    let planned = operation.plan(Step::Planning, plan_deletion(storage, operation, name, caller)).await?;
    Ok(Vec::from_iter(
        planned.map(|(disk, _)| format!("delete {name}, which is {}, for good", disk.entry.file)),
    ))
}

/// `None` if the disk is gone already.
async fn plan_deletion(
    storage: &Storage,
    operation: &Operation,
    name: &DiskName,
    caller: Caller,
) -> Result<Option<(LocatedDisk, Vec<DiskSnapshot>)>, Error> {
    let Some(disk) = storage.lock_and_find(operation, name).await? else { return Ok(None) };
    disk.is_registered()?;
    // This refusal comes first, since the one about holders would advise a detach.
    if caller != Caller::Forced {
        Guard::gather(storage, &disk.store.vcenter, &disk.identity, caller)
            .await?
            .facts()
            .allow_deletion(caller)?;
    }
    let leftovers = gather(storage, &disk).await?.allow_deletion(&disk)?.to_vec();
    Ok(Some((disk, leftovers)))
}

/// CNS reports success for a disk that it has forgotten, and leaves the disk. So the catalogue has the last word.
async fn erase(storage: &Storage, name: &DiskName, disk: &LocatedDisk) -> Result<(), Error> {
    let (api, id) = (storage.vcenters.api(&disk.store.vcenter)?, disk.id());
    let mut is_confirmed = false;
    if disk.is_registered()? {
        let deletion = api.run_cns_task(|client| async move { client.start_cns_deletion(id).await });
        is_confirmed =
            unless(FaultKind::NotFound, deletion.await).map_err(|error| api.explain(error))?.is_some();
    }
    if storage.read_entry(&disk.store, id).await.map_err(Error::not_final)?.is_some() {
        let deletion = api.run_task(|client| async move {
            client.start_first_class_deletion(&disk.store.datastore, id).await
        });
        is_confirmed |=
            unless(FaultKind::NotFound, deletion.await).map_err(|error| api.explain(error))?.is_some();
    }
    if is_confirmed || storage.find_disk(name).await.known()?.is_none() {
        return Ok(());
    }
    Err(Error::Unknown(format!("{name} was moved while it was being deleted")))
}

/// Returns the disk's size.
pub async fn grow(
    storage: &Storage,
    operation: &Operation,
    name: &DiskName,
    bytes: u64,
) -> Result<u64, Error> {
    let planning = async {
        let disk =
            storage.lock_and_find(operation, name).await?.ok_or_else(|| Refusal::NoDisk(name.to_string()))?;
        let facts = if disk.entry.bytes < bytes { Some(gather(storage, &disk).await?) } else { None };
        Ok((disk, facts))
    };
    let (disk, facts) = operation.plan(Step::Planning, planning).await?;
    let Some(facts) = facts else { return Ok(disk.entry.bytes) };
    let (leftovers, vm) = facts.allow_growth(&disk)?;
    remove_leftovers(storage, operation, &disk, leftovers).await?;
    operation.enter(Step::GrowingDisk).await?;
    register::ensure(storage, &disk).await?;
    let Some(vm) = vm else { return grow_detached(storage, &disk.store, disk.id(), bytes).await };
    // The disk has no snapshots of its own by now, so any parent is the VM's.
    let volume = Identity { own_parents: 0, ..disk.identity.clone() };
    let hardware = storage
        .change_disk(vm, DiskChange { volume, desired: DesiredState::Size(bytes) }, Route::Cns)
        .await?;
    Ok(disk.identity.find(&hardware.disks).map_or(bytes, |device| device.bytes))
}

/// For a disk that CNS has and no VM. Returns its size as read afterwards.
pub async fn grow_detached(
    storage: &Storage,
    store: &Store,
    id: &VolumeId,
    bytes: u64,
) -> Result<u64, Error> {
    let api = storage.vcenters.api(&store.vcenter)?;
    let growth = api.run_cns_task(|client| async move { client.start_cns_growth(id, bytes).await }).await;
    match storage.read_entry(store, id).await.map_err(Error::not_final)? {
        Some(entry) if entry.bytes >= bytes => Ok(entry.bytes),
        _ => Err(growth.map_or_else(
            |error| api.explain(error),
            |_| Error::Unknown(format!("{id} does not show its new size")),
        )),
    }
}

pub async fn protect(storage: &Storage, operation: &Operation, name: &DiskName) -> Result<(), Error> {
    let disk = operation.plan(Step::Planning, storage.lock_and_find(operation, name)).await?;
    let disk = disk.ok_or_else(|| Refusal::NoDisk(name.to_string()))?;
    operation.enter(Step::ProtectingDisk).await?;
    register::protect(storage, &disk.store, &disk.entry).await
}

async fn gather(storage: &Storage, disk: &LocatedDisk) -> Result<ChangeFacts, Error> {
    let (holders, snapshots) = tokio::try_join!(
        storage.holders_of(disk, Scope::AllVms),
        storage.snapshots_of(&disk.store, disk.id())
    )?;
    let mut running_clones = Vec::new();
    for snapshot in &snapshots {
        if let Some(clone) = clone_of(&snapshot.description)
            && may_be_running(storage, &cns_key(clone), snapshot.taken_at).await?
        {
            running_clones.push(clone.to_owned());
        }
    }
    Ok(ChangeFacts { holders, snapshots, running_clones })
}

async fn remove_leftovers(
    storage: &Storage,
    operation: &Operation,
    disk: &LocatedDisk,
    leftovers: &[DiskSnapshot],
) -> Result<(), Error> {
    for snapshot in leftovers {
        operation.enter(Step::DeletingSnapshot).await?;
        snapshots::remove(storage, disk, snapshot).await?;
    }
    Ok(())
}
