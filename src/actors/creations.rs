//! `CreationActor`: this process's reads and writes of the record of recent creations.
//!
//! The edits that wait share one read and one write, so a burst of claims does not race against itself.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use actix::prelude::*;
use backon::{ExponentialBuilder, Retryable};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::mailbox::{Stopped, labels, metered};
use crate::error::Error;
use crate::k8s::ApiError;
use crate::k8s::creations::{NAME, NAMESPACE, StoredCreations};
use crate::volume::creations::{Creation, Creations, Edit};

const MOST_CONFLICTS: usize = 8;
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(300);

pub struct CreationActor {
    /// `None` without a cluster.
    kube: Option<kube::Client>,
    /// When the API server last forbade the Lease, unless it has allowed it since.
    forbidden_at: Option<Instant>,
    is_read_only: bool,
    /// The record as it last was. Without the Lease, it is all there is.
    creations: Creations,
    waiting: Vec<(EditCreation, oneshot::Sender<Result<Edited, Error>>)>,
    is_writing: bool,
}

/// Seconds since 1970.
fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

impl CreationActor {
    pub fn new(kube: Option<kube::Client>, is_read_only: bool) -> Self {
        Self {
            kube,
            forbidden_at: None,
            is_read_only,
            creations: Creations::default(),
            waiting: Vec::new(),
            is_writing: false,
        }
    }

    fn write_waiting(&mut self, context: &mut Context<Self>) {
        if self.is_writing || self.waiting.is_empty() {
            return;
        }
        let (edits, replies): (Vec<_>, Vec<_>) = std::mem::take(&mut self.waiting).into_iter().unzip();
        let is_allowed = self.forbidden_at.is_none_or(|at| at.elapsed() >= PAUSE_AFTER_REFUSAL);
        let Some(kube) = self.kube.clone().filter(|_| is_allowed) else {
            for (entry, reply) in apply(&mut self.creations, &edits).into_iter().zip(replies) {
                _ = reply.send(Ok(Edited { entry, is_shared: false }));
            }
            return;
        };
        self.is_writing = true;
        let (unshared, is_read_only) = (self.forbidden_at.map(|_| self.creations.clone()), self.is_read_only);
        let writing =
            async move { (store(&kube, &edits, &unshared.unwrap_or_default(), is_read_only).await, edits) };
        context.spawn(writing.into_actor(self).map(|(stored, edits), this, context| {
            match stored {
                Ok((creations, entries)) => {
                    (this.creations, this.forbidden_at) = (creations, None);
                    for (entry, reply) in entries.into_iter().zip(replies) {
                        _ = reply.send(Ok(Edited { entry, is_shared: true }));
                    }
                }
                Err(error) if error.code() == Some(403) => {
                    tracing::warn!(
                        "only this process will know which datastore it chose for a volume: {error}. Allow get, \
                         create and update on the Lease {NAMESPACE}/{NAME}"
                    );
                    this.forbidden_at = Some(Instant::now());
                    this.waiting.splice(..0, edits.into_iter().zip(replies));
                }
                Err(error) => {
                    let error = Error::Cluster(format!("the Lease {NAMESPACE}/{NAME}: {error}"));
                    replies.into_iter().for_each(|reply| _ = reply.send(Err(error.clone())));
                }
            }
            this.is_writing = false;
            this.write_waiting(context);
        }));
    }
}

fn apply(creations: &mut Creations, edits: &[EditCreation]) -> Vec<Option<Creation>> {
    edits.iter().map(|EditCreation(name, edit)| creations.apply(name, edit, now())).collect()
}

/// `unshared` is what this process has recorded while it could not use the Lease.
async fn store(
    kube: &kube::Client,
    edits: &[EditCreation],
    unshared: &Creations,
    is_read_only: bool,
) -> Result<(Creations, Vec<Option<Creation>>), ApiError> {
    let attempt = || async {
        let stored = StoredCreations::read(kube).await?;
        let mut creations = stored.creations.clone();
        creations.absorb(unshared);
        let entries = apply(&mut creations, edits);
        if creations != stored.creations && !is_read_only {
            stored.replace(&creations).await?;
        }
        Ok((creations, entries))
    };
    let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(5)).with_jitter();
    attempt
        .retry(pauses.with_max_times(MOST_CONFLICTS))
        .when(|error: &ApiError| error.code() == Some(409))
        .await
}

impl Actor for CreationActor {
    type Context = Context<Self>;
}

metered!(CreationActor => "CreationActor");
labels! {
    EditCreation => "EditCreation",
    GetAbandoned => "GetAbandoned",
}

pub struct Edited {
    pub entry: Option<Creation>,
    /// False if the record is only this process's, so that a missing entry proves nothing.
    pub is_shared: bool,
}

/// Edits the entry for the file of this name. It answers once the edit is stored.
#[derive(Message)]
#[rtype(result = "Result<Edited, Error>")]
pub struct EditCreation(pub String, pub Edit);

impl Handler<EditCreation> for CreationActor {
    type Result = ResponseFuture<Result<Edited, Error>>;

    fn handle(&mut self, edit: EditCreation, context: &mut Context<Self>) -> Self::Result {
        let (reply, answer) = oneshot::channel();
        self.waiting.push((edit, reply));
        self.write_waiting(context);
        Box::pin(async { answer.await.unwrap_or_else(|_| Err(Stopped.into())) })
    }
}

/// The names of the files whose creation nobody has come back for.
#[derive(Message)]
#[rtype(result = "Vec<String>")]
pub struct GetAbandoned;

impl Handler<GetAbandoned> for CreationActor {
    type Result = ResponseFuture<Vec<String>>;

    /// If the Lease cannot be read, the record as it last was will do, since each removal is confirmed by an edit.
    fn handle(&mut self, _: GetAbandoned, _: &mut Context<Self>) -> Self::Result {
        let (kube, known) = (self.kube.clone(), self.creations.abandoned(now()));
        Box::pin(async move {
            let Some(kube) = kube else { return known };
            StoredCreations::read(&kube).await.map_or(known, |stored| stored.creations.abandoned(now()))
        })
    }
}
