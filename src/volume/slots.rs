//! Hands out SCSI slots, and adds controllers as they fill up.

use std::collections::HashSet;

use crate::vclib::{DeviceChange, Hardware, ScsiController, ScsiControllerType, Slot};

const BUSES: i32 = 4;
const UNITS: i32 = 16;
/// The controller sits on its own bus at this unit.
const CONTROLLER_UNIT: i32 = 7;

pub struct Slots {
    kind: ScsiControllerType,
    controllers: Vec<ScsiController>,
    taken: HashSet<Slot>,
    last_key: i32,
}

impl Slots {
    pub fn of(hardware: &Hardware, kind: ScsiControllerType) -> Self {
        let mut controllers = hardware.controllers.clone();
        controllers.sort_by_key(|controller| controller.bus);
        Self { kind, controllers, taken: hardware.taken.iter().copied().collect(), last_key: -100 }
    }

    /// A key for a new device.
    pub fn new_key(&mut self) -> i32 {
        self.last_key -= 1;
        self.last_key
    }

    /// The lowest free slot, and the controller to add for it if it needs one.
    pub fn take(&mut self) -> Option<(Slot, Option<DeviceChange>)> {
        let added = if self.first_free().is_none() { Some(self.add_controller()?) } else { None };
        let slot = self.first_free()?;
        self.taken.insert(slot);
        Some((slot, added))
    }

    fn first_free(&self) -> Option<Slot> {
        let ours = self.controllers.iter().filter(|controller| controller.kind == Some(self.kind));
        let mut slots =
            ours.flat_map(|controller| (0..UNITS).map(|unit| Slot { controller: controller.key, unit }));
        slots.find(|slot| slot.unit != CONTROLLER_UNIT && !self.taken.contains(slot))
    }

    fn add_controller(&mut self) -> Option<DeviceChange> {
        let bus = (0..BUSES).find(|bus| self.controllers.iter().all(|controller| controller.bus != *bus))?;
        let key = self.new_key();
        self.controllers.push(ScsiController { key, bus, kind: Some(self.kind) });
        Some(DeviceChange::AddController { key, bus, kind: self.kind })
    }
}

#[cfg(test)]
mod tests {
    use ScsiControllerType::{LsiLogic, Paravirtual};
    use proptest::prelude::*;

    use super::super::fixtures::seeded;
    use super::*;

    fn all_slots(hardware: &Hardware) -> Vec<(Slot, Option<DeviceChange>)> {
        let mut slots = Slots::of(hardware, Paravirtual);
        std::iter::from_fn(|| slots.take()).collect()
    }

    #[test]
    fn there_is_room_for_59_beside_a_paravirtual_boot_disk_and_45_beside_another() {
        for (kind, room) in [(Paravirtual, 59), (LsiLogic, 45)] {
            let controllers = vec![ScsiController { key: 1000, bus: 0, kind: Some(kind) }];
            let hardware = Hardware {
                controllers,
                taken: vec![Slot { controller: 1000, unit: 0 }],
                ..Hardware::default()
            };
            assert_eq!(all_slots(&hardware).len(), room);
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_free_slot_is_handed_out_once_and_no_other(
            buses in prop::collection::btree_map(0..4, prop::sample::select(vec![Some(Paravirtual), Some(LsiLogic), None]), 0..=4),
            taken in prop::collection::vec((1000..1004, 0..16), 0..70),
        ) {
            let controllers = Vec::from_iter(buses.iter().map(|(bus, kind)| ScsiController { key: 1000 + bus, bus: *bus, kind: *kind }));
            let taken = Vec::from_iter(taken.into_iter().map(|(controller, unit)| Slot { controller, unit }));
            let mut usable = Vec::from_iter(controllers.iter().filter(|it| it.kind == Some(Paravirtual)).map(|it| it.key));
            let mut used_buses = Vec::from_iter(buses.into_keys());
            let mut seen: HashSet<Slot> = taken.iter().copied().collect();
            for (slot, added) in all_slots(&Hardware { controllers, taken, ..Hardware::default() }) {
                if let Some(DeviceChange::AddController { key, bus, .. }) = added {
                    prop_assert!(key < 0 && !usable.contains(&key) && !used_buses.contains(&bus) && slot.unit == 0);
                    usable.push(key);
                    used_buses.push(bus);
                }
                prop_assert!(usable.contains(&slot.controller) && slot.unit != 7 && slot.unit < 16 && seen.insert(slot));
            }
            prop_assert_eq!(used_buses.len(), 4);
            let count = seen.iter().filter(|slot| usable.contains(&slot.controller) && slot.unit != 7).count();
            prop_assert_eq!(count, usable.len() * 15);
        }
    }
}
