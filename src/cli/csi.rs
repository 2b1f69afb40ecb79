//! The flags of the CSI services.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::values::{duration, object_name};
use crate::csi::{ControllerOptions, DEFAULT_DRIVER_NAME, NewVolumes, Socket};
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
    /// What a claim gets: a VMDK path, or a CNS volume as VMware's driver makes it. Both kinds are served either way
    #[arg(long, value_name = "vmdk|cns", default_value = "vmdk", value_parser = new_volumes)]
    pub new_volumes: NewVolumes,
    /// Attach and detach each CNS volume in a task of its own, as VMware's driver does
    #[arg(long)]
    pub attach_through_cns: bool,
    /// With --new-volumes=cns, how often all of vCenter's Container Volumes view is checked; 0s turns its upkeep off
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = duration)]
    pub container_volumes_interval: Duration,
    /// How often orphans and unprotected disks are counted for the metrics; 0s turns that off, and the datastores' space too
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = duration)]
    pub volume_survey_interval: Duration,
}

impl CsiFlags {
    pub fn controller_options(&self) -> ControllerOptions {
        ControllerOptions {
            driver: self.csi_driver_name.as_str().into(),
            new_volumes: self.new_volumes,
            protects_on_attach: !self.no_protect_on_attach,
        }
    }
}

pub fn new_volumes(text: &str) -> Result<NewVolumes, &'static str> {
    match text {
        "vmdk" => Ok(NewVolumes::Vmdk),
        "cns" => Ok(NewVolumes::Cns),
        _ => Err("write vmdk or cns"),
    }
}

pub fn driver_name(name: &str) -> Result<String, &'static str> {
    let is_valid = !name.is_empty() && !name.contains('_') && crate::node::labels::is_valid_value(name);
    is_valid
        .then(|| name.to_owned())
        .ok_or("it takes up to 63 letters, digits, '-' and '.', like a domain name")
}
