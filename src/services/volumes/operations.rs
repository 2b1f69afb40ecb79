//! Turns a piece of work into an operation, with its locks, its log span and its metrics.

use std::sync::Arc;
use std::time::Duration;

use tracing::Instrument;

use super::storage::Storage;
use crate::actors::Mailbox;
use crate::actors::operations::{Operation, OperationActor};
use crate::error::Error;
use crate::k8s;
use crate::volume::operation::OperationKind;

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

    /// The returned future does the work. That is dropped before it answers, so the next request finds no lock.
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
        if kind.changes_something() && self.storage.has_vmwares_name {
            self.storage.ensure_sole_driver().await?;
        }
        let operation = Operation::begin(self.actor.clone(), kind, volume, self.planning_deadline).await?;
        let (span, metrics) = (operation.span.clone(), self.storage.metrics.clone());
        let work = Box::pin(work(self.storage.clone(), operation)).instrument(span);
        Ok(async move { metrics.operations.time(&kind.metric_label(), work).await })
    }
}
