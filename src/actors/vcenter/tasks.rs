//! `TaskActor`: follows one vCenter's tasks through a watch of their own.
//!
//! The watch waits only while some task is unfinished, so it costs nothing at other times.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::time::Duration;

use actix::WeakAddr;
use actix::prelude::*;
use tokio::sync::{oneshot, watch};
use tokio::time::Instant;

use super::session::{Login, Session};
use crate::actors::mailbox::{Stopped, labels, metered};
use crate::backoff::Backoff;
use crate::vclib::{Error, FaultKind, MoRef, Result, TaskResult, TaskUpdate, TaskWatch, lost_task};

/// For this long a watch that fails is set up again, before its tasks' outcomes count as unknown.
const OUTAGE_TOLERANCE: Duration = Duration::from_secs(20);

/// Told how far the task that last reported has come, in percent.
pub type Progress = watch::Sender<Option<u8>>;

/// The API whose tasks an actor follows. Each needs a watch of its own, which speaks that API.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TaskApi {
    Vsphere,
    Cns,
}

pub struct TaskActor {
    api: TaskApi,
    waiters: HashMap<MoRef, Vec<oneshot::Sender<Result<TaskResult>>>>,
    unfinished: watch::Sender<HashSet<MoRef>>,
    own: HashSet<MoRef>,
    session: Session,
    progress: Option<Progress>,
}

impl TaskActor {
    pub fn new(api: TaskApi, session: Session, progress: Option<Progress>) -> Self {
        Self {
            api,
            waiters: HashMap::new(),
            unfinished: watch::Sender::default(),
            own: HashSet::new(),
            session,
            progress,
        }
    }
}

impl Actor for TaskActor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        let follower = Follower {
            api: self.api,
            session: self.session.clone(),
            wanted: self.unfinished.subscribe(),
            actor: context.address().downgrade(),
            progress: self.progress.clone(),
            covered: HashSet::new(),
        };
        context.spawn(follower.run().into_actor(self));
    }
}

metered!(TaskActor => "TaskActor");
labels! {
    Await => "Await",
    GetOwn => "GetOwn",
}

/// Waits for a task to end.
#[derive(Message)]
#[rtype(result = "Result<TaskResult>")]
pub struct Await {
    pub task: MoRef,
    /// The caller started it.
    pub is_own: bool,
}

impl Handler<Await> for TaskActor {
    type Result = ResponseFuture<Result<TaskResult>>;

    fn handle(&mut self, Await { task, is_own }: Await, _: &mut Context<Self>) -> Self::Result {
        let (waiter, outcome) = oneshot::channel();
        self.waiters.entry(task.clone()).or_default().push(waiter);
        self.own.extend(is_own.then(|| task.clone()));
        self.unfinished.send_if_modified(|unfinished| unfinished.insert(task));
        Box::pin(async { outcome.await.unwrap_or_else(|_| Err(Stopped.into())) })
    }
}

/// The unfinished tasks whose starters are waiting for them.
#[derive(Message)]
#[rtype(result = "HashSet<MoRef>")]
pub struct GetOwn;

impl Handler<GetOwn> for TaskActor {
    type Result = MessageResult<GetOwn>;

    fn handle(&mut self, _: GetOwn, _: &mut Context<Self>) -> Self::Result {
        MessageResult(self.own.clone())
    }
}

/// From the actor's own follower, so it skips the mailbox, whose permits the waiters may all hold.
#[derive(Message)]
#[rtype(result = "()")]
struct Ended(Vec<(MoRef, Result<TaskResult>)>);

impl Handler<Ended> for TaskActor {
    type Result = ();

    fn handle(&mut self, Ended(tasks): Ended, _: &mut Context<Self>) {
        for (task, outcome) in tasks {
            self.unfinished.send_modify(|unfinished| _ = unfinished.remove(&task));
            self.own.remove(&task);
            self.waiters
                .remove(&task)
                .into_iter()
                .flatten()
                .for_each(|waiter| _ = waiter.send(outcome.clone()));
        }
    }
}

struct Follower {
    api: TaskApi,
    session: Session,
    wanted: watch::Receiver<HashSet<MoRef>>,
    actor: WeakAddr<TaskActor>,
    progress: Option<Progress>,
    covered: HashSet<MoRef>,
}

impl Follower {
    async fn run(mut self) {
        let mut backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(2));
        let (mut expired, mut failing_since) = (None, None);
        while self.wanted.wait_for(|wanted| !wanted.is_empty()).await.is_ok() {
            let error = match self.session.login(expired).await {
                Ok(login) => {
                    let Err(error) = self.follow(&login, &mut failing_since).await else { continue };
                    expired = error.is(FaultKind::NotAuthenticated).then_some(login.generation);
                    error
                }
                Err(error) => error,
            };
            if failing_since.is_none() {
                backoff.reset();
            }
            if failing_since.get_or_insert_with(Instant::now).elapsed() > OUTAGE_TOLERANCE {
                let unknown = Error::Interrupted(format!(
                    "the task cannot be followed, so its outcome is not known: {error}"
                ));
                let tasks =
                    self.wanted.borrow().iter().map(|task| (task.clone(), Err(unknown.clone()))).collect();
                self.report(tasks).await;
                failing_since = None;
            }
            tokio::time::sleep(backoff.next_pause()).await;
        }
    }

    /// Ends without an error when a new watch is called for.
    async fn follow(&mut self, login: &Login, failing_since: &mut Option<Instant>) -> Result<()> {
        let client = match self.api {
            TaskApi::Vsphere => login.client.clone(),
            TaskApi::Cns => login.client.speaking_cns().await?,
        };
        let mut watch = TaskWatch::open(client, self.progress.is_some()).await?;
        let session = self.session.clone();
        let failure = tokio::select! {
            biased;
            () = session.changed_from(Ok(login.generation)) => return Ok(()),
            failure = self.relay(&mut watch, failing_since) => failure,
        };
        actix::spawn(watch.close());
        failure
    }

    async fn relay(&mut self, watch: &mut TaskWatch, failing_since: &mut Option<Instant>) -> Result<()> {
        let members = watch.members();
        // Finished tasks stay in the view until its next change.
        let mut finished = Vec::new();
        self.covered.clear();
        loop {
            let mut waiting = pin!(watch.next());
            let updates = loop {
                let add = Vec::from_iter(self.wanted.borrow_and_update().difference(&self.covered).cloned());
                if !add.is_empty() {
                    // A task that is still in the view will not be reported again, so start afresh.
                    let remove = std::mem::take(&mut finished);
                    if remove.iter().any(|task| add.contains(task)) {
                        return Ok(());
                    }
                    let unresolved = members.modify(&add, &remove).await?;
                    self.covered.extend(add.into_iter().filter(|task| !unresolved.contains(task)));
                    self.report(
                        unresolved.into_iter().map(|task| (task.clone(), Err(lost_task(&task)))).collect(),
                    )
                    .await;
                }
                tokio::select! {
                    updates = &mut waiting, if !self.covered.is_empty() => break updates?,
                    changed = self.wanted.changed() => changed.map_err(|_| Stopped)?,
                }
            };
            *failing_since = None;
            let mut ended = Vec::new();
            for update in updates {
                match (update, &self.progress) {
                    (TaskUpdate::Ended(task, outcome), _) if self.covered.remove(&task) => {
                        ended.push((task, outcome))
                    }
                    (TaskUpdate::Percent(percent), Some(progress)) => {
                        _ = progress.send_replace(Some(percent))
                    }
                    _ => {}
                }
            }
            finished.extend(ended.iter().map(|(task, _)| task.clone()));
            self.report(ended).await;
        }
    }

    async fn report(&self, ended: Vec<(MoRef, Result<TaskResult>)>) {
        if let Some(actor) = self.actor.upgrade() {
            _ = actor.send(Ended(ended)).await;
        }
    }
}
