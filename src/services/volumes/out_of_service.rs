//! Lets a volume leave a dead host, and takes it off its old VM once that is back.
//!
//! vCenter cannot change a VM on a host that it has lost. So when an administrator has declared the Node out of
//! service, a detach only notes that the disk is still on the VM. If the VM is running after all, vSphere's lock
//! on the disk refuses every attach elsewhere.

use super::detach::detach_from;
use super::resolve;
use super::storage::Storage;
use crate::actors::operations::Operation;
use crate::actors::volume_map::Note;
use crate::error::Error;
use crate::k8s;
use crate::node::identity::ObjectId;
use crate::node::snapshot::ClusterNode;
use crate::volume::handle::VolumeHandle;
use crate::volume::holder::DiskRead;
use crate::volume::plan::guard::Caller;

/// Whether [`clear`] has a chance, which it also has if the VM is gone.
pub async fn has_returned(storage: &Storage, vm: &ObjectId) -> bool {
    matches!(storage.read_vm(vm).await, DiskRead::Current(_) | DiskRead::NotShown(_))
}

/// Returns false if it must wait, because a VolumeAttachment ties the volume to that VM's Node.
pub async fn clear(
    storage: &Storage,
    operation: &Operation,
    handle: &VolumeHandle,
    vm: &ObjectId,
) -> Result<bool, Error> {
    // With this lock no attach can come between the look at the records and the detach.
    resolve::lock_handle(operation, handle).await?;
    let records = storage.records().await?;
    let own = Vec::from_iter(records.iter().filter(|record| record.handle.is_spelt_like(handle)));
    let nodes = storage.nodes.snapshot().await?;
    // A Node whose VM is not known at present may be the one.
    let may_be_on_it =
        |node: &str| nodes.named(node).and_then(ClusterNode::vm_id).is_none_or(|own| own == vm);
    if own.iter().flat_map(|record| &record.attachments).any(|attachment| may_be_on_it(&attachment.node)) {
        return Ok(false);
    }
    if !matches!(storage.read_vm(vm).await, DiskRead::NotShown(_)) {
        detach_from(
            storage,
            operation,
            &resolve::within(storage, operation, handle).await?,
            vm,
            Caller::Forced,
        )
        .await?;
        tracing::info!("VM {vm} is back, and no longer has the disk");
    }
    for record in own.iter().filter(|record| record.left_on.contains(vm)) {
        let rest = Vec::from_iter(record.left_on.iter().filter(|other| *other != vm).cloned());
        if let Some(pv) = &record.pv {
            k8s::volumes::note_left_on(storage.kube()?, pv, &rest).await?;
        }
    }
    storage.note(Note::Cleared(handle.clone(), vm.clone())).await.map(|()| true)
}
