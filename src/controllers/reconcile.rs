//! Carries out the plan for one Node.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::NodeAddress;

use super::api::ApiError;
use super::events::Recorder;
use super::writer::NodeWriter;
use crate::actors::Stopped;
use crate::actors::registry::{GetNode, NodeUpdate};
use crate::backoff::Backoff;
use crate::node::notice::Notice;
use crate::node::plan::{Edits, Plan, Policy, plan};
use crate::node::state::NodeState;
use crate::provider::Provider;

const SOURCE: &str = "cloud-node-controller";
/// The API server keeps an event for an hour, so a lasting problem is told again within that.
const NOTICE_REPEAT: Duration = Duration::from_secs(30 * 60);
/// A kubelet that is not set to an external provider writes addresses too, and would undo ours for ever.
const CONTEST_PAUSE: Duration = Duration::from_secs(5 * 60);
const UNCONTESTED_WRITES: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    OnChange,
    After(Duration),
    /// The Node is gone.
    Forget,
}

/// What the controller keeps about one Node from one reconcile to the next.
#[derive(Default)]
pub struct Memory {
    uid: String,
    told: HashMap<Notice, Instant>,
    failures: Option<Box<Backoff>>,
    /// The addresses last written, how often in a row, and when.
    written: Option<(Vec<NodeAddress>, u32, Instant)>,
}

impl Memory {
    fn is_contested(&self, addresses: &[NodeAddress]) -> bool {
        self.written.as_ref().is_some_and(|(last, times, at)| {
            last == addresses && *times >= UNCONTESTED_WRITES && at.elapsed() < CONTEST_PAUSE
        })
    }

    fn wrote(&mut self, addresses: Vec<NodeAddress>) {
        let repeats = self
            .written
            .take()
            .filter(|(last, _, at)| *last == addresses && at.elapsed() < CONTEST_PAUSE * 2);
        self.written = Some((addresses, repeats.map_or(1, |(_, times, _)| times + 1), Instant::now()));
    }

    fn pause_after_failure(&mut self) -> Duration {
        let fresh = || Box::new(Backoff::new(Duration::from_millis(20), Duration::from_secs(60)));
        self.failures.get_or_insert_with(fresh).next_pause()
    }
}

pub struct Reconciler {
    pub provider: Provider,
    pub writer: NodeWriter,
    pub recorder: Recorder,
    pub policy: Policy,
}

impl Reconciler {
    pub async fn reconcile(&self, name: &Arc<str>, memory: &mut Memory) -> Result<Next, Stopped> {
        let registry = &self.provider.actors.registry;
        let Some((view, _)) = registry.ask(GetNode::Named(name.clone())).await? else {
            return Ok(Next::Forget);
        };
        if memory.uid != view.node.uid {
            *memory = Memory { uid: view.node.uid.clone(), ..Memory::default() };
        }
        let mut plan = plan(&view, &self.provider.config(), &self.policy);
        let mut pause = None;
        if plan.addresses.take_if(|it| view.node.is_initialised() && memory.is_contested(it)).is_some() {
            let message = "Something else keeps changing the Node's addresses; \
                           check that its kubelet runs with --cloud-provider=external";
            plan.notices.push(Notice::warning("AddressesContested", message));
            pause = Some(CONTEST_PAUSE);
        }
        match self.apply(&view.node, &plan, memory).await {
            Ok(()) => memory.failures = None,
            Err(error) => {
                pause = Some(memory.pause_after_failure());
                plan.notices.extend(self.recover(name, error).await);
            }
        }
        pause = pause.or((!plan.notices.is_empty()).then_some(NOTICE_REPEAT));
        self.tell(&view.node, plan.notices, memory);
        Ok(pause.map_or(Next::OnChange, Next::After))
    }

    async fn apply(&self, node: &NodeState, plan: &Plan, memory: &mut Memory) -> Result<(), ApiError> {
        let mut latest = None;
        if let Some(addresses) = &plan.addresses {
            let written = self.writer.set_addresses(node, addresses).await?;
            tracing::debug!(node = &*node.name, ?addresses, "set the addresses");
            memory.wrote(addresses.clone());
            latest = Some(self.publish(written).await);
        }
        if plan.edits != Edits::default() {
            self.publish(self.writer.edit(latest.as_ref().unwrap_or(node), &plan.edits).await?).await;
        }
        if plan.edits.initialise {
            self.initialised(node);
        }
        Ok(())
    }

    /// Tells the registry now, so that the next reconcile does not plan against the past.
    async fn publish(&self, node: NodeState) -> NodeState {
        _ = self.provider.actors.registry.ask(NodeUpdate::Fetched(node.clone())).await;
        node
    }

    async fn recover(&self, name: &str, error: ApiError) -> Option<Notice> {
        match error.code() {
            Some(404) => None,
            Some(409) => {
                self.publish(self.writer.read(name).await.ok()?).await;
                None
            }
            _ => Some(Notice::warning("NodeUpdateFailed", format!("The Node cannot be updated: {error}"))),
        }
    }

    fn initialised(&self, node: &NodeState) {
        tracing::info!(node = &*node.name, "initialised");
        self.recorder.on_node(node, SOURCE, Notice::normal("Synced", "Node synced successfully"));
        let age = node.created.and_then(|created| created.elapsed().ok()).unwrap_or_default().as_secs_f64();
        self.provider.metrics.taint_removal_delay.observe(age);
        self.provider.metrics.initial_sync_delay.observe(age);
    }

    fn tell(&self, node: &NodeState, notices: Vec<Notice>, memory: &mut Memory) {
        memory.told.retain(|_, at| at.elapsed() < NOTICE_REPEAT);
        for notice in notices {
            memory.told.entry(notice.clone()).or_insert_with(|| {
                tracing::warn!(node = &*node.name, reason = notice.reason, "{}", notice.message);
                self.recorder.on_node(node, SOURCE, notice);
                Instant::now()
            });
        }
    }
}
