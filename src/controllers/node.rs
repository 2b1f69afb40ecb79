//! Runs the node controller: wakes on the registry's word, and reconciles Nodes side by side.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::Notify;
use tokio_util::time::{DelayQueue, delay_queue};

use super::history::NodeHistory;
use super::queue::Queue;
use super::reconcile::{Next, Reconciler};
use super::writer::NodeWriter;
use crate::actors::Stopped;
use crate::actors::registry::{Subscribe, TakeChanged};
use crate::k8s::{RateLimit, Recorder};
use crate::node::brake::MASS_DELETION_FLAG;
use crate::node::plan::Policy;
use crate::services::Services;

#[derive(Clone, Debug)]
pub struct NodeOptions {
    pub policy: Policy,
    pub nodes_at_once: usize,
    pub limit: RateLimit,
    /// Log each change instead of making it.
    pub dry_run: bool,
}

pub struct NodeController {
    queue: Queue,
    /// Boxed, since up to half of a table is empty.
    histories: HashMap<Arc<str>, Box<NodeHistory>>,
    timers: DelayQueue<Arc<str>>,
    timer_of: HashMap<Arc<str>, delay_queue::Key>,
}

impl NodeController {
    /// Everything runs inside this future, so dropping it stops all writing at once.
    pub async fn run(services: &Services, kube: kube::Client, options: NodeOptions) -> Result<(), Stopped> {
        let NodeOptions { policy, nodes_at_once, limit, dry_run } = options;
        let (recorder, recording) = Recorder::new(kube.clone(), limit.clone(), services.metrics.clone());
        let writer = NodeWriter::new(kube, limit, services.metrics.clone());
        let registry = services.actors.registry.clone();
        let reconciler = Reconciler {
            registry: registry.clone(),
            vcenters: services.actors.vcenters.clone(),
            metrics: services.metrics.clone(),
            writer,
            recorder,
            policy,
            dry_run,
        };
        let mut this = Self {
            queue: Queue::default(),
            histories: HashMap::new(),
            timers: DelayQueue::new(),
            timer_of: HashMap::new(),
        };

        let wake = Arc::new(Notify::new());
        registry.ask(Subscribe(wake.clone())).await?;
        let mut braking = pin!(follow_brake(&reconciler, wake.clone()));
        let (mut running, mut recording) = (FuturesUnordered::new(), pin!(recording));
        loop {
            while running.len() < nodes_at_once
                && let Some(name) = this.queue.start_next()
            {
                let (reconciler, mut history) =
                    (&reconciler, this.histories.remove(&name).unwrap_or_default());
                running.push(async move { (reconciler.reconcile(&name, &mut history).await, name, history) });
            }
            tokio::select! {
                () = wake.notified() => registry.ask(TakeChanged).await?.into_iter().for_each(|name| this.queue.add(name)),
                Some((next, name, history)) = running.next() => this.finish(name, history, next?),
                Some(due) = this.timers.next() => {
                    this.timer_of.remove(due.get_ref());
                    this.queue.add(due.into_inner());
                }
                stopped = &mut braking => return stopped,
                () = &mut recording => return Ok(()),
            }
        }
    }

    fn finish(&mut self, name: Arc<str>, history: Box<NodeHistory>, next: Next) {
        if let Some(timer) = self.timer_of.remove(&name) {
            self.timers.remove(&timer);
        }
        if let Next::After(pause) = next {
            self.timer_of.insert(name.clone(), self.timers.insert(name.clone(), pause));
        }
        if next != Next::Forget {
            self.histories.insert(name.clone(), history);
        }
        self.queue.finish(name);
    }
}

/// The brake depends on all Nodes together, so when it moves, every Node gets another look.
async fn follow_brake(reconciler: &Reconciler, wake: Arc<Notify>) -> Result<(), Stopped> {
    let Reconciler { registry, metrics, .. } = reconciler;
    let gauge = metrics.deletion_brake.get_or_create_owned(&[("lifted_by", MASS_DELETION_FLAG.into())]);
    let mut causes = Vec::new();
    loop {
        let before = std::mem::replace(&mut causes, reconciler.sightings().await?.causes());
        gauge.set((!causes.is_empty()).into());
        if causes != before {
            registry.ask(Subscribe(wake.clone())).await?;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
