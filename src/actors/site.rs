//! The actors of one vCenter, and the ways in which volume work uses them together.

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::join_all;

use super::cache::CacheActor;
use super::mailbox::Mailbox;
use super::session::Session;
use super::tasks::{Await, GetOwn, Progress, TaskActor};
use super::zones::ZoneActor;
use crate::error::Error;
use crate::metrics::Metrics;
use crate::vclib::{self, Client, MoRef, TaskResult};

#[derive(Clone)]
pub struct Site {
    pub session: Session,
    pub zones: Mailbox<ZoneActor>,
    pub inventory: Mailbox<CacheActor>,
    /// Apart from the inventory, because browsing a datastore is slow.
    pub listings: Mailbox<CacheActor>,
    tasks: Mailbox<TaskActor>,
}

impl Site {
    /// Call this on the actors' thread.
    pub(super) fn start(session: Session, progress: Option<Progress>, metrics: &Arc<Metrics>) -> Self {
        let name = &session.name;
        Self {
            zones: Mailbox::start(metrics, name, ZoneActor::new(session.clone())),
            inventory: Mailbox::start(metrics, &format!("{name}/inventory"), CacheActor::default()),
            listings: Mailbox::start(metrics, &format!("{name}/listings"), CacheActor::default()),
            tasks: Mailbox::start(metrics, name, TaskActor::new(session.clone(), progress)),
            session,
        }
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
        let task = self.session.call(start).await?;
        self.tasks.ask(Await { task, is_own: true }).await?
    }

    /// Waits out the running tasks, of one VM or of all, that no operation of this process owns.
    ///
    /// Such a task may be ours all the same: its reply was lost, or the process that began it has died.
    pub async fn await_strays(
        &self,
        vm: Option<&MoRef>,
        matters: impl Fn(&str) -> bool,
    ) -> vclib::Result<()> {
        let own_before = self.tasks.ask(GetOwn).await?;
        let unfinished = self.session.call(|client| async move { client.unfinished_tasks(vm).await }).await?;
        let own: HashSet<MoRef> = &self.tasks.ask(GetOwn).await? | &own_before;
        let strays = unfinished.into_iter().filter(|(task, kind)| matters(kind) && !own.contains(task));
        for outcome in join_all(strays.map(|(task, _)| self.tasks.ask(Await { task, is_own: false }))).await {
            match outcome? {
                Ok(_) | Err(vclib::Error::Fault(_)) => {}
                Err(unknown) => return Err(unknown),
            }
        }
        Ok(())
    }
}
