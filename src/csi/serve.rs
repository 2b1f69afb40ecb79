//! Puts the services on a socket.

use super::node::{self, DiskDirectory, OwnNode, Shares};
use super::options::ControllerOptions;
use super::socket::Socket;
use super::{controller, identity, proto};
use crate::k8s::Recorder;
use crate::services::Services;

/// Serves the identity and controller services until the future is dropped.
pub async fn serve_controller(
    socket: Socket,
    options: ControllerOptions,
    services: &Services,
    recorder: Recorder,
) -> anyhow::Result<()> {
    let vcenters = services.actors.vcenters.clone();
    let zoned = vcenters.clone();
    let identity = identity::Identity {
        driver: options.driver.clone(),
        has_zones: Box::new(move || zoned.config().has_topology()),
    };
    let controller = controller::Controller {
        options,
        volumes: services.volumes.clone(),
        nodes: services.nodes.clone(),
        vcenters,
        recorder,
        volume_listing: Default::default(),
        snapshot_listing: Default::default(),
    };
    let router = tonic::transport::Server::builder()
        .add_service(proto::identity_server::IdentityServer::new(identity))
        .add_service(proto::controller_server::ControllerServer::new(controller));
    Ok(router.serve_with_incoming(socket.connections()).await?)
}

/// Serves the identity and node services until the future is dropped.
pub async fn serve_node(
    socket: Socket,
    own_node: OwnNode,
    disks: DiskDirectory,
    shares: Shares,
) -> anyhow::Result<()> {
    // The sidecars that act on this capability ask the controller, which has the config.
    let identity = identity::Identity { driver: own_node.driver.clone(), has_zones: Box::new(|| false) };
    let router = tonic::transport::Server::builder()
        .add_service(proto::identity_server::IdentityServer::new(identity))
        .add_service(proto::node_server::NodeServer::new(node::NodeService::new(own_node, disks, shares)));
    Ok(router.serve_with_incoming(socket.connections()).await?)
}
