//! Tells whether a disk is on a VM. It says "no" only when that is sure.

use super::open::Resolver;
use crate::actors::vcenter::cache::Freshness;
use crate::error::Error;
use crate::node::identity::ObjectId;
use crate::node::matching::{SearchDepth, Vm};
use crate::services::nodes::{NodeRef, OnVm};
use crate::services::volumes::storage::Storage;
use crate::services::volumes::topology::MOUNT_LIFE;
use crate::vclib::Disk;
use crate::volume::located::LocatedVolume;
use crate::volume::path::DiskPath;
use crate::volume::plan::detach::{find_disk, is_settled_by_file};
use crate::volume::presence::Presence;
use crate::volume::refusal::Refusal;

pub async fn is_attached(storage: &Storage, path: &DiskPath, node: &NodeRef) -> Result<bool, Error> {
    let check = |vm: Vm| async move { Ok(disk_on(storage, &vm.id, path).await?.is_some()) };
    match storage.nodes.on_vm(node, SearchDepth::Proof, check).await? {
        OnVm::Done(is_attached) => Ok(is_attached),
        OnVm::VmAbsent(_) => confirm_vm_is_gone(storage, path, node).await.map(|()| false),
    }
}

/// A stopped VM reports no host name, so a name that finds nothing may still mean one that has the disk.
pub async fn confirm_vm_is_gone(storage: &Storage, path: &DiskPath, node: &NodeRef) -> Result<(), Error> {
    let NodeRef::Named(name) = node else { return Ok(()) };
    if storage.nodes.node(node).await.is_some() {
        return Ok(());
    }
    let stores = storage.all_stores(Freshness::now()).await?;
    let volume = Resolver::new(storage, &stores).candidate_paths(path, Freshness::now()).await?.identity;
    match storage.nameless_holder(&volume).await? {
        Some(vm) => {
            Err(Refusal::NamelessHolder { name: name.clone(), path: path.to_string(), vm: vm.to_string() }
                .into())
        }
        None => Ok(()),
    }
}

/// The volume's disk on the VM, by a fresh read.
pub async fn disk_on(storage: &Storage, vm: &ObjectId, path: &DiskPath) -> Result<Option<Disk>, Error> {
    disk_among(storage, &storage.disks_of(vm).await?, vm, path).await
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
    if let Some(disk) = candidates.identity.find(disks) {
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
