//! Tells whether a disk is on a VM. It says "no" only when that is sure.

use super::open::Resolver;
use crate::actors::vcenter::cache::Freshness;
use crate::error::Error;
use crate::node::identity::{ObjectId, ProviderId};
use crate::node::matching::{SearchDepth, Vm};
use crate::services::nodes::{NodeRef, OnVm};
use crate::services::volumes::storage::Storage;
use crate::services::volumes::topology::MOUNT_LIFE;
use crate::vclib::Disk;
use crate::volume::holder::VmRead;
use crate::volume::located::LocatedVolume;
use crate::volume::naming::is_reusable_name;
use crate::volume::path::DiskPath;
use crate::volume::plan::detach::{find_disk, is_settled_by_file};
use crate::volume::plan::holders::has_disk;
use crate::volume::presence::Presence;
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

pub async fn is_attached(storage: &Storage, path: &DiskPath, node: &NodeRef) -> Result<bool, Error> {
    let check = |vm: Vm| async move { Ok(disk_on(storage, &vm.id, path).await?.is_some()) };
    match storage.nodes.on_vm(node, SearchDepth::Proof, check).await? {
        OnVm::Done(is_attached) => Ok(is_attached),
        OnVm::VmAbsent(_) => confirm_vm_is_gone(storage, path, node).await.map(|()| false),
    }
}

/// A stopped VM reports no host name, and no search finds an inaccessible one. So a miss may still mean
/// a VM on the volume's datastore.
pub async fn confirm_vm_is_gone(storage: &Storage, path: &DiskPath, node: &NodeRef) -> Result<(), Error> {
    let (unknown_name, uuid) = match (node, storage.nodes.node(node).await) {
        (NodeRef::ProviderId(id), _) => (None, ProviderId::parse(id).uuid()),
        (NodeRef::Named(_), Some(node)) => (None, node.provider_id.as_ref().and_then(ProviderId::uuid)),
        (NodeRef::Named(name), None) => (Some(name), None),
    };
    let is_another =
        |read: &VmRead| read.uuid.zip(uuid).is_some_and(|(own, uuid)| !uuid.both_orders().contains(&own));
    let stores = storage.datastores(Freshness::now()).await?.stores;
    let volume = Resolver::new(storage, &stores).open(path).await?.identity;
    let has_a_path = |store: &&Store| volume.paths().any(|it| it.datastore.name == store.datastore.name);
    for (vm, read) in &storage.other_vms_on(&Vec::from_iter(stores.iter().filter(has_a_path))).await? {
        match unknown_name {
            Some(name) if !read.has_host_name && has_disk(vm, read, &volume)?.is_some() => {
                let (name, path, vm) = (name.clone(), path.to_string(), vm.to_string());
                return Err(Refusal::NamelessHolder { name, path, vm }.into());
            }
            None if !is_another(read) => _ = has_disk(vm, read, &volume)?,
            _ => {}
        }
    }
    Ok(())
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
    let volume = resolver
        .locate(candidates)
        .await
        .unwrap_or_else(|error| LocatedVolume { identity, file: Presence::Unknown(Refusal::Unread(error)) });
    if is_settled_by_file(disks, &volume) {
        return Ok(volume.identity.find(disks).cloned());
    }
    let known_uuid = resolver.known_uuid(&volume.identity).await?;
    Ok(find_disk(disks, &volume, &resolver.records().await?, known_uuid.as_ref())?.cloned())
}
