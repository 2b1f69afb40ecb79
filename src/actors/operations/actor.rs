//! `OperationActor`: the volume operations that are running, with their locks and their progress.
//!
//! An operation exists for as long as its handle does. The actor holds only a weak reference to it, so within this
//! process its locks are free the moment that it is dropped.
//!
//! Other processes see the locks in a Lease. This one counts on them for [`LOCK_LIFE`] after it *sent* its last good
//! renewal, and another takes them [`LOCK_TERM`] after it *saw* that renewal, which is later.

use std::sync::Weak;
use std::time::Duration;

use actix::prelude::*;
use futures::future::OptionFuture;
use tokio::sync::oneshot;
use tokio::time::Instant;
use tracing::Span;
use tracing::field::Empty;

use crate::actors::lease_guard::LeaseGuard;
use crate::actors::mailbox::{Stopped, labels, metered};
use crate::actors::shared_record::{KeepsRecord, Record, SharedRecord};
use crate::error::Error;
use crate::k8s::process_identity;
use crate::k8s::record_lease::{LOCKS, RecordName};
use crate::volume::locks::{self, Heartbeat, LockEdit, LockRefusal, Locks};
use crate::volume::operation::{OperationKind, Step};

const WARNING_INTERVAL: Duration = Duration::from_secs(300);
const RENEWAL_INTERVAL: Duration = Duration::from_secs(2);
const LOCK_LIFE: Duration = Duration::from_secs(5);
pub(super) const LOCK_TERM: Duration = Duration::from_secs(8);

impl Record for Locks {
    type Edit = (Heartbeat, LockEdit);
    type Answer = Result<(), LockRefusal>;

    const NAME: RecordName = LOCKS;
    const LOSS: &str = "other replicas will not know which volumes this process is working on";

    fn edit(&mut self, (by, edit): &Self::Edit, now: u64) -> Self::Answer {
        self.apply(by, edit, now)
    }

    fn merge(&mut self, unshared: &Self) {
        self.absorb(unshared);
    }
}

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
    serial: u64,
    locks: Vec<String>,
    /// Those of its locks that the Lease has been seen to give it.
    shared_locks: Vec<String>,
}

pub struct OperationActor {
    /// Its serial rises with each operation and each edit.
    pub(super) heartbeat: Heartbeat,
    pub(super) locks: SharedRecord<Locks>,
    /// When the last edit that was stored was sent.
    renewed_at: Option<Instant>,
    is_renewing: bool,
    running: Vec<Running>,
    /// `None` if VMware's driver may run beside this one, or there is no cluster.
    guard: Option<LeaseGuard>,
}

impl OperationActor {
    pub(in crate::actors) fn new(kube: Option<kube::Client>, guard: Option<LeaseGuard>) -> Self {
        Self {
            heartbeat: Heartbeat { process: process_identity(), serial: 0 },
            locks: SharedRecord::new(kube, false),
            renewed_at: None,
            is_renewing: false,
            running: Vec::new(),
            guard,
        }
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
        self.heartbeat.serial += 1;
        let (serial, locks, shared_locks) = (self.heartbeat.serial, Vec::new(), Vec::new());
        self.live().push(Running { owner, status, span: span.clone(), serial, locks, shared_locks });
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

    /// Every edit that is not refused also renews this process's locks.
    pub(super) fn edit(
        &mut self,
        edit: LockEdit,
        context: &mut Context<Self>,
    ) -> ResponseFuture<Result<Result<(), LockRefusal>, Error>> {
        self.heartbeat.serial += 1;
        let (sent, (reply, answer)) = (Instant::now(), oneshot::channel());
        let stored = self.edit_record((self.heartbeat.clone(), edit), context);
        context.spawn(stored.into_actor(self).map(move |stored, this, _| {
            let answer = stored.map(|stored| stored.answer);
            if answer == Ok(Ok(())) {
                this.renewed_at = this.renewed_at.max(Some(sent));
            }
            _ = reply.send(answer);
        }));
        Box::pin(async { answer.await.unwrap_or_else(|_| Err(Stopped.into())) })
    }

    /// It also frees the locks of the operations that have ended.
    fn renew(&mut self, context: &mut Context<Self>) -> impl Future<Output = Result<(), Error>> + use<> {
        let running = self.live().iter().map(|operation| operation.serial).collect();
        let stored = self.edit(LockEdit::Renew { running }, context);
        async { stored.await.map(drop) }
    }

    /// A process that has no lock leaves the Lease alone.
    fn renew_if_needed(&mut self, context: &mut Context<Self>) {
        if self.locks.last().has_any(&self.heartbeat.process)
            && !std::mem::replace(&mut self.is_renewing, true)
        {
            let renewal = self.renew(context);
            context.spawn(renewal.into_actor(self).map(|_, this, _| this.is_renewing = false));
        }
    }

    /// `None` if only a renewal can tell.
    fn has_locks(&self, owner: &Weak<()>) -> Option<bool> {
        let operation = self.running.iter().find(|operation| operation.owner.ptr_eq(owner));
        let Some(Running { serial, shared_locks, .. }) = operation.filter(|it| !it.shared_locks.is_empty())
        else {
            return Some(true);
        };
        if !shared_locks.iter().all(|name| self.locks.last().is_held(&self.heartbeat.process, name, *serial))
        {
            return Some(false);
        }
        self.renewed_at.is_some_and(|sent| sent.elapsed() < LOCK_LIFE).then_some(true)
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
        context.run_interval(RENEWAL_INTERVAL, Self::renew_if_needed);
    }
}

impl KeepsRecord for OperationActor {
    type Record = Locks;

    fn record(&mut self) -> &mut SharedRecord<Locks> {
        &mut self.locks
    }
}

metered!(OperationActor => "OperationActor");
labels! {
    Begin => "Begin",
    EnsureSoleDriver => "EnsureSoleDriver",
    Lock => "Lock",
    Confirm => "Confirm",
    Release => "Release",
    SetStep => "SetStep",
    GetOperations => "GetOperations",
}

#[derive(Message)]
#[rtype(result = "Span")]
pub(super) struct Begin(pub Weak<()>, pub OperationKind, pub String);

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
#[rtype(result = "Result<Result<(), LockRefusal>, Error>")]
pub(super) struct Lock {
    pub owner: Weak<()>,
    pub name: String,
    /// What the lock's holder has shown, unchanged, for [`LOCK_TERM`].
    pub lapsed: Option<Heartbeat>,
}

impl Handler<Lock> for OperationActor {
    type Result = ResponseActFuture<Self, Result<Result<(), LockRefusal>, Error>>;

    fn handle(&mut self, Lock { owner, name, lapsed }: Lock, context: &mut Context<Self>) -> Self::Result {
        let locked = self.lock(&owner, name.clone());
        // A dry run changes nothing, not even the Lease.
        let is_due =
            |it: &&mut Running| it.status.kind.changes_something() && !it.shared_locks.contains(&name);
        let Some(operation) = self.find(&owner).filter(is_due).filter(|_| locked.is_ok()) else {
            return Box::pin(fut::ready(locked.map(Ok)));
        };
        let lock = locks::Lock { operation: operation.serial, kind: operation.status.kind.name().into() };
        let taken = self.edit(LockEdit::Take { name: name.clone(), lock, lapsed }, context);
        Box::pin(taken.into_actor(self).map(move |taken, this, _| {
            if let Some(operation) = this.find(&owner).filter(|_| taken == Ok(Ok(()))) {
                operation.shared_locks.push(name);
            }
            taken
        }))
    }
}

/// Fails unless the operation surely has its locks.
#[derive(Message)]
#[rtype(result = "Result<(), Error>")]
pub(super) struct Confirm(pub Weak<()>);

impl Handler<Confirm> for OperationActor {
    type Result = ResponseActFuture<Self, Result<(), Error>>;

    fn handle(&mut self, Confirm(owner): Confirm, context: &mut Context<Self>) -> Self::Result {
        let renewal = self.has_locks(&owner).is_none().then(|| self.renew(context));
        Box::pin(OptionFuture::from(renewal).into_actor(self).map(move |renewal, this, _| {
            renewal.transpose()?;
            match this.has_locks(&owner) {
                Some(true) => Ok(()),
                Some(false) | None => Err(Error::Unknown(
                    "this process was paused or cut off from the API server, so another replica may have taken \
                     over the volume; ask again"
                        .into(),
                )),
            }
        }))
    }
}

/// Frees, for other processes too, the locks of the operations that have ended.
#[derive(Message)]
#[rtype(result = "()")]
pub(super) struct Release;

impl Handler<Release> for OperationActor {
    type Result = ResponseFuture<()>;

    fn handle(&mut self, _: Release, context: &mut Context<Self>) -> Self::Result {
        let renewal = self.locks.last().has_any(&self.heartbeat.process).then(|| self.renew(context));
        Box::pin(async { _ = OptionFuture::from(renewal).await })
    }
}

#[derive(Message)]
#[rtype(result = "()")]
pub(super) struct SetStep(pub Weak<()>, pub Step);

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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    fn begin(actor: &mut OperationActor, kind: OperationKind) -> Arc<()> {
        let owner = Arc::new(());
        actor.begin(Arc::downgrade(&owner), kind, "[ds] a.vmdk".into());
        owner
    }

    #[test]
    fn a_lock_names_its_holder_and_is_free_as_soon_as_that_ends() {
        let mut actor = OperationActor::new(None, None);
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
