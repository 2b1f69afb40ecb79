//! Detaches a volume of any kind. It succeeds only when the disk is surely off the VM, or the VM's Node is out of
//! service. To publish a share grants nothing, so there is nothing to undo.

use super::resolve::{self, Resolved};
use super::storage::Storage;
use super::{disk, path};
use crate::actors::discovery::Target;
use crate::actors::operations::Operation;
use crate::actors::volume_map::Note;
use crate::error::Error;
use crate::k8s;
use crate::node::identity::ObjectId;
use crate::node::matching::{Lookup, SearchDepth, Vm};
use crate::node::snapshot::ClusterNode;
use crate::node::state::OUT_OF_SERVICE_TAINT;
use crate::services::nodes::{NodeRef, OnVm};
use crate::volume::handle::VolumeHandle;
use crate::volume::holder::DiskRead;
use crate::volume::operation::Step;
use crate::volume::outcome::Effect;
use crate::volume::plan::guard::Caller;

/// Without a Node, it takes the disk off every Node.
pub async fn run(
    storage: &Storage,
    operation: &Operation,
    handle: &VolumeHandle,
    node: Option<&NodeRef>,
    caller: Caller,
) -> Result<Effect, Error> {
    if matches!(handle, VolumeHandle::Share(_)) {
        return Ok(Effect::NothingToDo);
    }
    resolve::lock_handle(operation, handle).await?;
    let volume = &resolve::within(storage, operation, handle).await?;
    let Some(node) = node else {
        let vms = operation.plan(Step::Planning, vms_with(storage, volume)).await?;
        for vm in &vms {
            detach_from(storage, operation, volume, vm, caller).await?;
        }
        return Ok(if vms.is_empty() { Effect::NothingToDo } else { Effect::Changed });
    };
    if caller == Caller::Kubernetes
        && let Some(vm) = operation.plan(Step::Planning, lost_vm(storage, node)).await?
    {
        return leave_on(storage, handle, vm).await.map(|()| Effect::Changed);
    }
    let was_watched = storage.nodes.node(node).await.is_some();
    let detach = |vm: Vm| async move { detach_from(storage, operation, volume, &vm.id, caller).await };
    match storage.nodes.on_vm(node, SearchDepth::Proof, detach).await? {
        OnVm::Done(effect) => Ok(effect),
        OnVm::VmAbsent(_) => {
            if caller == Caller::Kubernetes
                && !was_watched
                && let Some(vm) =
                    operation.plan(Step::Planning, vm_of_unwatched_node(storage, handle, node)).await?
            {
                return detach_from(storage, operation, volume, &vm, caller).await;
            }
            operation.plan(Step::Planning, confirm_vm_is_gone(storage, volume, node)).await?;
            Ok(Effect::NothingToDo)
        }
    }
}

pub async fn detach_from(
    storage: &Storage,
    operation: &Operation,
    volume: &Resolved,
    vm: &ObjectId,
    caller: Caller,
) -> Result<Effect, Error> {
    match volume {
        Resolved::Path(path, _) => path::detach::detach_from(storage, operation, path, vm, caller).await,
        Resolved::Disk(name) => disk::detach::detach_from(storage, operation, name, vm, caller).await,
        Resolved::Share => Ok(Effect::NothingToDo),
    }
}

/// Whether the disk is on the Node's VM. It says "no" only when that is sure.
pub async fn is_attached(storage: &Storage, volume: &Resolved, node: &NodeRef) -> Result<bool, Error> {
    let check = |vm: Vm| async move {
        match volume {
            Resolved::Path(path, _) => Ok(path::attached::disk_on(storage, &vm.id, path).await?.is_some()),
            Resolved::Disk(name) => Ok(disk::detach::disk_on(storage, &vm.id, name).await?.is_some()),
            Resolved::Share => Ok(false),
        }
    };
    match storage.nodes.on_vm(node, SearchDepth::Proof, check).await? {
        OnVm::Done(is_attached) => Ok(is_attached),
        OnVm::VmAbsent(_) => confirm_vm_is_gone(storage, volume, node).await.map(|()| false),
    }
}

async fn vms_with(storage: &Storage, volume: &Resolved) -> Result<Vec<ObjectId>, Error> {
    match volume {
        Resolved::Path(path, _) => path::detach::vms_with(storage, path).await,
        Resolved::Disk(name) => disk::detach::vms_with(storage, name).await,
        Resolved::Share => Ok(Vec::new()),
    }
}

async fn confirm_vm_is_gone(storage: &Storage, volume: &Resolved, node: &NodeRef) -> Result<(), Error> {
    match volume {
        Resolved::Path(path, _) => path::attached::confirm_vm_is_gone(storage, path, node).await,
        Resolved::Disk(name) => match storage.find_disk(name).await.known()? {
            Some(disk) => storage.confirm_vm_is_gone(node, &disk.identity, &[&disk.store]).await,
            None => Ok(()),
        },
        Resolved::Share => Ok(()),
    }
}

/// A watch that has stalled may not have shown the Node at all, and then only the volume's attachments name it.
async fn vm_of_unwatched_node(
    storage: &Storage,
    handle: &VolumeHandle,
    node: &NodeRef,
) -> Result<Option<ObjectId>, Error> {
    let own = storage.records().await?.into_iter().filter(|record| record.handle.is_spelt_like(handle));
    for attachment in own.flat_map(|record| record.attachments) {
        let lookup = storage.nodes.recheck_absence(node, &attachment.node, &Target::default()).await?;
        if lookup != Lookup::Absent {
            return Ok(Some(lookup.explain(&[]).map_err(Error::Unknown)?.id.clone()));
        }
    }
    Ok(None)
}

/// The Node's VM, if the Node is declared out of service and vCenter says that it has lost touch with the VM.
async fn lost_vm(storage: &Storage, node: &NodeRef) -> Result<Option<ObjectId>, Error> {
    let declared = storage.nodes.node(node).await.filter(|node| node.has_taint(OUT_OF_SERVICE_TAINT));
    let Some(declared) = declared else { return Ok(None) };
    let nodes = storage.nodes.snapshot().await?;
    let Some(vm) = nodes.named(&declared.name).and_then(ClusterNode::vm_id) else { return Ok(None) };
    Ok(matches!(storage.read_vm(vm).await, DiskRead::Disconnected { .. }).then(|| vm.clone()))
}

/// Notes that the disk must be taken off the VM when that is back.
async fn leave_on(storage: &Storage, handle: &VolumeHandle, vm: ObjectId) -> Result<(), Error> {
    let records = storage.records().await?;
    let own = records.iter().filter(|record| record.handle.is_spelt_like(handle));
    let pvs = Vec::from_iter(own.filter_map(|record| Some((record.pv.as_ref()?, &record.left_on))));
    for (pv, left_on) in pvs.iter().filter(|(_, left_on)| !left_on.contains(&vm)) {
        k8s::volumes::note_left_on(storage.kube()?, pv, &[&left_on[..], std::slice::from_ref(&vm)].concat())
            .await?;
    }
    tracing::warn!(
        "the Node is out of service, so the disk counts as detached; it leaves VM {vm} when that is back"
    );
    storage.note(Note::LeftOn(pvs.is_empty().then(|| handle.clone()), vm)).await
}
