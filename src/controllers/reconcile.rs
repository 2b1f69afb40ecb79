//! Carries out the plan and the lifecycle verdict for one Node.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::history::{CONTEST_PAUSE, NOTICE_REPEAT, NodeHistory};
use super::writer::NodeWriter;
use crate::actors::registry::{GetNode, GetSightings, NodeRegistry, NodeUpdate, Prove};
use crate::actors::vcenter::VCenters;
use crate::actors::{Mailbox, Stopped};
use crate::k8s::{ApiError, Recorder};
use crate::metrics::Metrics;
use crate::node::brake::{Brake, Sightings};
use crate::node::identity::ObjectId;
use crate::node::lifecycle::{Verdict, verdict};
use crate::node::notice::Notice;
use crate::node::plan::{Edits, Plan, Policy, plan};
use crate::node::state::NodeState;
use crate::node::view::NodeView;

const NODE_SOURCE: &str = "cloud-node-controller";
const LIFECYCLE_SOURCE: &str = "cloud-node-lifecycle-controller";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    OnChange,
    After(Duration),
    /// The Node is gone.
    Forget,
}

pub struct Reconciler {
    pub registry: Mailbox<NodeRegistry>,
    pub vcenters: VCenters,
    pub metrics: Arc<Metrics>,
    pub writer: NodeWriter,
    pub recorder: Recorder,
    pub policy: Policy,
    pub dry_run: bool,
}

impl Reconciler {
    pub async fn reconcile(&self, name: &Arc<str>, history: &mut NodeHistory) -> Result<Next, Stopped> {
        let found = self.registry.ask(GetNode::Named(name.clone())).await?;
        let Some((view, target)) = found else { return Ok(Next::Forget) };
        history.attach_to(&view.node.uid);
        let pauses =
            [self.sync(&view, history).await, self.retire(&view, target.known.as_ref(), history).await?];
        Ok(pauses.into_iter().flatten().min().map_or(Next::OnChange, Next::After))
    }

    /// Those that the brake heeds.
    pub async fn sightings(&self) -> Result<Sightings, Stopped> {
        let Some(policy) = &self.policy.lifecycle else { return Ok(Sightings::default()) };
        Ok(policy.heeded(self.registry.ask(GetSightings).await?))
    }

    /// Returns when to look again, if before the next change.
    async fn sync(&self, view: &NodeView, history: &mut NodeHistory) -> Option<Duration> {
        let node = &*view.node;
        let mut plan = plan(view, &self.vcenters.config(), &self.policy);
        let mut pause = None;
        if plan.addresses.take_if(|it| node.is_initialised() && history.is_contested(it)).is_some() {
            let message = "Something else keeps changing the Node's addresses; \
                           check that its kubelet runs with --cloud-provider=external";
            plan.notices.push(Notice::warning("AddressesContested", message));
            pause = Some(CONTEST_PAUSE);
        }
        if self.dry_run {
            plan.describe().iter().for_each(|change| self.log_dry_run(node, change, history));
        } else if let Err(error) = self.apply(node, &plan, history).await {
            pause = Some(history.pause_after_failure());
            let notice = Notice::warning("NodeUpdateFailed", format!("The Node cannot be updated: {error}"));
            plan.notices.extend(self.is_fault(node, &error).await.then_some(notice));
        }
        plan.notices
            .into_iter()
            .map(|notice| self.tell(node, NODE_SOURCE, notice, history))
            .chain(pause)
            .min()
    }

    async fn apply(&self, node: &NodeState, plan: &Plan, history: &mut NodeHistory) -> Result<(), ApiError> {
        let mut latest = None;
        if let Some(addresses) = &plan.addresses {
            latest = Some(self.publish(self.writer.set_addresses(node, addresses).await?).await);
            history.wrote(addresses);
        }
        if plan.edits != Edits::default() {
            latest = Some(
                self.publish(self.writer.edit(latest.as_ref().unwrap_or(node), &plan.edits).await?).await,
            );
        }
        if plan.edits.initialise {
            self.initialised(node);
        }
        if latest.is_some() {
            history.succeeded();
            tracing::debug!(node = &*node.name, "{}", plan.describe().join("; "));
        }
        Ok(())
    }

    async fn retire(
        &self,
        view: &NodeView,
        last_vm: Option<&ObjectId>,
        history: &mut NodeHistory,
    ) -> Result<Option<Duration>, Stopped> {
        let Some(policy) = &self.policy.lifecycle else { return Ok(None) };
        let node = &*view.node;
        // Counting every Node is too dear for the common case, in which the brake plays no part.
        let brake = if view.lookup.as_ref().is_some_and(|it| it.looks_absent()) {
            self.sightings().await?.brake(last_vm)
        } else {
            Brake::Off
        };
        // The last search may find what the index has missed, and so release the brake.
        if matches!(brake, Brake::On(_)) && view.absence.is_some_and(|absence| absence.proven_at.is_none()) {
            self.registry.ask(Prove(node.name.clone())).await?;
        }
        match verdict(view, policy, &brake, Instant::now()) {
            Verdict::Keep(notice) => {
                return Ok(notice.map(|notice| self.tell(node, LIFECYCLE_SOURCE, notice, history)));
            }
            Verdict::Wait(pause) => return Ok(Some(pause)),
            Verdict::Prove => self.registry.ask(Prove(node.name.clone())).await?,
            Verdict::Delete if self.dry_run => {
                self.log_dry_run(node, "delete the Node, whose VM is gone", history)
            }
            Verdict::Delete => return Ok(self.delete(node, history).await),
        }
        Ok(None)
    }

    async fn delete(&self, node: &NodeState, history: &mut NodeHistory) -> Option<Duration> {
        let name = &node.name;
        tracing::info!(node = &**name, "deleting the Node, whose VM is gone");
        let Err(error) = self.writer.delete(node).await else {
            let message = format!("Deleting node {name} because it does not exist in the cloud provider");
            self.tell(node, LIFECYCLE_SOURCE, Notice::normal("DeletingNode", message), history);
            return None;
        };
        if self.is_fault(node, &error).await {
            let notice =
                Notice::warning("DeletingNodeFailed", format!("Failed deleting node {name}: {error}"));
            self.tell(node, LIFECYCLE_SOURCE, notice, history);
        }
        Some(history.pause_after_failure())
    }

    /// Tells the registry now, so that the next reconcile does not plan against the past.
    async fn publish(&self, node: NodeState) -> NodeState {
        _ = self.registry.ask(NodeUpdate::Fetched(node.clone())).await;
        node
    }

    /// A write that lost a race is nobody's fault, and only needs a fresh copy of the Node.
    async fn is_fault(&self, node: &NodeState, error: &ApiError) -> bool {
        if error.code() == Some(409)
            && let Ok(fresh) = self.writer.read(&node.name).await
        {
            self.publish(fresh).await;
        }
        !matches!(error.code(), Some(404 | 409))
    }

    fn initialised(&self, node: &NodeState) {
        tracing::info!(node = &*node.name, "initialised");
        self.recorder.on_node(node, NODE_SOURCE, Notice::normal("Synced", "Node synced successfully"));
        let age = node.created.and_then(|created| created.elapsed().ok()).unwrap_or_default().as_secs_f64();
        self.metrics.taint_removal_delay.observe(age);
        self.metrics.initial_sync_delay.observe(age);
    }

    /// Returns when to tell it again.
    fn tell(
        &self,
        node: &NodeState,
        source: &'static str,
        notice: Notice,
        history: &mut NodeHistory,
    ) -> Duration {
        if history.is_news(&notice.message) {
            tracing::warn!(node = &*node.name, reason = notice.reason, "{}", notice.message);
            if !self.dry_run {
                self.recorder.on_node(node, source, notice);
            }
        }
        NOTICE_REPEAT
    }

    fn log_dry_run(&self, node: &NodeState, change: &str, history: &mut NodeHistory) {
        if history.is_news(change) {
            tracing::info!(node = &*node.name, "dry run: would {change}");
        }
    }
}
