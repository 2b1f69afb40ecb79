//! Turns a piece of work into an operation, with its locks, its line in the log and its metrics.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use tracing::Instrument;

use super::storage::Storage;
use crate::actors::Mailbox;
use crate::actors::operations::{Operation, OperationActor};
use crate::error::Error;
use crate::k8s;
use crate::volume::handle::{SnapshotHandle, VolumeHandle};
use crate::volume::operation::OperationKind;

/// The target of the line that ends each operation. A command leaves it out, since it prints the outcome itself.
pub const OPERATION_LOG: &str = module_path!();
/// Gathering the facts for one plan may take as long as this many requests to vCenter, and one to Kubernetes.
const REQUESTS_A_PLAN: u32 = 4;

#[derive(Clone)]
pub struct Operations {
    pub storage: Arc<Storage>,
    actor: Mailbox<OperationActor>,
    planning_deadline: Duration,
}

impl Operations {
    pub fn new(storage: Arc<Storage>, actor: Mailbox<OperationActor>, request_deadline: Duration) -> Self {
        let planning_deadline =
            request_deadline.saturating_mul(REQUESTS_A_PLAN).saturating_add(k8s::DEADLINE);
        Self { storage, actor, planning_deadline }
    }

    /// The returned future does the work.
    pub async fn begin<T, F, W>(
        &self,
        kind: OperationKind,
        volume: String,
        work: W,
    ) -> Result<impl Future<Output = Result<T, Error>> + use<T, F, W>, Error>
    where
        F: Future<Output = Result<T, Error>>,
        W: FnOnce(Arc<Storage>, Operation) -> F,
    {
        let handle = SnapshotHandle::parse(&volume).map(|it| it.volume).or(VolumeHandle::parse(&volume).ok());
        let operation = Operation::begin(self.actor.clone(), kind, volume, self.planning_deadline).await?;
        let (span, storage) = (operation.span.clone(), self.storage.clone());
        if let Some(claim) = handle.and_then(|handle| storage.pvs.find(&handle)?.claim) {
            span.record("claim", claim);
        }
        let work = Box::pin(work(storage.clone(), operation.clone()));
        let reported = async move {
            let started = Instant::now();
            let guarded = async {
                if kind.changes_something() && storage.has_vmwares_name {
                    storage.ensure_sole_driver().await?;
                }
                storage.metrics.operations.time(&kind.metric_label(), work).await
            };
            let outcome = operation.run(guarded).await;
            log(outcome.as_ref().err(), started.elapsed());
            outcome
        };
        Ok(reported.instrument(span))
    }
}

/// The span adds the operation's kind, its volume, and any claim, Node and vCenter task.
fn log(error: Option<&Error>, taken: Duration) {
    let seconds = taken.as_millis() as f64 / 1000.0;
    match error {
        None => tracing::info!(target: OPERATION_LOG, outcome = "ok", seconds, "done"),
        Some(error) => {
            let outcome = if error.is_final() { "refused" } else { "unknown" };
            tracing::warn!(target: OPERATION_LOG, outcome, seconds, "{error}");
        }
    }
}
