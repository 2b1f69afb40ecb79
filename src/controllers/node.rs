//! Runs the node controller: wakes on the registry's word, and reconciles Nodes side by side.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::Notify;
use tokio_util::time::{DelayQueue, delay_queue};

use super::api::RateLimit;
use super::events::Recorder;
use super::memory::Memory;
use super::queue::Queue;
use super::reconcile::{Next, Reconciler};
use super::writer::NodeWriter;
use crate::actors::Stopped;
use crate::actors::registry::{Subscribe, TakeChanged};
use crate::node::lifecycle::{Brake, MASS_DELETION_FLAG};
use crate::node::plan::Policy;
use crate::provider::Provider;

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
    memories: HashMap<Arc<str>, Memory>,
    timers: DelayQueue<Arc<str>>,
    timer_of: HashMap<Arc<str>, delay_queue::Key>,
}

impl NodeController {
    /// Everything runs inside this future, so dropping it stops all writing at once.
    pub async fn run(provider: Provider, kube: kube::Client, options: NodeOptions) -> Result<(), Stopped> {
        let NodeOptions { policy, nodes_at_once, limit, dry_run } = options;
        let (recorder, recording) = Recorder::new(kube.clone(), limit.clone(), provider.metrics.clone());
        let writer = NodeWriter::new(kube, limit, provider.metrics.clone());
        let registry = provider.actors.registry.clone();
        let reconciler = Reconciler { provider, writer, recorder, policy, dry_run };
        let mut this = Self {
            queue: Queue::default(),
            memories: HashMap::new(),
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
                let (reconciler, mut memory) = (&reconciler, this.memories.remove(&name).unwrap_or_default());
                running.push(async move { (reconciler.reconcile(&name, &mut memory).await, name, memory) });
            }
            tokio::select! {
                () = wake.notified() => registry.ask(TakeChanged).await?.into_iter().for_each(|name| this.queue.add(name)),
                Some((next, name, memory)) = running.next() => this.finish(name, memory, next?),
                Some(due) = this.timers.next() => {
                    this.timer_of.remove(due.get_ref());
                    this.queue.add(due.into_inner());
                }
                stopped = &mut braking => return stopped,
                () = &mut recording => return Ok(()),
            }
        }
    }

    fn finish(&mut self, name: Arc<str>, memory: Memory, next: Next) {
        if let Some(timer) = self.timer_of.remove(&name) {
            self.timers.remove(&timer);
        }
        if let Next::After(pause) = next {
            self.timer_of.insert(name.clone(), self.timers.insert(name.clone(), pause));
        }
        if next != Next::Forget {
            self.memories.insert(name.clone(), memory);
        }
        self.queue.finish(name);
    }
}

/// The brake depends on all Nodes together, so when it moves, every Node gets another look.
async fn follow_brake(reconciler: &Reconciler, wake: Arc<Notify>) -> Result<(), Stopped> {
    let Provider { actors, metrics, .. } = &reconciler.provider;
    let gauge = metrics.deletion_brake.get_or_create_owned(&[("lifted_by", MASS_DELETION_FLAG.into())]);
    loop {
        let is_on = i64::from(reconciler.brake().await? == Brake::On);
        if gauge.set(is_on) != is_on {
            actors.registry.ask(Subscribe(wake.clone())).await?;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
