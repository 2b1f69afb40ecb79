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
    /// Those that have another handle for it than the one by which it was found: its id for its file, or the reverse.
    pub other_records: Vec<VolumeRecord>,
}

impl ExaminedDisk {
    /// Keeps those of the cluster's records that are about this disk.
    pub fn with_records(self, all: Vec<VolumeRecord>) -> Self {
        let entry = self.entry.clone().known().ok().flatten();
        let own =
            all.into_iter().filter(|it| it.leads_to(&self.identity, entry.as_ref(), self.file.uuid.as_ref()));
        let (records, other_records): (Vec<_>, _) = own.partition(|it| match &self.identity.first_class {
            Some(name) => name.is_named_by(&it.handle),
            None => it.is_about(&self.identity),
        });
        let policy = records.iter().chain(&other_records).find_map(|it| it.policy.clone()).or(self.policy);
        Self { records, other_records, policy, ..self }
    }

    pub fn all_records(&self) -> impl Iterator<Item = &VolumeRecord> {
        self.records.iter().chain(&self.other_records)
    }

    pub fn pvs(&self) -> impl Iterator<Item = &String> {
        self.records.iter().filter_map(|record| record.pv.as_ref())
    }

    /// Whether it would outlive a VM that it is attached to. `None` if that cannot be told.
    pub fn is_protected(&self) -> Option<bool> {
        self.entry.clone().known().ok().map(|entry| entry.is_some_and(|entry| entry.outlives_its_vm))
    }
}
