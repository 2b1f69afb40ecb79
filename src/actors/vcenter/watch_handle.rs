//! What others may ask of a vCenter's watch. Each request only spares reads, so a watch that does not answer is no error.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use crate::vclib::{MoRef, VmFacts};

/// How long the watch may take over one step, before the caller reads for itself.
const PATIENCE: Duration = Duration::from_secs(3);
const MOST_WAITING: usize = 64;

pub enum WatchRequest {
    /// The sender gets each VM's first facts, and is dropped when no more are to come.
    Admit(Vec<MoRef>, mpsc::UnboundedSender<(MoRef, Arc<VmFacts>)>),
    CatchUp(oneshot::Sender<()>),
}

#[derive(Clone)]
pub struct WatchHandle(mpsc::Sender<WatchRequest>);

impl WatchHandle {
    pub fn new() -> (Self, mpsc::Receiver<WatchRequest>) {
        let (requests, received) = mpsc::channel(MOST_WAITING);
        (Self(requests), received)
    }

    /// Adds VMs to the watch for a while, and gives their facts as it first shows them. That is as fresh as a read.
    /// Those that it covers already, or does not show in time, are left out.
    pub async fn admit(&self, vms: Vec<MoRef>) -> HashMap<MoRef, Arc<VmFacts>> {
        let ((report, mut reports), mut shown) = (mpsc::unbounded_channel(), HashMap::new());
        _ = self.0.try_send(WatchRequest::Admit(vms, report));
        while let Ok(Some((vm, facts))) = timeout(PATIENCE, reports.recv()).await {
            shown.insert(vm, facts);
        }
        shown
    }

    /// Returns whether the listeners have been told of every change from before this call.
    pub async fn catch_up(&self) -> bool {
        let (reply, answer) = oneshot::channel();
        _ = self.0.try_send(WatchRequest::CatchUp(reply));
        timeout(PATIENCE, answer).await == Ok(Ok(()))
    }
}
