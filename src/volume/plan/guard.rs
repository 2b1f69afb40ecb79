//! Decides whether a caller may detach or delete a disk, by what Kubernetes has on record about it.

use super::attach::is_expected_on;
use crate::vclib::{CnsVolume, DiskUuid, FirstClassDisk};
use crate::volume::handle::VolumeHandle;
use crate::volume::identity::Identity;
use crate::volume::naming::{file_prefix, maker_of};
use crate::volume::record::VolumeRecord;
use crate::volume::refusal::Refusal;

const DELETE_CLAIM: &str = "delete the claim and its pods first";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    /// A sidecar. It asks because an attachment or a claim is going, so the attachment is no objection.
    Kubernetes,
    /// A command or a program, which Kubernetes knows nothing of.
    Person,
    /// `volume prune`, to which any PersistentVolume is an objection, bound or not.
    Pruner,
    /// A command with `--force`.
    Forced,
}

impl Caller {
    pub fn person(is_forced: bool) -> Self {
        if is_forced { Self::Forced } else { Self::Person }
    }

    /// Such a caller may name a disk by any path or id, also one that no PersistentVolume has.
    pub fn is_outside_kubernetes(self) -> bool {
        matches!(self, Self::Person | Self::Pruner)
    }
}

pub struct GuardFacts<'a> {
    pub volume: &'a Identity,
    pub uuid: Option<&'a DiskUuid>,
    /// A file's entry in the catalogue, if that was looked up. Its name and its id stay through a move.
    pub entry: Option<&'a FirstClassDisk>,
    /// For a disk that is served by its id, the ids of the clusters that CNS has on record for it.
    pub cns_clusters: &'a [String],
    pub records: &'a [VolumeRecord],
    pub cluster_id: Option<&'a str>,
}

impl GuardFacts<'_> {
    pub fn allow_deletion(&self, caller: Caller) -> Result<(), Refusal> {
        match self.own_records(caller).find(|record| is_in_use(record, caller)) {
            _ if caller == Caller::Forced => Ok(()),
            Some(record) => Err(self.in_use(user_of(record), DELETE_CLAIM)),
            None => self.require_ours(caller),
        }
    }

    /// For a person. `node` is the VM's Node, if it is one, with the volumes that its kubelet reports in use.
    pub fn allow_detachment(&self, node: Option<(&str, &[String])>) -> Result<(), Refusal> {
        if let Some((node, volumes_in_use)) = node {
            let tied = self.own_records(Caller::Person).find(|record| record.is_attached_to(node));
            if tied.is_some() || is_expected_on(node, self.volume, &[], volumes_in_use) {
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
        match self.other_cluster() {
            Some(cluster) if self.own_records(caller).next().is_none() => {
                Err(Refusal::OtherCluster { path: self.volume.to_string(), cluster: cluster.into() })
            }
            _ => Ok(()),
        }
    }

    /// The cluster that made the volume, unless that is this one.
    fn other_cluster(&self) -> Option<&str> {
        if self.volume.id().is_some() {
            return stranger_among(self.cns_clusters, self.cluster_id);
        }
        let file_name = self.volume.path.file_name();
        let name =
            self.entry.filter(|_| maker_of(file_name).is_none()).map_or(file_name, |entry| &entry.name);
        maker_of(name).filter(|_| !self.cluster_id.is_some_and(|id| name.starts_with(&file_prefix(id))))
    }

    /// A person may name a disk by any path that vCenter shows, also one that it has only just moved to.
    fn own_records(&self, caller: Caller) -> impl Iterator<Item = &VolumeRecord> {
        let uuid = self.uuid.filter(|_| caller.is_outside_kubernetes());
        self.records.iter().filter(move |record| record.leads_to(self.volume, self.entry, uuid))
    }

    fn in_use(&self, user: String, remedy: &'static str) -> Refusal {
        Refusal::InUse { path: self.volume.to_string(), user, remedy }
    }
}

/// Several PersistentVolumes, also of other clusters, may name one share, and vSphere cannot tell who mounts it.
pub fn allow_share_deletion(
    handle: &VolumeHandle,
    share: &CnsVolume,
    records: &[VolumeRecord],
    cluster_id: Option<&str>,
    caller: Caller,
) -> Result<(), Refusal> {
    if caller == Caller::Forced {
        return Ok(());
    }
    let own = Vec::from_iter(records.iter().filter(|record| record.handle.is_spelt_like(handle)));
    let path = handle.to_string();
    if let Some(record) = own.iter().find(|record| is_in_use(record, caller)) {
        return Err(Refusal::InUse { path, user: user_of(record), remedy: DELETE_CLAIM });
    }
    if let Some(cluster) = stranger_among(&share.clusters, cluster_id).filter(|_| own.is_empty()) {
        return Err(Refusal::OtherCluster { path, cluster: cluster.into() });
    }
    match share.entities.iter().find(|entity| cluster_id.is_some_and(|own| entity.cluster_id != own)) {
        Some(entity) => Err(Refusal::SharedWithCluster { volume: path, cluster: entity.cluster_id.clone() }),
        None => Ok(()),
    }
}

fn is_in_use(record: &VolumeRecord, caller: Caller) -> bool {
    caller == Caller::Pruner
        || record.claim.is_some()
        || (caller == Caller::Person && !record.attachments.is_empty())
}

/// One of a volume's clusters, unless ours is among them.
fn stranger_among<'a>(clusters: &'a [String], own: Option<&str>) -> Option<&'a str> {
    clusters.first().filter(|_| clusters.iter().all(|it| Some(&**it) != own)).map(String::as_str)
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
            entry: None,
            cns_clusters: &[],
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
    fn a_claim_on_a_disks_id_also_guards_its_file_and_cns_tells_whose_it_is() {
        let (disk, file, strangers) = (fcd(), identity(FCD_PATH), ["c2".to_owned()]);
        let is_allowed = |volume, entry, cns_clusters, records: &[VolumeRecord]| {
            let facts =
                GuardFacts { volume, uuid: None, entry, cns_clusters, records, cluster_id: Some("c1") };
            facts.allow_deletion(Person).is_ok()
        };
        assert!(!is_allowed(&file, Some(&disk.entry), &[], &[bound(FCD_ID)]));
        assert!(!is_allowed(&disk.identity, None, &[], &[bound(FCD_ID)]));
        assert!(!is_allowed(&disk.identity, None, &[], &[bound(FCD_PATH)]));
        assert!(!is_allowed(&disk.identity, None, &strangers, &[]));
        assert!(is_allowed(&disk.identity, None, &strangers, &[record("a", FCD_ID)]));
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
