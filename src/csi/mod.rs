//! The volumes' door. The CSI services parse a request, call the volume service, and pick the gRPC code.

mod capability;
mod controller;
mod field;
mod filesystem;
mod identity;
mod node;
mod options;
mod page;
mod proto;
mod serve;
mod snapshots;
mod socket;
mod status;
mod topology;

pub use capability::{check_filesystem_name, check_persistent_volume};
pub use node::{DiskDirectory, OwnNode, Shares};
pub use options::{ControllerOptions, NewVolumes};
pub use serve::{serve_controller, serve_node};
pub use socket::Socket;
pub use topology::node_labels;

pub const DEFAULT_DRIVER_NAME: &str = "vmdk.csi.vsphere-provider";

/// The simulation calls the controller service without a socket.
#[cfg(test)]
pub mod in_process {
    pub use super::controller::Controller;
    pub use super::proto::*;
}
