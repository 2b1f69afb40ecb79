//! What the plugin tells the kubelet about its Node.

use std::collections::BTreeMap;
use std::time::Duration;

use kube::api::Patch;
use testbed::csi::proto::{Empty, NodeInfo};
use testbed::{Cluster, NodePlugin, TestNode};

use super::bed::NODE_ID;
use crate::support::BINARY;

const ZONE: &str = "topology.kubernetes.io/zone";
const REGION: &str = "topology.kubernetes.io/region";

async fn describe(cluster: &Cluster, flags: &[&str]) -> NodeInfo {
    let kubeconfig = format!("--kubeconfig={}", cluster.controller_kubeconfig().display());
    let own = [&kubeconfig, "--node-id", &NODE_ID.to_uppercase()].map(String::from);
    let flags = Vec::from_iter(own.into_iter().chain(flags.iter().map(|flag| flag.to_string())));
    let plugin = NodePlugin::without_disks(BINARY, &flags).await;
    plugin.client().node_get_info(Empty {}).await.unwrap().into_inner()
}

fn segments(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

#[tokio::test]
async fn the_kubelet_gets_no_answer_until_the_node_is_initialised() {
    let cluster = Cluster::start().await;
    cluster.register(TestNode::named("wrk-1")).await;
    let mut answer = std::pin::pin!(describe(&cluster, &["--node-name=wrk-1"]));
    assert!(tokio::time::timeout(Duration::from_secs(2), &mut answer).await.is_err());

    let labels = segments(&[(ZONE, "a"), (REGION, "north")]);
    let patch = serde_json::json!({ "metadata": { "labels": labels }, "spec": { "taints": null } });
    cluster.node_api().patch("wrk-1", &Default::default(), &Patch::Merge(patch)).await.unwrap();
    let info = answer.await;
    assert_eq!((&*info.node_id, info.max_volumes_per_node), (NODE_ID, 59));
    assert_eq!(info.accessible_topology.unwrap().segments, labels);
}

#[tokio::test]
async fn under_the_migration_name_a_zoned_node_reports_the_keys_of_old_volumes_and_classes() {
    let cluster = Cluster::start().await;
    cluster.register(TestNode::named("zoned").initialized().label(ZONE, "a").label(REGION, "north")).await;
    cluster.register(TestNode::named("plain").initialized()).await;
    let driver = "--csi-driver-name=csi.vsphere.vmware.com";

    let expected = segments(&[
        ("topology.csi.vmware.com/zone", "a"),
        ("topology.csi.vmware.com/region", "north"),
        ("failure-domain.beta.kubernetes.io/region", "north"),
        (REGION, "north"),
    ]);
    let zoned = describe(&cluster, &[driver, "--node-name=zoned"]).await;
    assert_eq!(zoned.accessible_topology.unwrap().segments, expected);
    let plain = describe(&cluster, &[driver, "--node-name=plain", "--max-volumes-per-node=255"]).await;
    assert_eq!((plain.accessible_topology, plain.max_volumes_per_node), (None, 255));
}
