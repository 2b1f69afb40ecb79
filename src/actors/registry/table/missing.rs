//! What the other Nodes have to say about one whose VM is missing.

use super::NodeTable;
use crate::node::brake::Sightings;
use crate::node::identity::{BiosUuid, ObjectId};
use crate::node::matching::SearchDepth;

/// Each that turns out to be missing has as many read in its turn, so a loss of all is soon known.
const NEIGHBOURS_RECHECKED: usize = 3;

impl NodeTable {
    pub fn sightings(&self) -> Sightings {
        self.entries.values().filter_map(|entry| entry.sighting()).collect()
    }

    pub(super) fn is_missing(&self, name: &str) -> bool {
        self.entries.get(name).is_some_and(|entry| entry.was_missing && entry.node.provider_id.is_some())
    }

    /// The loss of a role need not show in the watch, so the other VMs of the vCenter may only seem to be in sight.
    pub(super) fn recheck_neighbours(&mut self, name: &str) {
        let Some(missing) = self.entries.get(name) else { return };
        let Some(last_vm) = missing.last_known_vm() else { return };
        let place = &missing.node.annotated_place;
        let neighbours =
            self.entries.iter().filter(|(_, entry)| !entry.is_rechecked).filter_map(|(name, entry)| {
                let vm = entry.found().filter(|vm| vm.id.vcenter == last_vm.vcenter)?;
                // Those of the same folder and pool are the likeliest to share its fate.
                Some((vm.facts.containers().filter(|it| !place.contains(it)).count(), name.clone()))
            });
        let mut neighbours = Vec::from_iter(neighbours);
        neighbours.sort_unstable();
        for (_, name) in neighbours.into_iter().take(NEIGHBOURS_RECHECKED) {
            self.edit(&name, |entry| {
                entry.is_rechecked = true;
                entry.search.request(SearchDepth::Cheapest);
                false
            });
        }
    }

    /// The VMs of all Nodes but this one that have lost their UUID.
    pub(super) fn bound_vms_without_uuid(&self, name: &str) -> Vec<ObjectId> {
        let others = self.entries.values().filter(|entry| *entry.node.name != *name);
        let bound =
            others.flat_map(|entry| entry.vms().iter().filter(|vm| entry.last_known_vm() == Some(&vm.id)));
        bound.filter(|vm| BiosUuid::of(&vm.facts).is_none()).map(|vm| vm.id.clone()).collect()
    }
}
