//! What is known about one Node, and about all of them together.

use std::sync::Arc;
use std::time::Instant;

use super::matching::Lookup;
use super::state::NodeState;

#[derive(Clone, Debug, PartialEq)]
pub struct NodeView {
    pub node: Arc<NodeState>,
    /// `None` while there is no answer yet, and for another provider's Node.
    pub lookup: Option<Lookup>,
    /// Since when every search has missed it, with every vCenter in reach.
    pub absent_since: Option<Instant>,
}

/// Nodes, counted by what is known of their VMs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    pub found: usize,
    pub searching: usize,
    pub absent: usize,
    pub hidden: usize,
    pub ambiguous: usize,
    pub unknown: usize,
    /// Another provider's, or bare metal.
    pub foreign: usize,
}

impl Census {
    pub fn count(&mut self, node: &NodeState, lookup: Option<&Lookup>) {
        *match lookup {
            None if node.keys().is_empty() => &mut self.foreign,
            None => &mut self.searching,
            Some(Lookup::Found(_)) => &mut self.found,
            Some(Lookup::Absent) if node.provider_id.is_none() && node.is_initialised() => &mut self.foreign,
            Some(Lookup::Absent) => &mut self.absent,
            Some(Lookup::Ambiguous(_)) => &mut self.ambiguous,
            Some(Lookup::Unknown(doubt)) if doubt.is_hidden => &mut self.hidden,
            Some(Lookup::Unknown(_)) => &mut self.unknown,
        } += 1;
    }

    pub fn by_state(&self) -> [(&'static str, usize); 7] {
        [
            ("found", self.found),
            ("searching", self.searching),
            ("absent", self.absent),
            ("hidden", self.hidden),
            ("ambiguous", self.ambiguous),
            ("unknown", self.unknown),
            ("foreign", self.foreign),
        ]
    }
}
