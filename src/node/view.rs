//! What is known about one Node.

use std::sync::Arc;

use tokio::time::Instant;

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
        self.lookup.as_ref()?.found()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Absence {
    /// Since then every search has missed the VM, with every vCenter in reach.
    pub since: Instant,
    /// When the most thorough kind of search last did.
    pub proven_at: Option<Instant>,
}
