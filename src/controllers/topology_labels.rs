//! Gives each Node the labels of VMware's topology keys, which its node plugin waits for.
//!
//! It only adds labels that are missing, since volumes were bound by those that exist. So any number of replicas
//! may do this at once, and beside another cloud provider.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::Instant;

use super::writer::NodeWriter;
use crate::actors::Stopped;
use crate::actors::registry::GetNodes;
use crate::backoff::Backoff;
use crate::config::TopologyLabel;
use crate::k8s::{RateLimit, Recorder};
use crate::node::labels::LabelSet;
use crate::node::matching::Vm;
use crate::node::notice::Notice;
use crate::node::plan::Edits;
use crate::node::snapshot::NodeSnapshot;
use crate::node::state::NodeState;
use crate::node::topology::Segment;
use crate::services::Services;

const POLL: Duration = Duration::from_millis(500);
/// Tags cannot be watched, so a Node that lacks one is looked at again at least this often.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const WRITES_AT_ONCE: usize = 16;
const EVENT_SOURCE: &str = "vsphere-provider-csi";

pub struct TopologyLabeller<'a> {
    services: &'a Services,
    writer: NodeWriter,
    recorder: Recorder,
    dry_run: bool,
    /// By UID, what was last said about each Node that has been tried and still lacks a label.
    tried: HashMap<String, String>,
}

impl<'a> TopologyLabeller<'a> {
    /// Everything runs inside this future, so dropping it stops all writing at once.
    pub async fn run(services: &'a Services, kube: kube::Client, dry_run: bool) -> Result<(), Stopped> {
        let metrics = &services.metrics;
        let (recorder, recording) = Recorder::new(kube.clone(), RateLimit::default(), metrics.clone());
        let writer = NodeWriter::new(kube, RateLimit::default(), metrics.clone());
        let labeller = Self { services, writer, recorder, dry_run, tried: HashMap::new() };
        tokio::select! {
            ended = labeller.follow() => ended,
            () = recording => Ok(()),
        }
    }

    async fn follow(mut self) -> Result<(), Stopped> {
        let (mut backoff, mut retry_at) =
            (Backoff::new(Duration::from_secs(1), LONGEST_PAUSE), Instant::now());
        loop {
            let (config, nodes) =
                (self.services.config(), self.services.actors.registry.ask(GetNodes).await?);
            let labels = config.vmware_topology().unwrap_or_default();
            let waiting = waiting(&nodes, labels);
            self.tried.retain(|uid, _| waiting.contains_key(uid.as_str()));
            let has_newcomer = waiting.len() > self.tried.len();
            if has_newcomer {
                backoff.reset();
            }
            if has_newcomer || (!waiting.is_empty() && Instant::now() >= retry_at) {
                self.label_all(Vec::from_iter(waiting.into_values()), labels).await;
                retry_at = Instant::now() + backoff.next_pause();
            }
            tokio::time::sleep(POLL).await;
        }
    }

    async fn label_all(&mut self, nodes: Vec<(&Arc<NodeState>, &Vm)>, labels: &[TopologyLabel]) {
        let (vms, is_retry) = (Vec::from_iter(nodes.iter().map(|(_, vm)| *vm)), !self.tried.is_empty());
        let segments = self.services.nodes.read_topology(labels, &vms, is_retry).await;
        let work = Vec::from_iter(nodes.into_iter().map(|(node, _)| node).zip(segments));
        for some in work.chunks(WRITES_AT_ONCE) {
            let outcomes = join_all(some.iter().map(|(node, segment)| self.label(node, segment))).await;
            for ((node, _), outcome) in some.iter().zip(outcomes) {
                self.report(node, outcome);
            }
        }
    }

    /// Returns the labels that were missing.
    async fn label(
        &self,
        node: &NodeState,
        segment: &Result<Segment, String>,
    ) -> Result<Vec<String>, String> {
        let mut missing = segment.clone()?;
        missing.retain(|key, _| !node.labels.has(key));
        let labels = missing.iter().map(|(key, value)| (key.clone(), Some(value.clone()))).collect();
        if !self.dry_run {
            let written = self.writer.edit(node, &Edits { labels, ..Edits::default() }).await;
            written.map_err(|error| format!("{error}; the controller needs the right to patch Nodes"))?;
        }
        Ok(missing.iter().map(|(key, value)| format!("{key}={value}")).collect())
    }

    fn report(&mut self, node: &NodeState, outcome: Result<Vec<String>, String>) {
        let message = match &outcome {
            Ok(labels) if self.dry_run => format!("dry run: would set the labels {}", labels.join(", ")),
            Ok(labels) => format!("set the labels {}", labels.join(", ")),
            Err(why) => {
                format!("The Node cannot get its topology labels, which its node plugin waits for: {why}")
            }
        };
        if self.tried.insert(node.uid.clone(), message.clone()).as_ref() == Some(&message) {
            return;
        }
        if outcome.is_ok() {
            return tracing::info!(node = &*node.name, "{message}");
        }
        tracing::warn!(node = &*node.name, "{message}");
        if !self.dry_run {
            self.recorder.on_node(node, EVENT_SOURCE, Notice::warning("TopologyUnknown", message));
        }
    }
}

/// By UID, the Nodes that lack a label and have a VM. Initialisation comes first, as it may set the same keys.
fn waiting<'a>(
    nodes: &'a NodeSnapshot,
    labels: &[TopologyLabel],
) -> BTreeMap<&'a str, (&'a Arc<NodeState>, &'a Vm)> {
    let views = nodes.all().iter().map(|node| &node.view).filter(|view| {
        view.node.is_initialised() && labels.iter().any(|label| !view.node.labels.has(&label.key))
    });
    views.filter_map(|view| Some((view.node.uid.as_str(), (&view.node, view.found()?)))).collect()
}
