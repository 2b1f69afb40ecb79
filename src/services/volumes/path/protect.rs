//! Protects disks from the deletion of the VM that they are attached to, which otherwise deletes them.

use super::zones::existing_file;
use crate::actors::operations::Operation;
use crate::error::Error;
use crate::services::volumes::storage::Storage;
use crate::volume::operation::Step;
use crate::volume::path::DiskPath;
use crate::volume::store::Store;

pub async fn run(storage: &Storage, operation: &Operation, path: &DiskPath) -> Result<(), Error> {
    let (file, _) = operation.plan(Step::Planning, existing_file(storage, path)).await?;
    operation.enter(Step::ProtectingDisk).await?;
    protect(storage, &file.store, &file.path).await?.map_or(Ok(()), |risk| Err(Error::Refused(risk)))
}

pub async fn dry_run(
    storage: &Storage,
    operation: &Operation,
    path: &DiskPath,
) -> Result<Vec<String>, Error> {
    let (file, _) = operation.plan(Step::Planning, existing_file(storage, path)).await?;
    Ok(vec![format!("register {} as a First Class Disk that outlives any VM", file.full_path())])
}

/// Returns what is at risk if it cannot be done. An error means that it is worth another try.
pub async fn protect(storage: &Storage, store: &Store, path: &str) -> Result<Option<String>, Error> {
    let (api, datastore) = (storage.vcenters.api(&store.vcenter)?, &*store.datastore);
    let protected = api.session.call(|client| async move {
        if !client.has_first_class_disks() {
            return Ok(false);
        }
        client
            .keep_after_vm_deletion(datastore, &client.register_disk(datastore, path).await?)
            .await
            .map(|()| true)
    });
    let why = match protected.await {
        Ok(true) => return Ok(None),
        Ok(false) => "that needs vCenter 6.7 or later".to_owned(),
        Err(refusal) if refusal.is_refusal() => api.explain(refusal).to_string(),
        Err(error) => return Err(api.explain(error)),
    };
    Ok(Some(format!(
        "{} is not protected ({why}): deleting a Node's VM while it is attached deletes it too. Drain a Node \
             and wait for its volumes to detach before you delete its VM",
        datastore.path_of(path)
    )))
}
