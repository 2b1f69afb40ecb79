//! Feeds the cluster's Nodes to the registry.

use std::pin::pin;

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

pub async fn run(
    kube: kube::Client,
    registry: Mailbox<NodeRegistry>,
    listing: watch::Sender<Result<(), String>>,
) {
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
                listing.send_modify(|listing| *listing = listing.clone().or(Err(problem)));
                continue;
            }
        };
        if registry.ask(update).await.is_err() {
            return;
        }
        listing.send_if_modified(|listing| std::mem::replace(listing, Ok(())).is_err());
    }
}
