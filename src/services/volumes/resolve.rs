//! Tells which code serves a handle. A path that has a migration record is served by its disk's id.

use super::path::existing::existing_file;
use super::path::protect::entry_unless_base;
use super::storage::Storage;
use crate::actors::operations::Operation;
use crate::error::Error;
use crate::vclib::VolumeId;
use crate::volume::handle::{DiskName, VolumeHandle};
use crate::volume::operation::Step;
use crate::volume::path::DiskPath;
use crate::volume::presence::Presence;
use crate::volume::refusal::Refusal;

pub enum Resolved {
    /// With the ids in those of its migration records whose disks are gone.
    Path(DiskPath, Vec<VolumeId>),
    Disk(DiskName),
    Share,
}

/// For an operation, whose deadline for gathering facts applies. What is in CNS is VMware's while its driver runs.
pub async fn within(
    storage: &Storage,
    operation: &Operation,
    handle: &VolumeHandle,
) -> Result<Resolved, Error> {
    let resolved = operation.plan(Step::Planning, resolve(storage, handle)).await?;
    if operation.kind.changes_something() && !matches!(resolved, Resolved::Path(..)) {
        storage.ensure_sole_driver().await?;
    }
    Ok(resolved)
}

pub async fn resolve(storage: &Storage, handle: &VolumeHandle) -> Result<Resolved, Error> {
    let path = match handle {
        VolumeHandle::Path(path) => path,
        VolumeHandle::Disk(id) => return Ok(Resolved::Disk(DiskName::of(VolumeId::new(id)))),
        VolumeHandle::Share(_) => return Ok(Resolved::Share),
    };
    let mut gone = Vec::new();
    for name in storage.migrated_disks().await?.into_iter().filter(|name| name.is_named_by(handle)) {
        match storage.find_disk(&name).await {
            Presence::Absent => gone.push(name.id),
            // Path volumes go on working without CNS and without its privileges.
            Presence::Unknown(Refusal::Unread(refusal))
                if refusal.is_final() && !is_base(storage, path).await => {}
            Presence::Present(_) | Presence::Unknown(_) => return Ok(Resolved::Disk(name)),
        }
    }
    Ok(Resolved::Path(path.clone(), gone))
}

/// Whether the file is known to lie below snapshots, so that only its disk's id can serve.
async fn is_base(storage: &Storage, path: &DiskPath) -> bool {
    let Ok(file) = existing_file(storage, path).await else { return false };
    entry_unless_base(storage, &file).await.is_err()
}

/// Finding the volume's own lock can take vCenter's help. Without this one, an attachment that waits for that
/// could land after a later detachment has answered.
pub async fn lock_handle(operation: &Operation, handle: &VolumeHandle) -> Result<(), Error> {
    operation.lock(format!("volume {handle}")).await
}
