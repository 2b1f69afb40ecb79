//! The disks of each watched VM, kept current from the watch.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::expiring::Expiring;
use crate::actors::vcenter::WatchEvent;
use crate::node::identity::ObjectId;
use crate::vclib::{Change, ConnectionState, Disk, VmFacts};
use crate::volume::holder::{DisksByVm, VmDisks};
use crate::volume::identity::Identity;
use crate::volume::path::DiskPath;
use crate::volume::plan::detach::base_file;
use crate::volume::record::Move;

/// A move is noted on its PV within moments. This is for a disk that has none, and for an API server that is down.
const MOVE_SECONDS: u64 = 24 * 3600;
/// The watch's reports of our own changes may come late and one by one, so for this long it is not relied on.
const WATCH_LAG: Duration = Duration::from_secs(10);

/// A VM that this process has reconfigured.
struct OwnChange {
    at: Instant,
    /// As read after the change, until the watch next reports on the VM.
    disks: Option<Arc<[Disk]>>,
}

#[derive(Default)]
pub struct WatchedDisks {
    pub vms: Arc<DisksByVm>,
    /// For each vCenter whose watch is starting, the VMs that it has named so far, readable or not.
    named: HashMap<Arc<str>, HashSet<ObjectId>>,
    /// Where each disk is now, by each path that it was seen to leave.
    moves: Expiring<DiskPath, Move, MOVE_SECONDS>,
    own_changes: HashMap<ObjectId, OwnChange>,
    /// Made when it is first asked for, so that operations share one copy until something changes.
    latest: Option<Arc<DisksByVm>>,
    /// A disk has moved, or a VM with volumes can be read anew.
    pub needs_upkeep: bool,
}

impl WatchedDisks {
    /// A new watch marks all of its vCenter's VMs unverified. It verifies those that it shows, and once it
    /// has shown them all, the rest are dropped.
    pub fn apply(&mut self, vcenter: &Arc<str>, event: &WatchEvent) {
        self.latest = None;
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
        if let Some(change) = self.own_changes.get_mut(&vm) {
            change.disks = None;
        }
        let is_readable = facts.fault.is_none() && facts.connection == ConnectionState::Connected;
        let vms = Arc::make_mut(&mut self.vms);
        // vCenter keeps the last devices of a VM that it has lost touch with, and after a start they are all we have.
        let first_sight = || VmDisks { disks: facts.disks.clone().unwrap_or_default(), is_verified: false };
        let known = vms.entry(vm).or_insert_with(first_sight);
        let Some(disks) = facts.disks.clone().filter(|_| is_readable) else {
            known.is_verified = false;
            return;
        };
        self.needs_upkeep |=
            !known.is_verified && (disks.len() > 1 || disks.iter().any(Disk::is_independent));
        let before = std::mem::replace(known, VmDisks { disks: disks.clone(), is_verified: true });
        for old in before.disks.iter() {
            let now = disks.iter().find(|new| new.key == old.key && new.uuid == old.uuid);
            if let Some(new) = now.filter(|new| new.files.last() != old.files.last())
                && let (Some(from), Some(path), Some(uuid)) =
                    (base_file(old), base_file(new), new.uuid.clone())
            {
                self.record_move(from, Move { uuid, path });
            }
        }
    }

    pub fn record_move(&mut self, from: DiskPath, to: Move) {
        let earlier = self.moves.values_mut().filter(|it| it.uuid == to.uuid && it.path == from);
        earlier.for_each(|earlier| *earlier = to.clone());
        // vSphere gives a freed name to the next disk, and what left that path before is not this one.
        self.moves.remove(&to.path);
        self.moves.insert(from, to);
        self.needs_upkeep = true;
    }

    pub fn moves(&self) -> Vec<(DiskPath, Move)> {
        self.moves.iter().map(|(from, to)| (from.clone(), to.clone())).collect()
    }

    pub fn move_of(&self, volume: &Identity) -> Option<Move> {
        self.moves.iter().find(|(from, _)| volume.has_path(from)).map(|(_, to)| to.clone())
    }

    pub fn forget_moves(&mut self, volume: &Identity) {
        self.moves()
            .iter()
            .filter(|(from, _)| volume.has_path(from))
            .for_each(|(from, _)| self.moves.remove(from));
    }

    /// There are no `disks` if the outcome is not known.
    pub fn record_own_change(&mut self, vm: ObjectId, disks: Option<Arc<[Disk]>>) {
        self.latest = None;
        self.own_changes.insert(vm, OwnChange { at: Instant::now(), disks });
    }

    pub fn latest(&mut self) -> Arc<DisksByVm> {
        let with_own_changes = || {
            let mut vms = self.vms.clone();
            for (vm, disks) in self.own_changes.iter().filter_map(|(vm, it)| Some((vm, it.disks.clone()?))) {
                Arc::make_mut(&mut vms).entry(vm.clone()).and_modify(|seen| seen.disks = disks);
            }
            vms
        };
        self.latest.get_or_insert_with(with_own_changes).clone()
    }

    /// The VMs on which the watch may be behind this process.
    pub fn ahead_of_watch(&mut self, now: Instant) -> HashSet<ObjectId> {
        self.own_changes.retain(|vm, OwnChange { at, disks }| {
            let is_unreported =
                disks.as_ref().zip(self.vms.get(vm)).is_some_and(|(own, seen)| *own != seen.disks);
            is_unreported || now.saturating_duration_since(*at) < WATCH_LAG
        });
        self.own_changes.keys().cloned().collect()
    }

    pub fn expire(&mut self, now: Instant) {
        self.moves.expire(now);
        self.ahead_of_watch(now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::node::fixtures::vm;
    use crate::volume::fixtures::{disk, identity, uuid};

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
    fn a_move_is_remembered_by_the_old_path_through_later_moves_and_for_a_day() {
        let (mut map, volume) = (WatchedDisks::default(), identity("[ds] kubevols/a.vmdk"));
        for file in ["[ds] kubevols/a.vmdk", "[red] wrk-1/wrk-1_3.vmdk", "[blue] wrk-1/wrk-1_3.vmdk"] {
            show(&mut map, "a/vm-1", Some(file));
        }
        let path = identity("[blue] wrk-1/wrk-1_3.vmdk").path;
        assert_eq!(map.move_of(&volume), Some(Move { uuid: uuid(1), path }));
        map.expire(Instant::now() + Duration::from_secs(MOVE_SECONDS));
        assert_eq!(map.moves(), []);
    }

    #[test]
    fn a_vm_that_we_have_changed_is_ahead_of_the_watch_until_that_has_caught_up() {
        let (mut map, vm) = (WatchedDisks::default(), ObjectId::parse_vm("a/vm-1").unwrap());
        show(&mut map, "a/vm-1", Some("[ds] a.vmdk"));
        map.record_own_change(vm.clone(), Some([].into()));
        let later = Instant::now() + WATCH_LAG;
        assert!(map.ahead_of_watch(later).contains(&vm));
        show(&mut map, "a/vm-1", Some("[ds] b.vmdk"));
        assert!(map.ahead_of_watch(Instant::now()).contains(&vm));
        assert!(map.ahead_of_watch(later).is_empty());
    }
}
