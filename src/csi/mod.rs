//! The CSI services. They check a request, call the [`Provider`](crate::Provider), and pick the code.

mod capability;
mod controller;
mod identity;
mod node;
mod socket;
mod status;
mod topology;

mod proto {
    tonic::include_proto!("csi.v1");
}

use std::sync::Arc;

pub use capability::check_persistent_volume;
pub use node::{DiskDirectory, OwnNode};
pub use socket::Socket;

use crate::controllers::Recorder;
use crate::provider::Provider;

pub const DEFAULT_DRIVER_NAME: &str = "vmdk.csi.vsphere-provider";

/// Serves the identity and controller services until the future is dropped.
pub async fn serve_controller(
    socket: Socket,
    driver: Arc<str>,
    provider: Provider,
    recorder: Recorder,
) -> anyhow::Result<()> {
    let zoned = provider.clone();
    let identity = identity::Identity {
        driver: driver.clone(),
        has_zones: Box::new(move || zoned.config().zones.is_some()),
    };
    let controller = controller::Controller { driver, provider, recorder };
    let router = tonic::transport::Server::builder()
        .add_service(proto::identity_server::IdentityServer::new(identity))
        .add_service(proto::controller_server::ControllerServer::new(controller));
    Ok(router.serve_with_incoming(socket.connections()).await?)
}

/// Serves the identity and node services until the future is dropped.
pub async fn serve_node(socket: Socket, own_node: OwnNode, disks: DiskDirectory) -> anyhow::Result<()> {
    // The sidecars that act on this capability ask the controller, which has the config.
    let identity = identity::Identity { driver: own_node.driver.clone(), has_zones: Box::new(|| false) };
    let router = tonic::transport::Server::builder()
        .add_service(proto::identity_server::IdentityServer::new(identity))
        .add_service(proto::node_server::NodeServer::new(node::NodeService::new(own_node, disks)));
    Ok(router.serve_with_incoming(socket.connections()).await?)
}
