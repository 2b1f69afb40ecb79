//! Protects disks from the deletion of the VM that they are attached to, which otherwise deletes them.

use super::resolve::File;
use crate::actors::Site;
use crate::provider::{Error, Provider};
use crate::vclib::{self, FaultKind, unless};
use crate::volume::placement::Store;

impl Provider {
    /// Makes the disk a First Class Disk that outlives any VM. This cannot be undone, and may be repeated.
    pub async fn protect_volume(&self, path: &str) -> Result<(), Error> {
        let (file, _) = self.existing_file(path).await?;
        self.protect(&file.store, &file.path).await?.map_or(Ok(()), |risk| Err(Error::Refused(risk)))
    }

    /// Returns what is at risk if it cannot be done. An error means that it is worth another try.
    pub(super) async fn protect(&self, store: &Store, path: &str) -> Result<Option<String>, Error> {
        let (site, datastore) = (self.site(&store.vcenter)?, &*store.datastore);
        let protected = site.session.call(|client| async move {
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
            Err(refusal) if refusal.is_refusal() => site.explain(refusal).to_string(),
            Err(error) => return Err(site.explain(error)),
        };
        Ok(Some(format!(
            "{} is not protected ({why}): deleting a Node's VM while it is attached deletes it too. Drain a Node \
             and wait for its volumes to detach before you delete its VM",
            datastore.path_of(path)
        )))
    }
}

/// Deletes a disk, through the catalogue where there is one, so that no stale entry stays in it.
pub(super) async fn erase(site: &Site, file: &File) -> vclib::Result<()> {
    let (datastore, path) = (&*file.store.datastore, &file.path);
    // Only registering tells whether a disk is registered. For one about to be deleted that does no harm.
    let id = site.session.call(|client| async move {
        if client.has_first_class_disks() {
            client.register_disk(datastore, path).await.map(Some)
        } else {
            Ok(None)
        }
    });
    match &id.await {
        Ok(Some(id)) => {
            let deletion =
                site.run_task(|client| async move { client.start_first_class_deletion(datastore, id).await });
            // The file was there a moment ago, so a miss means that the catalogue is wrong.
            if unless(FaultKind::FileNotFound, deletion.await)?.is_some() {
                return Ok(());
            }
        }
        Err(error) if !error.is_refusal() => return Err(error.clone()),
        Ok(None) | Err(_) => {}
    }
    let deletion = site.run_task(|client| async move { client.start_disk_deletion(datastore, path).await });
    unless(FaultKind::FileNotFound, deletion.await).map(drop)
}
