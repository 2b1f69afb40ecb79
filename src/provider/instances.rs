//! The Instances operations: what a Node's VM is, and how it is doing.

use super::{Error, Machine, Provider};
use crate::actors::registry::GetNode;
use crate::actors::{Rigour, Target};
use crate::node::addresses::Address;
use crate::node::identity::{BiosUuid, Key, ProviderId};
use crate::node::matching::{Lookup, Vm};
use crate::node::plan::{addresses_of, type_of};

/// How a caller names a machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Instance<'a> {
    /// The name of a Node. If there is no such Node, a guest's host name or address.
    Named(&'a str),
    /// `vsphere://<BIOS UUID>`, or the bare UUID, in either byte order.
    ProviderId(&'a str),
}

/// A look-up's answer, and what was asked.
pub(super) struct Located {
    lookup: Lookup,
    keys: Vec<Key>,
    node_ip: Option<String>,
}

impl Located {
    pub fn vm(&self) -> Result<&Vm, Error> {
        self.lookup.explain(&self.keys).map_err(match self.lookup {
            Lookup::Absent => Error::NotFound,
            Lookup::Ambiguous(_) => Error::Ambiguous,
            Lookup::Found(_) | Lookup::Unknown(_) => Error::Unknown,
        })
    }
}

impl Provider {
    /// The addresses that the Node should have, by the config's rules.
    pub async fn node_addresses(&self, instance: Instance<'_>) -> Result<Vec<Address>, Error> {
        let located = self.locate(instance, Rigour::Cheapest).await?;
        let selection = addresses_of(located.vm()?, &self.config(), located.node_ip.as_deref());
        Ok(selection.map_err(Error::Unknown)?.addresses)
    }

    /// The VM's BIOS UUID in lower case, which is its providerID without `vsphere://`.
    pub async fn instance_id(&self, instance: Instance<'_>) -> Result<String, Error> {
        let located = self.locate(instance, Rigour::Cheapest).await?;
        let vm = located.vm()?;
        BiosUuid::of(&vm.facts)
            .map(|uuid| uuid.to_string())
            .ok_or_else(|| Error::Unknown(format!("{vm} has no UUID")))
    }

    /// The VM's size and guest system, as in `vsphere-vm.cpu-4.mem-8gb.os-ubuntu`.
    pub async fn instance_type(&self, instance: Instance<'_>) -> Result<String, Error> {
        Ok(type_of(self.locate(instance, Rigour::Cheapest).await?.vm()?))
    }

    /// Whether the VM exists, running or not. `false` comes only from a fresh, clean miss everywhere.
    pub async fn instance_exists(&self, instance: Instance<'_>) -> Result<bool, Error> {
        let located = self.locate(instance, Rigour::Proof).await?;
        match located.vm() {
            Ok(_) | Err(Error::Ambiguous(_)) => Ok(true),
            Err(Error::NotFound(why)) if !matches!(located.keys.first(), Some(Key::Uuid(_))) => {
                Err(Error::Unknown(format!(
                    "{why}; a stopped VM reports no name, so this does not show it is gone"
                )))
            }
            Err(Error::NotFound(_)) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Whether the VM is powered off or suspended. It is an error while vCenter has lost touch with it.
    pub async fn instance_shut_down(&self, instance: Instance<'_>) -> Result<bool, Error> {
        self.locate(instance, Rigour::Cheapest).await?.vm()?.is_shut_down().map_err(Error::Unknown)
    }

    /// This machine, with the config's `vm-uuid` in place of the firmware's if it has one.
    pub fn current_machine(&self) -> Result<Machine, Error> {
        Machine::inspect_with(self.config().vm_uuid.as_deref())
    }

    pub(super) async fn locate(&self, instance: Instance<'_>, rigour: Rigour) -> Result<Located, Error> {
        let foreign = || {
            Error::Invalid(format!(
                "{instance:?} does not have a providerID of the form vsphere://<BIOS UUID>"
            ))
        };
        let (wanted, keys) = match instance {
            Instance::Named("") => return Err(Error::Invalid("the Node's name is empty".into())),
            Instance::Named(name) => (GetNode::Named(name.to_lowercase().into()), Key::for_name(name)),
            Instance::ProviderId(id) => {
                let uuid = ProviderId::parse(id).uuid().ok_or_else(foreign)?;
                (GetNode::WithUuid(uuid), vec![Key::Uuid(uuid)])
            }
        };
        let (view, mut target) = match self.actors.registry.ask(wanted).await? {
            Some((view, target)) => (Some(view), target),
            None => (None, Target { keys: keys.clone(), ..Target::default() }),
        };
        if matches!(instance, Instance::ProviderId(_)) {
            target.keys = keys;
        }
        let first_key = target.keys.first().ok_or_else(foreign)?;
        let (watched, node_ip) =
            view.map(|view| (view.lookup, view.node.provided_node_ip.clone())).unwrap_or_default();
        let lookup = match watched {
            Some(Lookup::Found(vm)) if vm.is_match(first_key) => Lookup::Found(vm),
            _ => self.actors.discovery.look_up(target.clone(), rigour).await,
        };
        Ok(Located { lookup, keys: target.keys, node_ip })
    }
}
