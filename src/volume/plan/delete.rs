//! Decides whether a file may be deleted, and which.

use crate::volume::holder::Holder;
use crate::volume::located::{CandidatePaths, LocatedVolume, VolumeFile};
use crate::volume::naming::file_prefix;
use crate::volume::placement::StorageTopology;
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

#[derive(Clone, Debug, PartialEq)]
pub enum DeletePlan {
    AlreadyGone,
    Delete(VolumeFile),
}

impl DeletePlan {
    pub fn describe(&self) -> Vec<String> {
        match self {
            Self::AlreadyGone => Vec::new(),
            Self::Delete(file) => vec![format!("delete {} for good", file.full_path())],
        }
    }
}

/// Rules out the datastores that only share a name with the volume's.
///
/// That a file is on only one of two such datastores does not show that it is ours, since ours may be gone
/// already. Our cluster's id in its name shows it, and so does a Node that mounts only one of them.
pub fn narrow(
    mut candidates: CandidatePaths,
    topology: &StorageTopology,
    cluster_id: Option<&str>,
) -> Result<CandidatePaths, Refusal> {
    let path = &candidates.identity.path;
    let is_ours = cluster_id.is_some_and(|id| path.file_name().starts_with(&file_prefix(id)));
    // The mounts of the Nodes in a vCenter that is down are not known, so they rule nothing out.
    let is_unread = |store: &Store| topology.unread.iter().any(|vcenter| vcenter.name == store.vcenter);
    if candidates.places.len() < 2 || is_ours || candidates.places.iter().any(|(store, _)| is_unread(store)) {
        return Ok(candidates);
    }
    let stores = candidates.places.iter().map(|(store, _)| store.to_string()).collect();
    candidates.places.retain(|(store, _)| topology.is_mounted_by_any_node(store));
    match candidates.places.len() {
        1 => Ok(candidates),
        _ => Err(Refusal::DatastoreNameShared { path: path.to_string(), stores }),
    }
}

/// `holders` must come from a proof.
pub fn plan(volume: &LocatedVolume, holders: &[Holder]) -> Result<DeletePlan, Refusal> {
    let file = volume.file.clone().known()?;
    match holders.first() {
        Some(holder) => Err(holder.refusal(&volume.identity, "; detach it first")),
        None => Ok(file.map_or(DeletePlan::AlreadyGone, DeletePlan::Delete)),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::node::snapshot::NodeSnapshot;
    use crate::volume::fixtures::*;
    use crate::volume::presence::Presence;

    #[test]
    fn only_a_file_that_is_surely_there_and_on_no_vm_is_deleted() {
        let inaccessible = Refusal::DatastoreInaccessible(file().store);
        let (held, moved) = (holder(1, disk(1, &[PATH])), holder(1, disk(1, &["[red] wrk-1/wrk-1_1.vmdk"])));
        let attached = |holder: &Holder| Err(holder.refusal(&identity(PATH), "; detach it first"));
        for (found, holders, expected) in [
            (Presence::Present(file()), vec![], Ok(DeletePlan::Delete(file()))),
            (Presence::Absent, vec![], Ok(DeletePlan::AlreadyGone)),
            (Presence::Unknown(inaccessible.clone()), vec![], Err(inaccessible)),
            (Presence::Present(file()), vec![held.clone()], attached(&held)),
            (Presence::Absent, vec![moved.clone()], attached(&moved)),
        ] {
            assert_eq!(plan(&located(found), &holders), expected);
        }
    }

    #[test]
    fn of_two_datastores_with_one_name_only_the_clusters_id_or_a_nodes_mount_picks_one() {
        let remaining = |handle: &str, mounts: [&[&str]; 2]| {
            let mut stores = mounts.map(|hosts| store("ds", 1, hosts));
            Arc::make_mut(&mut stores[1].datastore).url = "ds:///twin/".into();
            let places = stores.iter().map(|store| (store.clone(), String::new())).collect();
            let nodes = NodeSnapshot::from_iter([node(1)]).locations();
            let topology = StorageTopology { stores: stores.into(), nodes, unread: Vec::new() };
            narrow(CandidatePaths { identity: identity(handle), places }, &topology, Some("c1"))
                .map(|candidates| candidates.places.len())
        };
        assert_eq!(remaining("[ds] kubevols/c1-dynamic-a.vmdk", [&["host-1"], &["host-1"]]), Ok(2));
        assert_eq!(remaining(PATH, [&[], &["host-1"]]), Ok(1));
        for mounts in [[&["host-1"][..], &["host-1"]], [&[], &[]]] {
            assert!(matches!(remaining(PATH, mounts), Err(Refusal::DatastoreNameShared { .. })));
        }
    }
}
