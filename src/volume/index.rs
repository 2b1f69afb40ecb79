//! What the controller remembers of each PersistentVolume, so that it can name a volume without a request.

use std::collections::HashMap;

use super::handle::VolumeHandle;
use super::path::DiskPath;
use super::record::Move;
use crate::vclib::{Disk, VolumeId};

/// On a PersistentVolume. Its value names the storage policy that has replaced the one of its class.
pub const POLICY_ANNOTATION: &str = "vsphere-provider/policy";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexedPv {
    pub handle: VolumeHandle,
    pub moved_to: Option<Move>,
    /// As `namespace/name`. A released PersistentVolume keeps it, so that its deletion can be told by the claim.
    pub claim: Option<String>,
    /// The value of [`POLICY_ANNOTATION`].
    pub policy: Option<String>,
}

/// Finds the PersistentVolume of a VM's disk without asking vCenter. That is good enough to show, but not to act on.
#[derive(Default)]
pub struct PvsByDisk<'a> {
    by_id: HashMap<VolumeId, &'a IndexedPv>,
    /// By the names of the datastore and of the file, because a folder on vSAN has two spellings.
    by_file: HashMap<(&'a str, &'a str), Vec<(&'a DiskPath, &'a IndexedPv)>>,
}

impl<'a> PvsByDisk<'a> {
    /// Of several that name one disk, the first counts.
    pub fn new(pvs: &'a [IndexedPv]) -> Self {
        let mut all = Self::default();
        for pv in pvs {
            if let Some(id) = pv.handle.cns_id() {
                all.by_id.entry(id).or_insert(pv);
            } else if let Some(path) = pv.moved_to.as_ref().map(|moved| &moved.path).or(pv.handle.as_path()) {
                all.by_file.entry((&path.datastore.name, path.file_name())).or_default().push((path, pv));
            }
        }
        all
    }

    pub fn find(&self, disk: &Disk) -> Option<&'a IndexedPv> {
        let by_id = disk.first_class_id.as_ref().and_then(|id| self.by_id.get(id).copied());
        by_id.or_else(|| disk.files.iter().find_map(|file| self.find_file(&DiskPath::parse(file).ok()?)))
    }

    fn find_file(&self, file: &DiskPath) -> Option<&'a IndexedPv> {
        let namesakes = self.by_file.get(&(&*file.datastore.name, file.file_name()))?;
        if let Some((_, pv)) = namesakes.iter().find(|(path, _)| path.is_spelt_like(file)) {
            return Some(pv);
        }
        // A VM shows a vSAN folder by its UUID. Only vCenter knows its name, so a lone namesake is taken for the file.
        let is_in_uuid_folder = file.file.contains('/') && file.named_folder().is_none();
        match namesakes[..] {
            [(path, pv)] if is_in_uuid_folder && path.named_folder().is_some() => Some(pv),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{FCD_ID, attached_fcd, disk, uuid};
    use super::*;

    const VSAN_FOLDER: &str = "7d3c9a61-20be-4f85-a1c4-02005e10c0de";

    fn pv(handle: &str, claim: &str) -> IndexedPv {
        let handle = VolumeHandle::parse(handle).unwrap();
        IndexedPv { handle, moved_to: None, claim: Some(claim.into()), policy: None }
    }

    #[test]
    fn a_disk_gets_a_claim_only_if_its_persistent_volume_is_clear() {
        let moved_to = Some(Move { uuid: uuid(1), path: DiskPath::parse("[red] wrk-1/wrk-1_3").unwrap() });
        let pvs = [
            pv(&FCD_ID.to_uppercase(), "by-id"),
            pv("[Pool/blue] kubevols/a", "by-path"),
            pv("[blue] kubevols/a", "released"),
            IndexedPv { moved_to, ..pv("[blue] kubevols/b", "moved") },
            pv("[vsan] kubevols/c", "on-vsan"),
            pv("[vsan] one/d", "twin"),
            pv("[vsan] two/d", "twin"),
        ];
        let pvs = PvsByDisk::new(&pvs);
        for (disk, claim) in [
            (attached_fcd(), Some("by-id")),
            (disk(1, &["[blue] wrk-1/a-000001.vmdk", "[blue] kubevols/a.vmdk"]), Some("by-path")),
            (disk(1, &["[red] wrk-1/wrk-1_3.vmdk"]), Some("moved")),
            (disk(1, &["[blue] kubevols/b.vmdk"]), None),
            (disk(1, &[&format!("[vsan] {VSAN_FOLDER}/c.vmdk")]), Some("on-vsan")),
            (disk(1, &["[vsan] other/c.vmdk"]), None),
            (disk(1, &[&format!("[vsan] {VSAN_FOLDER}/d.vmdk")]), None),
        ] {
            assert_eq!(pvs.find(&disk).and_then(|pv| pv.claim.as_deref()), claim, "{disk:?}");
        }
    }
}
