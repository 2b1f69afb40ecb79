//! Takes a First Class Disk off a VM. It goes by the VM's devices, so it works when CNS is down or has lost the disk.

use super::guard::Guard;
use crate::actors::operations::Operation;
use crate::actors::volume_map::Note;
use crate::error::Error;
use crate::node::identity::ObjectId;
use crate::node::matching::{SearchDepth, Vm};
use crate::services::nodes::NodeRef;
use crate::services::volumes::holders::Scope;
use crate::services::volumes::storage::Storage;
use crate::vclib::{Disk, Hardware};
use crate::volume::handle::DiskName;
use crate::volume::identity::Identity;
use crate::volume::operation::Step;
use crate::volume::outcome::Effect;
use crate::volume::plan::cns::attach::detach_route;
use crate::volume::plan::cns::locate::Sighting;
use crate::volume::plan::guard::Caller;
use crate::volume::plan::reconfigure::{DesiredState, Direction, DiskChange, Route, may_boot_from};
use crate::volume::record::AttachmentRecord;
use crate::volume::refusal::Refusal;

struct Removal {
    change: DiskChange,
    route: Route,
}

pub async fn detach_from(
    storage: &Storage,
    operation: &Operation,
    name: &DiskName,
    vm: &ObjectId,
    caller: Caller,
) -> Result<Effect, Error> {
    let removal = operation.plan(Step::Planning, plan(storage, operation, name, vm, caller)).await?;
    if let Some(removal) = &removal {
        operation.enter(Step::ReconfiguringVm).await?;
        removal.carry_out(storage, vm).await?;
    }
    storage.note(Note::DetachedById(name.clone(), vm.clone())).await?;
    Ok(if removal.is_some() { Effect::Changed } else { Effect::NothingToDo })
}

pub async fn dry_run(
    storage: &Storage,
    operation: &Operation,
    name: &DiskName,
    node: &NodeRef,
    caller: Caller,
) -> Result<Vec<String>, Error> {
    let describe = |vm: Vm| async move {
        let removal = operation.plan(Step::Planning, plan(storage, operation, name, &vm.id, caller)).await?;
        let Some(removal) = removal else { return Ok(Vec::new()) };
        storage.would_reconfigure(&vm.id, &removal.change).await?;
        Ok(vec![format!("detach {name} from {vm}, and keep the disk")])
    };
    storage.nodes.on_vm(node, SearchDepth::Proof, describe).await?.required()
}

/// For an attach, which has the disk's lock and has found the disk on this VM.
pub async fn release(storage: &Storage, vm: &ObjectId, volume: &Identity) -> Result<(), Error> {
    let hardware = storage.read_hardware(vm).await?;
    let Some((name, device)) = volume.first_class.as_ref().zip(volume.find(&hardware.disks)) else {
        return Ok(());
    };
    Removal::of(storage, vm, name, device, &hardware).await?.carry_out(storage, vm).await
}

/// The VMs of the Nodes that have the disk.
pub async fn vms_with(storage: &Storage, name: &DiskName) -> Result<Vec<ObjectId>, Error> {
    let Some(disk) = storage.find_disk(name).await.known()? else { return Ok(Vec::new()) };
    let holders = storage.holders_of(&disk, Scope::AllVms).await?.into_iter();
    Ok(holders.filter(|holder| holder.node().is_some()).map(|holder| holder.vm).collect())
}

/// The disk on the VM, by a fresh read, with all of the VM's hardware.
pub async fn disk_on(
    storage: &Storage,
    vm: &ObjectId,
    name: &DiskName,
) -> Result<Option<(Disk, Hardware)>, Error> {
    let hardware = storage.read_hardware(vm).await.map_err(Error::not_final)?;
    if let Some(device) = hardware.disks.iter().find(|disk| disk.first_class_id.as_ref() == Some(&name.id)) {
        return Ok(Some((device.clone(), hardware)));
    }
    // A disk that was attached by its path may show no id, and then only its present file tells.
    if hardware.disks.iter().all(|disk| disk.first_class_id.is_some() || may_boot_from(disk, &hardware)) {
        return Ok(None);
    }
    match storage.find_disk_in(&vm.vcenter, name).await {
        Sighting::Found(disk) => {
            Ok(disk.identity.find(&hardware.disks).cloned().map(|device| (device, hardware)))
        }
        Sighting::Absent | Sighting::NoCns(_) => Ok(None),
        Sighting::Unknown(why) => Err(why),
    }
}

/// There is no plan if the disk is not on the VM, and no earlier request can put it there.
async fn plan(
    storage: &Storage,
    operation: &Operation,
    name: &DiskName,
    vm: &ObjectId,
    caller: Caller,
) -> Result<Option<Removal>, Error> {
    operation.lock(name.key()).await?;
    let mut found = disk_on(storage, vm, name).await?;
    if found.is_none() {
        operation.enter(Step::AwaitingEarlierTasks).await?;
        let attachments = attachments(storage, name).await?;
        let has_failed_attach = attachments.iter().any(|attachment| !attachment.is_attached);
        // That wait covers every VM's tasks, so it is spared where each attach is known to have ended.
        if attachments.is_empty() || has_failed_attach {
            let api = storage.vcenters.api(&vm.vcenter)?;
            api.await_cns_device_tasks().await.map_err(|error| api.explain(error))?;
        }
        storage.outdate_earlier_attach(name.key(), vm, caller, async { Ok(has_failed_attach) }).await?;
        found = disk_on(storage, vm, name).await?;
    }
    let Some((device, hardware)) = found else { return Ok(None) };
    let removal = Removal::of(storage, vm, name, &device, &hardware).await?;
    if caller == Caller::Person && storage.kube.is_some() {
        let guard = Guard::gather(storage, &vm.vcenter, &removal.change.volume, caller).await?;
        storage.allow_detachment(&guard.facts(), vm).await?;
    }
    Ok(Some(removal))
}

async fn attachments(storage: &Storage, name: &DiskName) -> Result<Vec<AttachmentRecord>, Error> {
    let own = storage.records().await?.into_iter().filter(|record| name.is_named_by(&record.handle));
    Ok(own.flat_map(|record| record.attachments).collect())
}

impl Removal {
    async fn of(
        storage: &Storage,
        vm: &ObjectId,
        name: &DiskName,
        device: &Disk,
        hardware: &Hardware,
    ) -> Result<Self, Error> {
        let mut volume = Identity::of_chain(name.clone(), &device.files).ok_or(Refusal::LeftVm)?;
        // A snapshot of the VM pins the disk, and shows as a parent that none of the disk's own snapshots explains.
        // It stays so after the snapshot's removal, until the VM's disks are consolidated.
        if volume.own_parents > 0 {
            let datastore = &volume.path.datastore.name;
            let store = storage.store_where(&vm.vcenter, |store| store.datastore.name == *datastore).await?;
            let store = store.ok_or_else(|| Refusal::DatastoreOutOfReach(volume.path.datastore.clone()))?;
            volume.own_parents = storage.snapshots_of(&store, &name.id).await?.len();
        }
        let route = detach_route(device, hardware, storage.needs_cns(&vm.vcenter, Direction::Detach).await?);
        Ok(Self { change: DiskChange { volume, desired: DesiredState::Detached }, route })
    }

    /// VMware's documented role lacks the privilege for a reconfigure, and CNS may have lost the disk. So each
    /// route stands in for the other.
    async fn carry_out(&self, storage: &Storage, vm: &ObjectId) -> Result<(), Error> {
        let other = match (storage.change_disk(vm, self.change.clone(), self.route).await, self.route) {
            (Ok(_), _) => return Ok(()),
            (Err(first @ Error::Refused(_)), Route::Reconfigure) => (first, Route::Cns),
            (Err(first), Route::Cns) => (first, Route::Reconfigure),
            (Err(error), Route::Reconfigure) => return Err(not_as_absent(error)),
        };
        match (storage.change_disk(vm, self.change.clone(), other.1).await, other) {
            (Ok(_), (_, Route::Cns)) => {
                storage.note(Note::NeedsCns(vm.vcenter.clone(), Direction::Detach)).await
            }
            (Ok(_), (_, Route::Reconfigure)) => Ok(()),
            (Err(second), (first, _)) if first == second => Err(not_as_absent(first)),
            (Err(second), (first, _)) => {
                let kind =
                    if first.is_final() && second.is_final() { Error::Refused } else { Error::Unknown };
                Err(kind(format!("{first}; and by the other route: {second}")))
            }
        }
    }
}

/// To the attacher, NOT_FOUND would mean that the volume is off the VM.
fn not_as_absent(error: Error) -> Error {
    match error {
        Error::NotFound(why) => Error::Refused(why),
        other => other,
    }
}
