//! An actor's reads and writes of a record that all replicas share.
//!
//! The edits that wait share one write, so a burst of work does not race against itself. Each write names the version
//! that it replaces, so every edit is made to the record as it then is.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use actix::prelude::*;
use backon::{BackoffBuilder, ExponentialBuilder};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};

use super::mailbox::Stopped;
use crate::error::Error;
use crate::k8s::ApiError;
use crate::k8s::record_lease::{NAMESPACE, RecordLease, RecordName};

const MOST_CONFLICTS: usize = 15;
const LONGEST_GAP: Duration = Duration::from_millis(100);
/// A role that has allowed the Lease may only be being replaced, and the other replicas still count on the record.
const PATIENCE_WITH_REFUSALS: Duration = Duration::from_secs(60);
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(300);

pub trait Record: Clone + Default + PartialEq + Serialize + DeserializeOwned + 'static {
    type Edit;
    type Answer;

    const NAME: RecordName;
    /// What is lost under a role that forbids the Lease. It leads the warning.
    const LOSS: &str;

    /// `now` is in seconds since 1970.
    fn edit(&mut self, edit: &Self::Edit, now: u64) -> Self::Answer;

    /// Takes over what this process has recorded while it could not use the Lease.
    fn merge(&mut self, unshared: &Self);
}

pub struct Stored<T> {
    pub answer: T,
    /// False if the record is only this process's.
    pub is_shared: bool,
}

type Reply<R> = oneshot::Sender<Result<Stored<<R as Record>::Answer>, Error>>;

pub struct SharedRecord<R: Record> {
    /// `None` if the record is not to be shared.
    kube: Option<kube::Client>,
    is_read_only: bool,
    /// When the API server last forbade the Lease, unless it has allowed it since.
    forbidden_at: Option<Instant>,
    has_been_shared: bool,
    refused_since: Option<Instant>,
    /// The record as it last was. Without the Lease, it is all there is.
    last: R,
    /// Spares a read while no other process writes.
    version: Option<RecordLease<R>>,
    waiting: Vec<(R::Edit, Reply<R>)>,
    is_writing: bool,
}

/// Seconds since 1970.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

impl<R: Record> SharedRecord<R> {
    pub fn new(kube: Option<kube::Client>, is_read_only: bool) -> Self {
        Self {
            kube,
            is_read_only,
            forbidden_at: None,
            has_been_shared: false,
            refused_since: None,
            last: R::default(),
            version: None,
            waiting: Vec::new(),
            is_writing: false,
        }
    }

    pub fn last(&self) -> &R {
        &self.last
    }

    /// The record as it is now or, if that cannot be read, as it last was.
    pub fn latest(&self) -> impl Future<Output = R> + use<R> {
        let (kube, last) = (self.kube.clone(), self.last.clone());
        async move {
            let Some(kube) = kube else { return last };
            RecordLease::read(&kube, R::NAME).await.map_or(last, |stored| stored.record)
        }
    }

    fn conclude(
        &mut self,
        stored: Result<Written<R>, ApiError>,
        edits: Vec<R::Edit>,
        replies: Vec<Reply<R>>,
    ) {
        let lease = R::NAME.lease;
        match stored {
            Ok(Written { version, record, answers }) => {
                (self.version, self.last, self.forbidden_at) = (Some(version), record, None);
                (self.has_been_shared, self.refused_since) = (true, None);
                for (answer, reply) in answers.into_iter().zip(replies) {
                    _ = reply.send(Ok(Stored { answer, is_shared: true }));
                }
            }
            Err(error) if error.code() == Some(403) && self.is_refusal_lasting() => {
                tracing::warn!(
                    "{}: {error}. Allow get, create and update on the Lease {NAMESPACE}/{lease}",
                    R::LOSS
                );
                self.forbidden_at = Some(Instant::now());
                self.waiting.splice(..0, edits.into_iter().zip(replies));
            }
            Err(error) => {
                let error = Error::Cluster(format!("the Lease {NAMESPACE}/{lease}: {error}"));
                replies.into_iter().for_each(|reply| _ = reply.send(Err(error.clone())));
            }
        }
    }

    fn is_refusal_lasting(&mut self) -> bool {
        !self.has_been_shared
            || self.refused_since.get_or_insert_with(Instant::now).elapsed() >= PATIENCE_WITH_REFUSALS
    }
}

pub trait KeepsRecord: Actor<Context = Context<Self>> {
    type Record: Record;

    fn record(&mut self) -> &mut SharedRecord<Self::Record>;

    /// Edits are made in the order of these calls, awaited or not. The answer comes once the edit is stored.
    fn edit_record(
        &mut self,
        edit: <Self::Record as Record>::Edit,
        context: &mut Context<Self>,
    ) -> ResponseFuture<Result<Stored<<Self::Record as Record>::Answer>, Error>> {
        let (reply, answer) = oneshot::channel();
        self.record().waiting.push((edit, reply));
        write_waiting(self, context);
        Box::pin(async { answer.await.unwrap_or_else(|_| Err(Stopped.into())) })
    }
}

fn write_waiting<A: KeepsRecord>(actor: &mut A, context: &mut Context<A>) {
    let shared = actor.record();
    if shared.is_writing || shared.waiting.is_empty() {
        return;
    }
    let (edits, replies): (Vec<_>, Vec<_>) = std::mem::take(&mut shared.waiting).into_iter().unzip();
    let is_allowed = shared.forbidden_at.is_none_or(|at| at.elapsed() >= PAUSE_AFTER_REFUSAL);
    let Some(kube) = shared.kube.clone().filter(|_| is_allowed) else {
        for (edit, reply) in edits.iter().zip(replies) {
            _ = reply.send(Ok(Stored { answer: shared.last.edit(edit, now()), is_shared: false }));
        }
        return;
    };
    shared.is_writing = true;
    let unshared = shared.forbidden_at.map(|_| shared.last.clone()).unwrap_or_default();
    let (version, is_read_only) = (shared.version.take(), shared.is_read_only);
    let writing = async move { (store(&kube, version, &edits, &unshared, is_read_only).await, edits) };
    let began = Instant::now();
    context.spawn(writing.into_actor(actor).map(move |(stored, edits), actor: &mut A, context| {
        let shared = actor.record();
        shared.conclude(stored, edits, replies);
        shared.is_writing = !shared.waiting.is_empty();
        if shared.is_writing {
            // Another replica needs a read and a write with none of ours between them.
            context.run_later(began.elapsed().min(LONGEST_GAP), |actor, context| {
                actor.record().is_writing = false;
                write_waiting(actor, context);
            });
        }
    }));
}

struct Written<R: Record> {
    version: RecordLease<R>,
    record: R,
    answers: Vec<R::Answer>,
}

async fn store<R: Record>(
    kube: &kube::Client,
    mut known: Option<RecordLease<R>>,
    edits: &[R::Edit],
    unshared: &R,
    is_read_only: bool,
) -> Result<Written<R>, ApiError> {
    let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(5)).with_jitter();
    let mut pauses = pauses.with_max_delay(Duration::from_millis(200)).with_max_times(MOST_CONFLICTS).build();
    loop {
        let (version, is_fresh) = match known.take() {
            Some(version) => (version, false),
            None => (RecordLease::read(kube, R::NAME).await?, true),
        };
        let mut record = version.record.clone();
        record.merge(unshared);
        let answers = edits.iter().map(|edit| record.edit(edit, now())).collect();
        let current = match record != version.record && !is_read_only {
            true => version.replace(record.clone()).await?,
            // Only a write would have shown that an earlier version is still the latest.
            false => is_fresh.then_some(version),
        };
        match current {
            Some(version) => return Ok(Written { version, record, answers }),
            None if is_fresh => {
                let contended = || ApiError::Unreachable("other replicas kept writing it first".into());
                sleep(pauses.next().ok_or_else(contended)?).await;
            }
            None => {}
        }
    }
}
