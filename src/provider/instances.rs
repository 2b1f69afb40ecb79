//! The Instances operations: what a Node's VM is, and how it is doing.

use std::sync::Arc;

use super::{Error, Machine, Provider};
use crate::actors::registry::GetNode;
use crate::actors::{Rigour, Target};
use crate::node::addresses::Address;
use crate::node::identity::{BiosUuid, Key, ProviderId};
use crate::node::matching::{Lookup, Vm};
use crate::node::plan::{addresses_of, type_of};
use crate::node::state::NodeState;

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

/// For work that outlives its caller.
pub(super) enum OwnedInstance {
    Named(String),
    ProviderId(String),
}

impl From<Instance<'_>> for OwnedInstance {
    fn from(instance: Instance<'_>) -> Self {
        match instance {
            Instance::Named(name) => Self::Named(name.into()),
            Instance::ProviderId(id) => Self::ProviderId(id.into()),
        }
    }
}

impl OwnedInstance {
    pub fn borrow(&self) -> Instance<'_> {
        match self {
            Self::Named(name) => Instance::Named(name),
            Self::ProviderId(id) => Instance::ProviderId(id),
        }
    }
}

/// A look-up's answer, and what was asked.
pub(super) struct Located {
    lookup: Lookup,
    target: Target,
    node_ip: Option<String>,
}

impl Located {
    pub fn vm(&self) -> Result<&Vm, Error> {
        self.lookup.explain(&self.target.keys).map_err(match self.lookup {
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
            Err(Error::NotFound(why)) if !matches!(located.target.keys.first(), Some(Key::Uuid(_))) => {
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

    /// The Node that a caller means, if the cluster has it.
    pub(crate) async fn node(&self, instance: Instance<'_>) -> Option<Arc<NodeState>> {
        let wanted = match instance {
            Instance::Named(name) => GetNode::Named(name.to_lowercase().into()),
            Instance::ProviderId(id) => GetNode::WithUuid(ProviderId::parse(id).uuid()?),
        };
        Some(self.actors.registry.ask(wanted).await.ok()??.0.node)
    }

    /// Runs `work` on the VM, and once more if it fails and the VM turns out to be elsewhere by then.
    pub(super) async fn with_vm<T, F>(
        &self,
        instance: Instance<'_>,
        rigour: Rigour,
        work: impl Fn(Vm) -> F,
    ) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        // Before the Nodes are listed, a Node's name would be taken for a guest's, and might miss.
        if self.kube.is_some() {
            self.await_nodes().await?;
        }
        let mut located = self.locate(instance, rigour).await?;
        let vm = located.vm()?.clone();
        let result = work(vm.clone()).await;
        if !matches!(result, Err(Error::Unknown(_))) {
            return result;
        }
        located.lookup = self.actors.discovery.look_up(located.target.clone(), rigour).await;
        match located.vm() {
            Ok(now) if now.id != vm.id => work(now.clone()).await,
            Err(gone @ Error::NotFound(_)) => Err(gone),
            _ => result,
        }
    }

    pub(super) async fn locate(&self, instance: Instance<'_>, rigour: Rigour) -> Result<Located, Error> {
        let foreign = || {
            Error::Invalid(format!(
                "{instance:?} does not have a providerID of the form vsphere://<BIOS UUID>"
            ))
        };
        let by_id = |id: &str| {
            let uuid = ProviderId::parse(id).uuid().ok_or_else(foreign)?;
            Ok::<_, Error>((GetNode::WithUuid(uuid), vec![Key::Uuid(uuid)]))
        };
        let (wanted, keys) = match instance {
            Instance::Named("") => by_id(&self.current_machine()?.provider_id)?,
            Instance::Named(name) => (GetNode::Named(name.to_lowercase().into()), Key::for_name(name)),
            Instance::ProviderId(id) => by_id(id)?,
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
        Ok(Located { lookup, target, node_ip })
    }
}
