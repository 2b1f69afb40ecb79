//! One Node's tie to its VM, and when that tie needs another search.

use std::sync::Arc;
use std::time::Instant;

use super::look_up::Target;
use super::zoning::Zoning;
use crate::node::identity::ObjectId;
use crate::node::matching::{Lookup, Vm};
use crate::node::state::NodeState;
use crate::node::view::Absence;
use crate::vclib::VmFacts;

pub struct Binding {
    pub node: Arc<NodeState>,
    /// `None` before the first answer, and after the VM has left the watch.
    pub lookup: Option<Lookup>,
    pub absence: Option<Absence>,
    pub zoning: Zoning,
    last_bound: Option<ObjectId>,
    /// It has looked absent, and has not been seen since.
    pub was_missing: bool,
    /// How often its VM has left the watch since that last showed it.
    pub departures: u32,
    /// Searches since there was last good news.
    pub attempts: u32,
    pub is_searching: bool,
    pub wants_search: bool,
    /// The next search is to be of the most thorough kind.
    pub wants_proof: bool,
}

/// What a controller that has just started would search for.
pub fn first_target(node: &NodeState) -> Target {
    Binding::new(node.clone()).target()
}

impl Binding {
    pub fn new(node: NodeState) -> Self {
        Self {
            wants_search: !node.keys().is_empty(),
            node: Arc::new(node),
            lookup: None,
            absence: None,
            zoning: Zoning::default(),
            wants_proof: false,
            last_bound: None,
            was_missing: false,
            departures: 0,
            attempts: 0,
            is_searching: false,
        }
    }

    pub fn target(&self) -> Target {
        // Without a providerID there is no fixed UUID to check a remembered VM against.
        let known = self.last_bound.as_ref().or(self.node.annotated_vm.as_ref());
        Target {
            keys: self.node.keys(),
            known: known.filter(|_| self.node.provider_id.is_some()).cloned(),
            node_name: Some(self.node.name.clone()),
        }
    }

    pub fn vms(&self) -> &[Vm] {
        self.lookup.as_ref().map_or(&[], Lookup::vms)
    }

    pub fn found(&self) -> Option<&Vm> {
        match &self.lookup {
            Some(Lookup::Found(vm)) => Some(vm),
            _ => None,
        }
    }

    pub fn set_lookup(&mut self, lookup: Option<Lookup>, now: Instant) {
        let absence = self.absence.unwrap_or(Absence { since: now, proven_at: None });
        self.absence = (lookup == Some(Lookup::Absent)).then_some(absence);
        self.was_missing = match &lookup {
            Some(Lookup::Found(_) | Lookup::Ambiguous(_)) => false,
            other => self.was_missing || other.as_ref().is_some_and(Lookup::looks_absent),
        };
        self.lookup = lookup;
        if let Some(vm) = self.found() {
            self.last_bound = Some(vm.id.clone());
            self.attempts = if self.departures == 0 { 0 } else { self.attempts };
        }
    }

    /// Takes a later version of the same Node.
    pub fn set_node(&mut self, node: NodeState, now: Instant) {
        let keys = node.keys();
        let still_matches = self.found().zip(keys.first()).is_some_and(|(vm, key)| vm.is_match(key));
        if keys != self.node.keys() && !still_matches {
            self.set_lookup(None, now);
            (self.last_bound, self.attempts, self.wants_search) = (None, 0, !keys.is_empty());
        }
        // Losing a role on a VM need not show in the watch, so a failing Node gets a fresh look.
        let has_failed = self.node.is_ready && !node.is_ready;
        if has_failed {
            // The grace period is for all of the rule's conditions together.
            self.absence = self.absence.map(|_| Absence { since: now, proven_at: None });
        }
        let has_new_hint = self.found().is_none() && node.annotated_vm != self.node.annotated_vm;
        self.wants_search |= (has_failed || has_new_hint) && !keys.is_empty();
        self.node = Arc::new(node);
    }

    /// Takes the watch's news of one of its VMs. Returns whether anything changed.
    pub fn set_facts(&mut self, id: &ObjectId, facts: &Arc<VmFacts>, now: Instant) -> bool {
        let keys = self.node.keys();
        let matches = |vm: &Vm| keys.iter().any(|key| vm.is_match(key));
        let standing = |vm: &Vm| (matches(vm), vm.facts.is_running(), vm.facts.connection);
        let Some(vm) = self.lookup.iter_mut().flat_map(Lookup::vms_mut).find(|vm| vm.id == *id) else {
            return false;
        };
        let before = vm.clone();
        vm.facts = facts.clone();
        if before.facts.host != facts.host {
            vm.host_name = None;
        }
        self.wants_search |= standing(&before) != standing(vm);
        if self.found().is_some_and(|vm| !matches(vm)) {
            self.set_lookup(None, now);
        }
        before.facts != *facts
    }

    /// The seconds between searches while the answer may change without the watch showing it.
    ///
    /// Periods are powers of two on a shared clock, so that the retries of all Nodes fall together
    /// and make one batch.
    pub fn retry_period(&self) -> Option<u64> {
        let doublings = match &self.lookup {
            Some(Lookup::Found(vm)) if vm.facts.is_running() => return None,
            // Its machine may have been brought up again elsewhere, under the same UUID.
            Some(Lookup::Found(_)) => 8,
            _ if self.node.keys().is_empty() => return None,
            _ if !self.node.is_initialised() => (self.attempts / 2).min(6),
            // Bare metal.
            Some(Lookup::Absent) if self.node.provider_id.is_none() => return None,
            _ => self.attempts.saturating_add(1).min(8),
        };
        Some(1 << doublings)
    }
}
