//! Slowing and stopping the tasks that clients start. What a test arranges never waits.

use std::time::Duration;

use serde::Serialize;
use serde_json::json;

use super::VCenter;
use crate::wait::eventually;

/// A task, by the method that starts it.
#[derive(Debug, Clone, Copy, Serialize)]
#[expect(missing_docs, reason = "the method's name says it all")]
pub enum TaskKind {
    #[serde(rename = "CreateVirtualDisk_Task")]
    CreateDisk,
    #[serde(rename = "DeleteVirtualDisk_Task")]
    DeleteDisk,
    #[serde(rename = "ExtendVirtualDisk_Task")]
    ExtendDisk,
    #[serde(rename = "CopyVirtualDisk_Task")]
    CopyDisk,
    #[serde(rename = "MoveVirtualDisk_Task")]
    MoveDisk,
    #[serde(rename = "DeleteVStorageObject_Task")]
    DeleteFirstClassDisk,
    #[serde(rename = "SearchDatastore_Task")]
    SearchDatastore,
    #[serde(rename = "CreateVM_Task")]
    CreateVm,
    #[serde(rename = "ReconfigVM_Task")]
    ReconfigureVm,
    #[serde(rename = "RelocateVM_Task")]
    RelocateVm,
    #[serde(rename = "Destroy_Task")]
    DestroyVm,
    #[serde(rename = "CreateDisk_Task")]
    CreateFcd,
    #[serde(rename = "CloneVStorageObject_Task")]
    CloneFcd,
    #[serde(rename = "ExtendDisk_Task")]
    ExtendFcd,
    #[serde(rename = "RelocateVStorageObject_Task")]
    RelocateFcd,
    #[serde(rename = "UpdateVStorageObjectPolicy_Task")]
    UpdateFcdPolicy,
    #[serde(rename = "VStorageObjectCreateSnapshot_Task")]
    CreateFcdSnapshot,
    #[serde(rename = "DeleteSnapshot_Task")]
    DeleteFcdSnapshot,
    #[serde(rename = "CnsCreateVolume")]
    CnsCreate,
    #[serde(rename = "CnsDeleteVolume")]
    CnsDelete,
    #[serde(rename = "CnsAttachVolume")]
    CnsAttach,
    #[serde(rename = "CnsDetachVolume")]
    CnsDetach,
    #[serde(rename = "CnsExtendVolume")]
    CnsExtend,
    #[serde(rename = "CnsUpdateVolumeMetadata")]
    CnsUpdateMetadata,
    #[serde(rename = "CnsRelocateVolume")]
    CnsRelocate,
    #[serde(rename = "CnsCreateSnapshots")]
    CnsCreateSnapshot,
    #[serde(rename = "CnsDeleteSnapshots")]
    CnsDeleteSnapshot,
    CnsQuerySnapshots,
}

/// Where CNS reports a fault.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub enum FaultPlace {
    /// In the reply to the call, which starts no task.
    Soap,
    /// In the task's `info.error`.
    Task,
    /// In the volume's entry of the result of a task that succeeds.
    Entry,
    /// Nowhere: the call takes effect, and its task succeeds with a result that has no entry.
    EmptyResult,
}

impl VCenter {
    /// From now on, tasks of this kind stay `running`, before their checks and their effect.
    pub async fn hold_tasks(&self, kind: TaskKind) {
        self.simulator.tell("hold-tasks", kind).await;
    }

    /// Ends the hold. It does not wait for the tasks to finish.
    pub async fn release_tasks(&self, kind: TaskKind) {
        self.simulator.tell("release-tasks", kind).await;
    }

    /// How many tasks are held. One that is `queued` behind another of its VM does not count.
    pub async fn held_tasks(&self, kind: TaskKind) -> usize {
        self.simulator.ask("held-tasks", kind).await
    }

    /// Waits until at least `count` tasks are held.
    pub async fn wait_for_held_tasks(&self, kind: TaskKind, count: usize) {
        let what = format!("{count} held {kind:?} tasks");
        eventually(&what, async || self.held_tasks(kind).await, |held| *held >= count).await;
    }

    /// The IDs of the tasks that have not ended, oldest first.
    pub async fn running_tasks(&self, kind: TaskKind) -> Vec<String> {
        self.simulator.ask("running-tasks", kind).await
    }

    /// Makes every task of this kind so far vanish. One that has not ended still takes effect.
    pub async fn forget_tasks(&self, kind: TaskKind) {
        self.simulator.tell("forget-tasks", kind).await;
    }

    /// Waits until every task has ended, and makes them all vanish. No VM may be arranged meanwhile.
    pub async fn finish_and_forget_tasks(&self) {
        const ANY_METHOD: &str = "";
        let running = async || self.simulator.ask::<Vec<String>>("running-tasks", ANY_METHOD).await;
        eventually("every task to end", running, Vec::is_empty).await;
        self.simulator.tell("forget-tasks", ANY_METHOD).await;
    }

    /// Makes the next call of a CNS method fail without effect. Failures wait in turn.
    ///
    /// `fault` is a type's name, and may name its `faultCause` too, as in `CnsFault/NoDiskSpace`.
    pub async fn fail_next(&self, kind: TaskKind, fault: &str, place: FaultPlace) {
        self.simulator.tell("fail-next", json!({ "method": kind, "fault": fault, "place": place })).await;
    }

    /// Makes each later task, but for CNS's queries, run this long before its effect.
    pub async fn set_task_duration(&self, duration: Duration) {
        self.simulator.tell("set-task-duration", duration.as_nanos()).await;
    }
}
