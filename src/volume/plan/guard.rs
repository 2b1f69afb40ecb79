//! Decides whether a caller may detach or delete a disk, by what Kubernetes has on record about it.

use super::attach::is_expected_on;
use crate::vclib::DiskUuid;
use crate::volume::identity::Identity;
use crate::volume::naming::{file_prefix, maker_of};
use crate::volume::path::DiskPath;
use crate::volume::record::VolumeRecord;
use crate::volume::refusal::Refusal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    /// A sidecar. It asks because an attachment or a claim is going, so the attachment is no objection.
    Kubernetes,
    /// A command or a program, which Kubernetes knows nothing of.
    Person,
    /// A command with `--force`.
    Forced,
}

pub struct GuardFacts<'a> {
    pub volume: &'a Identity,
    pub uuid: Option<&'a DiskUuid>,
    /// Its name in the catalogue, if that was looked up. Unlike its file's name, this stays through a move.
    pub registered_name: Option<&'a str>,
    pub records: &'a [VolumeRecord],
    pub cluster_id: Option<&'a str>,
}

impl GuardFacts<'_> {
    pub fn allow_deletion(&self, caller: Caller) -> Result<(), Refusal> {
        let is_in_use = |it: &&VolumeRecord| {
            it.claim.is_some() || (caller == Caller::Person && !it.attachments.is_empty())
        };
        match self.own_records(caller).find(is_in_use) {
            _ if caller == Caller::Forced => Ok(()),
            Some(record) => Err(self.in_use(user_of(record), "delete the claim and its pods first")),
            None => self.require_ours(caller),
        }
    }

    /// For a person. `node` is the VM's Node, if it is one, with the volumes that its kubelet reports in use.
    pub fn allow_detachment(&self, node: Option<(&str, &[String])>) -> Result<(), Refusal> {
        if let Some((node, volumes_in_use)) = node {
            let tied = self.own_records(Caller::Person).find(|record| record.is_attached_to(node));
            if tied.is_some() || is_expected_on(node, &self.volume.path, &[], volumes_in_use) {
                let user = tied
                    .or_else(|| self.own_records(Caller::Person).next())
                    .map_or("a volume".into(), user_of);
                return Err(
                    self.in_use(format!("{user}, which a pod on Node {node} uses"), "stop that pod first")
                );
            }
        }
        self.require_ours(Caller::Person)
    }

    fn require_ours(&self, caller: Caller) -> Result<(), Refusal> {
        let name = self.registered_name.unwrap_or(self.volume.path.file_name());
        let is_ours = self.cluster_id.is_some_and(|id| name.starts_with(&file_prefix(id)));
        match maker_of(name) {
            Some(cluster) if !is_ours && self.own_records(caller).next().is_none() => {
                Err(Refusal::OtherCluster { path: self.volume.path.to_string(), cluster: cluster.into() })
            }
            _ => Ok(()),
        }
    }

    /// A person may name a disk by any path that vCenter shows, also one that it has only just moved to.
    fn own_records(&self, caller: Caller) -> impl Iterator<Item = &VolumeRecord> {
        self.records.iter().filter(move |record| {
            let mut paths =
                record.handle.as_path().into_iter().chain(record.moved_to.iter().map(|it| &it.path));
            paths.any(|path| self.volume.has_path(path) || is_named_form_of(path, &self.volume.path))
                || (caller == Caller::Person && self.uuid.is_some() && record.disk_uuid() == self.uuid)
        })
    }

    fn in_use(&self, user: String, remedy: &'static str) -> Refusal {
        Refusal::InUse { path: self.volume.path.to_string(), user, remedy }
    }
}

/// On vSAN a PV may call a folder by its name while vCenter shows its UUID.
fn is_named_form_of(recorded: &DiskPath, path: &DiskPath) -> bool {
    let rest = path.file.split_once('/').filter(|_| path.named_folder().is_none()).map(|(_, rest)| rest);
    recorded.datastore.name == path.datastore.name
        && rest.is_some()
        && recorded.named_folder().map(|it| it.1) == rest
}

fn user_of(record: &VolumeRecord) -> String {
    match (&record.claim, &record.pv) {
        (Some(claim), Some(pv)) => format!("the claim {claim} (PersistentVolume {pv})"),
        (None, Some(pv)) => format!("PersistentVolume {pv}"),
        (_, None) => "an inline volume".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::Caller::*;
    use super::*;
    use crate::volume::fixtures::*;
    use crate::volume::record::Move;

    const FOREIGN: &str = "[ds] kubevols/c2-dynamic-a.vmdk";
    const MOVED: &str = "[red] wrk-1/wrk-1_1.vmdk";

    fn bound(handle: &str) -> VolumeRecord {
        VolumeRecord { claim: Some("shop/books".into()), ..record("a", handle) }
    }

    fn judge(
        path: &str,
        records: &[VolumeRecord],
        ask: impl Fn(GuardFacts<'_>) -> Result<(), Refusal>,
    ) -> String {
        let facts = GuardFacts {
            volume: &identity(path),
            uuid: Some(&uuid(1)),
            registered_name: None,
            records,
            cluster_id: Some("c1"),
        };
        ask(facts).map_or_else(|refusal| refusal.to_string(), |()| "allowed".into())
    }

    #[test]
    fn a_disk_with_a_claim_or_of_another_cluster_is_deleted_only_by_force() {
        let noted = VolumeRecord {
            moved_to: Some(Move { uuid: uuid(2), path: identity(MOVED).path }),
            ..bound(PATH)
        };
        for (path, record, caller, expected) in [
            (PATH, bound(PATH), Person, "the claim shop/books"),
            (PATH, bound(PATH), Kubernetes, "the claim shop/books"),
            (PATH, bound(PATH), Forced, "allowed"),
            (PATH, record("a", PATH), Person, "allowed"),
            (PATH, attached(record("a", PATH), 1), Person, "PersistentVolume a"),
            (PATH, attached(record("a", PATH), 1), Kubernetes, "allowed"),
            (MOVED, noted, Person, "shop/books"),
            (MOVED, attached(bound(PATH), 1), Person, "shop/books"),
            ("[ds] 7d3c9a61-20be-4f85-a1c4-02005e10c0de/a.vmdk", bound(PATH), Person, "shop/books"),
            ("[twin] kubevols/a.vmdk", bound(PATH), Person, "allowed"),
            (FOREIGN, bound(PATH), Person, r#"the cluster "c2""#),
            (FOREIGN, bound(PATH), Kubernetes, r#"the cluster "c2""#),
            (FOREIGN, record("a", FOREIGN), Kubernetes, "allowed"),
            (FOREIGN, bound(PATH), Forced, "allowed"),
            ("[ds] kubevols/c1-dynamic-b.vmdk", bound(PATH), Person, "allowed"),
        ] {
            let verdict = judge(path, &[record], |facts| facts.allow_deletion(caller));
            assert!(verdict.contains(expected), "{path} {caller:?}: {verdict}");
        }
    }

    #[test]
    fn a_person_detaches_no_disk_that_a_pod_uses_there_or_that_is_another_clusters() {
        let mounted = [format!("kubernetes.io/csi/ours^{PATH}")];
        for (path, record, node, expected) in [
            (PATH, attached(bound(PATH), 1), Some(("wrk-1", &[][..])), "shop/books"),
            (PATH, bound(PATH), Some(("wrk-1", &mounted)), "shop/books"),
            (PATH, attached(bound(PATH), 1), Some(("wrk-2", &[])), "allowed"),
            (FOREIGN, bound(PATH), None, r#"the cluster "c2""#),
        ] {
            let verdict = judge(path, &[record], |facts| facts.allow_detachment(node));
            assert!(verdict.contains(expected), "{path} {node:?}: {verdict}");
        }
    }
}
