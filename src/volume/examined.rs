//! All that is known of one disk, whatever the kind of its handle.

use super::holder::Holder;
use super::identity::Identity;
use super::located::{LocatedDisk, VolumeFile};
use super::presence::Presence;
use super::record::VolumeRecord;
use crate::error::Error;
use crate::vclib::FirstClassDisk;

#[derive(Clone, Debug)]
pub struct ExaminedDisk {
    pub identity: Identity,
    /// Under snapshots, this is the base.
    pub file: VolumeFile,
    pub bytes: u64,
    /// Its entry in the catalogue, if it is a First Class Disk.
    pub entry: Presence<FirstClassDisk>,
    /// Set if it is served by its id.
    pub by_id: Option<LocatedDisk>,
    /// The name of its storage policy.
    pub policy: Option<String>,
    pub holders: Result<Vec<Holder>, Error>,
    /// Those that name it.
    pub records: Vec<VolumeRecord>,
}

impl ExaminedDisk {
    pub fn pvs(&self) -> impl Iterator<Item = &String> {
        self.records.iter().filter_map(|record| record.pv.as_ref())
    }

    /// Whether it would outlive a VM that it is attached to. `None` if that cannot be told.
    pub fn is_protected(&self) -> Option<bool> {
        self.entry.clone().known().ok().map(|entry| entry.is_some_and(|entry| entry.outlives_its_vm))
    }
}
