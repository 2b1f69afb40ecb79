//! `DiskQueueActor`: the disk changes that wait for each VM. A VM has one batch at a time.

mod batch;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use actix::prelude::*;
use tokio::sync::oneshot;
use tokio::time::Instant;
use tracing::Span;

use self::batch::{DiskBatch, Job};
use super::mailbox::{Mailbox, Stopped, labels, metered};
use super::operations::LockGuard;
use super::vcenter::VCenterApi;
use super::volume_map::VolumeMapActor;
use crate::error::Error;
use crate::node::identity::ObjectId;
use crate::vclib::{Hardware, ScsiControllerType};
use crate::volume::plan::reconfigure::{DiskChange, Route};

/// A pod's disks arrive within moments of each other, and a reconfigure takes seconds.
const QUIET: Duration = Duration::from_millis(100);
const LONGEST_GATHERING: Duration = Duration::from_secs(1);

/// A VM has an entry while a batch for it is gathering or running.
pub struct DiskQueueActor {
    waiting: HashMap<ObjectId, Vec<Job>>,
    volume_map: Mailbox<VolumeMapActor>,
}

impl Actor for DiskQueueActor {
    type Context = Context<Self>;
}

metered!(DiskQueueActor => "DiskQueueActor");
labels! {
    Submit => "Submit",
}

impl DiskQueueActor {
    pub fn new(volume_map: Mailbox<VolumeMapActor>) -> Self {
        Self { waiting: HashMap::new(), volume_map }
    }

    /// Starts the batch once a quiet spell has added nothing to the `seen` jobs.
    fn gather(&mut self, batch: DiskBatch, seen: usize, since: Instant, context: &mut Context<Self>) {
        context.run_later(QUIET, move |this, context| {
            let waiting = this.waiting.entry(batch.vm.clone()).or_default();
            match waiting.len() {
                0 => _ = this.waiting.remove(&batch.vm),
                count if count > seen && since.elapsed() < LONGEST_GATHERING => {
                    this.gather(batch, count, since, context)
                }
                _ => {
                    let running = tokio::spawn(batch.clone().run(std::mem::take(waiting)));
                    context.spawn(running.into_actor(this).map(|_, this, context| {
                        let waiting = this.waiting.get(&batch.vm).map_or(0, Vec::len);
                        this.gather(batch, waiting, Instant::now(), context);
                    }));
                }
            }
        });
    }
}

/// Answers with the VM's hardware as it was read once the change was met.
#[derive(Message)]
#[rtype(result = "Result<Arc<Hardware>, Error>")]
pub struct Submit {
    pub api: VCenterApi,
    pub vm: ObjectId,
    pub controller: ScsiControllerType,
    pub change: DiskChange,
    pub route: Route,
    pub span: Span,
    pub locks: Option<LockGuard>,
}

impl Handler<Submit> for DiskQueueActor {
    type Result = ResponseFuture<Result<Arc<Hardware>, Error>>;

    fn handle(
        &mut self,
        Submit { api, vm, controller, change, route, span, locks }: Submit,
        context: &mut Context<Self>,
    ) -> Self::Result {
        if !self.waiting.contains_key(&vm) {
            self.gather(
                DiskBatch { api, vm: vm.clone(), controller, volume_map: self.volume_map.clone() },
                1,
                Instant::now(),
                context,
            );
        }
        let (reply, outcome) = oneshot::channel();
        self.waiting.entry(vm).or_default().push(Job { change, route, span, locks, reply });
        Box::pin(async { outcome.await.unwrap_or_else(|_| Err(Stopped.into())) })
    }
}
