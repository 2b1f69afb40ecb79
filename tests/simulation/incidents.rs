//! The faults that happen to a replica, a server or the inventory. Each puts right what it has broken before it returns.

use std::time::Duration;

use futures::future::join_all;
use tokio::time::sleep;

use super::faults::{Fault, Incident};
use super::journal::{self, Encounter, Server, note};
use super::machines::{self, set_ready};
use super::random::{chance, pause, pick};
use super::replicas::State;
use super::vsphere::{DATASTORES, Ref, VSphere, Vm};
use super::world::World;

/// With more, the product would rightly suspect a fault and delete none.
const MOST_DEAD_NODES: usize = 2;

/// Has each kind happen at least once, at some time within `length`. Returns when all are over.
pub async fn cause(world: &World, kinds: &[Incident], length: Duration) {
    let incidents = kinds.iter().flat_map(|kind| std::iter::repeat_n(*kind, frequency(*kind)));
    let incidents = incidents.map(async |kind| {
        sleep(Duration::from_millis(fastrand::u64(..length.as_millis() as u64))).await;
        happen(world, kind).await;
    });
    // Only a Node that is not Ready can be deleted, so without these the faults would put none at risk.
    let kubelets = (0..2).map(async |_| {
        pause(1000..=length.as_millis() as u64).await;
        pick(machines::initialised(world)).into_iter().for_each(|vm| set_ready(world, &vm.name, false));
    });
    tokio::join!(join_all(incidents), join_all(kubelets));
    machines::initialised(world).iter().for_each(|vm| set_ready(world, &vm.name, true));
}

fn frequency(kind: Incident) -> usize {
    let is_brief = matches!(kind, Incident::ExpiredSession | Incident::StorageVMotion | Incident::VMotion);
    fastrand::usize(1..=if is_brief { 8 } else { 2 })
}

/// `None` if nothing is in a state for it.
async fn happen(world: &World, kind: Incident) -> Option<()> {
    let (fault, vsphere) = (Fault::Incident(kind), &world.vsphere);
    let site = fastrand::usize(..world.shape.vcenters);
    let is_in_reach = |vm: &Vm| vsphere.borrow().connection_of(vm) == "connected" && !vm.is_hidden;
    let machine = || pick(machines::initialised(world).into_iter().filter(is_in_reach));
    match kind {
        Incident::KilledReplica | Incident::PausedReplica => {
            let process = pick(world.running_processes())?;
            note!("{kind:?}: process {}", process.number);
            journal::met(fault);
            process.set_state(if kind == Incident::KilledReplica { State::Dead } else { State::Paused });
            pause(1000..=120_000).await;
            note!("{kind:?} is over: process {}", process.number);
            process.set_state(State::Running);
        }
        Incident::ReplicaCutOff => {
            let process = pick(world.running_processes())?;
            let server = if chance(50) { Server::Api } else { Server::VCenter(site) };
            process.cut_off_from.borrow_mut().insert(server).then_some(())?;
            last(fault, &[Encounter::Partition(process.number, server)]).await;
            process.cut_off_from.borrow_mut().remove(&server);
        }
        Incident::ApiServerOutage | Incident::VCenterRestart => {
            let server = if kind == Incident::ApiServerOutage { Server::Api } else { Server::VCenter(site) };
            world.servers_down.borrow_mut().insert(server).then_some(())?;
            if server != Server::Api {
                vsphere.borrow_mut().restart(site);
            }
            last(fault, &[Encounter::Outage(server)]).await;
            world.servers_down.borrow_mut().remove(&server);
        }
        Incident::ExpiredSession => {
            let process = pick(world.running_processes())?;
            let session = pick(vsphere.borrow().logins_of(process.number, site))?;
            vsphere.borrow_mut().change(|it| it.sessions.remove(&session));
            last(fault, &[Encounter::Object(session)]).await;
        }
        Incident::DisconnectedHost => {
            let host = machine()?.host;
            vsphere.borrow_mut().change(|it| it.disconnected_hosts.insert(host));
            last(fault, &afflict(world, |vm| vm.host == host)).await;
            vsphere.borrow_mut().change(|it| it.disconnected_hosts.remove(&host));
        }
        Incident::InaccessibleDatastore => {
            let datastore = pick(DATASTORES)?;
            vsphere.borrow_mut().change(|it| it.inaccessible.insert(datastore)).then_some(())?;
            last(fault, &[afflict(world, |vm| vm.home == datastore), vec![about(datastore)]].concat()).await;
            vsphere.borrow_mut().change(|it| it.inaccessible.remove(&datastore));
        }
        Incident::HiddenVm => {
            // A VM that gets a new reference and is then hidden cannot be told from one that was destroyed.
            let vm = machine().filter(|vm| !vm.was_reregistered)?;
            edit(world, &vm, |vm| vm.is_hidden = true);
            last(fault, &afflict(world, |it| it.name == vm.name)).await;
            edit(world, &vm, |vm| vm.is_hidden = false);
        }
        Incident::PoweredOffVm => {
            let vm = machine().filter(|vm| vm.is_on)?;
            edit(world, &vm, |vm| vm.is_on = false);
            set_ready(world, &vm.name, false);
            last(fault, &[about(vm.reference)]).await;
            edit(world, &vm, |vm| vm.is_on = true);
        }
        Incident::ReregisteredVm => {
            let vm = machine()?;
            let reference = vsphere.borrow_mut().new_reference("VirtualMachine");
            edit(world, &vm, |vm| (vm.reference, vm.was_reregistered) = (reference, true));
            last(fault, &[about(vm.reference), about(reference)]).await;
        }
        Incident::DestroyedVm => {
            let dead_nodes = world.api.borrow().all("nodes").count() - vsphere.borrow().machines().count();
            let vm = machine().filter(|_| dead_nodes < MOST_DEAD_NODES)?;
            machines::join(world, vm.site);
            vsphere.borrow_mut().change(|it| it.destroy(vm.reference));
            set_ready(world, &vm.name, false);
            last(fault, &[about(vm.reference)]).await;
        }
        Incident::VMotion => {
            let vm = machine()?;
            let is_free =
                |host: &Ref| *host != vm.host && !vsphere.borrow().disconnected_hosts.contains(host);
            let host = VSphere::hosts(vm.site).into_iter().find(is_free)?;
            edit(world, &vm, |vm| vm.host = host);
            last(fault, &[about(vm.reference)]).await;
        }
        Incident::StorageVMotion => {
            let vm = pick(
                machines::initialised(world).into_iter().filter(|vm| vm.devices.len() > 1 && is_in_reach(vm)),
            )?;
            let disk = pick(&vm.devices[1..])?.disk;
            vsphere.borrow_mut().change(|it| it.relocate(vm.reference, disk))?;
            last(fault, &[about(vm.reference)]).await;
        }
    }
    Some(())
}

/// Waits for as long as the fault lasts, and counts it if the product meets it meanwhile.
async fn last(fault: Fault, encounters: &[Encounter]) {
    note!("{fault:?} begins: {encounters:?}");
    journal::count_when_met(fault, encounters);
    pause(1000..=90_000).await;
    journal::withdraw(fault, encounters);
    note!("{fault:?} is over: {encounters:?}");
}

fn about(object: Ref) -> Encounter {
    Encounter::Object(object.id)
}

/// The machines may or may not go on running. Returns the encounters with their VMs.
fn afflict(world: &World, is_hit: impl Fn(&Vm) -> bool) -> Vec<Encounter> {
    let vms = Vec::from_iter(machines::initialised(world).into_iter().filter(is_hit));
    vms.iter().filter(|_| chance(50)).for_each(|vm| set_ready(world, &vm.name, false));
    vms.iter().map(|vm| about(vm.reference)).collect()
}

/// The VM may have been registered anew or destroyed since it was chosen.
fn edit(world: &World, vm: &Vm, edit: impl FnOnce(&mut Vm)) {
    world.vsphere.borrow_mut().change(|it| it.vms.iter_mut().find(|it| it.name == vm.name).map(edit));
}
