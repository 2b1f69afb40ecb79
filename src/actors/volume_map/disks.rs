//! The disks of each watched VM, kept current from the watch.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::actors::vcenter::WatchEvent;
use crate::node::identity::ObjectId;
use crate::vclib::{Change, ConnectionState, Disk, DiskUuid, VmFacts};
use crate::volume::holder::{DisksByVm, VmDisks};
use crate::volume::identity::Identity;

#[derive(Default)]
pub struct WatchedDisks {
    pub vms: Arc<DisksByVm>,
    /// For each vCenter whose watch is starting, the VMs that it has named so far, readable or not.
    named: HashMap<Arc<str>, HashSet<ObjectId>>,
    /// The path that a disk had before it was seen to move, and its UUID.
    moves: Vec<(String, DiskUuid)>,
}

impl WatchedDisks {
    /// A new watch marks all of its vCenter's VMs unverified. It verifies those that it shows, and once it
    /// has shown them all, the rest are dropped.
    pub fn apply(&mut self, vcenter: &Arc<str>, event: &WatchEvent) {
        match event {
            WatchEvent::Starting | WatchEvent::Lost(_) => {
                self.named.insert(vcenter.clone(), HashSet::new());
                let own = Arc::make_mut(&mut self.vms).iter_mut().filter(|(vm, _)| vm.vcenter == *vcenter);
                own.for_each(|(_, known)| known.is_verified = false);
            }
            WatchEvent::Running => {
                let named = self.named.remove(vcenter).unwrap_or_default();
                Arc::make_mut(&mut self.vms).retain(|vm, _| vm.vcenter != *vcenter || named.contains(vm));
            }
            WatchEvent::Changed(changes) => {
                for change in changes {
                    let vm = ObjectId { vcenter: vcenter.clone(), reference: change.object().clone() };
                    match change {
                        Change::Vm(_, facts) => self.observe(vm, facts),
                        Change::Left(_) => _ = Arc::make_mut(&mut self.vms).remove(&vm),
                        Change::Host(..) => {}
                    }
                }
            }
        }
    }

    fn observe(&mut self, vm: ObjectId, facts: &VmFacts) {
        self.named.entry(vm.vcenter.clone()).and_modify(|named| _ = named.insert(vm.clone()));
        let is_readable = facts.fault.is_none() && facts.connection == ConnectionState::Connected;
        let vms = Arc::make_mut(&mut self.vms);
        // vCenter keeps the last devices of a VM that it has lost touch with, and after a start they are all we have.
        let first_sight = || VmDisks { disks: facts.disks.clone().unwrap_or_default(), is_verified: false };
        let known = vms.entry(vm).or_insert_with(first_sight);
        let Some(disks) = facts.disks.clone().filter(|_| is_readable) else {
            known.is_verified = false;
            return;
        };
        for old in known.disks.iter() {
            let has_moved = |new: &Disk| new.uuid == old.uuid && new.files.last() != old.files.last();
            if let (Some(uuid), Some(file), true) = (&old.uuid, old.files.last(), disks.iter().any(has_moved))
            {
                self.moves.retain(|(old_file, _)| old_file != file);
                self.moves.push((file.clone(), uuid.clone()));
            }
        }
        *known = VmDisks { disks, is_verified: true };
    }

    pub fn moved_uuid(&self, volume: &Identity) -> Option<DiskUuid> {
        self.moves.iter().find(|(file, _)| volume.is_at(file)).map(|(_, uuid)| uuid.clone())
    }

    pub fn forget_move(&mut self, volume: &Identity) {
        self.moves.retain(|(file, _)| !volume.is_at(file));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::node::fixtures::vm;
    use crate::volume::fixtures::{disk, uuid};

    fn show(map: &mut WatchedDisks, id: &str, file: Option<&str>) {
        let vm = vm(id, |facts| facts.disks = file.map(|file| [disk(1, &[file])].into()));
        map.apply(&vm.id.vcenter, &WatchEvent::Changed(vec![Change::Vm(vm.id.reference.clone(), vm.facts)]));
    }

    fn state(map: &WatchedDisks, id: &str) -> Option<(usize, bool)> {
        map.vms.get(&ObjectId::parse_vm(id).unwrap()).map(|known| (known.disks.len(), known.is_verified))
    }

    #[test]
    fn a_pass_sweeps_only_what_it_did_not_see_and_keeps_what_it_could_not_read() {
        let mut map = WatchedDisks::default();
        let all = ["a/vm-1", "a/vm-2", "a/vm-3", "b/vm-1"];
        all.iter().for_each(|id| show(&mut map, id, Some("[ds] shared.vmdk")));
        map.apply(&"a".into(), &WatchEvent::Starting);
        assert_eq!(state(&map, "a/vm-3"), Some((1, false)));
        show(&mut map, "a/vm-1", Some("[ds] shared.vmdk"));
        show(&mut map, "a/vm-2", None);
        map.apply(&"a".into(), &WatchEvent::Running);
        assert_eq!(all.map(|id| state(&map, id)), [Some((1, true)), Some((1, false)), None, Some((1, true))]);
    }

    #[test]
    fn a_move_is_remembered_by_the_old_path() {
        let mut map = WatchedDisks::default();
        show(&mut map, "a/vm-1", Some("[ds] kubevols/a.vmdk"));
        show(&mut map, "a/vm-1", Some("[red] wrk-1/wrk-1_3.vmdk"));
        assert_eq!(map.moves, [("[ds] kubevols/a.vmdk".into(), uuid(1))]);
    }
}
