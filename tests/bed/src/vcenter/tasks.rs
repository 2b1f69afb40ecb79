//! Slowing and stopping the tasks that clients start. What a test arranges never waits.

use std::time::Duration;

use serde::Serialize;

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
    #[serde(rename = "Destroy_Task")]
    DestroyVm,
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

    /// Makes each later task, of every kind, run this long before its effect.
    pub async fn set_task_duration(&self, duration: Duration) {
        self.simulator.tell("set-task-duration", duration.as_nanos()).await;
    }
}
