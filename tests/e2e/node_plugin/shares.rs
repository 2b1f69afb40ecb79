//! File shares. No test has an NFS server: a listener on loopback shows how far a mount gets, tmpfs stands in
//! for a share that is mounted, and a FUSE filesystem that never answers for one whose server is dead.

use std::net::Ipv4Addr;

use futures::future::join_all;
use testbed::csi::proto::volume_capability::Mode;
use testbed::csi::proto::*;
use testbed::{ReservedPort, eventually};
use tokio::net::TcpListener;
use tonic::{Code, Status};

use super::bed::*;

const SHARE: &str = "file:52a1c0de-7b3e-4c9d-8f10-02005e10aaaa";
const OTHER_SHARE: &str = "file:52a1c0de-7b3e-4c9d-8f10-02005e10bbbb";
const ACCESS_POINT: &str = "localhost:/vsanfs/52a1c0de";

async fn node_with_share() -> Node {
    let mut node = Node::start().await;
    node.volume_id = Some(SHARE.into());
    node
}

fn on_port(port: u16) -> VolumeCapability {
    in_mode(Mode::MultiNodeMultiWriter, &with_flags(&[&format!("port={port}")]))
}

async fn publish(node: &Node, access_point: &str, usage: &VolumeCapability) -> Result<(), Status> {
    let request = NodePublishVolumeRequest {
        volume_id: SHARE.into(),
        publish_context: [("Nfsv4AccessPoint".into(), access_point.into())].into(),
        target_path: node.machine.path(POD),
        volume_capability: Some(usage.clone()),
        ..Default::default()
    };
    node.plugin.client().node_publish_volume(request).await.map(drop)
}

/// Publishes from a server that takes connections and speaks no NFS, and asserts that the kernel was asked.
async fn assert_gets_as_far_as_the_kernel(node: &Node, server: &TcpListener) {
    let usage = on_port(server.local_addr().unwrap().port());
    let refusal = publish(node, ACCESS_POINT, &usage).await.unwrap_err();
    // A kernel that has an NFS client waits for the server's reply.
    let answers = ["kernel has no NFS 4 client", "mounting the share"];
    assert!(answers.iter().any(|text| refusal.message().contains(text)), "{refusal:?}");
    server.accept().await.unwrap();
}

#[tokio::test]
#[ignore = "needs root"]
async fn staging_a_share_does_nothing_and_a_wrong_request_mounts_nothing() {
    let node = node_with_share().await;
    let closed = ReservedPort::on(Ipv4Addr::LOCALHOST);
    let usage = on_port(closed.address().port());
    node.stage(&usage).await.unwrap();
    assert!(!node.machine.reach(STAGING).exists());
    node.unstage().await.unwrap();

    assert_refused(node.stage(&raw_block()).await, Code::InvalidArgument, "raw block");
    assert_refused(publish(&node, ACCESS_POINT, &filesystem("xfs")).await, Code::InvalidArgument, "nfs4");
    assert_refused(node.publish(POD, &usage).await, Code::InvalidArgument, "no Nfsv4AccessPoint");
    assert_refused(publish(&node, "localhost,soft:/a", &usage).await, Code::InvalidArgument, "HOST:/PATH");
    assert!(!node.machine.reach(POD).exists());
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_share_is_mounted_only_once_its_server_takes_a_connection() {
    let node = node_with_share().await;
    let closed = ReservedPort::on(Ipv4Addr::LOCALHOST);
    let refused = publish(&node, ACCESS_POINT, &on_port(closed.address().port())).await;
    assert_refused(refused, Code::Unavailable, &closed.address().to_string());

    assert_gets_as_far_as_the_kernel(&node, &TcpListener::bind("127.0.0.1:0").await.unwrap()).await;
    node.unpublish(POD).await.unwrap();
    assert!(!node.machine.reach(POD).exists());
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_plugin_off_the_host_network_mounts_from_the_hosts() {
    let mut node = node_with_share().await;
    let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    node.restart_off_the_network(&[]).await;
    let refused = publish(&node, ACCESS_POINT, &on_port(server.local_addr().unwrap().port())).await;
    assert_refused(refused, Code::Unavailable, "Network is unreachable");

    let host = format!("--host-network-namespace=/proc/{}/ns/net", std::process::id());
    node.restart_off_the_network(&[host]).await;
    assert_gets_as_far_as_the_kernel(&node, &server).await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_mounted_share_is_measured_needs_no_growth_and_is_unpublished_while_a_file_is_open() {
    let node = node_with_share().await;
    node.machine.shell(&format!("mkdir '{POD}'; mount -t tmpfs -o size={SMALL} share '{POD}'"));
    let _open = std::fs::File::create(node.machine.reach(POD).join("data")).unwrap();
    for measured in join_all([POD; 8].map(|path| node.total_bytes(path))).await {
        assert_eq!(measured, SMALL);
    }
    assert_eq!(node.expand(POD, 2 * SMALL).await.unwrap(), 2 * SMALL);
    for _ in 0..2 {
        node.unpublish(POD).await.unwrap();
        assert!(!node.machine.reach(POD).exists());
    }
    assert_refused(node.usage(POD).await, Code::NotFound, "no volume");
    assert_refused(node.expand(POD, SMALL).await, Code::NotFound, "no volume");
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_dead_server_ties_up_one_thread_and_holds_up_no_other_work() {
    let mut node = node_with_share().await;
    let _disk = node.machine.attach(UUID, SMALL);
    let targets = [POD, "dead two", "dead three"];
    let servers = targets.map(|target| node.machine.mount_dead(target));
    for answer in join_all(targets.repeat(20).into_iter().map(|target| node.usage(target))).await {
        assert_refused(answer, Code::Unavailable, "its file server may be down");
    }
    assert_eq!(node.plugin.threads_named("share"), 1);

    // Neither of these looks into the mount.
    let closed = ReservedPort::on(Ipv4Addr::LOCALHOST);
    let published = publish(&node, ACCESS_POINT, &on_port(closed.address().port())).await;
    assert_refused(published, Code::AlreadyExists, "another volume");
    node.expand(POD, SMALL).await.unwrap();

    node.volume_id = Some(OTHER_SHARE.into());
    node.machine.shell(&format!("mkdir live; mount -t tmpfs -o size={SMALL} share live"));
    assert_eq!(node.total_bytes("live").await, SMALL);

    node.volume_id = None;
    node.stage(&filesystem("")).await.unwrap();
    node.publish(OTHER_POD, &in_mode(Mode::SingleNodeSingleWriter, &filesystem(""))).await.unwrap();
    assert!(node.total_bytes(OTHER_POD).await > 0);
    node.unpublish(OTHER_POD).await.unwrap();
    node.unstage().await.unwrap();

    node.volume_id = Some(SHARE.into());
    for target in targets {
        node.unpublish(target).await.unwrap();
        assert!(node.machine.mounts_at(target).is_empty() && !node.machine.reach(target).exists());
    }
    drop(servers);
    eventually("the thread's end", async || node.plugin.threads_named("share"), |count| *count == 0).await;
}
