//! The disks that VMs have.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use super::identity::Identity;
use super::refusal::Refusal;
use crate::node::identity::{BiosUuid, ObjectId};
use crate::vclib::{Disk, DiskListing, FaultKind};

/// One VM's disks, as the watch last showed them.
#[derive(Clone, Debug, PartialEq)]
pub struct VmDisks {
    pub disks: Arc<[Disk]>,
    /// False while the VM cannot be read, and from the start of a new watch until that has shown it.
    pub is_verified: bool,
}

pub type DisksByVm = HashMap<ObjectId, VmDisks>;

/// What a read of one VM has shown of its disks.
#[derive(Clone, Debug, PartialEq)]
pub enum DiskRead {
    Current(Arc<[Disk]>),
    /// vCenter has lost touch with the VM. It may still show the disks that it last saw.
    Disconnected {
        last_seen: Option<Arc<[Disk]>>,
        why: String,
    },
    /// The VM is gone, is still being made, or is hidden from the account.
    NotShown(String),
    Failed(String),
}

impl DiskRead {
    pub fn current(&self) -> Result<Arc<[Disk]>, String> {
        match self {
            Self::Current(disks) => Ok(disks.clone()),
            Self::Disconnected { why, .. } | Self::NotShown(why) | Self::Failed(why) => Err(why.clone()),
        }
    }

    pub fn last_seen(&self) -> Option<&Arc<[Disk]>> {
        match self {
            Self::Current(disks) => Some(disks),
            Self::Disconnected { last_seen, .. } => last_seen.as_ref(),
            Self::NotShown(_) | Self::Failed(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct VmRead {
    pub name: String,
    pub uuid: Option<BiosUuid>,
    pub has_host_name: bool,
    pub disks: DiskRead,
}

impl VmRead {
    pub fn unnamed(disks: DiskRead) -> Self {
        Self { name: String::new(), uuid: None, has_host_name: false, disks }
    }

    pub fn of(vm: &ObjectId, listing: DiskListing) -> Self {
        let why = format!("the devices of VM {} cannot be read; it is {}", vm.reference, listing.connection);
        let is_connected = listing.is_connected();
        let disks = match (listing.fault, listing.disks) {
            (Some(fault), _) if fault.kind == FaultKind::NoPermission => {
                DiskRead::NotShown(fault.to_string())
            }
            (Some(fault), _) => DiskRead::Failed(fault.to_string()),
            (None, Some(disks)) if is_connected => DiskRead::Current(disks.into()),
            (None, None) if is_connected => DiskRead::NotShown(format!("VM {vm} shows no devices")),
            (None, disks) => DiskRead::Disconnected { last_seen: disks.map(Into::into), why },
        };
        Self {
            name: listing.name,
            uuid: listing.uuid.as_deref().and_then(BiosUuid::parse),
            has_host_name: listing.has_host_name,
            disks,
        }
    }

    pub fn describe(&self, vm: &ObjectId) -> String {
        if self.name.is_empty() { format!("VM {vm}") } else { format!("VM {:?} ({vm})", self.name) }
    }
}

pub type VmReads = HashMap<ObjectId, VmRead>;

#[derive(Clone, Debug, PartialEq)]
pub enum Owner {
    Node(Arc<str>),
    /// A VM that is no Node of this cluster, as [`VmRead::describe`] names it.
    OtherVm(String),
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Node(name) => write!(f, "Node {name}"),
            Self::OtherVm(vm) => write!(f, "{vm}, which is no Node of this cluster"),
        }
    }
}

/// A VM that has a volume's disk.
#[derive(Clone, Debug, PartialEq)]
pub struct Holder {
    pub owner: Owner,
    pub vm: ObjectId,
    pub disk: Disk,
}

impl Holder {
    pub fn node(&self) -> Option<&Arc<str>> {
        match &self.owner {
            Owner::Node(name) => Some(name),
            Owner::OtherVm(_) => None,
        }
    }

    /// `remedy` is appended to the text as it stands.
    pub fn refusal(&self, volume: &Identity, remedy: &'static str) -> Refusal {
        let (path, owner) = (volume, &self.owner);
        let whereabouts =
            match self.disk.files.last().filter(|file| volume.id().is_none() && !volume.is_home(file)) {
                Some(file) => format!("{path} has moved to {file}, and is attached to {owner}"),
                None => format!("{path} is attached to {owner}"),
            };
        Refusal::Attached { whereabouts, remedy }
    }
}
