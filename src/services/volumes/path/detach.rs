//! Detaches a disk. It succeeds only when the disk is surely off the VM, or the VM's Node is out of service.

use super::attached::{confirm_vm_is_gone, disk_on};
use super::holders::{self, Scope};
use super::open::{Resolver, lock_handle};
use crate::actors::operations::Operation;
use crate::actors::vcenter::cache::Freshness;
use crate::actors::volume_map::Note;
use crate::error::Error;
use crate::k8s;
use crate::node::identity::ObjectId;
use crate::node::matching::{SearchDepth, Vm};
use crate::node::snapshot::ClusterNode;
use crate::node::state::OUT_OF_SERVICE_TAINT;
use crate::services::nodes::{NodeRef, OnVm};
use crate::services::volumes::storage::Storage;
use crate::services::volumes::topology::{DatastoreList, MOUNT_LIFE};
use crate::vclib::Disk;
use crate::volume::holder::DiskRead;
use crate::volume::identity::Identity;
use crate::volume::operation::Step;
use crate::volume::outcome::Effect;
use crate::volume::path::DiskPath;
use crate::volume::plan::detach::{self, DetachPlan};
use crate::volume::plan::guard::{Caller, GuardFacts};
use crate::volume::plan::holders::unknown;
use crate::volume::plan::reconfigure::{DesiredState, DiskChange};
use crate::volume::presence::Presence;

/// Without a Node, it takes the disk off every Node.
pub async fn run(
    storage: &Storage,
    operation: &Operation,
    path: &DiskPath,
    node: Option<&NodeRef>,
    caller: Caller,
) -> Result<Effect, Error> {
    lock_handle(operation, path).await?;
    let Some(node) = node else {
        let vms = operation.plan(Step::Planning, vms_with(storage, path)).await?;
        for vm in &vms {
            detach_from(storage, operation, path, vm, caller).await?;
        }
        return Ok(if vms.is_empty() { Effect::NothingToDo } else { Effect::Changed });
    };
    if caller == Caller::Kubernetes
        && let Some(vm) = operation.plan(Step::Planning, lost_vm(storage, node)).await?
    {
        return leave_on(storage, path, vm).await.map(|()| Effect::Changed);
    }
    let detach = |vm: Vm| async move { detach_from(storage, operation, path, &vm.id, caller).await };
    match storage.nodes.on_vm(node, SearchDepth::Proof, detach).await? {
        OnVm::Done(effect) => Ok(effect),
        OnVm::VmAbsent(_) => {
            operation.plan(Step::Planning, confirm_vm_is_gone(storage, path, node)).await?;
            Ok(Effect::NothingToDo)
        }
    }
}

pub async fn dry_run(
    storage: &Storage,
    operation: &Operation,
    path: &DiskPath,
    node: &NodeRef,
    caller: Caller,
) -> Result<Vec<String>, Error> {
    let describe = |vm: Vm| async move {
        let (_, plan) =
            operation.plan(Step::Planning, plan(storage, operation, path, &vm.id, caller)).await?;
        let Some(plan) = plan else { return Ok(Vec::new()) };
        storage.would_reconfigure(&vm.id, &removal(&plan)).await?;
        Ok(plan.describe(&vm.to_string()))
    };
    storage.nodes.on_vm(node, SearchDepth::Proof, describe).await?.required()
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
async fn leave_on(storage: &Storage, path: &DiskPath, vm: ObjectId) -> Result<(), Error> {
    let (volume, records) = (Identity::of(path.clone()), storage.records().await?);
    let own = records.iter().filter(|record| record.is_about(&volume));
    let pvs = Vec::from_iter(own.filter_map(|record| Some((record.pv.as_ref()?, &record.left_on))));
    for (pv, left_on) in pvs.iter().filter(|(_, left_on)| !left_on.contains(&vm)) {
        k8s::volumes::note_left_on(storage.kube()?, pv, &[&left_on[..], std::slice::from_ref(&vm)].concat())
            .await?;
    }
    tracing::warn!(
        "the Node is out of service, so the disk counts as detached; it leaves VM {vm} when that is back"
    );
    storage.note(Note::LeftOn(pvs.is_empty().then(|| path.clone()), vm)).await
}

pub async fn detach_from(
    storage: &Storage,
    operation: &Operation,
    path: &DiskPath,
    vm: &ObjectId,
    caller: Caller,
) -> Result<Effect, Error> {
    let (volume, plan) = operation.plan(Step::Planning, plan(storage, operation, path, vm, caller)).await?;
    if let Some(plan) = &plan {
        operation.enter(Step::ReconfiguringVm).await?;
        carry_out(storage, path, vm, plan).await?;
    }
    storage.note(Note::Detached(volume, vm.clone())).await?;
    Ok(if plan.is_some() { Effect::Changed } else { Effect::NothingToDo })
}

/// There is no plan if the disk is not on the VM, and no earlier request can put it there.
async fn plan(
    storage: &Storage,
    operation: &Operation,
    path: &DiskPath,
    vm: &ObjectId,
    caller: Caller,
) -> Result<(Identity, Option<DetachPlan>), Error> {
    let stores = storage.stores(&vm.vcenter, Freshness::within(MOUNT_LIFE)).await?;
    let mut resolver = Resolver::new(storage, &stores);
    let volume = resolver.candidate_paths(path, Freshness::now()).await?.identity;
    operation.lock(volume.key()).await?;
    let mut found = disk_on(storage, vm, path).await?;
    if found.is_none() {
        operation.enter(Step::AwaitingEarlierTasks).await?;
        storage.settle_earlier_changes(vm).await?;
        // Another process may have sent the attach, and then only its VolumeAttachment shows that it failed.
        if caller == Caller::Kubernetes && detach::has_failed_attach(&volume, &resolver.records().await?) {
            storage.advance_change_version(vm).await?;
        }
        found = disk_on(storage, vm, path).await?;
    }
    let Some(disk) = found else { return Ok((volume, None)) };
    if caller == Caller::Person
        && let Some(kube) = &storage.kube
    {
        guard(&mut resolver, kube, &volume, vm, &disk).await?;
    }
    let records = if detach::has_moved(&volume, &disk) { resolver.records().await? } else { [].into() };
    let plan = detach::plan(&volume, &disk, &records)?;
    Ok((volume, Some(plan)))
}

async fn guard(
    resolver: &mut Resolver<'_>,
    kube: &kube::Client,
    volume: &Identity,
    vm: &ObjectId,
    disk: &Disk,
) -> Result<(), Error> {
    let (nodes, cluster_id) =
        (resolver.storage.nodes.snapshot().await?, resolver.storage.cluster_id_for(volume).await);
    let node = nodes.node_on(vm).map(|node| &**node.name());
    let in_use = match node {
        Some(node) => k8s::nodes::volumes_in_use(kube, node).await?,
        None => Vec::new(),
    };
    let records = resolver.records().await?;
    let facts = GuardFacts {
        volume,
        uuid: disk.uuid.as_ref(),
        registered_name: None,
        records: &records,
        cluster_id: cluster_id.as_deref(),
    };
    Ok(facts.allow_detachment(node.map(|node| (node, &in_use[..])))?)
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
    let DatastoreList { stores, unread } = storage.datastores(Freshness::now()).await?;
    let mut resolver = Resolver::new(storage, &stores).despite(&unread);
    if let Ok(mut volume) = resolver.open(path).await
        && matches!(volume.file, Presence::Present(_))
    {
        let holders = holders::find(&mut resolver, &mut volume, Scope::AllVms).await?.into_iter();
        return Ok(holders.filter(|holder| holder.node().is_some()).map(|holder| holder.vm).collect());
    }
    // It may have moved, and only each VM's own disks can tell.
    let (nodes, mut vms) = (storage.nodes.snapshot().await?, Vec::new());
    for node in nodes.on_vms() {
        let vm = &node.vm().map_err(|why| unknown(node, why))?.id;
        vms.extend(disk_on(storage, vm, path).await?.map(|_| vm.clone()));
    }
    Ok(vms)
}
