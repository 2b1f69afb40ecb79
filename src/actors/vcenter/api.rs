//! Calls and tasks on one vCenter, under whichever login is current.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::timeout;
use tracing::Span;

use super::session::Session;
use super::tasks::{Await, GetOwn, TaskActor};
use crate::actors::mailbox::Mailbox;
use crate::actors::operations::LockGuard;
use crate::error::Error;
use crate::vclib::{self, Client, Datastore, DiskFile, FaultKind, MoRef, TaskResult, unless};

/// A look-up is a few requests or one short task, and may take as long as this many requests.
const REQUESTS_A_LOOK_UP: u32 = 2;
const CNS_TASK_PREFIX: &str = "com.vmware.cns.";

#[derive(Clone)]
pub struct VCenterApi {
    pub session: Session,
    tasks: Mailbox<TaskActor>,
    cns_tasks: Mailbox<TaskActor>,
    look_up_deadline: Duration,
}

impl VCenterApi {
    pub(super) fn new(
        session: Session,
        tasks: Mailbox<TaskActor>,
        cns_tasks: Mailbox<TaskActor>,
        request_deadline: Duration,
    ) -> Self {
        Self {
            session,
            tasks,
            cns_tasks,
            look_up_deadline: request_deadline.saturating_mul(REQUESTS_A_LOOK_UP),
        }
    }

    pub fn name(&self) -> &Arc<str> {
        &self.session.name
    }

    /// Gives up on a look-up that takes too long. `what` completes "did not show".
    pub async fn in_time<T>(
        &self,
        what: String,
        look_up: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        timeout(self.look_up_deadline, look_up).await.unwrap_or_else(|_| {
            Err(Error::Unknown(format!(
                "vCenter {} did not show {what} within {}; if it is only slow, raise --vcenter-timeout",
                self.name(),
                humantime::format_duration(self.look_up_deadline)
            )))
        })
    }

    pub fn explain(&self, error: vclib::Error) -> Error {
        Error::from_vcenter(&self.session.name, &error)
    }

    pub async fn call<T, F>(&self, work: impl Fn(Client) -> F) -> Result<T, Error>
    where
        F: Future<Output = vclib::Result<T>>,
    {
        self.session.call(work).await.map_err(|error| self.explain(error))
    }

    /// Starts a task and waits for it. It is started again only if an expired login refused it.
    pub async fn run_task<F>(&self, start: impl Fn(Client) -> F) -> vclib::Result<TaskResult>
    where
        F: Future<Output = vclib::Result<MoRef>>,
    {
        self.await_task(self.start_task(start).await?).await
    }

    /// Reads and logins may have taken long since the running operation last confirmed its locks.
    async fn start_task<F>(&self, start: impl Fn(Client) -> F) -> vclib::Result<MoRef>
    where
        F: Future<Output = vclib::Result<MoRef>>,
    {
        let (start, locks) = (&start, &LockGuard::current());
        let confirmed = |client| async move {
            if let Some(locks) = locks {
                locks.confirm().await.map_err(|lost| vclib::Error::Inventory(lost.to_string()))?;
            }
            start(client).await
        };
        self.session.call(confirmed).await
    }

    /// Waits for a task that the caller has started. The log names it on the running operation's line.
    pub async fn await_task(&self, task: MoRef) -> vclib::Result<TaskResult> {
        Span::current().record("task", task.value());
        self.tasks.ask(Await { task, is_own: true }).await?
    }

    /// As [`VCenterApi::run_task`], for a change through CNS.
    pub async fn run_cns_task<F>(&self, start: impl Fn(Client) -> F) -> vclib::Result<TaskResult>
    where
        F: Future<Output = vclib::Result<MoRef>>,
    {
        self.await_cns_change(self.start_task(start).await?).await
    }

    pub async fn await_cns_change(&self, task: MoRef) -> vclib::Result<TaskResult> {
        let result = self.await_cns_task(task).await?;
        result.confirmed_by_cns().map(|()| result)
    }

    /// Waits for a task that the caller has started, in CNS or below it.
    pub async fn await_cns_task(&self, task: MoRef) -> vclib::Result<TaskResult> {
        Span::current().record("task", task.value());
        self.cns_tasks.ask(Await { task, is_own: true }).await?
    }

    /// Waits out a task that another process has started, if it is still running.
    pub async fn await_strangers_task(&self, task: &MoRef) -> vclib::Result<()> {
        if !self.session.call(|client| async move { client.is_running(task).await }).await? {
            return Ok(());
        }
        has_ended(self.cns_tasks.ask(Await { task: task.clone(), is_own: false }).await?)
    }

    /// The disks in a folder whose names fit `pattern`. A folder that does not exist has none.
    pub async fn search_disks(
        &self,
        datastore: &Datastore,
        folder: &str,
        pattern: &str,
    ) -> Result<Vec<DiskFile>, Error> {
        let search = async {
            let start =
                |client: Client| async move { client.start_disk_search(datastore, folder, pattern).await };
            let task = async {
                self.tasks.ask(Await { task: self.session.call(start).await?, is_own: true }).await?
            };
            unless(FaultKind::FileNotFound, task.await).map_err(|error| self.explain(error))
        };
        let found = self.in_time(format!("the files in {}", datastore.path_of(folder)), search).await?;
        Ok(found.unwrap_or_default().disk_files())
    }

    /// The same disks, each with its size. A search may leave sizes out, and the descriptors then give them.
    pub async fn disk_sizes(
        &self,
        datastore: &Datastore,
        folder: &str,
        pattern: &str,
    ) -> Result<Vec<(String, u64)>, Error> {
        let mut disks = Vec::new();
        for DiskFile { name, bytes, .. } in self.search_disks(datastore, folder, pattern).await? {
            let path = &format!("{folder}/{name}");
            let bytes = match bytes {
                Some(bytes) => bytes,
                None => {
                    self.call(|client| async move { client.descriptor_bytes(datastore, path).await }).await?
                }
            };
            disks.push((name, bytes));
        }
        Ok(disks)
    }

    /// Waits out the running tasks, of one VM or of all, that no operation of this process owns.
    ///
    /// Such a task may be ours all the same: its reply was lost, or the process that began it has died.
    pub async fn await_untracked_tasks(
        &self,
        vm: Option<&MoRef>,
        matters: impl Fn(&str) -> bool,
    ) -> vclib::Result<()> {
        let own_before = self.own_tasks().await?;
        let unfinished = self.session.call(|client| async move { client.unfinished_tasks(vm).await }).await?;
        let own: HashSet<MoRef> = &self.own_tasks().await? | &own_before;
        let untracked = unfinished.into_iter().filter(|(task, kind)| matters(kind) && !own.contains(task));
        let waits = untracked.map(|(task, kind)| async move {
            let follower = if kind.starts_with(CNS_TASK_PREFIX) { &self.cns_tasks } else { &self.tasks };
            has_ended(follower.ask(Await { task, is_own: false }).await?)
        });
        join_all(waits).await.into_iter().collect()
    }

    /// Waits out what CNS may be doing to a VM's disks for us. Its tasks do not say which VM they are for.
    pub async fn await_cns_device_tasks(&self) -> vclib::Result<()> {
        let changes_devices = |kind: &str| {
            let method = kind.rsplit('.').next().unwrap_or_default();
            kind.starts_with(CNS_TASK_PREFIX)
                && ["attachvolume", "detachvolume", "extendvolume"].contains(&method)
        };
        self.await_untracked_tasks(None, changes_devices).await
    }

    async fn own_tasks(&self) -> vclib::Result<HashSet<MoRef>> {
        Ok(&self.tasks.ask(GetOwn).await? | &self.cns_tasks.ask(GetOwn).await?)
    }
}

/// A fault is a task's own verdict. After any other error it may still be running.
fn has_ended(outcome: vclib::Result<TaskResult>) -> vclib::Result<()> {
    match outcome {
        Ok(_) | Err(vclib::Error::Fault(_)) => Ok(()),
        Err(unknown) => Err(unknown),
    }
}
