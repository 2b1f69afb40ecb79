//! Gathers all that is known of one disk, for the operations that treat both kinds of handle alike.

use super::holders::Scope;
use super::path;
use super::resolve::{self, Resolved};
use super::storage::Storage;
use crate::actors::operations::Operation;
use crate::error::Error;
use crate::volume::examined::ExaminedDisk;
use crate::volume::handle::{DiskName, VolumeHandle};
use crate::volume::located::VolumeFile;
use crate::volume::operation::Step;
use crate::volume::presence::Presence;
use crate::volume::refusal::Refusal;

/// It takes the volume's lock. `purpose` completes "a file share cannot".
pub async fn run(
    storage: &Storage,
    operation: &Operation,
    handle: &VolumeHandle,
    purpose: &'static str,
) -> Result<ExaminedDisk, Error> {
    match resolve::within(storage, operation, handle).await? {
        Resolved::Path(path, _) => {
            operation.plan(Step::Planning, path::examine::run(storage, operation, &path)).await
        }
        Resolved::Disk(name) => operation.plan(Step::Planning, by_id(storage, operation, name)).await,
        Resolved::Share => Err(Refusal::NotForShares(purpose).into()),
    }
}

async fn by_id(storage: &Storage, operation: &Operation, mut name: DiskName) -> Result<ExaminedDisk, Error> {
    // The caller may name by its id a disk that a migrated PersistentVolume names by a path.
    if name.old_path.is_none() {
        name = storage.migrated_disks().await?.into_iter().find(|it| it.id == name.id).unwrap_or(name);
    }
    let disk =
        storage.lock_and_find(operation, &name).await?.ok_or_else(|| Refusal::NoDisk(name.to_string()))?;
    let (holders, records) = (storage.holders_of(&disk, Scope::AllVms).await, storage.records().await?);

    let (store, base) = (&disk.store, &disk.identity.aliases.last().unwrap_or(&disk.identity.path).file);
    let uuid = match holders.as_deref() {
        Ok([holder, ..]) => holder.disk.uuid.clone(),
        _ => {
            let api = storage.vcenters.api(&store.vcenter)?;
            api.call(|client| async move { client.disk_uuid(&store.datastore, base).await })
                .await
                .unwrap_or_default()
        }
    };
    let in_cns = match disk.policy_id() {
        Some(id) => storage.policy_name(&store.vcenter, id).await?,
        None => None,
    };
    let examined = ExaminedDisk {
        identity: disk.identity.clone(),
        file: VolumeFile { store: store.clone(), path: base.clone(), uuid },
        bytes: disk.entry.bytes,
        entry: Presence::Present(disk.entry.clone()),
        policy: in_cns,
        by_id: Some(disk),
        holders,
        records: Vec::new(),
        other_records: Vec::new(),
    };
    Ok(examined.with_records(records))
}
