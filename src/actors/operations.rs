//! `OperationActor`: the volume operations that are running, with their locks and their progress.
//!
//! An operation exists for as long as its [`Operation`] does. The actor holds only a weak reference to it, so
//! its locks are free the moment that it is dropped, and the caller's next request cannot find them taken.

use std::sync::{Arc, Weak};
use std::time::Duration;

use actix::prelude::*;
use tokio::time::{Instant, timeout};
use tracing::Span;
use tracing::field::Empty;

use super::lease_guard::LeaseGuard;
use super::mailbox::{Mailbox, labels, metered};
use crate::error::Error;
use crate::volume::operation::{OperationKind, Step};

const WARNING_INTERVAL: Duration = Duration::from_secs(300);

/// What one running operation is doing.
#[derive(Clone, Debug)]
pub struct OperationStatus {
    pub kind: OperationKind,
    /// The volume's handle, or the name that it is being created under.
    pub volume: String,
    pub started: Instant,
    pub step: Step,
}

impl OperationStatus {
    fn summary(&self) -> String {
        let age = humantime::format_duration(Duration::from_secs(self.started.elapsed().as_secs()));
        format!("{} began {age} ago, and is {}", self.kind.name(), self.step)
    }
}

struct Running {
    owner: Weak<()>,
    status: OperationStatus,
    span: Span,
    locks: Vec<String>,
}

#[derive(Default)]
pub struct OperationActor {
    running: Vec<Running>,
    /// `None` if VMware's driver may run beside this one, or there is no cluster.
    guard: Option<LeaseGuard>,
}

impl OperationActor {
    pub(super) fn new(guard: Option<LeaseGuard>) -> Self {
        Self { running: Vec::new(), guard }
    }

    fn live(&mut self) -> &mut Vec<Running> {
        self.running.retain(|operation| operation.owner.strong_count() > 0);
        &mut self.running
    }

    fn find(&mut self, owner: &Weak<()>) -> Option<&mut Running> {
        self.running.iter_mut().find(|operation| operation.owner.ptr_eq(owner))
    }

    fn begin(&mut self, owner: Weak<()>, kind: OperationKind, volume: String) -> Span {
        // The highest level, so that a warning names its volume however quiet the log is.
        let span = tracing::error_span!(
            "operation",
            kind = kind.name(),
            volume = ?volume,
            claim = Empty,
            node = Empty,
            task = Empty,
            handle = Empty
        );
        let status = OperationStatus { kind, volume, started: Instant::now(), step: Step::Planning };
        self.live().push(Running { owner, status, span: span.clone(), locks: Vec::new() });
        span
    }

    /// An operation may take a lock that it has already.
    fn lock(&mut self, owner: &Weak<()>, name: String) -> Result<(), Error> {
        match self.live().iter().find(|operation| operation.locks.contains(&name)) {
            Some(holder) if holder.owner.ptr_eq(owner) => {}
            Some(holder) => {
                let holder = holder.status.summary();
                return Err(Error::Busy(format!("another operation on {name} is still running: {holder}")));
            }
            None => self.find(owner).into_iter().for_each(|operation| operation.locks.push(name.clone())),
        }
        Ok(())
    }

    fn warn_of_slow_operations(&mut self) {
        for Running { status, span, .. } in self.live() {
            if status.started.elapsed() >= WARNING_INTERVAL {
                tracing::warn!(parent: &*span, "still running: {}", status.summary());
            }
        }
    }
}

impl Actor for OperationActor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.run_interval(WARNING_INTERVAL, |this, _| this.warn_of_slow_operations());
    }
}

metered!(OperationActor => "OperationActor");
labels! {
    Begin => "Begin",
    EnsureSoleDriver => "EnsureSoleDriver",
    Lock => "Lock",
    SetStep => "SetStep",
    GetOperations => "GetOperations",
}

#[derive(Message)]
#[rtype(result = "Span")]
struct Begin(Weak<()>, OperationKind, String);

impl Handler<Begin> for OperationActor {
    type Result = MessageResult<Begin>;

    fn handle(&mut self, Begin(owner, kind, volume): Begin, _: &mut Context<Self>) -> Self::Result {
        MessageResult(self.begin(owner, kind, volume))
    }
}

/// Fails while the controller of VMware's CSI driver runs.
#[derive(Message)]
#[rtype(result = "Result<(), Error>")]
pub struct EnsureSoleDriver;

impl Handler<EnsureSoleDriver> for OperationActor {
    type Result = ResponseFuture<Result<(), Error>>;

    fn handle(&mut self, _: EnsureSoleDriver, _: &mut Context<Self>) -> Self::Result {
        match &mut self.guard {
            Some(guard) => Box::pin(guard.verdict()),
            None => Box::pin(async { Ok(()) }),
        }
    }
}

#[derive(Message)]
#[rtype(result = "Result<(), Error>")]
struct Lock(Weak<()>, String);

impl Handler<Lock> for OperationActor {
    type Result = Result<(), Error>;

    fn handle(&mut self, Lock(owner, name): Lock, _: &mut Context<Self>) -> Self::Result {
        self.lock(&owner, name)
    }
}

#[derive(Message)]
#[rtype(result = "()")]
struct SetStep(Weak<()>, Step);

impl Handler<SetStep> for OperationActor {
    type Result = ();

    fn handle(&mut self, SetStep(owner, step): SetStep, _: &mut Context<Self>) {
        if let Some(operation) = self.find(&owner) {
            tracing::debug!(parent: &operation.span, "{step}");
            operation.status.step = step;
        }
    }
}

/// The running operations, oldest first.
#[derive(Message)]
#[rtype(result = "Vec<OperationStatus>")]
pub struct GetOperations;

impl Handler<GetOperations> for OperationActor {
    type Result = Vec<OperationStatus>;

    fn handle(&mut self, _: GetOperations, _: &mut Context<Self>) -> Self::Result {
        self.live().iter().map(|operation| operation.status.clone()).collect()
    }
}

/// One running operation. Its locks are held until it is dropped.
pub struct Operation {
    owner: Arc<()>,
    actor: Mailbox<OperationActor>,
    planning_deadline: Duration,
    pub kind: OperationKind,
    pub span: Span,
}

impl Operation {
    pub async fn begin(
        actor: Mailbox<OperationActor>,
        kind: OperationKind,
        volume: String,
        planning_deadline: Duration,
    ) -> Result<Self, Error> {
        let owner = Arc::new(());
        let span = actor.ask(Begin(Arc::downgrade(&owner), kind, volume)).await?;
        Ok(Self { owner, actor, planning_deadline, kind, span })
    }

    /// Fails at once if another operation has the lock of that name.
    pub async fn lock(&self, name: String) -> Result<(), Error> {
        self.actor.ask(Lock(Arc::downgrade(&self.owner), name)).await?
    }

    /// Runs a step that only reads and decides. Nothing has been changed, so it is given up at the deadline.
    pub async fn plan<T>(
        &self,
        step: Step,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        self.enter(step).await?;
        timeout(self.planning_deadline, work).await.unwrap_or_else(|_| {
            let deadline = humantime::format_duration(self.planning_deadline);
            Err(Error::Unknown(format!("gave up after {deadline} of {step}; ask again")))
        })
    }

    /// Announces a step that changes something. It has no deadline: vCenter's task would go on without us,
    /// and the volume must stay locked until that has ended.
    pub async fn enter(&self, step: Step) -> Result<(), Error> {
        Ok(self.actor.ask(SetStep(Arc::downgrade(&self.owner), step)).await?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn begin(actor: &mut OperationActor, kind: OperationKind) -> Arc<()> {
        let owner = Arc::new(());
        actor.begin(Arc::downgrade(&owner), kind, "[ds] a.vmdk".into());
        owner
    }

    #[test]
    fn a_lock_names_its_holder_and_is_free_as_soon_as_that_ends() {
        let mut actor = OperationActor::default();
        let (attach, delete) =
            (begin(&mut actor, OperationKind::Attach), begin(&mut actor, OperationKind::Delete));
        let mut lock = |owner: &Arc<()>, name: &str| actor.lock(&Arc::downgrade(owner), name.into());
        assert_eq!([lock(&attach, "a"), lock(&attach, "a"), lock(&delete, "b")], [Ok(()), Ok(()), Ok(())]);

        let Err(Error::Busy(why)) = lock(&delete, "a") else { panic!("the lock was not held") };
        assert!(why.contains("AttachVolume began") && why.contains("gathering facts"), "{why}");
        drop(attach);
        assert_eq!(lock(&delete, "a"), Ok(()));
    }
}
