//! Decides which orphans may be deleted without a look by a person at each.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;

use crate::volume::orphan::{Orphan, OrphanKind};

pub struct PruneFacts {
    pub now: Timestamp,
    pub older_than: Duration,
    pub takes_snapshots: bool,
    /// Each claim as `namespace/name`, by the name that the provisioner gives its volume.
    pub claims: HashMap<String, String>,
    /// The keys of the creations that have been begun, and neither finished nor given up.
    pub unfinished: HashSet<String>,
}

impl PruneFacts {
    /// `None` if it may go. The deletion itself proves once more that no PersistentVolume and no VM has it.
    pub fn reason_to_keep(&self, orphan: &Orphan) -> Option<String> {
        let (name, key) = orphan.request.as_ref().map(|(name, key)| (name, key)).unzip();
        let age =
            orphan.since.map(|since| Duration::try_from(self.now.duration_since(since)).unwrap_or_default());
        if orphan.doubt.is_some() {
            orphan.doubt.clone()
        } else if orphan.kind == OrphanKind::Snapshot && !self.takes_snapshots {
            Some(
                "backup tools keep snapshots that Kubernetes no longer names; if none does, pass --snapshots"
                    .into(),
            )
        } else if let Some(claim) = name.and_then(|name| self.claims.get(name)) {
            Some(format!("it was made for the claim {claim}, which still exists"))
        } else if key.is_some_and(|key| self.unfinished.contains(key)) {
            Some("it is still being made".into())
        } else if let Some(age) = age {
            (age < self.older_than)
                .then(|| format!("it is not older than {}", humantime::format_duration(self.older_than)))
        } else {
            Some("its age is not known".into())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::volume::fixtures::vm_id;
    use crate::volume::orphan::Target;

    #[test]
    fn only_what_is_surely_ours_unwanted_and_old_enough_may_go() {
        let at = |second| Timestamp::from_second(second).ok();
        let facts = PruneFacts {
            now: at(1000).unwrap(),
            older_than: Duration::from_secs(60),
            takes_snapshots: false,
            claims: [("pvc-1".into(), "shop/books".into())].into(),
            unfinished: ["busy.vmdk".into()].into(),
        };
        let old = Orphan {
            kind: OrphanKind::Disk,
            name: "a".into(),
            datastore: None,
            bytes: None,
            since: at(940),
            doubt: None,
            target: Target::Carrier(vm_id(1)),
            request: Some(("pvc-2".into(), "idle.vmdk".into())),
        };
        let snapshot = Orphan { kind: OrphanKind::Snapshot, ..old.clone() };
        assert_eq!(facts.reason_to_keep(&old), None);
        for (orphan, why) in [
            (Orphan { since: at(941), ..old.clone() }, "not older than 1m"),
            (Orphan { since: at(5000), ..old.clone() }, "not older than 1m"),
            (Orphan { since: None, ..old.clone() }, "age is not known"),
            (Orphan { doubt: Some("another's".into()), ..old.clone() }, "another's"),
            (Orphan { request: Some(("pvc-1".into(), "a".into())), ..old.clone() }, "shop/books"),
            (Orphan { request: Some(("a".into(), "busy.vmdk".into())), ..old.clone() }, "still being made"),
            (snapshot.clone(), "--snapshots"),
        ] {
            assert!(facts.reason_to_keep(&orphan).is_some_and(|it| it.contains(why)), "{why}");
        }
        assert_eq!(PruneFacts { takes_snapshots: true, ..facts }.reason_to_keep(&snapshot), None);
    }
}
