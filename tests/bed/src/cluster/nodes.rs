//! Registering, reading and awaiting Nodes.

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Event, Node};
use kube::api::{ListParams, Patch, PatchParams, PostParams};
use kube::{Api, ResourceExt};
use serde_json::json;

use super::Cluster;
use super::test_node::{TestNode, ready_condition};
use crate::wait::eventually;

/// The taint that a kubelet sets and a cloud provider removes.
pub const UNINITIALIZED_TAINT: &str = "node.cloudprovider.kubernetes.io/uninitialized";
/// The taint of a Node whose machine is off.
pub const SHUTDOWN_TAINT: &str = "node.cloudprovider.kubernetes.io/shutdown";

const CONCURRENT_REGISTRATIONS: usize = 16;

impl Cluster {
    /// Nodes, for anything that has no method here.
    pub fn node_api(&self) -> Api<Node> {
        Api::all(self.client())
    }

    /// Creates the Node, status included.
    pub async fn register(&self, node: TestNode) -> Node {
        let created = self.node_api().create(&PostParams::default(), &node.0).await;
        created.unwrap_or_else(|error| panic!("cannot register {}: {error}", node.0.name_any()))
    }

    /// Creates many Nodes at once.
    pub async fn register_all(&self, nodes: impl IntoIterator<Item = TestNode>) {
        let register = async |node| drop(self.register(node).await);
        futures::stream::iter(nodes).for_each_concurrent(CONCURRENT_REGISTRATIONS, register).await;
    }

    /// Sets the Ready condition to `True` or `Unknown`.
    pub async fn set_ready(&self, name: &str, ready: bool) {
        let patch = Patch::Strategic(json!({ "status": { "conditions": [ready_condition(ready)] } }));
        let patched = self.node_api().patch_status(name, &PatchParams::default(), &patch).await;
        patched.unwrap_or_else(|error| panic!("cannot set the Ready condition of {name}: {error}"));
    }

    /// The Node, if it exists.
    pub async fn node(&self, name: &str) -> Option<Node> {
        self.node_api().get_opt(name).await.expect("a Node can be read").map(without_managed_fields)
    }

    /// Every Node, by name.
    pub async fn nodes(&self) -> Vec<Node> {
        let list = self.node_api().list(&ListParams::default()).await.expect("Nodes can be listed");
        list.into_iter().map(without_managed_fields).collect()
    }

    /// Waits until the Node exists and `accept` takes it.
    pub async fn wait_for_node(&self, name: &str, accept: impl Fn(&Node) -> bool) -> Node {
        let what = format!("Node {name} to change");
        eventually(&what, async || self.node(name).await, |node| node.as_ref().is_some_and(&accept))
            .await
            .unwrap()
    }

    /// Waits until no Node has the uninitialised taint.
    pub async fn wait_until_all_initialized(&self) {
        let mut pending = self.nodes().await;
        assert!(!pending.is_empty(), "no Node is registered");
        // Listing a thousand Nodes on every probe would starve the controller.
        while let Some(node) = pending.iter().rfind(|node| !node.is_initialized()) {
            self.wait_for_node(&node.name_any(), Node::is_initialized).await;
            pending = self.nodes().await;
        }
    }

    /// The events about a Node.
    pub async fn events(&self, node: &str) -> Vec<Event> {
        let about =
            ListParams::default().fields(&format!("involvedObject.kind=Node,involvedObject.name={node}"));
        let events = Api::all(self.client()).list(&about).await.expect("events can be listed");
        events.into_iter().map(without_managed_fields).collect()
    }

    /// Waits for an event about the Node with the given reason.
    pub async fn wait_for_event(&self, node: &str, reason: &str) -> Event {
        let has_reason = |event: &Event| event.reason.as_deref() == Some(reason);
        let what = format!("a {reason} event on {node}");
        let events =
            eventually(&what, async || self.events(node).await, |all| all.iter().any(has_reason)).await;
        events.into_iter().find(has_reason).unwrap()
    }
}

/// They would drown the rest in a failure message.
fn without_managed_fields<K: ResourceExt>(mut object: K) -> K {
    object.meta_mut().managed_fields = None;
    object
}

/// Short ways to ask about a Node.
pub trait NodeFacts {
    /// Whether a taint has this key.
    fn has_taint(&self, key: &str) -> bool;
    /// Whether the uninitialised taint is gone.
    fn is_initialized(&self) -> bool {
        !self.has_taint(UNINITIALIZED_TAINT)
    }
    /// `spec.providerID`.
    fn provider_id(&self) -> Option<&str>;
    /// The value of a label.
    fn label(&self, key: &str) -> Option<&str>;
    /// The value of an annotation.
    fn annotation(&self, key: &str) -> Option<&str>;
    /// The addresses of one kind, such as `InternalIP`, in order.
    fn addresses(&self, kind: &str) -> Vec<&str>;
}

impl NodeFacts for Node {
    fn has_taint(&self, key: &str) -> bool {
        self.spec.iter().flat_map(|spec| spec.taints.iter().flatten()).any(|taint| taint.key == key)
    }

    fn provider_id(&self) -> Option<&str> {
        self.spec.as_ref()?.provider_id.as_deref()
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.labels().get(key).map(String::as_str)
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations().get(key).map(String::as_str)
    }

    fn addresses(&self, kind: &str) -> Vec<&str> {
        let all = self.status.iter().flat_map(|status| status.addresses.iter().flatten());
        all.filter(|address| address.type_ == kind).map(|address| address.address.as_str()).collect()
    }
}
