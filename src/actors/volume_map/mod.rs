//! `VolumeMapActor`: which disks are on which VMs, and what this process has lately done to volumes.
//!
//! What it says is a hint, to be confirmed by a read before anything is changed.

mod disks;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::prelude::*;

use self::disks::WatchedDisks;
use super::mailbox::{labels, metered};
use super::vcenter::WatchReport;
use crate::node::identity::ObjectId;
use crate::vclib::DiskUuid;
use crate::volume::holder::DisksByVm;
use crate::volume::identity::Identity;

/// How long a creation is remembered after it was last asked for. The provisioner asks every 5 minutes at least.
const CREATION_LIFE: Duration = Duration::from_secs(3600);
const SWEEP_INTERVAL: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct VolumeMapActor {
    watched: WatchedDisks,
    /// The VM that we last sent each volume to, which the watch may not have shown yet.
    destinations: HashMap<String, ObjectId>,
    /// By file name, the datastore on which we made a disk, or may have, and when it was last asked for.
    creations: HashMap<String, (ObjectId, Instant)>,
    /// When each VM folder was last searched for leftover carriers.
    sweeps: HashMap<ObjectId, Instant>,
    files_changed_at: Option<Instant>,
}

impl Actor for VolumeMapActor {
    type Context = Context<Self>;
}

metered!(VolumeMapActor => "VolumeMapActor");
labels! {
    GetSnapshot => "GetSnapshot",
    GetHistory => "GetTrail",
    GetEarlierDatastore => "GetBirthplace",
    ClaimSweep => "ClaimSweep",
    Note => "Note",
}

impl Handler<WatchReport> for VolumeMapActor {
    type Result = ();

    fn handle(&mut self, WatchReport { vcenter, event }: WatchReport, _: &mut Context<Self>) {
        self.watched.apply(&vcenter, &event);
    }
}

pub struct Snapshot {
    pub vms: Arc<DisksByVm>,
    /// When this process last made or deleted a file.
    pub files_changed_at: Option<Instant>,
}

#[derive(Message)]
#[rtype(result = "Snapshot")]
pub struct GetSnapshot;

impl Handler<GetSnapshot> for VolumeMapActor {
    type Result = MessageResult<GetSnapshot>;

    fn handle(&mut self, _: GetSnapshot, _: &mut Context<Self>) -> Self::Result {
        MessageResult(Snapshot { vms: self.watched.vms.clone(), files_changed_at: self.files_changed_at })
    }
}

/// What this process remembers of one volume.
pub struct VolumeHistory {
    /// The VM that it was last sent to.
    pub destination: Option<ObjectId>,
    /// Its disk's UUID, if the watch has shown that disk leave the volume's path.
    pub moved_uuid: Option<DiskUuid>,
}

#[derive(Message)]
#[rtype(result = "VolumeHistory")]
pub struct GetHistory(pub Identity);

impl Handler<GetHistory> for VolumeMapActor {
    type Result = MessageResult<GetHistory>;

    fn handle(&mut self, GetHistory(volume): GetHistory, _: &mut Context<Self>) -> Self::Result {
        let destination = self.destinations.get(&volume.key()).cloned();
        MessageResult(VolumeHistory { destination, moved_uuid: self.watched.moved_uuid(&volume) })
    }
}

/// The datastore on which an earlier try made the file of this name, or may have.
#[derive(Message)]
#[rtype(result = "Option<ObjectId>")]
pub struct GetEarlierDatastore(pub String);

impl Handler<GetEarlierDatastore> for VolumeMapActor {
    type Result = Option<ObjectId>;

    fn handle(
        &mut self,
        GetEarlierDatastore(name): GetEarlierDatastore,
        _: &mut Context<Self>,
    ) -> Self::Result {
        self.creations.retain(|_, (_, asked_at)| asked_at.elapsed() < CREATION_LIFE);
        let (datastore, asked_at) = self.creations.get_mut(&name)?;
        *asked_at = Instant::now();
        Some(datastore.clone())
    }
}

/// Whether this VM folder is due to be searched for leftover carriers. Only one caller is told so.
#[derive(Message)]
#[rtype(result = "bool")]
pub struct ClaimSweep(pub ObjectId);

impl Handler<ClaimSweep> for VolumeMapActor {
    type Result = bool;

    fn handle(&mut self, ClaimSweep(folder): ClaimSweep, _: &mut Context<Self>) -> bool {
        self.sweeps.retain(|_, at| at.elapsed() < SWEEP_INTERVAL);
        let is_due = !self.sweeps.contains_key(&folder);
        self.sweeps.entry(folder).or_insert_with(Instant::now);
        is_due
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
            Note::Deleted(volume) => {
                self.creations.remove(volume.path.file_name());
                self.destinations.remove(&volume.key());
                self.watched.forget_move(&volume);
            }
            Note::Attaching(volume, vm) => _ = self.destinations.insert(volume.key(), vm),
            Note::Detached(volume, vm) if self.destinations.get(&volume.key()) == Some(&vm) => {
                self.destinations.remove(&volume.key());
            }
            Note::Detached(..) => {}
            Note::FilesChanged => self.files_changed_at = Some(Instant::now()),
        }
    }
}
