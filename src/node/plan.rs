//! Turns what is known about a Node into the changes that it needs.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::NodeAddress;

use super::addresses::{self, AddressKind, Selection};
use super::identity::{BiosUuid, ObjectId, ProviderId};
use super::instance_type::instance_type;
use super::labels::{self, GA_LABELS};
use super::matching::Vm;
use super::notice::Notice;
use super::state::NodeState;
use super::view::NodeView;
use crate::config::Config;

/// The choices that flags make.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// Initialise Nodes, and keep their addresses and labels current.
    pub syncs_nodes: bool,
    pub extra_labels: BTreeMap<String, String>,
    pub labels_hosts: bool,
    /// `None` leaves the shutdown taint and deletion to someone else.
    pub lifecycle: Option<LifecyclePolicy>,
}

#[derive(Clone, Copy, Debug)]
pub struct LifecyclePolicy {
    pub deletes_nodes: bool,
    pub deletion_grace: std::time::Duration,
    pub allows_mass_deletion: bool,
}

/// Only what differs from the Node as it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// Written first, so that no pod is scheduled to a Node without addresses.
    pub addresses: Option<Vec<NodeAddress>>,
    pub edits: Edits,
    pub notices: Vec<Notice>,
}

/// The changes outside the Node's status, which go in one write.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Edits {
    pub provider_id: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub vm: Option<ObjectId>,
    /// Removes the taint that marks it uninitialised.
    pub initialise: bool,
}

pub fn plan(view: &NodeView, config: &Config, policy: &Policy) -> Plan {
    let node = &*view.node;
    let mut plan = match (&node.provider_id, &view.lookup) {
        (Some(ProviderId::Foreign(id)), _) if !node.is_initialised() => stuck(format!(
            "its providerID {id:?} is not vsphere://<BIOS UUID>; if this is a vSphere VM, \
             delete the Node and register it without the kubelet's --provider-id"
        )),
        (_, None) => Plan::default(),
        (_, Some(lookup)) => match lookup.explain(&node.keys()) {
            Ok(vm) if node.is_initialised() => maintain(node, vm, config),
            Ok(vm) => initialise(node, vm, config, policy).unwrap_or_else(stuck),
            Err(_) if node.is_initialised() => Plan::default(),
            Err(why) => stuck(why),
        },
    };
    plan.edits.labels.retain(|key, value| node.labels.get(key) != Some(value));
    plan.edits.vm.take_if(|vm| node.annotated_vm.as_ref() == Some(vm));
    plan.addresses.take_if(|addresses| *addresses == node.addresses);
    plan
}

fn stuck(why: String) -> Plan {
    let notice = Notice::warning("InitializationFailed", format!("The Node cannot be initialised: {why}"));
    Plan { notices: vec![notice], ..Plan::default() }
}

fn initialise(node: &NodeState, vm: &Vm, config: &Config, policy: &Policy) -> Result<Plan, String> {
    let mut plan = address_plan(node, vm, config)?;
    let extra = policy
        .extra_labels
        .iter()
        .filter(|(key, _)| !labels::is_reserved(key) && !node.labels.contains_key(*key));
    plan.edits = Edits {
        provider_id: BiosUuid::of(&vm.facts)
            .filter(|_| node.provider_id.is_none())
            .map(BiosUuid::provider_id),
        labels: extra.map(|(key, value)| (key.clone(), value.clone())).collect(),
        vm: Some(vm.id.clone()),
        initialise: true,
    };
    plan.edits.labels.extend(labels::INSTANCE_TYPE.both(&type_of(vm)));
    Ok(plan)
}

fn maintain(node: &NodeState, vm: &Vm, config: &Config) -> Plan {
    // A guest that is rebooting reports nothing, and keeps the addresses that it had.
    let mut plan = address_plan(node, vm, config).unwrap_or_else(|why| {
        let notice = Notice::warning("AddressesNotUpdated", format!("The Node keeps its addresses: {why}"));
        Plan { notices: Vec::from_iter(node.is_ready.then_some(notice)), ..Plan::default() }
    });
    plan.edits.vm = node.provider_id.as_ref().map(|_| vm.id.clone());
    let promoted =
        GA_LABELS.iter().filter_map(|label| Some((label.ga.into(), node.labels.get(label.beta)?.clone())));
    plan.edits.labels.extend(promoted);
    plan
}

fn address_plan(node: &NodeState, vm: &Vm, config: &Config) -> Result<Plan, String> {
    let Selection { addresses, warnings } = addresses_of(vm, config, node.provided_node_ip.as_deref())?;
    let mut addresses: Vec<NodeAddress> = addresses
        .into_iter()
        .map(|it| NodeAddress { type_: it.kind.as_str().into(), address: it.address })
        .collect();
    let is_host_name = |address: &NodeAddress| address.type_ == AddressKind::Hostname.as_str();
    if !addresses.iter().any(is_host_name) {
        let kept = node.addresses.iter().enumerate().find(|(_, address)| is_host_name(address));
        if let Some((position, host_name)) = kept {
            addresses.insert(position.min(addresses.len()), host_name.clone());
        }
    }
    let notices = warnings.into_iter().map(|warning| Notice::warning("AddressSelection", warning)).collect();
    Ok(Plan { addresses: Some(addresses), notices, ..Plan::default() })
}

pub fn addresses_of(vm: &Vm, config: &Config, node_ip: Option<&str>) -> Result<Selection, String> {
    if vm.is_shut_down()? {
        return Err(format!("{vm} is not powered on; start it"));
    }
    let families = config.vcenter(&vm.id.vcenter).map(|vcenter| &vcenter.ip_families[..]).unwrap_or_default();
    addresses::select(&vm.facts.guest, &config.addresses, families, node_ip)
        .map_err(|why| format!("{vm}: {why}"))
}

pub fn type_of(vm: &Vm) -> String {
    instance_type(vm.facts.cpus, vm.facts.memory_mib, &vm.facts.guest_id)
}

#[cfg(test)]
mod tests;
