//! Recognises a volume among a VM's disks. This is the one comparison that every operation uses.

use std::fmt;

use super::handle::{DiskName, VolumeHandle};
use super::path::DiskPath;
use crate::vclib::{Disk, DiskUuid, VolumeId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// The handle as given, or the present file of a disk that is served by its id.
    pub path: DiskPath,
    /// Other ways to write it: with a folder's UUID, or with the datastore's name in another datacenter.
    pub aliases: Vec<DiskPath>,
    /// The ways to write the path that the file has been found at, if that is another.
    pub moved_paths: Vec<DiskPath>,
    /// Another disk has taken the handle's path since this one left it.
    pub is_displaced: bool,
    /// Set only once the file is known to have left its path, because a copy has the same UUID.
    pub moved_uuid: Option<DiskUuid>,
    /// Set for a disk that is served by its id. Its aliases are then the files below `path`.
    pub first_class: Option<DiskName>,
    /// How many of the files below the one that it writes to are its own, and not a VM's snapshot's.
    pub own_parents: usize,
}

impl Identity {
    pub fn of(path: DiskPath) -> Self {
        Self {
            path,
            aliases: Vec::new(),
            moved_paths: Vec::new(),
            is_displaced: false,
            moved_uuid: None,
            first_class: None,
            own_parents: 0,
        }
    }

    /// `files` are the one that it writes to, and then its parents. `None` if the first is no path.
    pub fn of_chain<'a>(name: DiskName, files: impl IntoIterator<Item = &'a String>) -> Option<Self> {
        let mut paths = files.into_iter().map(|file| DiskPath::parse(file).ok());
        let top = Self::of(paths.next()??);
        let aliases = Vec::from_iter(paths.flatten());
        Some(Self { own_parents: aliases.len(), aliases, first_class: Some(name), ..top })
    }

    pub fn id(&self) -> Option<&VolumeId> {
        Some(&self.first_class.as_ref()?.id)
    }

    pub fn is_named_by(&self, handle: &VolumeHandle) -> bool {
        handle.as_path().is_some_and(|path| self.has_path(path))
            || self.first_class.as_ref().is_some_and(|name| name.is_named_by(handle))
    }

    /// `file` is the backing of a VM's disk, as vCenter writes it.
    pub fn is_at(&self, file: &str) -> bool {
        DiskPath::parse(file).is_ok_and(|path| self.has_path(&path))
            && !(self.is_displaced && self.is_home(file))
    }

    pub fn has_path(&self, path: &DiskPath) -> bool {
        self.paths().any(|own| own.is_spelt_like(path))
    }

    pub fn paths(&self) -> impl Iterator<Item = &DiskPath> {
        self.aliases.iter().chain(&self.moved_paths).chain([&self.path])
    }

    /// Whether `file` is the handle's own, and not one that it has moved to.
    pub fn is_home(&self, file: &str) -> bool {
        let is_own =
            |file: DiskPath| self.aliases.iter().chain([&self.path]).any(|own| own.is_spelt_like(&file));
        DiskPath::parse(file).is_ok_and(is_own)
    }

    /// Under a snapshot a disk writes to a delta, and our file is one of its parents.
    pub fn is(&self, disk: &Disk) -> bool {
        if let Some((own, shown)) = self.id().zip(disk.first_class_id.as_ref()) {
            return own == shown;
        }
        disk.files.iter().any(|file| self.is_at(file))
            || (self.moved_uuid.is_some() && disk.uuid == self.moved_uuid)
    }

    pub fn find<'a>(&self, disks: &'a [Disk]) -> Option<&'a Disk> {
        disks.iter().find(|disk| self.is(disk))
    }

    /// The same for every spelling of the handle.
    pub fn key(&self) -> String {
        let DiskPath { datastore, file } = self.aliases.first().unwrap_or(&self.path);
        self.first_class.as_ref().map_or_else(|| format!("[{}] {file}", datastore.name), DiskName::key)
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.first_class {
            Some(name) => name.fmt(f),
            None => self.path.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{FCD_PATH, attached_fcd, disk, fcd, identity, uuid};
    use super::*;

    #[test]
    fn a_first_class_disk_is_recognised_by_its_id_and_by_its_path_only_on_a_device_without_one() {
        let volume = fcd().identity;
        assert!(volume.is(&Disk { files: vec!["[red] wrk-1/wrk-1_1.vmdk".into()], ..attached_fcd() }));
        assert!(volume.is(&disk(1, &[FCD_PATH])));
        assert!(!volume.is(&Disk { first_class_id: Some(VolumeId::new("another")), ..attached_fcd() }));
    }

    #[test]
    fn a_disk_is_recognised_by_an_alias_by_a_parent_and_after_a_move_by_its_uuid() {
        let canonical = "[vsan-blue] 7d3c9a61-20be-4f85-a1c4-02005e10c0de/books.vmdk";
        let mut volume = identity("[Pool-A/vsan-blue] ledger/books");
        volume.aliases.push(DiskPath::parse(canonical).unwrap());
        assert!(volume.is(&disk(1, &[canonical])));
        assert!(volume.is(&disk(1, &["[vsan-blue] wrk-6/books-000001.vmdk", canonical])));

        let moved = disk(1, &["[vmfs-red] wrk-6/wrk-6_3.vmdk"]);
        assert!(!volume.is(&moved) && !volume.is(&Disk { uuid: None, ..moved.clone() }));
        volume.moved_uuid = Some(uuid(1));
        assert!(volume.is(&moved));
    }
}
