//! Puts First Class Disks in CNS, and protects them from the deletion of a VM.

use crate::error::Error;
use crate::services::volumes::cns::creation::Creation;
use crate::services::volumes::storage::Storage;
use crate::vclib::{CnsContent, CnsSpec, FaultKind, FirstClassDisk, VolumeId, first_class_name, unless};
use crate::volume::located::{LocatedDisk, VolumeFile};
use crate::volume::naming::cns_name;
use crate::volume::store::Store;

/// Registers a disk that CNS has forgotten, or was never told of.
pub async fn ensure(storage: &Storage, disk: &LocatedDisk) -> Result<(), Error> {
    if disk.is_registered()? {
        return Ok(());
    }
    in_cns(storage, &disk.store, disk.id(), &disk.entry.name, None).await?;
    tracing::info!("registered {} with CNS, which did not know it", disk.id());
    Ok(())
}

/// Makes a VMDK a protected First Class Disk that CNS knows. This may be repeated.
pub async fn file(
    storage: &Storage,
    file: &VolumeFile,
    creation: Option<&Creation<'_>>,
) -> Result<VolumeId, Error> {
    let (api, datastore) = (storage.vcenters.api(&file.store.vcenter)?, &*file.store.datastore);
    let registered = api.call(|client| async move {
        client.require_cns().await?;
        let id = client.register_disk(datastore, &file.path).await?;
        client.keep_after_vm_deletion(datastore, &id).await.map(|()| id)
    });
    let id = registered.await?;
    in_cns(storage, &file.store, &id, first_class_name(&file.path), creation).await.map(|()| id)
}

/// With a `creation`, the volume gets its name and its entities from that.
pub async fn in_cns(
    storage: &Storage,
    store: &Store,
    id: &VolumeId,
    name: &str,
    creation: Option<&Creation<'_>>,
) -> Result<(), Error> {
    let (name, owner, entities) = match creation {
        Some(creation) => (creation.name.clone(), creation.owner.clone(), creation.entities()),
        None => (
            cns_name(if name.is_empty() { id.as_str() } else { name }),
            storage.cns_owner().await?,
            Vec::new(),
        ),
    };
    let content = CnsContent::ExistingDisk(id);
    let spec = CnsSpec { name: &name, id: None, owner: &owner, entities: &entities, profile: None, content };
    let api = storage.vcenters.api(&store.vcenter)?;
    let registered = api.run_cns_task(|client| async move { client.start_cns_creation(spec).await }).await;
    unless(FaultKind::AlreadyExists, registered).map_err(|error| api.explain(error))?;
    storage.note_vcenter(id, &store.vcenter).await;
    Ok(())
}

pub async fn protect(storage: &Storage, store: &Store, entry: &FirstClassDisk) -> Result<(), Error> {
    if entry.outlives_its_vm {
        return Ok(());
    }
    let api = storage.vcenters.api(&store.vcenter)?;
    api.call(|client| async move { client.keep_after_vm_deletion(&store.datastore, &entry.id).await }).await
}
