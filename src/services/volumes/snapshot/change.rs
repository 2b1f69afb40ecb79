//! Creates and deletes snapshots. One name gives one snapshot, on any replica.

use crate::actors::operations::Operation;
use crate::error::Error;
use crate::services::volumes::cns::attempt::Attempt;
use crate::services::volumes::disk::snapshots;
use crate::services::volumes::holders::Scope;
use crate::services::volumes::resolve::{self, Resolved};
use crate::services::volumes::storage::Storage;
use crate::services::volumes::{migration, path};
use crate::vclib::{DiskSnapshot, VolumeId};
use crate::volume::handle::{DiskName, SnapshotHandle, VolumeHandle};
use crate::volume::located::LocatedDisk;
use crate::volume::naming::{snapshot_description, snapshot_key};
use crate::volume::operation::Step;
use crate::volume::outcome::Snapshot;
use crate::volume::path::DiskPath;
use crate::volume::plan::cns::snapshot::{self, SnapshotPlan, described, require_dependent};
use crate::volume::refusal::Refusal;

pub async fn create(
    storage: &Storage,
    operation: &Operation,
    name: &str,
    source: &VolumeHandle,
) -> Result<Snapshot, Error> {
    let attempt = Attempt::begin(storage, operation, snapshot_key(name)).await?;
    let volume = match resolve::within(storage, operation, source).await? {
        Resolved::Disk(volume) => volume,
        Resolved::Path(path, _) => {
            operation.plan(Step::Planning, require_unused(&attempt, name, None)).await?;
            register(storage, operation, &path).await?
        }
        Resolved::Share => return Err(Refusal::NotForShares("have snapshots").into()),
    };
    let description = snapshot_description(name, &volume.id);
    let (disk, plan, unrecorded) =
        operation.plan(Step::Planning, plan(&attempt, name, &volume, &description)).await?;
    let snapshot = match plan {
        SnapshotPlan::Adopt(snapshot) => snapshot,
        SnapshotPlan::Take => {
            operation.enter(Step::TakingSnapshot).await?;
            if let Some(unrecorded) = unrecorded {
                snapshots::remove(storage, &disk, &unrecorded).await.map_err(Error::not_final)?;
            }
            attempt.make(&disk.store, Some(disk.id()), snapshots::take(storage, &disk, &description)).await?
        }
    };
    attempt.finish(&disk.store, disk.id()).await?;
    Ok(Snapshot::new(snapshot, source.to_string(), disk.entry.bytes))
}

/// Also returns the snapshot that an interrupted try has left on the disk and not in CNS, which must go first.
async fn plan(
    attempt: &Attempt<'_>,
    name: &str,
    volume: &DiskName,
    description: &str,
) -> Result<(LocatedDisk, SnapshotPlan, Option<DiskSnapshot>), Error> {
    let storage = attempt.storage;
    require_unused(attempt, name, Some(&volume.id)).await?;
    let disk =
        storage.lock_and_find(attempt.operation, volume).await.map_err(|error| attempt.qualify(error))?;
    let disk = disk.ok_or_else(|| Refusal::NoDisk(volume.to_string()))?;
    attempt
        .await_earlier_tasks(description, &[disk.store.vcenter.clone()].into(), &["createsnapshot"])
        .await?;
    let existing = storage.snapshots_of(&disk.store, disk.id()).await.map_err(Error::not_final)?;
    let limits = &storage.vcenters.config().cns.snapshot_limits;
    let plan = snapshot::plan(&disk.identity, description, &existing, limits.on(&disk.store.datastore.url));
    match plan.map_err(|refusal| limits.fault.clone().map_or(refusal.into(), Error::Blocked))? {
        // Only after our own interrupted try is it sure that nobody has been given the snapshot.
        SnapshotPlan::Adopt(found) if attempt.was_interrupted() => {
            let in_cns = storage
                .snapshots_in_cns(&disk.store.vcenter, Some(disk.id()))
                .await
                .map_err(Error::not_final)?;
            Ok(match in_cns.iter().any(|snapshot| snapshot.id == found.id) {
                true => (disk, SnapshotPlan::Adopt(found), None),
                false => (disk, SnapshotPlan::Take, Some(found)),
            })
        }
        SnapshotPlan::Take if volume.old_path.is_some() => {
            require_dependent(&disk.identity, &storage.holders_of(&disk, Scope::Nodes).await?)?;
            Ok((disk, SnapshotPlan::Take, None))
        }
        plan => Ok((disk, plan, None)),
    }
}

/// Fails if a volume other than `volume` has a snapshot of this name.
async fn require_unused(attempt: &Attempt<'_>, name: &str, volume: Option<&VolumeId>) -> Result<(), Error> {
    let Some(other) = attempt.earlier_volume().filter(|other| Some(other) != volume) else { return Ok(()) };
    let Some(other) = attempt.storage.find_disk(&DiskName::of(other)).await.known()? else { return Ok(()) };
    let existing = attempt.storage.snapshots_of(&other.store, other.id()).await?;
    match described(&existing, &snapshot_description(name, other.id())) {
        Some(_) => Err(Error::AlreadyExists(format!(
            "the snapshot {name} exists already, of the volume {}",
            other.id()
        ))),
        None => Ok(()),
    }
}

/// Nothing is registered unless the snapshot can follow.
async fn register(storage: &Storage, operation: &Operation, path: &DiskPath) -> Result<DiskName, Error> {
    let checks = async {
        let (volume, holders) = path::existing::lock_and_find_holders(storage, operation, path).await?;
        require_dependent(&volume.identity, &holders)?;
        let store = volume.existing_file()?.store;
        snapshot::plan(
            &volume.identity,
            "",
            &[],
            storage.vcenters.config().cns.snapshot_limits.on(&store.datastore.url),
        )?;
        let api = storage.vcenters.api(&store.vcenter)?;
        api.call(|client| async move { client.require_cns().await }).await?;
        storage.cns_owner().await
    };
    operation.plan(Step::Planning, checks).await?;
    migration::register(storage, operation, path).await
}

/// A snapshot that is gone already, with its volume or alone, is no error.
pub async fn delete(storage: &Storage, operation: &Operation, handle: &SnapshotHandle) -> Result<(), Error> {
    storage.ensure_sole_driver().await?;
    let planning = async {
        let Some(volume) = handle.disk_id().map(DiskName::of) else { return Ok(None) };
        let Some(disk) = storage.lock_and_find(operation, &volume).await? else { return Ok(None) };
        let snapshot =
            storage.snapshots_of(&disk.store, disk.id()).await?.into_iter().find(|it| handle.is(it));
        Ok(snapshot.map(|snapshot| (disk, snapshot)))
    };
    let Some((disk, snapshot)) = operation.plan(Step::Planning, planning).await? else { return Ok(()) };
    operation.enter(Step::DeletingSnapshot).await?;
    snapshots::remove(storage, &disk, &snapshot).await
}
