//! Protects disks from the deletion of the VM that they are attached to, which otherwise deletes them.

use super::open::Resolver;
use crate::actors::operations::Operation;
use crate::actors::vcenter::cache::Freshness;
use crate::actors::volume_map::{GetProtection, Note};
use crate::error::Error;
use crate::services::volumes::storage::Storage;
use crate::services::volumes::topology::DatastoreList;
use crate::vclib::{self, FirstClassDisk};
use crate::volume::located::VolumeFile;
use crate::volume::operation::Step;
use crate::volume::path::DiskPath;

pub async fn run(storage: &Storage, operation: &Operation, path: &DiskPath) -> Result<(), Error> {
    let file = operation.plan(Step::Planning, plan(storage, operation, path)).await?;
    protect(storage, operation, &file).await?.map_or(Ok(()), |risk| Err(Error::Refused(risk)))
}

pub async fn dry_run(
    storage: &Storage,
    operation: &Operation,
    path: &DiskPath,
) -> Result<Vec<String>, Error> {
    let file = operation.plan(Step::Planning, plan(storage, operation, path)).await?;
    Ok(if is_needed(storage, &file).await? { vec![describe(&file)] } else { Vec::new() })
}

pub fn describe(file: &VolumeFile) -> String {
    format!("register {} as a First Class Disk that outlives any VM", file.full_path())
}

async fn plan(storage: &Storage, operation: &Operation, path: &DiskPath) -> Result<VolumeFile, Error> {
    let DatastoreList { stores, unread } = storage.datastores(Freshness::now()).await?;
    Ok(Resolver::new(storage, &stores)
        .despite(&unread)
        .lock_and_open(operation, path)
        .await?
        .existing_file()?)
}

/// False if the disk is protected, or its class has opted out. A look that fails counts as true, since
/// protecting twice does no harm.
pub async fn is_needed(storage: &Storage, file: &VolumeFile) -> Result<bool, Error> {
    if storage.volume_map.ask(GetProtection(file.url())).await? {
        return Ok(false);
    }
    let is_protected = entry_unless_base(storage, file).await?.is_some_and(|entry| entry.outlives_its_vm);
    if is_protected {
        storage.note(Note::Protected(file.url())).await?;
    }
    Ok(!is_protected)
}

/// Fails for the base of a disk with snapshots, which any write would ruin. An older role may not be able to look,
/// so any other failure gives `None`.
pub async fn entry_unless_base(
    storage: &Storage,
    file: &VolumeFile,
) -> Result<Option<FirstClassDisk>, Error> {
    let api = storage.vcenters.api(&file.store.vcenter)?;
    let look = api
        .session
        .call(|client| async move { client.registration(&file.store.datastore, &file.path).await });
    match look.await {
        Err(base @ vclib::Error::SnapshotBase { .. }) => Err(api.explain(base)),
        entry => Ok(entry.ok().flatten()),
    }
}

/// Returns what is at risk if vCenter refuses for good. An error means that it is worth another try.
pub async fn protect(
    storage: &Storage,
    operation: &Operation,
    file: &VolumeFile,
) -> Result<Option<String>, Error> {
    operation.enter(Step::ProtectingDisk).await?;
    let (api, datastore) = (storage.vcenters.api(&file.store.vcenter)?, &*file.store.datastore);
    let protected = api.session.call(|client| async move {
        if !client.has_first_class_disks() {
            return Ok(false);
        }
        let id = client.register_disk(datastore, &file.path).await?;
        client.keep_after_vm_deletion(datastore, &id).await.map(|()| true)
    });
    let why = match protected.await {
        Ok(true) => return storage.note(Note::Protected(file.url())).await.map(|()| None),
        Ok(false) => "that needs vCenter 6.7 or later".to_owned(),
        Err(base @ vclib::Error::SnapshotBase { .. }) => return Err(api.explain(base)),
        Err(refusal) if refusal.is_refusal() => api.explain(refusal).to_string(),
        Err(error) => {
            let why = api.explain(error);
            return Err(Error::Unknown(format!("{} could not be protected yet: {why}", file.full_path())));
        }
    };
    Ok(Some(format!(
        "{} is not protected ({why}): deleting a Node's VM while it is attached deletes it too. Drain a Node \
         and wait for its volumes to detach before you delete its VM",
        file.full_path()
    )))
}
