//! What Kubernetes has on record about a volume.

use std::fmt;

use jiff::Timestamp;

use super::handle::VolumeHandle;
use super::identity::Identity;
use super::naming::maker_of;
use super::path::DiskPath;
use crate::node::identity::ObjectId;
use crate::vclib::{DiskUuid, FirstClassDisk};

/// The driver that Kubernetes hands `vsphereVolume` PVs to.
pub const MIGRATION_DRIVER: &str = "csi.vsphere.vmware.com";
/// The key, in a publish context, under which the node plugin and VMware's driver expect the disk's UUID.
pub const DISK_UUID_KEY: &str = "diskUUID";

/// The key, in a volume's context, of the storage policy that it is attached under.
pub const POLICY_KEY: &str = "storagepolicyname";

/// A PersistentVolume, or an inline volume that has a VolumeAttachment.
#[derive(Clone, Debug)]
pub struct VolumeRecord {
    /// `None` for an inline volume.
    pub pv: Option<String>,
    pub driver: String,
    /// The handle, exactly as Kubernetes spells it.
    pub volume_id: String,
    pub handle: VolumeHandle,
    /// The claim that the PV is bound to, as `namespace/name`. A released PV has none.
    pub claim: Option<String>,
    pub created_at: Option<Timestamp>,
    /// The name of the storage policy that the PV asks for.
    pub policy: Option<String>,
    pub moved_to: Option<Move>,
    /// The VMs that still have the disk, though its detach was answered: their Nodes were out of service.
    pub left_on: Vec<ObjectId>,
    pub attachments: Vec<AttachmentRecord>,
}

/// A VolumeAttachment.
#[derive(Clone, Debug)]
pub struct AttachmentRecord {
    pub node: String,
    pub node_id: Option<String>,
    pub disk_uuid: Option<DiskUuid>,
    /// False until an attach has been answered with OK.
    pub is_attached: bool,
}

/// Where a volume's disk has gone. Written as `<disk UUID> <path>`, this is a stored format.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Move {
    pub uuid: DiskUuid,
    pub path: DiskPath,
}

impl Move {
    pub fn parse(text: &str) -> Option<Self> {
        let (uuid, path) = text.split_once(' ')?;
        Some(Self { uuid: DiskUuid::parse(uuid)?, path: DiskPath::parse(path).ok()? })
    }
}

impl fmt::Display for Move {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.uuid.as_str(), self.path)
    }
}

impl VolumeRecord {
    pub fn new(driver: String, volume_id: String, handle: VolumeHandle) -> Self {
        Self {
            pv: None,
            driver,
            volume_id,
            handle,
            claim: None,
            created_at: None,
            policy: None,
            moved_to: None,
            left_on: Vec::new(),
            attachments: Vec::new(),
        }
    }

    pub fn is_about(&self, volume: &Identity) -> bool {
        volume.is_named_by(&self.handle)
    }

    /// Whether its handle reaches the disk, also if the disk was named by another of its paths or by its id.
    pub fn leads_to(
        &self,
        volume: &Identity,
        entry: Option<&FirstClassDisk>,
        uuid: Option<&DiskUuid>,
    ) -> bool {
        let mut paths = self.handle.as_path().into_iter().chain(self.moved_to.iter().map(|it| &it.path));
        paths.any(|path| volume.has_path(path) || is_named_form_of(path, &volume.path))
            || self.is_about(volume)
            || entry.is_some_and(|entry| self.handle.cns_id().as_ref() == Some(&entry.id))
            || (uuid.is_some() && self.disk_uuid() == uuid)
    }

    /// Where a path volume's disk was last known to be.
    pub fn last_path(&self) -> Option<&DiskPath> {
        self.moved_to.as_ref().map(|moved| &moved.path).or(self.handle.as_path())
    }

    pub fn is_attached_to(&self, node: &str) -> bool {
        self.attachments.iter().any(|attachment| attachment.node == node)
    }

    pub fn disk_uuid(&self) -> Option<&DiskUuid> {
        let published = self.attachments.iter().find_map(|attachment| attachment.disk_uuid.as_ref());
        published.or(self.moved_to.as_ref().map(|moved| &moved.uuid))
    }

    /// Whether a file may be this volume's. Folders have two spellings, so only its name is compared.
    pub fn may_own(&self, file: &DiskPath) -> bool {
        let moved = self.moved_to.iter().map(|moved| &moved.path);
        moved.chain(self.handle.as_path()).any(|own| own.file_name() == file.file_name())
    }

    /// Whether a disk is this volume's, and so no other's. Only a provisioned disk's name says so without its folder:
    /// each datastore may have its own `<VM>_1.vmdk`.
    pub fn accounts_for(&self, file: &DiskPath, uuid: Option<&DiskUuid>) -> bool {
        let mut paths = self.moved_to.iter().map(|moved| &moved.path).chain(self.handle.as_path());
        match self.disk_uuid().zip(uuid) {
            Some((own, uuid)) => own == uuid,
            None if maker_of(file.file_name()).is_some() => self.may_own(file),
            None => paths.any(|own| own.is_spelt_like(file)),
        }
    }
}

/// On vSAN a PV may call a folder by its name while vCenter shows its UUID.
fn is_named_form_of(recorded: &DiskPath, path: &DiskPath) -> bool {
    let rest = path.file.split_once('/').filter(|_| path.named_folder().is_none()).map(|(_, rest)| rest);
    recorded.datastore.name == path.datastore.name
        && rest.is_some()
        && recorded.named_folder().map(|it| it.1) == rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_note_of_a_move_keeps_its_format() {
        let stored = "6000c29a1b2c3d4e5f60718293a4b5c6 [red disks] wrk 1/wrk-1_3.vmdk";
        let moved = Move::parse(stored).unwrap();
        assert_eq!((moved.path.file.as_str(), moved.to_string().as_str()), ("wrk 1/wrk-1_3.vmdk", stored));
    }
}
