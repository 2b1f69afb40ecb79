//! Reads Nodes: once, or as a feed of changes.

use std::error::Error as StdError;
use std::future::ready;
use std::iter::successors;
use std::sync::Arc;

use futures::{Stream, StreamExt};
use k8s_openapi::api::core::v1::Node;
use kube::runtime::watcher::{self, Event};
use kube::runtime::{WatchStreamExt, watcher as watch_objects};
use kube::{Api, ResourceExt};

use super::request::{answer, get_if_shown, list};
use crate::error::Error;
use crate::node::object::NodeObject;
use crate::node::state::NodeState;

/// A Node's JSON is about 15 kB, and a page of it is held whole while it is read.
const WATCH_PAGE_SIZE: u32 = 100;

pub enum NodeEvent {
    /// All Nodes. The feed starts with this, and repeats it after a gap.
    Listed(Vec<NodeState>),
    Applied(Box<NodeState>),
    Deleted(Arc<str>),
}

/// Never ends. After an error the feed tries again by itself, with growing pauses.
pub fn feed(kube: kube::Client) -> impl Stream<Item = Result<NodeEvent, watcher::Error>> {
    let config = watcher::Config::default().page_size(WATCH_PAGE_SIZE);
    let mut listed = Vec::new();
    watch_objects(Api::<NodeObject>::all(kube), config)
        .default_backoff()
        .filter_map(move |event| ready(event.map(|event| fold(event, &mut listed)).transpose()))
}

/// The cause and the remedy of an error of the [`feed`].
pub fn explain(error: &watcher::Error) -> String {
    use kube::Error::{Api, SerdeError};
    use watcher::Error::{InitialListFailed, NoResourceVersion, WatchError, WatchFailed, WatchStartFailed};
    let root = successors(Some(error as &dyn StdError), |&cause| cause.source()).last().unwrap_or(error);
    match error {
        InitialListFailed(Api(status))
        | WatchStartFailed(Api(status))
        | WatchFailed(Api(status))
        | WatchError(status) => {
            let remedy = match status.code {
                401 => "check the controller's token or kubeconfig",
                403 => "give the controller's account list and watch on nodes",
                _ => "if this lasts, check the health of the API server and of etcd",
            };
            format!("the API server answered {} ({}); {remedy}", status.code, status.message)
        }
        InitialListFailed(SerdeError(_)) | WatchFailed(SerdeError(_)) | NoResourceVersion => {
            format!(
                "the reply cannot be read ({root}); check that the controller's kubeconfig names an API server"
            )
        }
        InitialListFailed(_) | WatchStartFailed(_) | WatchFailed(_) => format!(
            "the API server cannot be reached ({root}); check that it runs and that this pod can reach it. The \
             controller keeps trying"
        ),
    }
}

/// Holds the pages of a listing back until it is complete, since only the whole shows which Nodes are gone.
fn fold(event: Event<NodeObject>, listed: &mut Vec<NodeState>) -> Option<NodeEvent> {
    match event {
        Event::Init => listed.clear(),
        Event::InitApply(node) => listed.push(node.into()),
        Event::InitDone => return Some(NodeEvent::Listed(std::mem::take(listed))),
        Event::Apply(node) => return Some(NodeEvent::Applied(Box::new(node.into()))),
        Event::Delete(node) => return Some(NodeEvent::Deleted(node.name_any().into())),
    }
    None
}

/// In the order of their names.
pub async fn list_nodes(kube: &kube::Client) -> Result<Vec<NodeState>, Error> {
    list(kube, |node: NodeObject| NodeState::from(node)).await
}

/// As it is now, whatever the feed has shown. `None` also under a role that may only list and watch.
pub async fn read_node(kube: &kube::Client, name: &str) -> Result<Option<NodeState>, Error> {
    Ok(get_if_shown::<NodeObject>(kube, name).await?.map(NodeState::from))
}

/// The volumes that the Node's kubelet has mounted, or is about to mount.
pub async fn volumes_in_use(kube: &kube::Client, node: &str) -> Result<Vec<String>, Error> {
    let node = answer("Nodes", Api::<Node>::all(kube.clone()).get(node)).await?;
    Ok(node.status.and_then(|status| status.volumes_in_use).unwrap_or_default())
}
