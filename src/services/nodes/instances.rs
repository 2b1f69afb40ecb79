//! The Instances operations: what a Node's VM is, and how it is doing.

use super::service::{NodeRef, NodeService};
use crate::error::Error;
use crate::node::addresses::Address;
use crate::node::identity::{BiosUuid, Key};
use crate::node::matching::{Lookup, SearchDepth};
use crate::node::plan::{addresses_of, type_of};

impl NodeService {
    pub async fn addresses(&self, node: &NodeRef) -> Result<Vec<Address>, Error> {
        let located = self.locate(node, SearchDepth::Cheapest).await?;
        let selection = addresses_of(located.vm()?, &self.vcenters.config(), located.node_ip.as_deref());
        Ok(selection.map_err(Error::Unknown)?.addresses)
    }

    pub async fn bios_uuid(&self, node: &NodeRef) -> Result<BiosUuid, Error> {
        let located = self.locate(node, SearchDepth::Cheapest).await?;
        let vm = located.vm()?;
        BiosUuid::of(&vm.facts).ok_or_else(|| Error::Unknown(format!("{vm} has no UUID")))
    }

    pub async fn instance_type(&self, node: &NodeRef) -> Result<String, Error> {
        Ok(type_of(self.locate(node, SearchDepth::Cheapest).await?.vm()?))
    }

    pub async fn exists(&self, node: &NodeRef) -> Result<bool, Error> {
        let located = self.locate(node, SearchDepth::Proof).await?;
        let Err(why) = located.vm() else { return Ok(true) };
        match located.lookup {
            Lookup::Ambiguous(_) => Ok(true),
            Lookup::Absent if matches!(located.target.keys.first(), Some(Key::Uuid(_))) => Ok(false),
            Lookup::Absent => Err(Error::Unknown(format!(
                "{why}; a stopped VM reports no name, so this does not show it is gone"
            ))),
            Lookup::Found(_) | Lookup::Unknown(_) => Err(why),
        }
    }

    pub async fn is_shut_down(&self, node: &NodeRef) -> Result<bool, Error> {
        self.locate(node, SearchDepth::Cheapest).await?.vm()?.is_shut_down().map_err(Error::Unknown)
    }
}
