//! What is known about one Node, and about all of them together.

use std::sync::Arc;
use std::time::Instant;

use super::matching::{Lookup, Vm};
use super::state::NodeState;
use super::zones::{Zone, ZoneError};

#[derive(Clone, Debug, PartialEq)]
pub struct NodeView {
    pub node: Arc<NodeState>,
    /// `None` while there is no answer yet, and for another provider's Node.
    pub lookup: Option<Lookup>,
    pub absence: Option<Absence>,
    /// `None` when zones are off, and until the tags at the VM's present place have been read.
    pub zone: Option<Result<Zone, ZoneError>>,
}

impl NodeView {
    pub fn found(&self) -> Option<&Vm> {
        match &self.lookup {
            Some(Lookup::Found(vm)) => Some(vm),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Absence {
    /// Since then every search has missed the VM, with every vCenter in reach.
    pub since: Instant,
    /// When the most thorough kind of search last did.
    pub proven_at: Option<Instant>,
}

/// Nodes, counted by what is known of their VMs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    pub found: usize,
    pub searching: usize,
    /// It has a providerID, and no vCenter has that VM.
    pub absent: usize,
    pub hidden: usize,
    pub ambiguous: usize,
    pub unknown: usize,
    /// It has no providerID and matches no VM, as on bare metal.
    pub unmatched: usize,
    /// Another provider's.
    pub foreign: usize,
}

impl Census {
    /// A VM that `was_missing` stays so through a failed search, or that failure could release the brake.
    pub fn count(&mut self, node: &NodeState, lookup: Option<&Lookup>, was_missing: bool) {
        *match lookup {
            None if node.keys().is_empty() => &mut self.foreign,
            None => &mut self.searching,
            Some(Lookup::Found(_)) => &mut self.found,
            Some(Lookup::Absent) if node.provider_id.is_none() => &mut self.unmatched,
            Some(Lookup::Absent) => &mut self.absent,
            Some(Lookup::Ambiguous(_)) => &mut self.ambiguous,
            Some(Lookup::Unknown(_)) if was_missing && node.provider_id.is_some() => &mut self.hidden,
            Some(Lookup::Unknown(_)) => &mut self.unknown,
        } += 1;
    }

    pub fn by_state(&self) -> [(&'static str, usize); 8] {
        [
            ("found", self.found),
            ("searching", self.searching),
            ("absent", self.absent),
            ("hidden", self.hidden),
            ("ambiguous", self.ambiguous),
            ("unknown", self.unknown),
            ("unmatched", self.unmatched),
            ("foreign", self.foreign),
        ]
    }

    pub fn total(&self) -> usize {
        self.by_state().iter().map(|(_, count)| count).sum()
    }
}
