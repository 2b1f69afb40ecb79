//! The disks that VMs have.

use std::collections::HashMap;
use std::sync::Arc;

use super::identity::Identity;
use super::refusal::Refusal;
use crate::node::identity::ObjectId;
use crate::vclib::Disk;

/// One VM's disks, as the watch last showed them.
#[derive(Clone, Debug, PartialEq)]
pub struct VmDisks {
    pub disks: Arc<[Disk]>,
    /// False while the VM cannot be read, and from the start of a new watch until that has shown it.
    pub is_verified: bool,
}

pub type DisksByVm = HashMap<ObjectId, VmDisks>;

/// Each VM's disks as they were just read, or why they could not be.
pub type DiskReads = HashMap<ObjectId, Result<Arc<[Disk]>, String>>;

/// A Node whose VM has a volume's disk.
#[derive(Clone, Debug, PartialEq)]
pub struct Holder {
    pub node: Arc<str>,
    pub vm: ObjectId,
    pub disk: Disk,
}

impl Holder {
    /// `remedy` is appended to the text as it stands.
    pub fn refusal(&self, volume: &Identity, remedy: &'static str) -> Refusal {
        let (path, node) = (&volume.path, &self.node);
        let whereabouts = match self.disk.files.last().filter(|file| !volume.is_at(file)) {
            Some(file) => format!("{path} has moved to {file}, and is attached to Node {node}"),
            None => format!("{path} is attached to Node {node}"),
        };
        Refusal::Attached { whereabouts, remedy }
    }
}
