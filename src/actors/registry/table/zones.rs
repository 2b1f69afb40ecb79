//! Which Nodes need their tags read, and the filing of the answers.

use std::sync::Arc;

use super::NodeTable;
use crate::actors::registry::entry::NodeEntry;
use crate::actors::registry::zone_cache::ZoneCache;
use crate::node::zones::{Placement, Zone, ZoneError};

/// The Nodes of one vCenter that one read of tags is for.
#[derive(Default)]
pub struct ZoneRequest {
    names: Vec<Arc<str>>,
    pub placements: Vec<Placement>,
    pub has_stuck_node: bool,
}

impl NodeTable {
    /// Forgets every zone, for new categories or none.
    pub fn reset_zones(&mut self, has_zones: bool) {
        self.has_zones = has_zones;
        self.zones_due.clear();
        self.snapshot = None;
        self.entries.values_mut().for_each(|entry| entry.zone = ZoneCache::default());
    }

    pub fn has_zones_due(&self) -> bool {
        !self.zones_due.is_empty()
    }

    pub(super) fn expire_zones(&mut self, seconds: u64) {
        let is_due =
            |entry: &NodeEntry| seconds.is_multiple_of(entry.zone.period(entry.node.is_initialised()));
        for name in self.names_where(|entry| self.has_zones && is_due(entry)) {
            self.edit(&name, |entry| {
                entry.zone.expire();
                false
            });
        }
    }

    pub fn take_zone_request(&mut self, vcenter: &str) -> Option<ZoneRequest> {
        let mut request = ZoneRequest::default();
        for name in self.zones_due.remove(vcenter)? {
            let Some(entry) = self.entries.get(&name) else { continue };
            if let Some(vm) = entry.found().filter(|vm| *vm.id.vcenter == *vcenter && entry.zone.is_due(vm)) {
                request.has_stuck_node |= !entry.node.is_initialised() && entry.zone.is_obstacle();
                request.placements.push(Placement::of(vm));
                request.names.push(name);
            }
        }
        (!request.names.is_empty()).then_some(request)
    }

    pub fn finish_zones(&mut self, request: ZoneRequest, zones: Vec<Result<Zone, ZoneError>>) {
        for ((name, placement), zone) in request.names.into_iter().zip(request.placements).zip(zones) {
            self.edit(&name, |entry| {
                entry.zone.set(placement, zone);
                true
            });
        }
    }
}
