//! The flags of the CSI services.

use std::path::PathBuf;

use clap::Args;

use super::values::object_name;
use crate::csi::{DEFAULT_DRIVER_NAME, Socket};
use crate::k8s::DEFAULT_CSI_NAMESPACE;

#[derive(Debug, Args)]
#[command(next_help_heading = "Volumes")]
pub struct CsiFlags {
    /// Serve CSI on this socket
    #[arg(long, value_name = "unix://PATH", value_parser = Socket::parse_endpoint)]
    pub csi_endpoint: Option<PathBuf>,
    /// The name by which StorageClasses and PersistentVolumes know the driver
    #[arg(long, value_name = "NAME", default_value = DEFAULT_DRIVER_NAME, value_parser = driver_name)]
    pub csi_driver_name: String,
    /// Where VMware's CSI driver keeps its Leases and its records
    #[arg(long, value_name = "NAME", default_value = DEFAULT_CSI_NAMESPACE, value_parser = object_name)]
    pub csi_namespace: String,
    /// Attach plain disks as they are, so that deleting a VM deletes those that are attached to it
    #[arg(long)]
    pub no_protect_on_attach: bool,
}

pub fn driver_name(name: &str) -> Result<String, &'static str> {
    let is_valid = !name.is_empty() && !name.contains('_') && crate::node::labels::is_valid_value(name);
    is_valid
        .then(|| name.to_owned())
        .ok_or("it takes up to 63 letters, digits, '-' and '.', like a domain name")
}
