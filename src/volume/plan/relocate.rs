//! Decides whether a disk can move to another datastore, and by which of vSphere's three ways.

use crate::node::identity::ObjectId;
use crate::vclib::first_class_name;
use crate::volume::examined::ExaminedDisk;
use crate::volume::holder::Holder;
use crate::volume::path::DatastoreName;
use crate::volume::placement::{PlacementRequest, StorageTopology};
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

#[derive(Clone, Debug, PartialEq)]
pub enum Route {
    Cns,
    /// Storage vMotion of this one disk.
    WithVm(ObjectId),
    /// For a detached path volume. A move as a plain file would make a thin disk thick, and lose its protection.
    Catalogue,
}

/// The datastore of that name as the disk's own datacenter shows it, since VMs can use no other view.
pub fn target<'a>(
    disk: &ExaminedDisk,
    name: &DatastoreName,
    stores: &'a [Store],
) -> Result<&'a Store, Refusal> {
    let (home, named) = (&disk.file.store, Vec::from_iter(stores.iter().filter(|it| it.is_called(name))));
    let is_beside =
        |it: &&&Store| it.vcenter == home.vcenter && it.datastore.datacenter == home.datastore.datacenter;
    match (named.iter().find(is_beside), named.first()) {
        (Some(store), _) => Ok(store),
        (None, Some(far)) => {
            Err(refuse(disk, format!("it is on {home}, and {far} is in another datacenter")))
        }
        (None, None) => Err(Refusal::NoSuchDatastore(name.to_string())),
    }
}

/// `topology` has only the Nodes that the volume's PersistentVolumes admit.
pub fn route(
    disk: &ExaminedDisk,
    to: &Store,
    topology: &StorageTopology,
    request: &PlacementRequest<'_>,
) -> Result<Route, Refusal> {
    if let Some(pv) =
        disk.other_records.iter().find_map(|it| it.pv.as_ref()).filter(|_| disk.records.is_empty())
    {
        return Err(refuse(
            disk,
            format!("PersistentVolume {pv} has another handle for it; move it as pv/{pv}"),
        ));
    }
    if disk.by_id.is_none() && disk.pvs().next().is_none() {
        return Err(refuse(
            disk,
            "a move changes its path, and it has no PersistentVolume to note that on; make one with `volume import`",
        ));
    }
    if topology.nodes.is_empty() {
        return Err(refuse(
            disk,
            "no Node is in its PersistentVolume's affinity, so there is no telling who must reach it",
        ));
    }
    if let Some(why) = topology.obstacle(to, request)? {
        let remedy =
            if request.suits(to).is_err() { "; choose another datastore, or pass --policy" } else { "" };
        return Err(refuse(disk, format!("{to} {why}{remedy}")));
    }
    let holders = disk.holders.clone().map_err(Refusal::Unread)?;
    if let Some(stranger) = holders.iter().find(|holder| holder.node().is_none()).or(holders.get(1)) {
        return Err(stranger.refusal(&disk.identity, "; detach it there first"));
    }
    match holders.first() {
        Some(Holder { owner, disk: device, .. }) if device.files.len() > disk.identity.own_parents + 1 => {
            Err(refuse(disk, format!("the VM of {owner} has snapshots that include it; delete those first")))
        }
        _ if disk.by_id.is_some() => Ok(Route::Cns),
        Some(holder) => Ok(Route::WithVm(holder.vm.clone())),
        None => require_traceable(disk).map(|()| Route::Catalogue),
    }
}

/// If the move is interrupted, the disk is found again by having its handle's name in the catalogue.
fn require_traceable(disk: &ExaminedDisk) -> Result<(), Refusal> {
    let entry = disk.entry.clone().known()?;
    let name = entry.as_ref().map_or(first_class_name(&disk.file.path), |entry| &entry.name);
    match name == first_class_name(&disk.identity.path.file) {
        true => Ok(()),
        false => Err(refuse(
            disk,
            format!(
                "vSphere knows it as {name:?}, so only a VM can keep track of it; move it while its pod runs"
            ),
        )),
    }
}

pub fn describe(disk: &ExaminedDisk, to: &Store, route: &Route) -> Vec<String> {
    let file = disk.file.full_path();
    let is_new = *route == Route::Catalogue && disk.entry.clone().known().is_ok_and(|entry| entry.is_none());
    let registration = is_new.then(|| format!("register {file} as a First Class Disk"));
    let holder =
        disk.holders.iter().flatten().next().map(|it| format!(", while it is attached to {}", it.owner));
    let claim =
        disk.records.iter().find_map(|it| it.claim.as_ref()).map(|claim| format!(" for the claim {claim}"));
    let moving = format!(
        "move {file} ({} MiB) to {to}{}{}",
        disk.bytes >> 20,
        claim.unwrap_or_default(),
        holder.unwrap_or_default()
    );
    registration.into_iter().chain([moving]).collect()
}

fn refuse(disk: &ExaminedDisk, why: impl Into<String>) -> Refusal {
    Refusal::CannotMove { volume: disk.identity.to_string(), why: why.into() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;
    use crate::node::snapshot::NodeSnapshot;
    use crate::volume::fixtures::*;
    use crate::volume::holder::Owner;
    use crate::volume::parameters::Parameters;
    use crate::volume::presence::Presence;

    fn route_of(disk: &ExaminedDisk, to: Store, nodes: &[u8], policy: Option<&str>) -> Result<Route, String> {
        let parameters = Parameters { policy: policy.map(Into::into), ..Parameters::default() };
        let mut request = PlacementRequest::new(&parameters, disk.bytes);
        request.verdicts.insert(to.datastore.url.clone(), Err("it has no such tag".into()));
        let nodes = NodeSnapshot::from_iter(nodes.iter().copied().map(node)).locations();
        let topology = StorageTopology { stores: vec![file().store, to.clone()], nodes, unread: Vec::new() };
        route(disk, &to, &topology, &request).map_err(|refusal| refusal.to_string())
    }

    fn held(holders: Vec<Holder>) -> ExaminedDisk {
        ExaminedDisk { holders: Ok(holders), ..examined() }
    }

    fn roomy() -> Store {
        store("new", 10, &["host-1"])
    }

    #[test]
    fn the_route_follows_the_kind_of_handle_and_whether_a_node_has_the_disk() {
        for (disk, expected) in [
            (examined(), Route::Catalogue),
            (held(vec![holder(1, disk(1, &[PATH]))]), Route::WithVm(vm_id(1))),
            (ExaminedDisk { by_id: Some(fcd()), records: Vec::new(), ..examined() }, Route::Cns),
        ] {
            assert_eq!(route_of(&disk, roomy(), &[1], None), Ok(expected));
        }
    }

    #[test]
    fn a_move_is_refused_with_its_reason() {
        let on = |number| holder(number, disk(1, &[PATH]));
        let stranger = Holder { owner: Owner::OtherVm("VM backup".into()), ..on(2) };
        let unread = ExaminedDisk { holders: Err(Error::unknown("it is disconnected")), ..examined() };
        let renamed = ExaminedDisk { entry: Presence::Present(fcd().entry), ..examined() };
        let under_snapshot = held(vec![holder(1, disk(1, &["[ds] vm/a-000001.vmdk", PATH]))]);
        let by_id = ExaminedDisk {
            by_id: Some(fcd()),
            records: Vec::new(),
            other_records: examined().records,
            ..examined()
        };
        for (disk, to, nodes, policy, why) in [
            (by_id, roomy(), &[1][..], None, "move it as pv/pv-a"),
            (
                examined(),
                store("new", 10, &["host-2"]),
                &[1][..],
                None,
                "not mounted on the host of Node wrk-1",
            ),
            (examined(), store("new", 0, &["host-1"]), &[1], None, "has only 0 MiB free"),
            (
                examined(),
                roomy(),
                &[1],
                Some("gold"),
                "it has no such tag; choose another datastore, or pass --policy",
            ),
            (examined(), roomy(), &[], None, "no Node is in its PersistentVolume's affinity"),
            (ExaminedDisk { records: Vec::new(), ..examined() }, roomy(), &[1], None, "`volume import`"),
            (held(vec![stranger]), roomy(), &[1], None, "VM backup"),
            (held(vec![on(1), on(2)]), roomy(), &[1], None, "Node wrk-2"),
            (under_snapshot, roomy(), &[1], None, "has snapshots"),
            (unread, roomy(), &[1], None, "it is disconnected"),
            (renamed, roomy(), &[1], None, "while its pod runs"),
        ] {
            let refusal = route_of(&disk, to, nodes, policy).unwrap_err();
            assert!(refusal.contains(why), "{why}: {refusal}");
        }
    }

    #[test]
    fn the_target_must_be_in_the_disks_datacenter() {
        let (far, name) =
            (Store { vcenter: "other".into(), ..roomy() }, DatastoreName::parse("new").unwrap());
        assert_eq!(target(&examined(), &name, &[far.clone(), roomy()]), Ok(&roomy()));
        assert!(matches!(target(&examined(), &name, &[far]), Err(Refusal::CannotMove { .. })));
        assert_eq!(target(&examined(), &name, &[]), Err(Refusal::NoSuchDatastore("new".into())));
    }
}
