//! What the registry keeps of one Node, and when its VM must be searched for again.

use std::sync::Arc;

use tokio::time::Instant;

use super::zone_cache::ZoneCache;
use crate::actors::discovery::Target;
use crate::node::brake::Sighting;
use crate::node::identity::ObjectId;
use crate::node::matching::{Lookup, SearchDepth, Vm};
use crate::node::place::Place;
use crate::node::state::NodeState;
use crate::node::status::VmState;
use crate::node::suspects::Suspects;
use crate::node::view::Absence;
use crate::vclib::VmFacts;

pub struct NodeEntry {
    pub node: Arc<NodeState>,
    /// `None` before the first answer, and after the VM has left the watch.
    pub lookup: Option<Lookup>,
    pub absence: Option<Absence>,
    pub zone: ZoneCache,
    last_bound: Option<ObjectId>,
    /// It has looked absent, and has not been seen since.
    pub was_missing: bool,
    /// Its VM is being read again, because that of another Node has gone missing.
    pub is_rechecked: bool,
    /// How often its VM has left the watch since that last showed it.
    pub departures: u32,
    /// Searches since there was last good news.
    pub attempts: u32,
    pub search: SearchState,
}

/// A Node has one search at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SearchState {
    Idle,
    Due(SearchDepth),
    /// `next` is a search that was asked for meanwhile. The running one may have begun too early to serve it.
    Running {
        next: Option<SearchDepth>,
    },
}

impl SearchState {
    /// Asks for a search. If one has been asked for already, the deeper of the two is made.
    pub fn request(&mut self, depth: SearchDepth) {
        *self = match *self {
            Self::Idle => Self::Due(depth),
            Self::Due(due) => Self::Due(due.max(depth)),
            Self::Running { next } => Self::Running { next: next.max(Some(depth)) },
        };
    }

    /// Returns the depth of the search that is to start now, if one is due.
    pub fn start(&mut self) -> Option<SearchDepth> {
        let Self::Due(depth) = *self else { return None };
        *self = Self::Running { next: None };
        Some(depth)
    }

    pub fn finish(&mut self) {
        if let Self::Running { next } = *self {
            *self = next.map_or(Self::Idle, Self::Due);
        }
    }

    fn cancel_request(&mut self) {
        *self = match self {
            Self::Idle | Self::Due(_) => Self::Idle,
            Self::Running { .. } => Self::Running { next: None },
        };
    }
}

/// What a controller that has just started would search for.
pub fn first_target(node: &NodeState) -> Target {
    NodeEntry::new(node.clone()).target()
}

impl NodeEntry {
    pub fn new(node: NodeState) -> Self {
        Self {
            search: if node.keys().is_empty() {
                SearchState::Idle
            } else {
                SearchState::Due(SearchDepth::Cheapest)
            },
            node: Arc::new(node),
            lookup: None,
            absence: None,
            zone: ZoneCache::default(),
            last_bound: None,
            was_missing: false,
            is_rechecked: false,
            departures: 0,
            attempts: 0,
        }
    }

    pub fn target(&self) -> Target {
        let known = self.last_known_vm().cloned();
        let is_noted = known.is_some() && known == self.node.annotated_vm;
        let place = if is_noted { self.node.annotated_place.clone() } else { Place::default() };
        let suspects =
            Suspects { node_name: self.node.name.clone(), last_vm: known.clone(), taken: Vec::new() };
        Target { keys: self.node.keys(), known, place, suspects: Some(suspects) }
    }

    /// `None` for a Node without a providerID, which has no fixed UUID to check a remembered VM against.
    pub fn last_known_vm(&self) -> Option<&ObjectId> {
        let known = self.last_bound.as_ref().or(self.node.annotated_vm.as_ref());
        known.filter(|_| self.node.provider_id.is_some())
    }

    pub fn search_if(&mut self, is_needed: bool) {
        if is_needed {
            self.search.request(SearchDepth::Cheapest);
        }
    }

    pub fn vm_state(&self) -> VmState {
        VmState::of(&self.node, self.lookup.as_ref(), self.was_missing)
    }

    /// How it counts towards the brake, and in which VM's vCenter.
    pub fn sighting(&self) -> Option<(Sighting, Option<&ObjectId>)> {
        let sighting = match Sighting::of(&self.node, self.vm_state(), !self.vms().is_empty())? {
            Sighting::Seen if self.is_rechecked => Sighting::Rechecking,
            sighting => sighting,
        };
        Some((sighting, self.found().map(|vm| &vm.id).or(self.last_known_vm())))
    }

    pub fn vms(&self) -> &[Vm] {
        self.lookup.as_ref().map_or(&[], Lookup::vms)
    }

    pub fn found(&self) -> Option<&Vm> {
        self.lookup.as_ref()?.found()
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
            (self.last_bound, self.attempts, self.is_rechecked) = (None, 0, false);
            self.search.cancel_request();
            self.search_if(!keys.is_empty());
        }
        // Losing a role on a VM need not show in the watch, so a failing Node gets a fresh look.
        let has_failed = self.node.is_ready && !node.is_ready;
        if has_failed {
            // The grace period is for all of the rule's conditions together.
            self.absence = self.absence.map(|_| Absence { since: now, proven_at: None });
        }
        let has_new_hint = self.found().is_none()
            && (node.annotated_vm != self.node.annotated_vm
                || node.annotated_place != self.node.annotated_place);
        self.search_if((has_failed || has_new_hint) && !keys.is_empty());
        self.node = Arc::new(node);
    }

    /// Takes the watch's news of one of its VMs. Returns whether anything changed.
    pub fn set_facts(&mut self, id: &ObjectId, facts: &Arc<VmFacts>, now: Instant) -> bool {
        let keys = self.node.keys();
        let matches = |vm: &Vm| keys.iter().any(|key| vm.is_match(key));
        let state = |vm: &Vm| (matches(vm), vm.facts.is_running(), vm.facts.connection);
        let Some(vm) = self.lookup.iter_mut().flat_map(Lookup::vms_mut).find(|vm| vm.id == *id) else {
            return false;
        };
        let before = vm.clone();
        vm.facts = facts.clone();
        if before.facts.host != facts.host {
            vm.host_name = None;
        }
        let has_changed_state = state(&before) != state(vm);
        // Only a search shows whether the account sees the new folder or pool.
        let has_moved = !before.facts.containers().eq(facts.containers());
        self.search_if(has_changed_state || has_moved);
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
