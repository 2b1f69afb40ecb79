//! The registry's state: every Node's [`NodeEntry`], kept current from Nodes, searches and the watch.

mod missing;
mod zones;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use tokio::time::Instant;

use super::entry::{NodeEntry, SearchState};
use crate::actors::discovery::Target;
use crate::node::identity::{BiosUuid, Key, ObjectId};
use crate::node::matching::{Lookup, SearchDepth};
use crate::node::snapshot::{ClusterNode, NodeSnapshot};
use crate::node::state::NodeState;
use crate::node::status::{NodeCounts, VmState};
use crate::node::view::NodeView;
use crate::vclib::{Change, MoRef, VmFacts};

/// A search that has been asked for, and what it takes to file its answer.
pub struct SearchRequest {
    pub target: Target,
    pub depth: SearchDepth,
    node: Arc<NodeState>,
    started_at_update: u64,
}

#[derive(Default)]
pub struct NodeTable {
    /// Boxed, since up to half of a table is empty.
    entries: HashMap<Arc<str>, Box<NodeEntry>>,
    nodes_of_vm: HashMap<ObjectId, Vec<Arc<str>>>,
    /// What the watch last said of each VM, and the number of that update.
    watched: HashMap<ObjectId, (Arc<VmFacts>, u64)>,
    updates: u64,
    /// A name is kept until the watch reports that its host has left. vCenter says nothing of a member that is removed
    /// and added again between two replies, so a name that was forgotten sooner would not come back.
    host_names: HashMap<ObjectId, Arc<str>>,
    /// For each vCenter that has reported, whether its watch runs, or why not.
    pub vcenters: BTreeMap<Arc<str>, Result<(), String>>,
    /// Nodes whose view has changed since this set was last taken.
    pub changed: BTreeSet<Arc<str>>,
    due: BTreeSet<Arc<str>>,
    pub have_members_changed: bool,
    has_zones: bool,
    /// By vCenter, the Nodes whose tags need reading.
    zones_due: BTreeMap<Arc<str>, BTreeSet<Arc<str>>>,
    /// Made when it is first asked for, and dropped when any Node's view changes.
    snapshot: Option<Arc<NodeSnapshot>>,
}

impl NodeTable {
    pub fn apply_node(&mut self, node: NodeState, now: Instant) {
        if !self.entries.get(&node.name).is_some_and(|entry| node.is_older_than(&entry.node)) {
            self.put_node(node, now);
        }
    }

    fn put_node(&mut self, node: NodeState, now: Instant) {
        let name = node.name.clone();
        match self.entries.get(&name).map(|entry| &entry.node) {
            Some(known) if known.uid == node.uid => self.edit(&name, |entry| {
                let differs = node.differs_from(&entry.node);
                entry.set_node(node, now);
                differs
            }),
            _ => {
                self.remove_node(&name);
                self.entries.insert(name.clone(), NodeEntry::new(node).into());
                self.edit(&name, |_| true);
            }
        }
    }

    /// Takes a Node that we read or wrote ourselves, which must not bring back one deleted since.
    pub fn refresh_node(&mut self, node: NodeState, now: Instant) {
        if self.entries.get(&node.name).is_some_and(|entry| entry.node.uid == node.uid) {
            self.apply_node(node, now);
        }
    }

    pub fn remove_node(&mut self, name: &Arc<str>) {
        self.edit(name, |entry| {
            entry.lookup = None;
            true
        });
        self.entries.remove(name);
    }

    /// Takes a complete listing. Deletions that fell into a gap in the watch show only here.
    pub fn replace_nodes(&mut self, nodes: Vec<NodeState>, now: Instant) {
        let listed: HashSet<&Arc<str>> = nodes.iter().map(|node| &node.name).collect();
        let vanished = self.names_where(|entry| !listed.contains(&entry.node.name));
        vanished.iter().for_each(|name| self.remove_node(name));
        // Versions are not compared here, because a restore of etcd sets them back.
        nodes.into_iter().for_each(|node| self.put_node(node, now));
    }

    pub fn apply_change(&mut self, vcenter: &Arc<str>, change: Change, now: Instant) {
        let id = ObjectId { vcenter: vcenter.clone(), reference: change.object().clone() };
        let nodes = self.nodes_of_vm.get(&id).cloned().unwrap_or_default();
        match change {
            Change::Vm(_, facts) => {
                self.updates += 1;
                for name in nodes {
                    self.edit(&name, |entry| {
                        entry.departures = 0;
                        entry.set_facts(&id, &facts, now)
                    });
                }
                self.watched.insert(id, (facts, self.updates));
            }
            Change::Host(_, host) if !host.name.is_empty() => self.name_host(id, host.name.into()),
            Change::Host(..) => {}
            Change::Left(_) => {
                self.watched.remove(&id);
                self.host_names.remove(&id);
                for name in nodes {
                    self.edit(&name, |entry| {
                        entry.set_lookup(None, now);
                        // A VM that searches find but the watch refuses would otherwise spin.
                        entry.search_if(entry.departures == 0);
                        entry.departures = entry.departures.saturating_add(1);
                        true
                    });
                }
            }
        }
    }

    fn name_host(&mut self, host: ObjectId, name: Arc<str>) {
        if self.host_names.insert(host.clone(), name.clone()) != Some(name) {
            let guests =
                self.names_where(|entry| entry.found().is_some_and(|vm| vm.host().as_ref() == Some(&host)));
            self.changed.extend(guests);
            self.snapshot = None;
        }
    }

    pub fn set_vcenter(&mut self, vcenter: Arc<str>, state: Result<(), String>) {
        self.snapshot = None;
        let is_first_report = self.vcenters.insert(vcenter, state.clone()).is_none();
        match state {
            // An absence that we could not observe has not held.
            Err(_) => self.entries.values_mut().for_each(|entry| entry.absence = None),
            Ok(()) if is_first_report => {}
            // The outage is over, or the new watch has a login that sees more.
            Ok(()) => self.reconsider_all(),
        }
    }

    /// Unbinds the Nodes of VMs that no watch will report on any more.
    pub fn release_vms(&mut self, is_unwatched: impl Fn(&ObjectId) -> bool, now: Instant) {
        for name in self.names_where(|entry| entry.vms().iter().any(|vm| is_unwatched(&vm.id))) {
            self.edit(&name, |entry| {
                entry.set_lookup(None, now);
                true
            });
        }
    }

    /// For when an answer that was out of reach may have come within it.
    pub fn reconsider_all(&mut self) {
        for name in self.names_where(|_| true) {
            self.edit(&name, |entry| {
                entry.attempts = 0;
                entry.zone.expire();
                entry.search_if(entry.retry_period().is_some());
                true
            });
        }
    }

    pub fn want_proof(&mut self, name: &Arc<str>) {
        self.edit(name, |entry| {
            entry.search.request(SearchDepth::Proof);
            false
        });
    }

    /// Call this once a second, with a rising count.
    pub fn tick(&mut self, seconds: u64) {
        self.expire_zones(seconds);
        let is_due =
            |entry: &NodeEntry| entry.retry_period().is_some_and(|period| seconds.is_multiple_of(period));
        for name in self.names_where(|entry| entry.search == SearchState::Idle && is_due(entry)) {
            self.edit(&name, |entry| {
                entry.search.request(SearchDepth::Cheapest);
                false
            });
        }
    }

    pub fn take_searches(&mut self) -> Vec<SearchRequest> {
        let searches = std::mem::take(&mut self.due).into_iter().filter_map(|name| {
            let entry = self.entries.get_mut(&name)?;
            let depth = entry.search.start()?;
            entry.attempts = entry.attempts.saturating_add(1);
            let node = entry.node.clone();
            Some(SearchRequest { target: self.target(&name)?, depth, node, started_at_update: self.updates })
        });
        searches.collect()
    }

    pub fn finish(&mut self, request: SearchRequest, lookup: Lookup, now: Instant) {
        // The watch may have spoken since the search read these VMs, and will not repeat itself.
        let newer = lookup.vms().iter().filter_map(|vm| {
            let (facts, update) = self.watched.get(&vm.id)?;
            (*update > request.started_at_update).then(|| (vm.id.clone(), facts.clone()))
        });
        let newer: Vec<_> = newer.collect();
        let was_missing = self.is_missing(&request.node.name);
        self.edit(&request.node.name, |entry| {
            if entry.node.uid != request.node.uid {
                return false;
            }
            entry.search.finish();
            // A search that is still due was asked for after this one began.
            entry.is_rechecked &= entry.search != SearchState::Idle;
            if entry.node.keys() != request.target.keys {
                return false;
            }
            entry.set_lookup(Some(lookup), now);
            if let Some(absence) = entry.absence.as_mut().filter(|_| request.depth == SearchDepth::Proof) {
                absence.proven_at = Some(now);
            }
            for (id, facts) in &newer {
                entry.departures = 0;
                entry.set_facts(id, facts, now);
            }
            true
        });
        if !was_missing && self.is_missing(&request.node.name) {
            self.recheck_neighbours(&request.node.name);
        }
    }

    /// The one way to change an entry, so that the index and the work lists follow. `change` returns
    /// whether the Node's view is different now.
    fn edit(&mut self, name: &Arc<str>, change: impl FnOnce(&mut NodeEntry) -> bool) {
        let Some(entry) = self.entries.get_mut(name) else { return };
        let objects =
            |entry: &NodeEntry| Vec::from_iter(entry.vms().iter().map(|vm| (vm.id.clone(), vm.host())));
        let before = objects(entry);
        if change(entry) {
            self.changed.insert(name.clone());
            self.snapshot = None;
        }
        if matches!(entry.search, SearchState::Due(_)) {
            self.due.insert(name.clone());
        }
        if let Some(vm) = entry.found().filter(|vm| self.has_zones && entry.zone.is_due(vm)) {
            self.zones_due.entry(vm.id.vcenter.clone()).or_default().insert(name.clone());
        }
        let after = objects(entry);
        if before != after {
            self.have_members_changed = true;
            for (vm, _) in before {
                self.nodes_of_vm.entry(vm).or_default().retain(|other| other != name);
            }
            for (vm, _) in after {
                self.nodes_of_vm.entry(vm).or_insert_with(|| Vec::with_capacity(1)).push(name.clone());
            }
        }
    }

    /// What each vCenter's watch should cover. Forgets every other VM.
    pub fn take_members(&mut self) -> HashMap<Arc<str>, HashSet<MoRef>> {
        let vms = self.entries.values().flat_map(|entry| entry.vms());
        let objects: HashSet<ObjectId> =
            vms.flat_map(|vm| vm.host().into_iter().chain([vm.id.clone()])).collect();
        self.nodes_of_vm.retain(|id, _| objects.contains(id));
        // A running search may have had the watch show its VMs, and must not miss what that says of them next.
        if !self.entries.values().any(|entry| matches!(entry.search, SearchState::Running { .. })) {
            self.watched.retain(|id, _| objects.contains(id));
        }
        let mut members: HashMap<_, HashSet<_>> = HashMap::new();
        for ObjectId { vcenter, reference } in objects {
            members.entry(vcenter).or_default().insert(reference);
        }
        members
    }

    pub fn names_where(&self, is_wanted: impl Fn(&NodeEntry) -> bool) -> Vec<Arc<str>> {
        self.entries.iter().filter(|(_, entry)| is_wanted(entry)).map(|(name, _)| name.clone()).collect()
    }

    pub fn name_with(&self, uuid: BiosUuid) -> Option<Arc<str>> {
        let keys = uuid.both_orders().map(Key::Uuid);
        self.names_where(|entry| entry.node.keys().first().is_some_and(|key| keys.contains(key)))
            .into_iter()
            .min()
    }

    pub fn target(&self, name: &str) -> Option<Target> {
        let entry = self.entries.get(name)?;
        let mut target = entry.target();
        // Going through every Node is too dear for the common case, in which no last search is near.
        if let Some(suspects) = target.suspects.as_mut().filter(|_| entry.was_missing) {
            suspects.taken = self.bound_vms_without_uuid(name);
        }
        Some(target)
    }

    pub fn view(&self, name: &str) -> Option<NodeView> {
        let entry = self.entries.get(name)?;
        let mut lookup = entry.lookup.clone();
        if let Some(Lookup::Found(vm)) = &mut lookup {
            vm.host_name =
                vm.host().and_then(|host| self.host_names.get(&host)).or(vm.host_name.as_ref()).cloned();
            if let Some(Err(outage)) = self.vcenters.get(&vm.id.vcenter) {
                lookup = Some(Lookup::unknown(format!("vCenter {}: {outage}", vm.id.vcenter)));
            }
        }
        let zone = entry.found().and_then(|vm| entry.zone.of(vm)).cloned();
        Some(NodeView { node: entry.node.clone(), lookup, absence: entry.absence, zone })
    }

    pub fn snapshot(&mut self) -> Arc<NodeSnapshot> {
        let snapshot = self.snapshot.take().unwrap_or_else(|| {
            let nodes = self.entries.iter().filter_map(|(name, entry)| {
                Some(ClusterNode { view: self.view(name)?, last_known_vm: entry.last_known_vm().cloned() })
            });
            Arc::new(nodes.collect())
        });
        self.snapshot.insert(snapshot).clone()
    }

    pub fn is_any_node_unanswered(&self) -> bool {
        // Only an entry without a look-up can be waiting for one, and that is cheap to see.
        self.entries.values().any(|entry| entry.lookup.is_none() && entry.vm_state() == VmState::Searching)
    }

    pub fn counts(&self) -> NodeCounts {
        self.entries.values().map(|entry| entry.vm_state()).collect()
    }
}

#[cfg(test)]
mod tests;
