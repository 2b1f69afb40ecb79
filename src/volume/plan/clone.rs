//! Decides whether a disk can be copied.

use crate::volume::holder::Holder;
use crate::volume::located::{LocatedVolume, VolumeFile};
use crate::volume::placement::StorageTopology;
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

/// The file to copy. `holders` must come from a proof.
pub fn source(volume: &LocatedVolume, holders: &[Holder]) -> Result<VolumeFile, Refusal> {
    let file = volume.file.clone().known()?;
    if let Some(holder) = holders.first() {
        return Err(
            holder.refusal(&volume.identity, "; only a detached volume can be cloned, so stop its pod")
        );
    }
    file.ok_or_else(|| Refusal::NoSourceDisk(volume.identity.path.to_string()))
}

/// The source as the vCenter of `target` sees it, since one vCenter must do the whole copy.
pub fn as_seen_from(
    target: &Store,
    source: &VolumeFile,
    topology: &StorageTopology,
) -> Result<VolumeFile, Refusal> {
    match topology.views_of(&source.store).into_iter().find(|view| view.vcenter == target.vcenter) {
        Some(view) => Ok(VolumeFile { store: view.clone(), ..source.clone() }),
        None => Err(Refusal::CopyAcrossVCenters { file: source.full_path(), store: target.clone() }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::volume::fixtures::*;
    use crate::volume::presence::Presence;

    #[test]
    fn only_a_detached_disk_that_exists_is_copied() {
        let present = located(Presence::Present(file()));
        assert_eq!(source(&present, &[]), Ok(file()));
        assert!(matches!(source(&present, &[holder(1, disk(1, &[PATH]))]), Err(Refusal::Attached { .. })));
        assert_eq!(source(&located(Presence::Absent), &[]), Err(Refusal::NoSourceDisk(PATH.into())));
    }

    #[test]
    fn a_copy_crosses_vcenters_only_over_storage_that_both_see() {
        let target = Store { vcenter: "far".into(), ..store("target", 1, &[]) };
        let mut topology = StorageTopology {
            stores: vec![file().store, target.clone()],
            nodes: Default::default(),
            unread: Vec::new(),
        };
        assert!(matches!(as_seen_from(&target, &file(), &topology), Err(Refusal::CopyAcrossVCenters { .. })));
        topology.stores.push(Store { vcenter: "far".into(), ..file().store });
        assert_eq!(&*as_seen_from(&target, &file(), &topology).unwrap().store.vcenter, "far");
    }
}
