//! The API server, its RBAC and its relay.

use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, Event, Node, ObjectReference, Secret};
use kube::Api;
use kube::api::{ListParams, ObjectMeta, Patch, PatchParams, PostParams};
use serde_json::json;
use testbed::{Cluster, NodeFacts, TestNode, eventually};

#[tokio::test]
async fn the_controller_has_upstreams_permissions_until_granted_more() {
    let cluster = Cluster::start().await;
    let client = Cluster::client_for(cluster.controller_kubeconfig()).await;
    cluster.put_secret("login", &[("old", "1")]).await;
    cluster.put_secret("login", &[("new", "2")]).await;
    let secret = Api::<Secret>::namespaced(client.clone(), "kube-system").get("login").await.unwrap();
    assert_eq!(secret.data.unwrap().into_keys().collect::<Vec<_>>(), ["new"]);

    let maps = Api::<ConfigMap>::namespaced(client, "kube-system");
    maps.get_opt("extension-apiserver-authentication").await.unwrap();
    maps.get_opt("settings").await.unwrap_err();
    let refused =
        eventually("an audit line", async || cluster.forbidden_calls(), |calls| !calls.is_empty()).await;
    assert_eq!(refused[0].name, "settings");
    cluster.grant("", "configmaps", &["get"]).await;
    assert_eq!(maps.get_opt("settings").await.unwrap(), None);
}

#[tokio::test]
async fn nodes_register_tainted_and_only_the_controllers_writes_count() {
    let cluster = Cluster::start().await;
    let client = Cluster::client_for(cluster.controller_kubeconfig()).await;
    let tainted = TestNode::named("a").system_uuid("1").address("InternalIP", "192.0.2.1");
    cluster.register_all([tainted, TestNode::named("b").initialized()]).await;
    cluster.set_ready("a", false).await;
    let node = cluster.node("a").await.unwrap();
    assert!(!node.is_initialized());
    assert_eq!(node.addresses("InternalIP"), ["192.0.2.1"]);
    assert_eq!(node.status.unwrap().conditions.unwrap()[0].status, "Unknown");

    let untaint = Patch::Merge(json!({ "spec": { "taints": null } }));
    Api::<Node>::all(client.clone()).patch("a", &PatchParams::default(), &untaint).await.unwrap();
    cluster.wait_until_all_initialized().await;
    let event = Event {
        metadata: ObjectMeta { name: Some("a.1".into()), ..ObjectMeta::default() },
        involved_object: ObjectReference {
            kind: Some("Node".into()),
            name: Some("a".into()),
            ..Default::default()
        },
        reason: Some("Synced".into()),
        ..Event::default()
    };
    Api::namespaced(client, "default").create(&PostParams::default(), &event).await.unwrap();
    cluster.wait_for_event("a", "Synced").await;
    assert_eq!(cluster.events("b").await, []);
    assert_eq!(cluster.node_writes(), 1);
}

#[tokio::test]
async fn a_relay_can_be_cut_and_restored() {
    let cluster = Cluster::start().await;
    let (relay, other) = (cluster.relay(), cluster.relay());
    let nodes = Api::<Node>::all(Cluster::client_for(relay.kubeconfig()).await);
    let all = ListParams::default();
    nodes.list(&all).await.unwrap();

    relay.hang();
    let mut held = Box::pin(nodes.list(&all));
    assert!(tokio::time::timeout(Duration::from_millis(300), &mut held).await.is_err());
    relay.restore();
    held.await.unwrap();

    relay.reset().await;
    nodes.list(&all).await.unwrap_err();
    relay.restore();
    nodes.list(&all).await.unwrap();
    let calls =
        eventually("three calls", async || cluster.controller_calls(), |calls| calls.len() == 3).await;
    assert!(calls.iter().all(|call| call.came_through(&relay) && !call.came_through(&other)));
}
