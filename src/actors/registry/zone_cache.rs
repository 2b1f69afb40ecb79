//! One Node's zone, and when its tags need reading again.

use crate::node::matching::Vm;
use crate::node::zones::{Placement, Zone, ZoneError};

/// Tags cannot be watched. This is a power of two, like all periods, so that all Nodes share one read.
const REFRESH_SECONDS: u64 = 512;

#[derive(Default)]
pub struct ZoneCache {
    answer: Option<(Placement, Result<Zone, ZoneError>)>,
    is_stale: bool,
    /// Reads since the Node first waited for its zone.
    attempts: u32,
}

impl ZoneCache {
    pub fn of(&self, vm: &Vm) -> Option<&Result<Zone, ZoneError>> {
        self.answer.as_ref().filter(|(placement, _)| *placement == Placement::of(vm)).map(|(_, zone)| zone)
    }

    pub fn is_due(&self, vm: &Vm) -> bool {
        self.is_stale || self.of(vm).is_none()
    }

    pub fn set(&mut self, placement: Placement, zone: Result<Zone, ZoneError>) {
        *self = Self {
            answer: Some((placement, zone)),
            is_stale: false,
            attempts: self.attempts.saturating_add(1),
        };
    }

    pub fn expire(&mut self) {
        self.is_stale = true;
    }

    /// Whether the answer is what keeps a Node from being initialised.
    pub fn is_obstacle(&self) -> bool {
        self.answer.as_ref().is_some_and(|(_, zone)| !zone.as_ref().is_ok_and(Zone::is_fit_for_labels))
    }

    pub fn period(&self, is_initialised: bool) -> u64 {
        if !is_initialised && self.is_obstacle() { 1 << (self.attempts / 2).min(6) } else { REFRESH_SECONDS }
    }
}
