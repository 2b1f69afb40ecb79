//! Feeds the cluster's Nodes to the registry.

use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::{NodeRegistry, NodeUpdate};
use crate::actors::mailbox::Mailbox;
use crate::error::Error;
use crate::k8s::nodes::NodeEvent;
use crate::k8s::{self, DEADLINE};

/// Longer than the watcher's pause between tries. A watch that has recovered says nothing until a Node changes.
const FAILURE_LIFE: Duration = Duration::from_secs(75);

/// Says how the feed is doing.
#[derive(Clone)]
pub struct NodeFeed(watch::Receiver<FeedState>);

#[derive(Debug, Default)]
struct FeedState {
    is_listed: bool,
    /// Cleared by the next event.
    failure: Option<(Instant, String)>,
}

impl NodeFeed {
    /// The Nodes are fed for as long as the returned future is polled. Without a client they never are.
    pub fn new(
        kube: Option<kube::Client>,
        registry: Mailbox<NodeRegistry>,
    ) -> (Self, impl Future<Output = ()>) {
        let (report, state) = watch::channel(FeedState::default());
        let feeding = async move {
            if let Some(kube) = kube {
                run(kube, registry, report).await;
            }
        };
        (Self(state), feeding)
    }

    /// For a caller that tells the registry of the Nodes itself.
    pub fn by_hand() -> Self {
        Self(watch::channel(FeedState { is_listed: true, failure: None }).1)
    }

    /// Whether the Nodes have been listed once, or why not.
    pub fn listing(&self) -> Result<(), String> {
        match &*self.0.borrow() {
            FeedState { is_listed: true, .. } => Ok(()),
            FeedState { failure: Some((_, why)), .. } => Err(why.clone()),
            FeedState { failure: None, .. } => Err("the Nodes have not been listed yet".into()),
        }
    }

    /// Whether what is known of them is also current.
    pub fn currency(&self) -> Result<(), String> {
        self.listing()?;
        match &self.0.borrow().failure {
            Some((at, why)) if at.elapsed() < FAILURE_LIFE => Err(why.clone()),
            _ => Ok(()),
        }
    }

    /// Waits for the first listing, for as long as one request may take.
    pub async fn await_listing(&self) -> Result<(), Error> {
        _ = timeout(DEADLINE, self.0.clone().wait_for(|state| state.is_listed)).await;
        self.listing().map_err(Error::Cluster)
    }
}

async fn run(kube: kube::Client, registry: Mailbox<NodeRegistry>, state: watch::Sender<FeedState>) {
    let mut events = pin!(k8s::nodes::feed(kube));
    while let Some(event) = events.next().await {
        let update = match event {
            Ok(NodeEvent::Listed(nodes)) => NodeUpdate::Listed(nodes),
            Ok(NodeEvent::Applied(node)) => NodeUpdate::Applied(*node),
            Ok(NodeEvent::Deleted(name)) => NodeUpdate::Deleted(name),
            Err(error) => {
                let problem = format!("cannot watch Nodes: {}", k8s::nodes::explain(&error));
                tracing::warn!("{problem}");
                state.send_modify(|state| state.failure = Some((Instant::now(), problem)));
                continue;
            }
        };
        if registry.ask(update).await.is_err() {
            return;
        }
        state.send_replace(FeedState { is_listed: true, failure: None });
    }
}
