//! What operations return. The library exports the first three types.

use serde::Serialize;

use super::handle::{SnapshotHandle, VolumeHandle};
use super::placement::ZoneSelector;
use crate::node::notice::Notice;
use crate::node::zones::Zone;
use crate::vclib::DiskSnapshot;

/// A disk that exists.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Volume {
    /// Its handle, as in `[datastore] kubevols/name.vmdk`. A copy of a CNS volume has an id instead.
    pub path: String,
    /// Its true size.
    pub bytes: u64,
    /// The zones in which every Node reaches it.
    pub zones: Vec<Zone>,
    /// What is at risk, if it could not be protected from the deletion of a VM or copied as asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

/// A disk on a VM.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Attachment {
    /// 32 hex digits. The guest has the disk at `/dev/disk/by-id/wwn-0x<this>`.
    pub disk_uuid: String,
    /// False if the VM lacks `disk.EnableUUID`, in which case its guest cannot find the disk.
    pub is_uuid_visible: bool,
    /// What is at risk, if the disk could not be protected from the deletion of the VM.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

/// One row of [`Provider::volumes`](crate::Provider::volumes).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct VolumeListing {
    /// As its PersistentVolume spells it, if it has one.
    pub path: String,
    /// `None` if its file is missing or cannot be read. The log says which.
    pub bytes: Option<u64>,
    /// The name of its PersistentVolume.
    pub persistent_volume: Option<String>,
    /// The Nodes that it is attached to.
    pub holders: Vec<String>,
    /// This cluster made it, nothing in Kubernetes names it, and no VM has it.
    pub is_orphan: bool,
    /// Where its disk is now, if that has left the path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved_to: Option<String>,
    /// The VMs that have it and are no Nodes. They are looked for only if nothing in Kubernetes names it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_holders: Vec<String>,
    /// Why its holders are only those that were last seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// A VolumeAttachment names it in place of a PersistentVolume.
    #[serde(skip)]
    pub(crate) is_inline: bool,
}

pub struct Created {
    pub volume: Volume,
    /// The volume's warning, split up by reason.
    pub notices: Vec<Notice>,
    /// The topology segments that its PersistentVolume is to be bound to. None means any Node.
    pub affinity: Vec<ZoneSelector>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    pub handle: SnapshotHandle,
    /// The handle of its volume, which may be a path.
    pub source: String,
    /// Its volume's, since a volume with snapshots cannot grow.
    pub bytes: u64,
    pub taken_at: jiff::Timestamp,
}

impl Snapshot {
    /// The handle has the disk's id also for a path volume, so that VMware's driver can read it.
    pub fn new(snapshot: DiskSnapshot, source: String, bytes: u64) -> Self {
        let handle =
            SnapshotHandle { volume: VolumeHandle::Disk(snapshot.volume.to_string()), id: snapshot.id };
        Self { handle, source, bytes, taken_at: snapshot.taken_at }
    }
}

/// CSI answers both with OK, but a person who meant to change something must hear that nothing was there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Changed,
    NothingToDo,
}

/// Which Nodes have a volume, by the ids that the attacher knows them by.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Publication {
    pub node_ids: Vec<String>,
    /// Why those are only the ones that were last seen.
    pub condition: Option<String>,
}

impl Publication {
    /// Several PersistentVolumes may have one handle.
    pub fn absorb(&mut self, Self { mut node_ids, condition }: Self) {
        node_ids.retain(|id| !self.node_ids.contains(id));
        self.node_ids.extend(node_ids);
        self.condition = condition.or(self.condition.take());
    }
}
