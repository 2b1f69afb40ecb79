//! The registry's state: every Node's [`Binding`], kept current from Nodes, searches and the watch.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

mod zones;

use super::binding::Binding;
use super::look_up::{Rigour, Target};
use crate::node::identity::{BiosUuid, Key, ObjectId};
use crate::node::matching::Lookup;
use crate::node::state::NodeState;
use crate::node::view::{Census, NodeView};
use crate::vclib::{Change, MoRef, VmFacts};

/// A search that has been asked for, and what it takes to file its answer.
pub struct Errand {
    pub target: Target,
    pub rigour: Rigour,
    node: Arc<NodeState>,
    started_at_update: u64,
}

#[derive(Default)]
pub struct Bindings {
    /// Boxed, since up to half of a table is empty.
    bindings: HashMap<Arc<str>, Box<Binding>>,
    nodes_of_vm: HashMap<ObjectId, BTreeSet<Arc<str>>>,
    /// What the watch last said of each VM, and the number of that update.
    watched: HashMap<ObjectId, (Arc<VmFacts>, u64)>,
    updates: u64,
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
}

impl Bindings {
    pub fn apply_node(&mut self, node: NodeState, now: Instant) {
        let name = node.name.clone();
        match self.bindings.get(&name).map(|binding| &binding.node) {
            Some(known) if node.is_older_than(known) => {}
            Some(known) if known.uid == node.uid => self.edit(&name, |binding| {
                let differs = node.differs_from(&binding.node);
                binding.set_node(node, now);
                differs
            }),
            _ => {
                self.remove_node(&name);
                self.bindings.insert(name.clone(), Binding::new(node).into());
                self.edit(&name, |_| true);
            }
        }
    }

    /// Takes a Node that we read or wrote ourselves, which must not bring back one deleted since.
    pub fn refresh_node(&mut self, node: NodeState, now: Instant) {
        if self.bindings.get(&node.name).is_some_and(|binding| binding.node.uid == node.uid) {
            self.apply_node(node, now);
        }
    }

    pub fn remove_node(&mut self, name: &Arc<str>) {
        self.edit(name, |binding| {
            binding.lookup = None;
            true
        });
        self.bindings.remove(name);
    }

    /// Takes a complete listing. Deletions that fell into a gap in the watch show only here.
    pub fn replace_nodes(&mut self, nodes: Vec<NodeState>, now: Instant) {
        let listed: HashSet<&Arc<str>> = nodes.iter().map(|node| &node.name).collect();
        let vanished = self.names_where(|binding| !listed.contains(&binding.node.name));
        vanished.iter().for_each(|name| self.remove_node(name));
        nodes.into_iter().for_each(|node| self.apply_node(node, now));
    }

    pub fn apply_change(&mut self, vcenter: &Arc<str>, change: Change, now: Instant) {
        let id = ObjectId { vcenter: vcenter.clone(), reference: change.object().clone() };
        let nodes = self.nodes_of_vm.get(&id).cloned().unwrap_or_default();
        match change {
            Change::Vm(_, facts) => {
                self.updates += 1;
                for name in nodes {
                    self.edit(&name, |binding| {
                        binding.departures = 0;
                        binding.set_facts(&id, &facts, now)
                    });
                }
                self.watched.insert(id, (facts, self.updates));
            }
            Change::Host(_, host) if !host.name.is_empty() => self.name_host(id, host.name.into()),
            Change::Host(..) => {}
            Change::Left(_) => {
                self.watched.remove(&id);
                for name in nodes {
                    self.edit(&name, |binding| {
                        binding.set_lookup(None, now);
                        // A VM that searches find but the watch refuses would otherwise spin.
                        binding.wants_search |= binding.departures == 0;
                        binding.departures = binding.departures.saturating_add(1);
                        true
                    });
                }
            }
        }
    }

    fn name_host(&mut self, host: ObjectId, name: Arc<str>) {
        if self.host_names.insert(host.clone(), name.clone()) != Some(name) {
            let guests = self
                .names_where(|binding| binding.found().is_some_and(|vm| vm.host().as_ref() == Some(&host)));
            self.changed.extend(guests);
        }
    }

    pub fn set_vcenter(&mut self, vcenter: Arc<str>, state: Result<(), String>) {
        let is_first_report = self.vcenters.insert(vcenter, state.clone()).is_none();
        match state {
            // An absence that we could not observe has not held.
            Err(_) => self.bindings.values_mut().for_each(|binding| binding.absence = None),
            Ok(()) if is_first_report => {}
            // The outage is over, or the new watch has a login that sees more.
            Ok(()) => self.reconsider_all(),
        }
    }

    /// Unbinds the Nodes of VMs that no watch will report on any more.
    pub fn release_vms(&mut self, is_unwatched: impl Fn(&ObjectId) -> bool, now: Instant) {
        for name in self.names_where(|binding| binding.vms().iter().any(|vm| is_unwatched(&vm.id))) {
            self.edit(&name, |binding| {
                binding.set_lookup(None, now);
                true
            });
        }
    }

    /// For when an answer that was out of reach may have come within it.
    pub fn reconsider_all(&mut self) {
        for name in self.names_where(|_| true) {
            self.edit(&name, |binding| {
                binding.attempts = 0;
                binding.zoning.expire();
                binding.wants_search |= binding.retry_period().is_some();
                true
            });
        }
    }

    pub fn want_proof(&mut self, name: &Arc<str>) {
        self.edit(name, |binding| {
            (binding.wants_search, binding.wants_proof) = (true, true);
            false
        });
    }

    /// Call this once a second, with a rising count.
    pub fn tick(&mut self, seconds: u64) {
        self.expire_zones(seconds);
        let is_due =
            |binding: &Binding| binding.retry_period().is_some_and(|period| seconds.is_multiple_of(period));
        for name in self.names_where(|binding| !binding.is_searching && is_due(binding)) {
            self.edit(&name, |binding| {
                binding.wants_search = true;
                false
            });
        }
    }

    pub fn take_errands(&mut self) -> Vec<Errand> {
        let errands = std::mem::take(&mut self.due).into_iter().filter_map(|name| {
            let binding = self.bindings.get_mut(&name)?;
            (binding.wants_search, binding.is_searching) = (false, true);
            binding.attempts = binding.attempts.saturating_add(1);
            let rigour =
                if std::mem::take(&mut binding.wants_proof) { Rigour::Proof } else { Rigour::Cheapest };
            Some(Errand {
                target: binding.target(),
                rigour,
                node: binding.node.clone(),
                started_at_update: self.updates,
            })
        });
        errands.collect()
    }

    pub fn finish(&mut self, errand: Errand, lookup: Lookup, now: Instant) {
        // The watch may have spoken since the search read these VMs, and will not repeat itself.
        let newer = lookup.vms().iter().filter_map(|vm| {
            let (facts, update) = self.watched.get(&vm.id)?;
            (*update > errand.started_at_update).then(|| (vm.id.clone(), facts.clone()))
        });
        let newer: Vec<_> = newer.collect();
        self.edit(&errand.node.name, |binding| {
            if binding.node.uid != errand.node.uid {
                return false;
            }
            binding.is_searching = false;
            if binding.node.keys() != errand.target.keys {
                return false;
            }
            binding.set_lookup(Some(lookup), now);
            if let Some(absence) = binding.absence.as_mut().filter(|_| errand.rigour == Rigour::Proof) {
                absence.proven_at = Some(now);
            }
            for (id, facts) in &newer {
                binding.set_facts(id, facts, now);
            }
            true
        });
    }

    /// The one way to change a binding, so that the index and the work lists follow. `change` returns
    /// whether the Node's view is different now.
    fn edit(&mut self, name: &Arc<str>, change: impl FnOnce(&mut Binding) -> bool) {
        let Some(binding) = self.bindings.get_mut(name) else { return };
        let objects =
            |binding: &Binding| Vec::from_iter(binding.vms().iter().map(|vm| (vm.id.clone(), vm.host())));
        let before = objects(binding);
        if change(binding) {
            self.changed.insert(name.clone());
        }
        if binding.wants_search && !binding.is_searching {
            self.due.insert(name.clone());
        }
        if let Some(vm) = binding.found().filter(|vm| self.has_zones && binding.zoning.is_due(vm)) {
            self.zones_due.entry(vm.id.vcenter.clone()).or_default().insert(name.clone());
        }
        let after = objects(binding);
        if before != after {
            self.have_members_changed = true;
            for (vm, _) in before {
                self.nodes_of_vm.entry(vm).or_default().remove(name);
            }
            for (vm, _) in after {
                self.nodes_of_vm.entry(vm).or_default().insert(name.clone());
            }
        }
    }

    /// What each vCenter's watch should cover. Forgets every other object.
    pub fn take_members(&mut self) -> HashMap<Arc<str>, HashSet<MoRef>> {
        let vms = self.bindings.values().flat_map(|binding| binding.vms());
        let objects: HashSet<ObjectId> =
            vms.flat_map(|vm| vm.host().into_iter().chain([vm.id.clone()])).collect();
        self.nodes_of_vm.retain(|id, _| objects.contains(id));
        self.watched.retain(|id, _| objects.contains(id));
        self.host_names.retain(|id, _| objects.contains(id));
        let mut members: HashMap<_, HashSet<_>> = HashMap::new();
        for ObjectId { vcenter, reference } in objects {
            members.entry(vcenter).or_default().insert(reference);
        }
        members
    }

    pub fn names_where(&self, is_wanted: impl Fn(&Binding) -> bool) -> Vec<Arc<str>> {
        self.bindings.iter().filter(|(_, binding)| is_wanted(binding)).map(|(name, _)| name.clone()).collect()
    }

    pub fn name_with(&self, uuid: BiosUuid) -> Option<Arc<str>> {
        let keys = uuid.both_orders().map(Key::Uuid);
        self.names_where(|binding| binding.node.keys().first().is_some_and(|key| keys.contains(key)))
            .into_iter()
            .min()
    }

    pub fn target(&self, name: &str) -> Option<Target> {
        self.bindings.get(name).map(|binding| binding.target())
    }

    pub fn view(&self, name: &str) -> Option<NodeView> {
        let binding = self.bindings.get(name)?;
        let mut lookup = binding.lookup.clone();
        if let Some(Lookup::Found(vm)) = &mut lookup {
            vm.host_name =
                vm.host().and_then(|host| self.host_names.get(&host)).or(vm.host_name.as_ref()).cloned();
            if let Some(Err(outage)) = self.vcenters.get(&vm.id.vcenter) {
                lookup = Some(Lookup::unknown(format!("vCenter {}: {outage}", vm.id.vcenter)));
            }
        }
        let zone = binding.found().and_then(|vm| binding.zoning.of(vm)).cloned();
        Some(NodeView { node: binding.node.clone(), lookup, absence: binding.absence, zone })
    }

    pub fn census(&self) -> Census {
        let mut census = Census::default();
        self.bindings
            .values()
            .for_each(|binding| census.count(&binding.node, binding.lookup.as_ref(), binding.was_missing));
        census
    }
}

#[cfg(test)]
mod tests;
