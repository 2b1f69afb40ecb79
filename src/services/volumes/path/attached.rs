//! Tells whether a disk is on a VM. It says "no" only when that is sure.

use super::moves::trace;
use super::open::Resolver;
use crate::actors::vcenter::cache::Freshness;
use crate::error::Error;
use crate::node::identity::ObjectId;
use crate::services::nodes::NodeRef;
use crate::services::volumes::storage::Storage;
use crate::services::volumes::topology::MOUNT_LIFE;
use crate::vclib::Disk;
use crate::volume::located::LocatedVolume;
use crate::volume::naming::is_reusable_name;
use crate::volume::path::DiskPath;
use crate::volume::plan::detach::{find_disk, is_settled_by_file};
use crate::volume::presence::Presence;
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

pub async fn confirm_vm_is_gone(storage: &Storage, path: &DiskPath, node: &NodeRef) -> Result<(), Error> {
    let stores = storage.datastores(Freshness::now()).await?.stores;
    let volume = Resolver::new(storage, &stores).open(path).await?.identity;
    let has_a_path = |store: &&Store| volume.paths().any(|it| it.datastore.name == store.datastore.name);
    storage.confirm_vm_is_gone(node, &volume, &Vec::from_iter(stores.iter().filter(has_a_path))).await
}

/// The volume's disk on the VM, by a fresh read.
pub async fn disk_on(storage: &Storage, vm: &ObjectId, path: &DiskPath) -> Result<Option<Disk>, Error> {
    disk_among(storage, &storage.read_vm(vm).await.current().map_err(Error::Unknown)?, vm, path).await
}

pub async fn disk_among(
    storage: &Storage,
    disks: &[Disk],
    vm: &ObjectId,
    path: &DiskPath,
) -> Result<Option<Disk>, Error> {
    let stores = storage.stores(&vm.vcenter, Freshness::within(MOUNT_LIFE)).await?;
    let mut resolver = Resolver::new(storage, &stores);
    let candidates = resolver.candidate_paths(path, Freshness::now()).await?;
    if let Some(disk) = candidates.identity.find(disks)
        && !is_reusable_name(path.file_name())
    {
        return Ok(Some(disk.clone()));
    }
    let identity = candidates.identity.clone();
    // The VM's own disks may settle the matter even if the file cannot be looked for.
    let mut volume = resolver
        .locate(candidates)
        .await
        .unwrap_or_else(|error| LocatedVolume { identity, file: Presence::Unknown(Refusal::Unread(error)) });
    if is_settled_by_file(disks, &volume) {
        return Ok(volume.identity.find(disks).cloned());
    }
    let known_uuid = resolver.known_uuid(&volume.identity).await?;
    let records = resolver.records().await?;
    let mut found = find_disk(disks, &volume, &records, known_uuid.as_ref());
    // An attach that never got its OK left no UUID on record. If the catalogue cannot tell either, the refusal stands.
    if matches!(found, Err(Refusal::MayHaveMoved { .. })) {
        match trace(&mut resolver, &mut volume, false).await {
            Ok(true) => found = find_disk(disks, &volume, &records, known_uuid.as_ref()),
            Ok(false) => {}
            Err(why) => tracing::warn!("the catalogue cannot tell where {path} has gone: {why}"),
        }
    }
    Ok(found?.cloned())
}
