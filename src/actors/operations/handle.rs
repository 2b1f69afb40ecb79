//! One running operation, as the code that carries it out holds it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::Span;

use super::actor::{Begin, Confirm, LOCK_TERM, Lock, OperationActor, Release, SetStep};
use crate::actors::mailbox::Mailbox;
use crate::error::Error;
use crate::volume::locks::{Heartbeat, LockRefusal, MOST_LOCKS};
use crate::volume::operation::{OperationKind, Step};

const LOCK_POLL: Duration = Duration::from_millis(250);
/// A release that takes longer goes on in the background.
const RELEASE_WAIT: Duration = Duration::from_secs(2);

tokio::task_local! {
    static CURRENT: LockGuard;
}

/// Its locks are held until its last clone is dropped.
#[derive(Clone)]
pub struct Operation {
    owner: Arc<()>,
    actor: Mailbox<OperationActor>,
    planning_deadline: Duration,
    /// Cancelled once nobody waits for the answer.
    given_up: CancellationToken,
    has_had_lock: Arc<AtomicBool>,
    pub kind: OperationKind,
    pub span: Span,
}

/// Tells whether an operation still has its locks, without keeping it alive.
#[derive(Clone)]
pub struct LockGuard {
    owner: Weak<()>,
    actor: Mailbox<OperationActor>,
    pub kind: OperationKind,
}

impl LockGuard {
    /// That of the operation which this task is running, for the code that sends its changes.
    pub fn current() -> Option<Self> {
        CURRENT.try_with(Self::clone).ok()
    }

    /// Fails if another replica may have taken the locks, because this one was paused or cut off.
    pub async fn confirm(&self) -> Result<(), Error> {
        self.actor.ask(Confirm(self.owner.clone())).await?
    }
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
        let (given_up, has_had_lock) = Default::default();
        Ok(Self { owner, actor, planning_deadline, given_up, has_had_lock, kind, span })
    }

    /// For an operation that has a caller, who cancels the token on giving up.
    pub fn given_up_by(self, given_up: CancellationToken) -> Self {
        Self { given_up, ..self }
    }

    fn guard(&self) -> LockGuard {
        LockGuard { owner: Arc::downgrade(&self.owner), actor: self.actor.clone(), kind: self.kind }
    }

    /// Runs the operation's work, and frees its locks before it answers, so that the caller's next request finds
    /// none on any replica.
    pub async fn run<T>(self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let outcome = CURRENT.scope(self.guard(), work).await;
        // What was read without the locks may have been changed since by their new holder.
        let outcome = match outcome {
            Err(error) if !error.is_final() => Err(error),
            outcome => self.guard().confirm().await.and(outcome),
        };
        let Self { owner, actor, kind, .. } = self;
        drop(owner);
        if kind.changes_something() {
            _ = timeout(RELEASE_WAIT, actor.ask(Release)).await;
        }
        outcome
    }

    /// Fails at once if another operation of this process has the lock of that name. For one of another process, it
    /// waits until that shows itself alive, ends, or has been silent for so long that its locks lapse.
    pub async fn lock(&self, name: String) -> Result<(), Error> {
        let mut first_seen: Option<(Heartbeat, Instant)> = None;
        loop {
            let lapsed = first_seen.clone().filter(|(_, at)| at.elapsed() >= LOCK_TERM).map(|(seen, _)| seen);
            let lock = Lock { owner: Arc::downgrade(&self.owner), name: name.clone(), lapsed };
            let (holder, kind) = match self.actor.ask(lock).await?? {
                Ok(()) => return self.take_turn(),
                Err(LockRefusal::Held(holder, kind)) => (holder, kind),
                Err(LockRefusal::TooMany) => {
                    return Err(Error::Busy(format!(
                        "this process has {MOST_LOCKS} locks, the most; ask again"
                    )));
                }
            };
            if first_seen.get_or_insert_with(|| (holder.clone(), Instant::now())).0 != holder {
                let process = holder.process;
                return Err(Error::Busy(format!(
                    "another operation on {name} is still running: {kind}, in the process {process}"
                )));
            }
            sleep(LOCK_POLL).await;
        }
    }

    /// The first lock fixes an operation's place among the others. A caller that has given up by then may have had
    /// the volume changed since through another replica, and this operation would undo what that was answered.
    fn take_turn(&self) -> Result<(), Error> {
        if !self.has_had_lock.load(Ordering::Relaxed) && self.given_up.is_cancelled() {
            return Err(Error::Unknown(
                "the caller gave up before the volume was locked, so nothing was done".into(),
            ));
        }
        self.has_had_lock.store(true, Ordering::Relaxed);
        Ok(())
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
        self.actor.ask(SetStep(Arc::downgrade(&self.owner), step)).await?;
        self.guard().confirm().await
    }
}
