//! Takes a path volume's disk off a VM. It succeeds only when the disk is surely off.

use super::attached::disk_on;
use super::holders;
use super::open::Resolver;
use crate::actors::operations::Operation;
use crate::actors::vcenter::cache::Freshness;
use crate::actors::volume_map::Note;
use crate::error::Error;
use crate::k8s;
use crate::node::identity::ObjectId;
use crate::node::matching::{SearchDepth, Vm};
use crate::services::nodes::NodeRef;
use crate::services::volumes::holders::Scope;
use crate::services::volumes::storage::Storage;
use crate::services::volumes::topology::{DatastoreList, MOUNT_LIFE};
use crate::vclib::Disk;
use crate::volume::identity::Identity;
use crate::volume::operation::Step;
use crate::volume::outcome::Effect;
use crate::volume::path::DiskPath;
use crate::volume::plan::detach::{self, DetachPlan};
use crate::volume::plan::guard::{Caller, GuardFacts};
use crate::volume::plan::holders::unknown;
use crate::volume::plan::reconfigure::{DesiredState, DiskChange};
use crate::volume::presence::Presence;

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
        let has_failed_attach = async { Ok(detach::has_failed_attach(&volume, &resolver.records().await?)) };
        storage.outdate_earlier_attach(volume.key(), vm, caller, has_failed_attach).await?;
        found = disk_on(storage, vm, path).await?;
    }
    let Some(disk) = found else { return Ok((volume, None)) };
    if caller == Caller::Person && storage.kube.is_some() {
        guard(&mut resolver, &volume, vm, &disk).await?;
    }
    let records = if detach::has_moved(&volume, &disk) { resolver.records().await? } else { [].into() };
    let plan = detach::plan(&volume, &disk, &records)?;
    Ok((volume, Some(plan)))
}

async fn guard(
    resolver: &mut Resolver<'_>,
    volume: &Identity,
    vm: &ObjectId,
    disk: &Disk,
) -> Result<(), Error> {
    let (cluster_id, records) = (resolver.storage.cluster_id_for(volume).await, resolver.records().await?);
    let facts = GuardFacts {
        volume,
        uuid: disk.uuid.as_ref(),
        entry: None,
        cns_clusters: &[],
        records: &records,
        cluster_id: cluster_id.as_deref(),
    };
    resolver.storage.allow_detachment(&facts, vm).await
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

/// The VMs of the Nodes that have the disk.
pub async fn vms_with(storage: &Storage, path: &DiskPath) -> Result<Vec<ObjectId>, Error> {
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
