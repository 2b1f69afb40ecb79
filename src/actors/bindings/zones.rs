//! Which Nodes need their tags read, and the filing of the answers.

use std::sync::Arc;

use super::Bindings;
use crate::actors::binding::Binding;
use crate::actors::zoning::Zoning;
use crate::node::zones::{Placement, Zone, ZoneError};

/// The Nodes of one vCenter that one read of tags is for.
#[derive(Default)]
pub struct ZoneErrand {
    names: Vec<Arc<str>>,
    pub placements: Vec<Placement>,
    pub has_stuck_node: bool,
}

impl Bindings {
    /// Forgets every zone, for new categories or none.
    pub fn reset_zones(&mut self, has_zones: bool) {
        self.has_zones = has_zones;
        self.zones_due.clear();
        self.bindings.values_mut().for_each(|binding| binding.zoning = Zoning::default());
    }

    pub fn has_zones_due(&self) -> bool {
        !self.zones_due.is_empty()
    }

    pub(super) fn expire_zones(&mut self, seconds: u64) {
        let is_due =
            |binding: &Binding| seconds.is_multiple_of(binding.zoning.period(binding.node.is_initialised()));
        for name in self.names_where(|binding| self.has_zones && is_due(binding)) {
            self.edit(&name, |binding| {
                binding.zoning.expire();
                false
            });
        }
    }

    pub fn take_zone_errand(&mut self, vcenter: &str) -> Option<ZoneErrand> {
        let mut errand = ZoneErrand::default();
        for name in self.zones_due.remove(vcenter)? {
            let Some(binding) = self.bindings.get(&name) else { continue };
            if let Some(vm) =
                binding.found().filter(|vm| *vm.id.vcenter == *vcenter && binding.zoning.is_due(vm))
            {
                errand.has_stuck_node |= !binding.node.is_initialised() && binding.zoning.is_obstacle();
                errand.placements.push(Placement::of(vm));
                errand.names.push(name);
            }
        }
        (!errand.names.is_empty()).then_some(errand)
    }

    pub fn finish_zones(&mut self, errand: ZoneErrand, zones: Vec<Result<Zone, ZoneError>>) {
        for ((name, placement), zone) in errand.names.into_iter().zip(errand.placements).zip(zones) {
            self.edit(&name, |binding| {
                binding.zoning.set(placement, zone);
                true
            });
        }
    }
}
