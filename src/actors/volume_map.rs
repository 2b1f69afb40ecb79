//! `VolumeMapActor`: which disks are on which VMs, as the watch reports it.
//!
//! What it says is a hint, to be confirmed by a read before anything is changed. It also keeps the lock
//! of each volume that is being worked on.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use actix::prelude::*;

use super::mailbox::metered;
use super::registry::{WatchEvent, WatchReport};
use crate::node::identity::ObjectId;
use crate::vclib::{Change, ConnectionState, Disk, DiskUuid, VmFacts};
use crate::volume::identity::Identity;

/// How long a creation is remembered after it was last asked for. The provisioner asks every 5 minutes at least.
const CREATION_LIFE: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, PartialEq)]
pub struct Holdings {
    /// As last seen.
    pub disks: Arc<[Disk]>,
    /// False while the VM cannot be read, and from the start of a new watch until that has shown it.
    pub is_verified: bool,
}

#[derive(Default)]
pub struct VolumeMapActor {
    vms: Arc<HashMap<ObjectId, Holdings>>,
    /// For each vCenter in a pass, the VMs that it has named so far, readable or not.
    named: HashMap<Arc<str>, HashSet<ObjectId>>,
    /// The path that a disk had before it was seen to move, and its UUID.
    moves: Vec<(String, DiskUuid)>,
    /// Where we last sent each volume, which the watch may not have shown yet.
    destinations: HashMap<String, ObjectId>,
    /// By file name, the datastore on which we made a disk, or may have, and when it was last asked for.
    creations: HashMap<String, (ObjectId, Instant)>,
    locks: HashMap<String, Weak<()>>,
    files_changed_at: Option<Instant>,
}

impl VolumeMapActor {
    /// A new watch starts a pass that marks all unverified, verifies what it sees, and sweeps the rest.
    fn apply(&mut self, vcenter: &Arc<str>, event: &WatchEvent) {
        match event {
            WatchEvent::Starting | WatchEvent::Lost(_) => {
                self.named.insert(vcenter.clone(), HashSet::new());
                let own = Arc::make_mut(&mut self.vms).iter_mut().filter(|(vm, _)| vm.vcenter == *vcenter);
                own.for_each(|(_, holdings)| holdings.is_verified = false);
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
        let first_sight = || Holdings { disks: facts.disks.clone().unwrap_or_default(), is_verified: false };
        let holdings = vms.entry(vm).or_insert_with(first_sight);
        let Some(disks) = facts.disks.clone().filter(|_| is_readable) else {
            holdings.is_verified = false;
            return;
        };
        for old in holdings.disks.iter() {
            let has_moved = |new: &Disk| new.uuid == old.uuid && new.files.last() != old.files.last();
            if let (Some(uuid), Some(file), true) = (&old.uuid, old.files.last(), disks.iter().any(has_moved))
            {
                self.moves.retain(|(known, _)| known != file);
                self.moves.push((file.clone(), uuid.clone()));
            }
        }
        *holdings = Holdings { disks, is_verified: true };
    }

    fn forget(&mut self, volume: &Identity) {
        self.creations.remove(volume.path.file_name());
        self.destinations.remove(&volume.key());
        self.moves.retain(|(file, _)| !volume.is_at(file));
    }
}

impl Actor for VolumeMapActor {
    type Context = Context<Self>;
}

metered!(VolumeMapActor);

impl Handler<WatchReport> for VolumeMapActor {
    type Result = ();

    fn handle(&mut self, WatchReport { vcenter, event }: WatchReport, _: &mut Context<Self>) {
        self.apply(&vcenter, &event);
    }
}

pub struct Snapshot {
    pub vms: Arc<HashMap<ObjectId, Holdings>>,
    /// When this process last made or deleted a file.
    pub files_changed_at: Option<Instant>,
}

#[derive(Message)]
#[rtype(result = "Snapshot")]
pub struct GetSnapshot;

impl Handler<GetSnapshot> for VolumeMapActor {
    type Result = MessageResult<GetSnapshot>;

    fn handle(&mut self, _: GetSnapshot, _: &mut Context<Self>) -> Self::Result {
        MessageResult(Snapshot { vms: self.vms.clone(), files_changed_at: self.files_changed_at })
    }
}

pub struct Trail {
    pub destination: Option<ObjectId>,
    pub moved_uuid: Option<DiskUuid>,
}

/// What is remembered of one volume.
#[derive(Message)]
#[rtype(result = "Trail")]
pub struct GetTrail(pub Identity);

impl Handler<GetTrail> for VolumeMapActor {
    type Result = MessageResult<GetTrail>;

    fn handle(&mut self, GetTrail(volume): GetTrail, _: &mut Context<Self>) -> Self::Result {
        let moved_uuid = self.moves.iter().find(|(file, _)| volume.is_at(file)).map(|(_, uuid)| uuid.clone());
        MessageResult(Trail { destination: self.destinations.get(&volume.key()).cloned(), moved_uuid })
    }
}

/// The datastore on which an earlier try made the file of this name, or may have.
#[derive(Message)]
#[rtype(result = "Option<ObjectId>")]
pub struct GetBirthplace(pub String);

impl Handler<GetBirthplace> for VolumeMapActor {
    type Result = Option<ObjectId>;

    fn handle(&mut self, GetBirthplace(name): GetBirthplace, _: &mut Context<Self>) -> Self::Result {
        self.creations.retain(|_, (_, asked_at)| asked_at.elapsed() < CREATION_LIFE);
        let (datastore, asked_at) = self.creations.get_mut(&name)?;
        *asked_at = Instant::now();
        Some(datastore.clone())
    }
}

/// What an operation is doing or has done.
#[derive(Message)]
#[rtype(result = "()")]
pub enum Note {
    /// A file's name, and its datastore.
    Creating(String, ObjectId),
    NotCreated(String),
    Deleted(Identity),
    Attaching(Identity, ObjectId),
    Detached(Identity, ObjectId),
    FilesChanged,
}

impl Handler<Note> for VolumeMapActor {
    type Result = ();

    fn handle(&mut self, note: Note, _: &mut Context<Self>) {
        match note {
            Note::Creating(name, datastore) => _ = self.creations.insert(name, (datastore, Instant::now())),
            Note::NotCreated(name) => _ = self.creations.remove(&name),
            Note::Deleted(volume) => self.forget(&volume),
            Note::Attaching(volume, vm) => _ = self.destinations.insert(volume.key(), vm),
            Note::Detached(volume, vm) if self.destinations.get(&volume.key()) == Some(&vm) => {
                self.destinations.remove(&volume.key());
            }
            Note::Detached(..) => {}
            Note::FilesChanged => self.files_changed_at = Some(Instant::now()),
        }
    }
}

/// Held until dropped.
pub struct VolumeLock {
    _held: Arc<()>,
}

/// `None` if the lock of that name is taken.
#[derive(Message)]
#[rtype(result = "Option<VolumeLock>")]
pub struct Lock(pub String);

impl Handler<Lock> for VolumeMapActor {
    type Result = Option<VolumeLock>;

    fn handle(&mut self, Lock(name): Lock, _: &mut Context<Self>) -> Self::Result {
        self.locks.retain(|_, lock| lock.strong_count() > 0);
        let held = Arc::new(());
        let lock = self.locks.entry(name).or_insert_with(|| Arc::downgrade(&held));
        lock.ptr_eq(&Arc::downgrade(&held)).then_some(VolumeLock { _held: held })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::node::fixtures::vm;
    use crate::volume::fixtures::{disk, uuid};

    fn show(map: &mut VolumeMapActor, id: &str, file: Option<&str>) {
        let vm = vm(id, |facts| facts.disks = file.map(|file| [disk(1, &[file])].into()));
        map.apply(&vm.id.vcenter, &WatchEvent::Changed(vec![Change::Vm(vm.id.reference.clone(), vm.facts)]));
    }

    fn state(map: &VolumeMapActor, id: &str) -> Option<(usize, bool)> {
        map.vms
            .get(&ObjectId::parse_vm(id).unwrap())
            .map(|holdings| (holdings.disks.len(), holdings.is_verified))
    }

    #[test]
    fn a_pass_sweeps_only_what_it_did_not_see_and_keeps_what_it_could_not_read() {
        let mut map = VolumeMapActor::default();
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
        let mut map = VolumeMapActor::default();
        show(&mut map, "a/vm-1", Some("[ds] kubevols/a.vmdk"));
        show(&mut map, "a/vm-1", Some("[red] wrk-1/wrk-1_3.vmdk"));
        assert_eq!(map.moves, [("[ds] kubevols/a.vmdk".into(), uuid(1))]);
    }
}
