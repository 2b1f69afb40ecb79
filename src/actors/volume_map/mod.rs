//! `VolumeMapActor`: which disks are on which VMs, and what this process has lately done to volumes.
//!
//! What it says is a hint, to be confirmed by a read before anything is changed.

mod disks;
mod expiring;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use actix::prelude::*;
use tokio::sync::Notify;
use tokio::time::Instant;

use self::disks::WatchedDisks;
use self::expiring::Expiring;
use super::mailbox::{labels, metered};
use super::vcenter::WatchReport;
use crate::node::identity::ObjectId;
use crate::vclib::Disk;
use crate::volume::handle::{DiskName, VolumeHandle};
use crate::volume::holder::DisksByVm;
use crate::volume::identity::Identity;
use crate::volume::path::DiskPath;
use crate::volume::plan::reconfigure::Direction;
use crate::volume::record::Move;

const EXPIRY_INTERVAL: Duration = Duration::from_secs(30);
const HOUR: u64 = 3600;
const SWEEP_SECONDS: u64 = 300;
/// The attacher repeats a hopeless attach for ever, and a catalogue takes a request for each of its disks.
const TRACE_SECONDS: u64 = 600;
/// No proxy or queue on the way to vCenter holds a request for longer.
const DELIVERY_SECONDS: u64 = 900;

#[derive(Default)]
pub struct VolumeMapActor {
    watched: WatchedDisks,
    deleted: Expiring<DiskPath, (), HOUR>,
    /// By URL, the files that are known to be protected, and those whose class has opted out.
    protected: Expiring<String, (), HOUR>,
    opted_out: HashSet<String>,
    /// For each VM, the `changeVersion` of a reconfigure that got no answer, and so may yet arrive.
    unanswered: Expiring<ObjectId, String, DELIVERY_SECONDS>,
    /// The disks without a PV that must still be taken off VMs whose Nodes were out of service.
    left_on: HashSet<(VolumeHandle, ObjectId)>,
    /// What each vCenter has lately failed to do to a First Class Disk by a reconfigure.
    needs_cns: Expiring<(Arc<str>, Direction), (), HOUR>,
    /// The VM folders that were lately searched for leftover carriers.
    sweeps: Expiring<ObjectId, (), SWEEP_SECONDS>,
    /// Since when each missing file has been looked for in the catalogues.
    traces: Expiring<DiskPath, Instant, TRACE_SECONDS>,
    files_changed_at: Option<Instant>,
    upkeep: Arc<Notify>,
}

impl VolumeMapActor {
    fn expire(&mut self) {
        let now = Instant::now();
        self.watched.expire(now);
        self.deleted.expire(now);
        self.protected.expire(now);
        self.unanswered.expire(now);
        self.sweeps.expire(now);
        self.traces.expire(now);
        self.needs_cns.expire(now);
    }

    fn forget_holder(&mut self, is_own: impl Fn(&VolumeHandle) -> bool, vm: &ObjectId) {
        self.left_on.retain(|(handle, old)| !(is_own(handle) && old == vm));
    }

    fn wake_upkeep_if_needed(&mut self) {
        if std::mem::take(&mut self.watched.needs_upkeep) {
            self.upkeep.notify_one();
        }
    }
}

impl Actor for VolumeMapActor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.run_interval(EXPIRY_INTERVAL, |this, _| this.expire());
    }
}

metered!(VolumeMapActor => "VolumeMapActor");
labels! {
    GetSnapshot => "GetSnapshot",
    GetHistory => "GetTrail",
    GetProtection => "GetProtection",
    NeedsCns => "NeedsCns",
    GetUnanswered => "GetUnanswered",
    GetUpkeep => "GetUpkeep",
    ClaimSweep => "ClaimSweep",
    BeginTrace => "BeginTrace",
    Note => "Note",
}

impl Handler<WatchReport> for VolumeMapActor {
    type Result = ();

    fn handle(&mut self, WatchReport { vcenter, event }: WatchReport, _: &mut Context<Self>) {
        self.watched.apply(&vcenter, &event);
        self.wake_upkeep_if_needed();
    }
}

pub struct Snapshot {
    pub vms: Arc<DisksByVm>,
    /// The newest that is known without a request: `vms`, with what this process has read after its own changes.
    pub latest: Arc<DisksByVm>,
    /// The VMs that this process has just changed.
    pub ahead_of_watch: HashSet<ObjectId>,
    /// When this process last made or deleted a file.
    pub files_changed_at: Option<Instant>,
}

#[derive(Message)]
#[rtype(result = "Snapshot")]
pub struct GetSnapshot;

impl Handler<GetSnapshot> for VolumeMapActor {
    type Result = MessageResult<GetSnapshot>;

    fn handle(&mut self, _: GetSnapshot, _: &mut Context<Self>) -> Self::Result {
        let ahead_of_watch = self.watched.ahead_of_watch(Instant::now());
        MessageResult(Snapshot {
            vms: self.watched.vms.clone(),
            latest: self.watched.latest(),
            ahead_of_watch,
            files_changed_at: self.files_changed_at,
        })
    }
}

/// What this process remembers of one volume.
pub struct VolumeHistory {
    pub moved_to: Option<Move>,
    pub left_on: Vec<ObjectId>,
    pub was_deleted: bool,
}

#[derive(Message)]
#[rtype(result = "VolumeHistory")]
pub struct GetHistory(pub Identity);

impl Handler<GetHistory> for VolumeMapActor {
    type Result = MessageResult<GetHistory>;

    fn handle(&mut self, GetHistory(volume): GetHistory, _: &mut Context<Self>) -> Self::Result {
        MessageResult(VolumeHistory {
            moved_to: self.watched.move_of(&volume),
            left_on: self
                .left_on
                .iter()
                .filter(|(handle, _)| volume.is_named_by(handle))
                .map(|it| it.1.clone())
                .collect(),
            was_deleted: self.deleted.get(&volume.path).is_some(),
        })
    }
}

/// Whether the file with this URL is known to need no protecting.
#[derive(Message)]
#[rtype(result = "bool")]
pub struct GetProtection(pub String);

impl Handler<GetProtection> for VolumeMapActor {
    type Result = bool;

    fn handle(&mut self, GetProtection(url): GetProtection, _: &mut Context<Self>) -> bool {
        self.protected.get(&url).is_some() || self.opted_out.contains(&url)
    }
}

/// Whether this vCenter has lately failed to attach, or to detach, a First Class Disk by a reconfigure.
#[derive(Message)]
#[rtype(result = "bool")]
pub struct NeedsCns(pub Arc<str>, pub Direction);

impl Handler<NeedsCns> for VolumeMapActor {
    type Result = bool;

    fn handle(&mut self, NeedsCns(vcenter, direction): NeedsCns, _: &mut Context<Self>) -> bool {
        self.needs_cns.get(&(vcenter, direction)).is_some()
    }
}

/// The `changeVersion` under which a reconfigure of the VM may yet arrive.
#[derive(Message)]
#[rtype(result = "Option<String>")]
pub struct GetUnanswered(pub ObjectId);

impl Handler<GetUnanswered> for VolumeMapActor {
    type Result = Option<String>;

    fn handle(&mut self, GetUnanswered(vm): GetUnanswered, _: &mut Context<Self>) -> Self::Result {
        self.unanswered.get(&vm).cloned()
    }
}

/// What there is to put right in the background.
pub struct Upkeep {
    /// Notified when there may be more.
    pub wake: Arc<Notify>,
    pub moves: Vec<(DiskPath, Move)>,
    pub left_on: Vec<(VolumeHandle, ObjectId)>,
}

#[derive(Message)]
#[rtype(result = "Upkeep")]
pub struct GetUpkeep;

impl Handler<GetUpkeep> for VolumeMapActor {
    type Result = MessageResult<GetUpkeep>;

    fn handle(&mut self, _: GetUpkeep, _: &mut Context<Self>) -> Self::Result {
        let left_on = self.left_on.iter().cloned().collect();
        MessageResult(Upkeep { wake: self.upkeep.clone(), moves: self.watched.moves(), left_on })
    }
}

/// Whether this VM folder is due to be searched for leftover carriers. Only one caller is told so.
#[derive(Message)]
#[rtype(result = "bool")]
pub struct ClaimSweep(pub ObjectId);

impl Handler<ClaimSweep> for VolumeMapActor {
    type Result = bool;

    fn handle(&mut self, ClaimSweep(folder): ClaimSweep, _: &mut Context<Self>) -> bool {
        let is_due = self.sweeps.get(&folder).is_none();
        if is_due {
            self.sweeps.insert(folder, ());
        }
        is_due
    }
}

/// When the file was found missing. A catalogue from before that may lack its move, and a later one need not be read again.
#[derive(Message)]
#[rtype(result = "Instant")]
pub struct BeginTrace(pub DiskPath);

impl Handler<BeginTrace> for VolumeMapActor {
    type Result = MessageResult<BeginTrace>;

    fn handle(&mut self, BeginTrace(path): BeginTrace, _: &mut Context<Self>) -> Self::Result {
        MessageResult(self.traces.get(&path).copied().unwrap_or_else(|| {
            self.traces.insert(path, Instant::now());
            Instant::now()
        }))
    }
}

/// What an operation is doing or has done. A `String` is a file's URL, unless it says otherwise.
#[derive(Message)]
#[rtype(result = "()")]
pub enum Note {
    Deleted(Identity, String),
    Protected(String),
    OptedOut(String),
    Attaching(Identity, ObjectId),
    Detached(Identity, ObjectId),
    DetachedById(DiskName, ObjectId),
    /// With the vCenter's name.
    NeedsCns(Arc<str>, Direction),
    /// There is no handle if the volume's PV has it on record.
    LeftOn(Option<VolumeHandle>, ObjectId),
    /// The disk is no longer to be taken off the VM.
    Cleared(VolumeHandle, ObjectId),
    Moved(DiskPath, Move),
    /// With the VM's disks afterwards, if those are known.
    Reconfigured(ObjectId, Option<Arc<[Disk]>>),
    /// With the request's `changeVersion`.
    Unanswered(ObjectId, String),
    /// No request under this `changeVersion` can take effect any more.
    Outdated(ObjectId, String),
    FilesChanged,
}

impl Handler<Note> for VolumeMapActor {
    type Result = ();

    fn handle(&mut self, note: Note, _: &mut Context<Self>) {
        match note {
            Note::Deleted(volume, url) => {
                self.watched.forget_moves(&volume);
                self.protected.remove(&url);
                self.opted_out.remove(&url);
                self.deleted.insert(volume.path, ());
            }
            Note::Protected(url) => self.protected.insert(url, ()),
            Note::OptedOut(url) => _ = self.opted_out.insert(url),
            Note::Attaching(volume, vm) => {
                self.deleted.remove(&volume.path);
                self.forget_holder(|it| volume.is_named_by(it), &vm);
            }
            Note::Detached(volume, vm) => self.forget_holder(|it| volume.is_named_by(it), &vm),
            Note::DetachedById(name, vm) => self.forget_holder(|it| name.is_named_by(it), &vm),
            Note::NeedsCns(vcenter, direction) => self.needs_cns.insert((vcenter, direction), ()),
            Note::LeftOn(handle, vm) => {
                self.left_on.extend(handle.map(|handle| (handle, vm)));
                self.upkeep.notify_one();
            }
            Note::Cleared(handle, vm) => {
                self.left_on.retain(|(it, old)| !(it.is_spelt_like(&handle) && *old == vm))
            }
            Note::Moved(from, to) => {
                self.traces.remove(&from);
                self.watched.record_move(from, to);
            }
            Note::Reconfigured(vm, disks) => self.watched.record_own_change(vm, disks),
            Note::Unanswered(vm, version) => self.unanswered.insert(vm, version),
            Note::Outdated(vm, version) if self.unanswered.get(&vm) == Some(&version) => {
                self.unanswered.remove(&vm)
            }
            Note::Outdated(..) => {}
            Note::FilesChanged => self.files_changed_at = Some(Instant::now()),
        }
        self.wake_upkeep_if_needed();
    }
}
