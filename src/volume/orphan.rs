//! What is in vSphere, looks like a cluster's, and is named by nothing in Kubernetes.

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::handle::{SnapshotHandle, VolumeHandle};
use crate::node::identity::ObjectId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum OrphanKind {
    /// The snapshot that an attached volume was being cloned from.
    CloneSnapshot,
    Snapshot,
    Carrier,
    PartialClone,
    Disk,
    InTreeDisk,
    CnsVolume,
    Share,
}

impl OrphanKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::CloneSnapshot => "clone-snapshot",
            Self::Snapshot => "snapshot",
            Self::Carrier => "carrier",
            Self::PartialClone => "partial-clone",
            Self::Disk => "disk",
            Self::InTreeDisk => "in-tree-disk",
            Self::CnsVolume => "cns-volume",
            Self::Share => "share",
        }
    }
}

impl Serialize for OrphanKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// What there is to delete.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Volume(VolumeHandle),
    Snapshot(SnapshotHandle),
    Carrier(ObjectId),
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Orphan {
    pub kind: OrphanKind,
    /// Its handle, or a VM's name.
    pub name: String,
    pub datastore: Option<String>,
    pub bytes: Option<u64>,
    /// When it was made. For a file, this is when its descriptor last changed.
    pub since: Option<Timestamp>,
    /// Why only a person can tell whether it may go.
    pub doubt: Option<String>,
    #[serde(skip)]
    pub target: Target,
    /// The name that it was asked for under, and its key in the record of creations.
    #[serde(skip)]
    pub request: Option<(String, String)>,
}

#[derive(Debug, Default)]
pub struct Orphans {
    pub found: Vec<Orphan>,
    /// Each place that could not be searched, with the reason.
    pub gaps: Vec<String>,
}
