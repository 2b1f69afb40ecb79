//! The library's questions about machines and their zones.

use std::collections::BTreeMap;

use super::connection::Provider;
use crate::error::Error;
use crate::node::addresses::Address;
use crate::node::zones::Zone;
use crate::services::nodes::{Host, Machine, NodeRef};

/// How a caller names a machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Instance<'a> {
    /// The name of a Node. If there is no such Node, a guest's host name or address.
    /// The empty name means the machine that this process runs on.
    Named(&'a str),
    /// `vsphere://<BIOS UUID>`, or the bare UUID, in either byte order.
    ProviderId(&'a str),
}

impl Instance<'_> {
    pub(super) fn node(self) -> NodeRef {
        match self {
            Self::Named(name) => NodeRef::Named(name.into()),
            Self::ProviderId(id) => NodeRef::ProviderId(id.into()),
        }
    }
}

impl Provider {
    /// The addresses that the Node should have, by the config's rules.
    pub async fn node_addresses(&self, instance: Instance<'_>) -> Result<Vec<Address>, Error> {
        self.services.nodes.addresses(&instance.node()).await
    }

    /// The VM's BIOS UUID in lower case, which is its providerID without `vsphere://`.
    pub async fn instance_id(&self, instance: Instance<'_>) -> Result<String, Error> {
        Ok(self.services.nodes.bios_uuid(&instance.node()).await?.to_string())
    }

    /// The VM's size and guest system, as in `vsphere-vm.cpu-4.mem-8gb.os-ubuntu`.
    pub async fn instance_type(&self, instance: Instance<'_>) -> Result<String, Error> {
        self.services.nodes.instance_type(&instance.node()).await
    }

    /// Whether the VM exists, running or not. `false` comes only from a fresh, clean miss everywhere.
    pub async fn instance_exists(&self, instance: Instance<'_>) -> Result<bool, Error> {
        self.services.nodes.exists(&instance.node()).await
    }

    /// Whether the VM is powered off or suspended. It is an error while vCenter has lost touch with it.
    pub async fn instance_shut_down(&self, instance: Instance<'_>) -> Result<bool, Error> {
        self.services.nodes.is_shut_down(&instance.node()).await
    }

    /// This machine, with the config's `vm-uuid` in place of the firmware's if it has one.
    pub fn current_machine(&self) -> Result<Machine, Error> {
        self.services.nodes.current_machine()
    }

    /// The zone that the VM is in now, which may differ from its Node's labels.
    ///
    /// `None` means that its tags were read, and lack a zone or a region. A failed read is an error.
    pub async fn zone(&self, instance: Instance<'_>) -> Result<Option<Zone>, Error> {
        self.services.nodes.zone(&instance.node()).await
    }

    /// The zone of the VM that this process runs on.
    pub async fn current_zone(&self) -> Result<Option<Zone>, Error> {
        self.zone(Instance::ProviderId(&self.current_machine()?.provider_id)).await
    }

    /// The hosts of each zone, in all configured datacenters. A host that lacks either tag is left out.
    pub async fn hosts_by_zone(&self) -> Result<BTreeMap<Zone, Vec<Host>>, Error> {
        self.services.nodes.hosts_by_zone().await
    }
}
