//! The one classification of Nodes, and the words for it.
//!
//! [`VmState`] says what is known of a Node's VM, and is what the metrics and the deletion brake count.
//! [`NodeStatus`] adds the Node's taint, and is what `nodes`, `check` and the status page show.

use serde::{Serialize, Serializer};

use super::matching::Lookup;
use super::state::NodeState;
use super::view::NodeView;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VmState {
    Found,
    Searching,
    /// The Node has a providerID, and no vCenter has that VM.
    Absent,
    /// The VM has looked absent, and a vCenter withholds it or cannot be asked.
    Hidden,
    Ambiguous,
    Unknown,
    /// The Node has no providerID and matches no VM, as on bare metal.
    Unmatched,
    /// The Node is another provider's.
    Foreign,
}

impl VmState {
    /// A VM that `was_missing` stays so through a failed search, or that failure could release the brake.
    pub fn of(node: &NodeState, lookup: Option<&Lookup>, was_missing: bool) -> Self {
        match lookup {
            None if node.keys().is_empty() => Self::Foreign,
            None => Self::Searching,
            Some(Lookup::Found(_)) => Self::Found,
            Some(Lookup::Absent) if node.provider_id.is_none() => Self::Unmatched,
            Some(Lookup::Absent) => Self::Absent,
            Some(Lookup::Ambiguous(_)) => Self::Ambiguous,
            Some(Lookup::Unknown(_)) if was_missing && node.provider_id.is_some() => Self::Hidden,
            Some(Lookup::Unknown(_)) => Self::Unknown,
        }
    }

    /// By the latest search alone.
    pub fn in_view(view: &NodeView) -> Self {
        let lookup = view.lookup.as_ref();
        Self::of(&view.node, lookup, lookup.is_some_and(Lookup::looks_absent))
    }
}

/// Nodes, counted by their [`VmState`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NodeCounts {
    pub found: usize,
    pub searching: usize,
    pub absent: usize,
    pub hidden: usize,
    pub ambiguous: usize,
    pub unknown: usize,
    pub unmatched: usize,
    pub foreign: usize,
}

impl FromIterator<VmState> for NodeCounts {
    fn from_iter<I: IntoIterator<Item = VmState>>(states: I) -> Self {
        let mut counts = Self::default();
        for state in states {
            *match state {
                VmState::Found => &mut counts.found,
                VmState::Searching => &mut counts.searching,
                VmState::Absent => &mut counts.absent,
                VmState::Hidden => &mut counts.hidden,
                VmState::Ambiguous => &mut counts.ambiguous,
                VmState::Unknown => &mut counts.unknown,
                VmState::Unmatched => &mut counts.unmatched,
                VmState::Foreign => &mut counts.foreign,
            } += 1;
        }
        counts
    }
}

impl NodeCounts {
    /// Each count with its metric label.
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeStatus {
    Initialised,
    /// Its VM is being searched for, or it is tainted with nothing in the way.
    Waiting,
    /// It is tainted, for a reason other than the search for its VM.
    Stuck,
    NoVm,
    Ambiguous,
    /// There is no telling which VM is its own.
    Unknown,
    /// It is another provider's.
    Foreign,
}

impl NodeStatus {
    /// `is_obstructed` says whether something keeps the controller from removing the Node's taint.
    pub fn of(view: &NodeView, is_obstructed: bool) -> Self {
        let is_initialised = view.node.is_initialised();
        match VmState::in_view(view) {
            VmState::Absent | VmState::Unmatched => Self::NoVm,
            VmState::Ambiguous => Self::Ambiguous,
            VmState::Hidden | VmState::Unknown => Self::Unknown,
            VmState::Searching => Self::Waiting,
            VmState::Foreign if is_initialised => Self::Foreign,
            VmState::Found if is_initialised => Self::Initialised,
            VmState::Found if !is_obstructed => Self::Waiting,
            VmState::Found | VmState::Foreign => Self::Stuck,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Initialised => "initialised",
            Self::Waiting => "waiting",
            Self::Stuck => "stuck",
            Self::NoVm => "no-vm",
            Self::Ambiguous => "ambiguous",
            Self::Unknown => "unknown",
            Self::Foreign => "foreign",
        }
    }
}

impl Serialize for NodeStatus {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{new_node, view, vm};
    use super::super::identity::ProviderId;
    use super::*;

    #[test]
    fn the_search_decides_first_and_the_taint_second() {
        let untainted = || NodeState { taints: Vec::new(), ..new_node() };
        let foreign = |node| NodeState { provider_id: Some(ProviderId::parse("metal://4")), ..node };
        let found = || Some(Lookup::Found(vm("a/vm-1", |_| ())));
        for (node, lookup, is_obstructed, word) in [
            (untainted(), found(), false, "initialised"),
            (new_node(), found(), false, "waiting"),
            (untainted(), None, false, "waiting"),
            (new_node(), found(), true, "stuck"),
            (foreign(new_node()), None, true, "stuck"),
            (foreign(untainted()), None, false, "foreign"),
            (new_node(), Some(Lookup::Absent), true, "no-vm"),
            (untainted(), Some(Lookup::Ambiguous(Vec::new())), false, "ambiguous"),
            (untainted(), Some(Lookup::unknown("down")), false, "unknown"),
        ] {
            let view = NodeView { lookup, ..view(node, Lookup::Absent) };
            assert_eq!(NodeStatus::of(&view, is_obstructed).as_str(), word, "{view:?}");
        }
    }
}
