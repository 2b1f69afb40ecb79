//! Decides how a disk is grown.

use crate::node::identity::ObjectId;
use crate::volume::holder::Holder;
use crate::volume::located::{LocatedVolume, VolumeFile};
use crate::volume::refusal::Refusal;

#[derive(Clone, Debug, PartialEq)]
pub enum GrowPlan {
    ThroughVm(ObjectId),
    AsFile(VolumeFile),
}

/// A holder that is off has no lock on the file, and to extend the file under its snapshot would corrupt that.
/// So a Node grows the disk itself, and `holders` must come from a proof.
pub fn plan(volume: &LocatedVolume, holders: &[Holder]) -> Result<GrowPlan, Refusal> {
    volume.file.clone().known()?;
    match holders.first() {
        Some(holder) if holder.node().is_none() => {
            Err(holder.refusal(&volume.identity, "; grow it there, or detach it"))
        }
        Some(holder) => Ok(GrowPlan::ThroughVm(holder.vm.clone())),
        None => volume.existing_file().map(GrowPlan::AsFile),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::volume::fixtures::*;
    use crate::volume::holder::Owner;
    use crate::volume::presence::Presence;

    #[test]
    fn a_file_is_grown_directly_only_if_no_vm_has_it() {
        let (held, inaccessible) =
            (|| vec![holder(2, disk(1, &[PATH]))], Refusal::DatastoreInaccessible(file().store));
        for (found, holders, expected) in [
            (Presence::Present(file()), vec![], Ok(GrowPlan::AsFile(file()))),
            (Presence::Present(file()), held(), Ok(GrowPlan::ThroughVm(vm_id(2)))),
            (Presence::Absent, held(), Ok(GrowPlan::ThroughVm(vm_id(2)))),
            (Presence::Absent, vec![], Err(Refusal::NoDisk(PATH.into()))),
            (Presence::Unknown(inaccessible.clone()), vec![], Err(inaccessible)),
        ] {
            assert_eq!(plan(&located(found), &holders), expected);
        }
        let stranger = Holder { owner: Owner::OtherVm("VM x".into()), ..held().remove(0) };
        assert!(matches!(
            plan(&located(Presence::Present(file())), &[stranger]),
            Err(Refusal::Attached { .. })
        ));
    }
}
