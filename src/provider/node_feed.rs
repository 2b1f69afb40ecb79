//! Feeds the cluster's Nodes to the registry.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::runtime::watcher::{self, Event};
use kube::runtime::{WatchStreamExt, watcher as watch_objects};
use kube::{Api, ResourceExt};
use tokio::sync::watch;

use crate::actors::Mailbox;
use crate::actors::registry::{NodeRegistry, NodeUpdate};
use crate::node::object::NodeObject;

/// A Node's JSON is about 15 kB, and a page of it is held whole while it is read.
const PAGE_SIZE: u32 = 100;

/// Longer than the watcher's pause between tries. A watch that has recovered says nothing until a Node changes.
const FAILURE_LIFE: Duration = Duration::from_secs(75);

#[derive(Clone, Debug, Default)]
pub struct FeedState {
    is_listed: bool,
    /// Cleared by the next event.
    failure: Option<(Instant, String)>,
}

impl FeedState {
    /// Whether the Nodes have been listed once, or why not.
    pub fn listing(&self) -> Result<(), String> {
        match &self.failure {
            _ if self.is_listed => Ok(()),
            Some((_, why)) => Err(why.clone()),
            None => Err("the Nodes have not been listed yet".into()),
        }
    }

    /// Whether what is known of them is also current.
    pub fn currency(&self) -> Result<(), String> {
        let recent = self.failure.as_ref().filter(|(at, _)| at.elapsed() < FAILURE_LIFE);
        self.listing().and(recent.map_or(Ok(()), |(_, why)| Err(why.clone())))
    }
}

pub async fn run(kube: kube::Client, registry: Mailbox<NodeRegistry>, state: watch::Sender<FeedState>) {
    let config = watcher::Config::default().page_size(PAGE_SIZE);
    let mut events = pin!(watch_objects(Api::<NodeObject>::all(kube), config).default_backoff());
    let mut listed = Vec::new();
    while let Some(event) = events.next().await {
        let update = match event {
            Ok(Event::Init) => {
                listed.clear();
                continue;
            }
            Ok(Event::InitApply(node)) => {
                listed.push(node.into());
                continue;
            }
            Ok(Event::InitDone) => NodeUpdate::Listed(std::mem::take(&mut listed)),
            Ok(Event::Apply(node)) => NodeUpdate::Applied(node.into()),
            Ok(Event::Delete(node)) => NodeUpdate::Deleted(node.name_any().into()),
            Err(error) => {
                let problem = format!("cannot watch Nodes: {error}");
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
