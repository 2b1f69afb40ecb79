//! What must hold. It is checked against what the simulated servers have, not against what the product says.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::api_server::Key;
use super::journal;
use super::replicas::Process;
use super::sidecars::call_on;
use super::vsphere::{Disk, VSphere, Vm};
use super::world::World;
use crate::actors::operations::GetOperations;
use crate::csi::in_process::ListVolumesRequest;

const TIME_TO_SETTLE: Duration = Duration::from_secs(15 * 60);
/// One for the watch of VMs, two for those of tasks, and those that a login may leave before it is replaced.
const MOST_VIEWS: usize = 3 + 3;

/// Checks after every change in vSphere, and after every deletion in the cluster.
pub async fn check_continuously(world: &World) {
    let (mut changes, mut deletions) =
        (world.vsphere.borrow().changes.subscribe(), world.api.borrow().deletions.subscribe());
    loop {
        tokio::select! {
            _ = changes.changed() => check_volumes(world),
            _ = deletions.changed() => check_nodes(world),
        }
    }
}

fn check_nodes(world: &World) {
    for Vm { name, .. } in world.vsphere.borrow().machines() {
        assert!(world.api.borrow().get(&Key::of("nodes", name)).is_some(), "a live Node was deleted: {name}");
    }
}

pub fn check_volumes(world: &World) {
    let vsphere = world.vsphere.borrow();
    for (name, volume) in world.volumes.borrow().iter() {
        let Some(disk) = vsphere.disks.get(&volume.disk) else {
            assert!(volume.is_released, "a disk is lost: {name} is bound, and its disk is gone");
            continue;
        };
        let holders = Vec::from_iter(vsphere.holders(volume.disk).map(|vm| &vm.name));
        assert!(holders.len() <= 1, "a disk is attached twice: {name} is on {holders:?}");
        for holder in &holders {
            assert!(
                volume.wanted_on.contains(*holder),
                "a false OK: a detached volume is on a VM: {name} on {holder}"
            );
        }
        if let Some(node) = volume.attached_to.as_ref().filter(|node| vsphere.machine(node).is_some()) {
            assert!(
                holders == [node],
                "a false OK: an attached volume has left its VM: {name} is not on {node}"
            );
        }
        assert!(disk.bytes >= volume.bytes, "a false OK: a disk is smaller than was answered: {name}");
        let is_protected = disk.entry.as_ref().is_some_and(|entry| entry.outlives_its_vm);
        assert!(is_protected, "a false OK: a disk would be deleted with its VM: {name}");
    }
}

/// A request that arrives after its sender has given up can make a disk at any later time, and no client can stop it.
fn disks_made_for<'a>(vsphere: &'a VSphere, name: &'a str) -> impl Iterator<Item = (&'a u32, &'a Disk)> {
    vsphere.disks.iter().filter(move |(_, disk)| disk.first_name.contains(name) && !disk.is_from_late_request)
}

/// The number of the disk that CreateVolume has answered with.
pub fn created_disk(world: &World, name: &str, handle: &str, source: Option<u32>) -> u32 {
    let vsphere = world.vsphere.borrow();
    let is_meant =
        |disk: &Disk| disk.file() == handle || disk.entry.as_ref().is_some_and(|it| it.id == handle);
    let found = vsphere.disks.iter().find(|(_, disk)| is_meant(disk));
    let (number, disk) =
        found.unwrap_or_else(|| panic!("a false OK: a new volume has no disk: {name} at {handle}"));
    assert!(disk.copy_of == source, "a false OK: a new volume has the wrong content: {name}");
    let twin = vsphere.disks.iter().find(|(other, it)| *other != number && it.uuid == disk.uuid);
    assert!(
        twin.is_none_or(|(other, _)| Some(*other) != source),
        "a false OK: a clone has its source's UUID: {name}"
    );
    *number
}

pub fn check_refusal(world: &World, name: &str, status: &tonic::Status) {
    let vsphere = world.vsphere.borrow();
    let left = Vec::from_iter(disks_made_for(&vsphere, name).map(|(_, disk)| disk.file()));
    assert!(
        left.is_empty(),
        "a false refusal: the volume has a disk: {left:?}, after {:?}",
        status.message()
    );
}

pub fn check_attached(world: &World, name: &str, node: &str, disk_uuid: &str) {
    let (vsphere, disk) = (world.vsphere.borrow(), world.volumes.borrow()[name].disk);
    let is_there = vsphere.machine(node).is_none() || vsphere.holders(disk).any(|vm| vm.name == node);
    assert!(is_there, "a false OK: an attach has left the disk off its VM: {name} is not on {node}");
    assert!(vsphere.disks[&disk].uuid == disk_uuid, "a false OK: an attach gave another disk's UUID: {name}");
}

pub fn check_deleted(world: &World, name: &str) {
    check_volumes(world);
    let remains = world.vsphere.borrow().disks.contains_key(&world.volumes.borrow()[name].disk);
    assert!(!remains, "a false OK: a deleted volume still has its disk: {name}");
}

/// Waits for all that must come about once the faults have stopped and every call has been answered.
pub async fn settle(world: &World, replicas: usize) {
    let since = Instant::now();
    while let Err(why) = find_unsettled(world, replicas).await {
        assert!(since.elapsed() < TIME_TO_SETTLE, "{why}");
        sleep(Duration::from_secs(5)).await;
    }
}

async fn find_unsettled(world: &World, replicas: usize) -> Result<(), String> {
    let processes = world.running_processes();
    if processes.len() < replicas {
        return Err("a replica is stuck: it keeps ending".into());
    }
    find_wrong_node(world)?;
    for process in &processes {
        find_leaked_login(world, process)?;
        find_running_operation(process).await?;
    }
    find_leaked_disk(world)?;
    for process in &processes {
        find_wrong_listing(world, process).await?;
    }
    Ok(())
}

fn find_wrong_node(world: &World) -> Result<(), String> {
    let vsphere = world.vsphere.borrow();
    for (name, node) in world.api.borrow().all("nodes") {
        let vm = vsphere.machine(name).ok_or_else(|| format!("a Node is stuck: its VM is gone: {name}"))?;
        let is_empty = |list: &Value| list.as_array().is_none_or(Vec::is_empty);
        let address = json!({"type": "InternalIP", "address": vm.address});
        let is_right = node["spec"]["providerID"] == format!("vsphere://{}", vm.uuid)
            && is_empty(&node["spec"]["taints"])
            && node["status"]["addresses"].as_array().is_some_and(|all| all.contains(&address))
            && node["metadata"]["labels"]["vsphere-provider/host"] == VSphere::host_name(vm.host);
        if !is_right {
            return Err(format!("a Node is stuck: it does not match its VM: {node} for {vm:?}"));
        }
    }
    Ok(())
}

/// A login whose reply was lost cannot be ended, and is never used. Only the others count.
fn find_leaked_login(world: &World, process: &Process) -> Result<(), String> {
    let vsphere = world.vsphere.borrow();
    for site in 0..world.shape.vcenters {
        let logins = vsphere.logins_of(process.number, site);
        let views = Vec::from_iter(logins.iter().map(|login| vsphere.sessions[login].views.len()));
        match views[..] {
            [views] if views <= MOST_VIEWS => {}
            [] => return Err(format!("a replica is stuck: it has no login: process {}", process.number)),
            _ => {
                return Err(format!(
                    "logins or views are leaked: by login: {views:?} of process {}",
                    process.number
                ));
            }
        }
    }
    Ok(())
}

async fn find_running_operation(process: &Process) -> Result<(), String> {
    let actor = process.serving.borrow().as_ref().map(|(_, services)| services.actors.operations.clone());
    let actor = actor.ok_or("a replica is stuck: it does not serve CSI")?;
    let running =
        actor.ask(GetOperations).await.map_err(|stopped| format!("a replica is stuck: {stopped}"))?;
    running.first().map_or(Ok(()), |it| {
        Err(format!("an operation is stuck: {:?}: {} on {}", it.kind, it.step, it.volume))
    })
}

fn find_leaked_disk(world: &World) -> Result<(), String> {
    let (vsphere, volumes) = (world.vsphere.borrow(), world.volumes.borrow());
    let mut made = disks_made_for(&vsphere, "pvc-");
    match made.find(|(number, _)| volumes.values().all(|volume| volume.disk != **number)) {
        Some((number, disk)) => {
            Err(format!("a disk is leaked: no volume accounts for it: {number} at {}", disk.file()))
        }
        None => Ok(()),
    }
}

/// The attacher repeats whatever this list lacks.
async fn find_wrong_listing(world: &World, process: &Process) -> Result<(), String> {
    let listing = call_on(process, &ListVolumesRequest::default()).await;
    let entries = listing
        .map_err(|status| format!("a call is stuck: ListVolumes fails: {}", status.message()))?
        .entries;
    let listed =
        entries.into_iter().filter_map(|it| Some((it.volume?.volume_id, it.status?.published_node_ids)));
    let (listed, vsphere) = (BTreeMap::from_iter(listed), world.vsphere.borrow());
    for volume in world.volumes.borrow().values() {
        let holders = Vec::from_iter(vsphere.holders(volume.disk).map(|vm| vm.uuid.clone()));
        let shown = listed.get(&volume.handle);
        if shown != Some(&holders) {
            return Err(format!(
                "a false OK: ListVolumes is wrong: {} is on {holders:?}, not {shown:?}",
                volume.handle
            ));
        }
    }
    Ok(())
}

/// For the end of a run, when every volume has been deleted.
pub fn count_excused_leftovers(world: &World) {
    let vsphere = world.vsphere.borrow();
    let orphans = vsphere.disks.values().filter(|disk| disk.is_from_late_request).count();
    journal::count("orphans made by late requests", orphans as u64);
}
