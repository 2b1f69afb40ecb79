//! Decides whether a First Class Disk may be deleted or grown. `holders` must come from a proof.

use crate::node::identity::ObjectId;
use crate::vclib::DiskSnapshot;
use crate::volume::holder::Holder;
use crate::volume::located::LocatedDisk;
use crate::volume::naming::clone_of;
use crate::volume::refusal::Refusal;

pub struct ChangeFacts {
    pub holders: Vec<Holder>,
    pub snapshots: Vec<DiskSnapshot>,
    /// The names of the clones that are still being made from the disk's temporary snapshots.
    pub running_clones: Vec<String>,
}

impl ChangeFacts {
    /// Returns the temporary snapshots that earlier clones have left, which must go first.
    pub fn allow_deletion(&self, disk: &LocatedDisk) -> Result<&[DiskSnapshot], Refusal> {
        match self.holders.first() {
            Some(holder) => Err(holder.refusal(&disk.identity, "; detach it first")),
            None => self.leftovers(disk, "deleted"),
        }
    }

    /// Returns the same, and the VM whose queue the growth must wait in.
    pub fn allow_growth(&self, disk: &LocatedDisk) -> Result<(&[DiskSnapshot], Option<&ObjectId>), Refusal> {
        match self.holders.first() {
            Some(holder) if holder.node().is_none() => {
                Err(holder.refusal(&disk.identity, "; grow it there, or detach it"))
            }
            holder => Ok((self.leftovers(disk, "grown")?, holder.map(|holder| &holder.vm))),
        }
    }

    fn leftovers(&self, disk: &LocatedDisk, action: &'static str) -> Result<&[DiskSnapshot], Refusal> {
        let (volume, kept) = (
            disk.identity.to_string(),
            self.snapshots.iter().filter(|it| clone_of(&it.description).is_none()),
        );
        let snapshots = Vec::from_iter(kept.map(|it| format!("{}+{}", it.volume, it.id)));
        if !snapshots.is_empty() {
            return Err(Refusal::HasSnapshots { volume, action, snapshots });
        }
        if self.running_clones.is_empty() { Ok(&self.snapshots) } else { Err(Refusal::BeingCloned(volume)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::volume::fixtures::*;
    use crate::volume::naming::clone_description;

    fn facts(holders: &[Holder], snapshots: &[&str], running_clones: &[&str]) -> ChangeFacts {
        ChangeFacts {
            holders: holders.to_vec(),
            snapshots: snapshots.iter().map(|it| snapshot(it)).collect(),
            running_clones: running_clones.iter().map(ToString::to_string).collect(),
        }
    }

    #[test]
    fn a_users_snapshot_or_a_running_clone_stops_both_and_a_holder_only_the_deletion() {
        let (temporary, held) = (&*clone_description("copy"), [holder(1, attached_fcd())]);
        for (facts, is_deleted, is_grown) in [
            (facts(&[], &[], &[]), true, true),
            (facts(&held, &[], &[]), false, true),
            (facts(&[], &["nightly", temporary], &[]), false, false),
            (facts(&[], &[temporary], &["copy"]), false, false),
            (facts(&[], &[temporary], &[]), true, true),
        ] {
            let verdicts = (facts.allow_deletion(&fcd()).is_ok(), facts.allow_growth(&fcd()).is_ok());
            assert_eq!(verdicts, (is_deleted, is_grown), "{:?}", facts.snapshots);
        }
    }
}
