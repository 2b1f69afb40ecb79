//! Ways to make vCenter behave as the product assumes that it does not.

use serde_json::json;

use super::VCenter;

/// An assumption that only a change of state can break. A [`Rule`](crate::Rule) breaks the others.
#[derive(Debug, Clone, Copy)]
pub enum Defect {
    /// Destroying a VM deletes its First Class Disks too.
    IgnoresKeepAfterDeleteVm,
    /// A running VM locks none of its disks.
    IgnoresLocks,
    /// An empty reconfigure leaves `changeVersion` as it is.
    IgnoresEmptyReconfigure,
    /// A disk gets a new UUID when it moves with its VM.
    MovesRenewUuid,
    /// A disk takes a snapshot while it is attached as independent.
    SnapshotsIndependentDisks,
}

impl VCenter {
    /// Gives it the defect from now on.
    pub async fn add_defect(&self, defect: Defect) {
        self.simulator.tell("set-habits", json!({ "defects": { format!("{defect:?}"): true } })).await;
    }
}
