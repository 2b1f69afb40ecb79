//! Decides whether a snapshot must be taken, or an earlier try has taken it.

use crate::vclib::DiskSnapshot;
use crate::volume::holder::Holder;
use crate::volume::identity::Identity;
use crate::volume::naming::clone_of;
use crate::volume::refusal::Refusal;

#[derive(Clone, Debug, PartialEq)]
pub enum SnapshotPlan {
    Adopt(DiskSnapshot),
    Take,
}

/// The name comes before the limit, or a retry of the last snapshot that is allowed would fail.
pub fn plan(
    volume: &Identity,
    description: &str,
    existing: &[DiskSnapshot],
    limit: usize,
) -> Result<SnapshotPlan, Refusal> {
    if let Some(snapshot) = described(existing, description) {
        return Ok(SnapshotPlan::Adopt(snapshot.clone()));
    }
    match existing.iter().filter(|snapshot| clone_of(&snapshot.description).is_none()).count() {
        count if count >= limit => {
            Err(Refusal::TooManySnapshots { volume: volume.to_string(), count, limit })
        }
        _ => Ok(SnapshotPlan::Take),
    }
}

/// If a late request has made a second one, the first is the one that may have been handed out.
pub fn described<'a>(snapshots: &'a [DiskSnapshot], description: &str) -> Option<&'a DiskSnapshot> {
    snapshots.iter().filter(|it| it.description == description).min_by_key(|it| it.taken_at)
}

/// A disk that was attached by its path is independent.
pub fn require_dependent(volume: &Identity, holders: &[Holder]) -> Result<(), Refusal> {
    match holders.iter().find(|holder| holder.disk.is_independent()) {
        Some(holder) => {
            Err(Refusal::IndependentDisk { volume: volume.to_string(), owner: holder.owner.to_string() })
        }
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::volume::fixtures::*;
    use crate::volume::naming::clone_description;

    #[test]
    fn the_last_snapshot_that_is_allowed_can_be_asked_for_again_and_a_temporary_one_does_not_count() {
        let existing = [snapshot("a"), snapshot(&clone_description("copy"))];
        let planned = |description, limit| plan(&fcd().identity, description, &existing, limit);
        assert_eq!(planned("a", 1), Ok(SnapshotPlan::Adopt(snapshot("a"))));
        assert_eq!(planned("b", 2), Ok(SnapshotPlan::Take));
        assert!(matches!(planned("b", 1), Err(Refusal::TooManySnapshots { count: 1, .. })));
    }
}
