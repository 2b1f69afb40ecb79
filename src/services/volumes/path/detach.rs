//! Detaches a disk. It succeeds exactly when the disk is surely not on the VM afterwards.

use super::attached::{confirm_vm_is_gone, disk_on};
use super::open::{Resolver, lock_handle};
use crate::actors::operations::Operation;
use crate::actors::vcenter::cache::Freshness;
use crate::actors::volume_map::Note;
use crate::error::Error;
use crate::k8s;
use crate::node::identity::ObjectId;
use crate::node::matching::{SearchDepth, Vm};
use crate::services::nodes::{NodeRef, OnVm};
use crate::services::volumes::storage::Storage;
use crate::services::volumes::topology::MOUNT_LIFE;
use crate::volume::identity::Identity;
use crate::volume::located::LocatedVolume;
use crate::volume::operation::Step;
use crate::volume::path::DiskPath;
use crate::volume::plan::detach::{self, DetachPlan};
use crate::volume::plan::holders::unknown;
use crate::volume::plan::reconfigure::{DesiredState, DiskChange};
use crate::volume::presence::Presence;

/// Without a Node, it takes the disk off every Node.
pub async fn run(
    storage: &Storage,
    operation: &Operation,
    path: &DiskPath,
    node: Option<&NodeRef>,
) -> Result<(), Error> {
    lock_handle(operation, path).await?;
    let Some(node) = node else {
        for vm in operation.plan(Step::Planning, vms_with(storage, path)).await? {
            detach_from(storage, operation, path, &vm).await?;
        }
        return Ok(());
    };
    let detach = |vm: Vm| async move { detach_from(storage, operation, path, &vm.id).await };
    match storage.nodes.on_vm(node, SearchDepth::Proof, detach).await? {
        OnVm::Done(()) => Ok(()),
        OnVm::VmAbsent(_) => operation.plan(Step::Planning, confirm_vm_is_gone(storage, path, node)).await,
    }
}

pub async fn dry_run(
    storage: &Storage,
    operation: &Operation,
    path: &DiskPath,
    node: &NodeRef,
) -> Result<Vec<String>, Error> {
    let describe = |vm: Vm| async move {
        let (_, plan) = operation.plan(Step::Planning, plan(storage, operation, path, &vm.id)).await?;
        let Some(plan) = plan else { return Ok(Vec::new()) };
        storage.would_reconfigure(&vm.id, &removal(&plan)).await?;
        Ok(plan.describe(&vm.to_string()))
    };
    storage.nodes.on_vm(node, SearchDepth::Proof, describe).await?.required()
}

async fn detach_from(
    storage: &Storage,
    operation: &Operation,
    path: &DiskPath,
    vm: &ObjectId,
) -> Result<(), Error> {
    let (volume, plan) = operation.plan(Step::Planning, plan(storage, operation, path, vm)).await?;
    if let Some(plan) = plan {
        operation.enter(Step::ReconfiguringVm).await?;
        carry_out(storage, path, vm, &plan).await?;
    }
    storage.note(Note::Detached(volume, vm.clone())).await
}

/// There is no plan if the disk is not on the VM.
async fn plan(
    storage: &Storage,
    operation: &Operation,
    path: &DiskPath,
    vm: &ObjectId,
) -> Result<(Identity, Option<DetachPlan>), Error> {
    let stores = storage.stores(&vm.vcenter, Freshness::within(MOUNT_LIFE)).await?;
    let mut resolver = Resolver::new(storage, &stores);
    let volume = resolver.candidate_paths(path, Freshness::now()).await?.identity;
    operation.lock(volume.key()).await?;
    let mut found = disk_on(storage, vm, path).await?;
    if found.is_none() {
        operation.enter(Step::AwaitingEarlierTasks).await?;
        storage.await_untracked_changes(vm).await?;
        found = disk_on(storage, vm, path).await?;
    }
    let Some(disk) = found else { return Ok((volume, None)) };
    let records = if detach::has_moved(&volume, &disk) { resolver.records().await? } else { [].into() };
    let plan = detach::plan(&volume, &disk, &records)?;
    Ok((volume, Some(plan)))
}

async fn carry_out(
    storage: &Storage,
    path: &DiskPath,
    vm: &ObjectId,
    plan: &DetachPlan,
) -> Result<(), Error> {
    if let Some((moved_to, pvs)) = &plan.note {
        for pv in pvs {
            k8s::volumes::note_move(storage.kube()?, pv, moved_to).await?;
        }
    }
    // To the attacher, NOT_FOUND would mean that the volume is off the VM.
    let hardware = storage.reconfigure(vm, removal(plan)).await.map_err(|error| match error {
        Error::NotFound(why) => Error::Refused(why),
        other => other,
    })?;
    if hardware.disks.iter().any(|disk| disk.key == plan.disk.key && disk.uuid == plan.disk.uuid) {
        return Err(Error::Unknown(format!("{path} was moved while it was being detached")));
    }
    Ok(())
}

fn removal(plan: &DetachPlan) -> DiskChange {
    DiskChange { volume: Identity::of(plan.file.clone()), desired: DesiredState::Detached }
}

async fn vms_with(storage: &Storage, path: &DiskPath) -> Result<Vec<ObjectId>, Error> {
    let stores = storage.all_stores(Freshness::now()).await?;
    if let Ok(LocatedVolume { identity, file: Presence::Present(_) }) =
        Resolver::new(storage, &stores).open(path).await
    {
        return Ok(storage
            .holders(&identity, SearchDepth::Proof)
            .await?
            .into_iter()
            .map(|it| it.vm)
            .collect());
    }
    // It may have moved, and only each VM's own disks can tell.
    let (nodes, mut vms) = (storage.nodes.snapshot().await?, Vec::new());
    for node in nodes.on_vms() {
        let vm = &node.vm().map_err(|why| unknown(node, why))?.id;
        vms.extend(disk_on(storage, vm, path).await?.map(|_| vm.clone()));
    }
    Ok(vms)
}
