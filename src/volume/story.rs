//! What `volume describe` tells of one volume, and what in that keeps it from working.

use jiff::Timestamp;
use serde::Serialize;

use super::examined::ExaminedDisk;
use super::holder::Owner;
use super::outcome::Snapshot;
use crate::node::state::OUT_OF_SERVICE_TAINT;

/// What Kubernetes says.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterSide {
    pub claims: Vec<ClaimSummary>,
    pub persistent_volumes: Vec<PvSummary>,
    pub pods: Vec<PodSummary>,
    pub attachments: Vec<AttachmentSummary>,
    /// The latest warnings about any of those.
    pub events: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct ClaimSummary {
    /// As `namespace/name`.
    pub name: String,
    pub phase: String,
    pub requested: String,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PvSummary {
    pub name: String,
    pub phase: String,
    pub capacity: String,
    pub class: Option<String>,
    pub reclaim_policy: String,
    pub created_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct PodSummary {
    /// As `namespace/name`.
    pub name: String,
    pub phase: String,
    pub node: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AttachmentSummary {
    pub node: String,
    pub is_attached: bool,
    pub is_being_deleted: bool,
    /// What the driver last answered, if that was a failure.
    pub error: Option<String>,
}

/// What vSphere says.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StorageSide {
    pub datastore: String,
    pub bytes: u64,
    /// A disk's file, or a share's access point.
    pub location: Option<String>,
    pub disk_uuid: Option<String>,
    pub first_class_id: Option<String>,
    pub policy: Option<String>,
    pub is_protected: Option<bool>,
    pub holders: Vec<String>,
    pub snapshots: Vec<String>,
}

impl StorageSide {
    pub fn of(disk: &ExaminedDisk, snapshots: &[Snapshot]) -> Self {
        Self {
            datastore: disk.file.store.to_string(),
            bytes: disk.bytes,
            location: Some(disk.file.full_path()),
            disk_uuid: disk.file.uuid.as_ref().map(|uuid| uuid.as_str().to_owned()),
            first_class_id: disk.entry.clone().known().ok().flatten().map(|entry| entry.id.to_string()),
            policy: disk.policy.clone(),
            is_protected: disk.is_protected(),
            holders: disk.holders.iter().flatten().map(|holder| holder.owner.to_string()).collect(),
            snapshots: snapshots.iter().map(|snapshot| snapshot.handle.to_string()).collect(),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Story {
    /// `None` for a claim that has no volume yet.
    pub handle: Option<String>,
    /// Each with its remedy.
    pub problems: Vec<String>,
    #[serde(flatten)]
    pub cluster: ClusterSide,
    /// `None` if it cannot be found, and a problem then says why.
    pub storage: Option<StorageSide>,
}

impl ClusterSide {
    /// What shows without a look at vSphere.
    pub fn problems(&self) -> Vec<String> {
        let unbound = self.claims.iter().filter(|claim| claim.phase != "Bound").map(|claim| {
            format!(
                "The claim {} is {}, and no pod can use it; the events give the provisioner's reason",
                claim.name, claim.phase
            )
        });
        let failing = self.attachments.iter().filter_map(|it| {
            let action = if it.is_being_deleted { "detached from" } else { "attached to" };
            Some(format!("It cannot be {action} Node {}: {}", it.node, it.error.as_ref()?))
        });
        unbound.chain(failing).collect()
    }

    /// Where vSphere disagrees with Kubernetes, or stands in its way.
    pub fn problems_with(&self, disk: &ExaminedDisk, snapshots: &[Snapshot]) -> Vec<String> {
        let mut problems = self.holder_problems(disk);
        for vm in disk.all_records().flat_map(|record| &record.left_on) {
            problems.push(format!(
                "It is still on VM {vm}, whose Node was out of service; it leaves that VM when it is back"
            ));
        }
        let is_due =
            |pv: &PvSummary| pv.reclaim_policy == "Delete" && matches!(&*pv.phase, "Released" | "Failed");
        if self.persistent_volumes.iter().any(is_due) && !snapshots.is_empty() {
            problems.push("It cannot be deleted while it has snapshots; delete their VolumeSnapshots".into());
        }
        if disk.is_protected() == Some(false) && disk.holders.as_ref().is_ok_and(|it| !it.is_empty()) {
            problems
                .push("It is not protected, so deleting its VM would delete it; run `volume protect`".into());
        }
        problems
    }

    fn holder_problems(&self, disk: &ExaminedDisk) -> Vec<String> {
        let holders = match &disk.holders {
            Ok(holders) => holders,
            Err(why) => {
                return vec![format!(
                    "It is not known who has it: {why}. If that Node's host is dead, the volume is let go once the Node has the taint {OUT_OF_SERVICE_TAINT}"
                )];
            }
        };
        let is_on = |node: &str| holders.iter().any(|holder| holder.node().is_some_and(|it| **it == *node));
        let mut problems = Vec::new();
        for holder in holders {
            match &holder.owner {
                Owner::OtherVm(_) => problems.push(format!("It is attached to {}; detach it there in vCenter", holder.owner)),
                Owner::Node(node) if !self.persistent_volumes.is_empty() && self.attachments.iter().all(|it| it.node != **node) => {
                    problems.push(format!("It is on Node {node}, though Kubernetes has not put it there; run `volume detach --node {node}`"))
                }
                Owner::Node(_) => {}
            }
        }
        for AttachmentSummary { node, .. } in
            self.attachments.iter().filter(|it| it.is_attached && !is_on(&it.node))
        {
            problems.push(format!(
                "Kubernetes has it attached to Node {node}, whose VM does not have it; restart its pod"
            ));
        }
        for pod in &self.pods {
            if let Some(node) = pod.node.as_ref().filter(|node| !is_on(node))
                && let Some(other) = self.attachments.iter().find(|it| it.node != *node && is_on(&it.node))
            {
                problems.push(format!(
                    "The pod {} waits for it on Node {node}, while it is attached to Node {}; stop the pod that has it there",
                    pod.name, other.node
                ));
            }
        }
        problems
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;
    use crate::volume::fixtures::*;
    use crate::volume::holder::Holder;
    use crate::volume::presence::Presence;

    #[test]
    fn each_disagreement_is_told_and_a_healthy_volume_has_none() {
        let on = |number| holder(number, disk(1, &[PATH]));
        let healthy =
            ExaminedDisk { holders: Ok(vec![on(1)]), entry: Presence::Present(fcd().entry), ..examined() };
        let pod = |node: &str| PodSummary {
            name: "shop/web".into(),
            phase: "Running".into(),
            node: Some(node.into()),
        };
        let cluster = ClusterSide {
            persistent_volumes: vec![PvSummary::default()],
            attachments: vec![AttachmentSummary {
                node: "wrk-1".into(),
                is_attached: true,
                ..Default::default()
            }],
            pods: vec![pod("wrk-1")],
            ..ClusterSide::default()
        };
        assert_eq!(cluster.problems_with(&healthy, &[]), [""; 0]);

        let held = |holders| ExaminedDisk { holders, ..healthy.clone() };
        let stranger = Holder { owner: Owner::OtherVm("VM backup".into()), ..on(3) };
        for (disk, why) in [
            (held(Ok(Vec::new())), "whose VM does not have it"),
            (held(Ok(vec![on(1), on(2)])), "--node wrk-2"),
            (held(Ok(vec![on(1), stranger])), "VM backup"),
            (held(Err(Error::unknown("it is disconnected"))), "out-of-service"),
            (ExaminedDisk { entry: Presence::Absent, ..healthy.clone() }, "volume protect"),
        ] {
            let problems = cluster.problems_with(&disk, &[]);
            assert!(problems.len() == 1 && problems[0].contains(why), "{why}: {problems:?}");
        }
        let waiting = ClusterSide { pods: vec![pod("wrk-2")], ..cluster.clone() };
        assert!(waiting.problems_with(&healthy, &[])[0].contains("shop/web waits for it on Node wrk-2"));

        let released =
            PvSummary { phase: "Released".into(), reclaim_policy: "Delete".into(), ..Default::default() };
        let released = ClusterSide { persistent_volumes: vec![released], ..cluster };
        let snapshots = [Snapshot::new(snapshot("daily"), PATH.into(), GIB)];
        assert!(released.problems_with(&healthy, &snapshots)[0].contains("while it has snapshots"));
    }
}
