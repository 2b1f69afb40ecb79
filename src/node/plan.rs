//! Turns what is known about a Node into the changes that it needs.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::NodeAddress;

use super::addresses::{self, AddressKind, Selection};
use super::identity::{BiosUuid, ObjectId, ProviderId};
use super::instance_type::instance_type;
use super::labels::{self, GA_LABELS, HOST_LABEL, LabelSet, REGION, ZONE};
use super::lifecycle::{LifecyclePolicy, shutdown_taint};
use super::matching::Vm;
use super::notice::Notice;
use super::place::Place;
use super::state::{NodeState, PLACE_ANNOTATION, SHUTDOWN_TAINT, UNINITIALIZED_TAINT, VM_ANNOTATION};
use super::view::NodeView;
use super::zones::{Zone, ZoneError};
use crate::config::Config;

pub(super) const INITIALIZATION_FAILED: &str = "InitializationFailed";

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

impl Policy {
    /// False leaves the Nodes, and with them the Lease, to another cloud provider.
    pub fn writes_nodes(&self) -> bool {
        self.syncs_nodes || self.lifecycle.is_some()
    }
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
    /// `None` removes a label.
    pub labels: BTreeMap<String, Option<String>>,
    pub vm: Option<ObjectId>,
    pub place: Option<Place>,
    /// Removes the taint that marks it uninitialised.
    pub initialise: bool,
    /// Adds or removes the shutdown taint.
    pub shutdown: Option<bool>,
}

impl Edits {
    fn label(&mut self, labels: impl IntoIterator<Item = (String, String)>) {
        self.labels.extend(labels.into_iter().map(|(key, value)| (key, Some(value))));
    }
}

impl Plan {
    /// Each change, as an order.
    pub fn describe(&self) -> Vec<String> {
        let Edits { provider_id, labels, vm, place, initialise, shutdown } = &self.edits;
        let addresses = self.addresses.iter().map(|addresses| {
            let each = Vec::from_iter(addresses.iter().map(|it| format!("{} {}", it.type_, it.address)));
            format!("set the addresses to {}", each.join(", "))
        });
        let labels = labels.iter().map(|(key, value)| match value {
            Some(value) => format!("set the label {key}={value}"),
            None => format!("remove the label {key}"),
        });
        addresses
            .chain(provider_id.iter().map(|id| format!("set the providerID to {id}")))
            .chain(labels)
            .chain(vm.iter().map(|vm| format!("set the annotation {VM_ANNOTATION}={vm}")))
            .chain(place.iter().map(|place| format!("set the annotation {PLACE_ANNOTATION}={place}")))
            .chain(initialise.then(|| format!("remove the taint {UNINITIALIZED_TAINT}")))
            .chain(
                shutdown
                    .map(|add| format!("{} the taint {SHUTDOWN_TAINT}", if add { "add" } else { "remove" })),
            )
            .collect()
    }
}

pub fn plan(view: &NodeView, config: &Config, policy: &Policy) -> Plan {
    if !policy.writes_nodes() {
        return Plan::default();
    }
    let node = &*view.node;
    let mut plan = if policy.syncs_nodes { sync(view, config, policy) } else { Plan::default() };
    plan.edits.shutdown = policy.lifecycle.and_then(|_| shutdown_taint(view));
    // The deletion rule leans on the annotations, so they are kept whatever else is stuck or turned off.
    if let Some(vm) = view.found().filter(|_| node.provider_id.is_some() || plan.edits.initialise) {
        plan.edits.vm = Some(vm.id.clone()).filter(|vm| node.annotated_vm.as_ref() != Some(vm));
        plan.edits.place = Some(vm.place()).filter(|place| is_new_place(place, vm, node));
    }
    plan.edits.labels.retain(|key, value| node.labels.value_of(key) != value.as_deref());
    plan.addresses.take_if(|addresses| *addresses == node.addresses);
    plan
}

/// After a vMotion the new host is unread for a moment, which is not worth a write of its own.
fn is_new_place(place: &Place, vm: &Vm, node: &NodeState) -> bool {
    let is_complete = vm.host_name.is_some() || node.annotated_vm.as_ref() != Some(&vm.id);
    let noted = &node.annotated_place;
    place != noted && (is_complete || place.objects().any(|object| !noted.contains(object)))
}

fn sync(view: &NodeView, config: &Config, policy: &Policy) -> Plan {
    let node = &*view.node;
    match (&node.provider_id, &view.lookup) {
        (Some(ProviderId::Foreign(id)), _) if !node.is_initialised() => stuck(format!(
            "its providerID {id:?} is not vsphere://<BIOS UUID>; if this is a vSphere VM, \
             delete the Node and register it without the kubelet's --provider-id"
        )),
        (_, None) => Plan::default(),
        (_, Some(lookup)) => match lookup.explain(&node.keys()) {
            Ok(vm) if node.is_initialised() => maintain(view, vm, config, policy),
            Ok(vm) => initialise(view, vm, config, policy).unwrap_or_else(stuck),
            Err(_) if node.is_initialised() => Plan::default(),
            Err(why) => stuck(why),
        },
    }
}

fn stuck(why: String) -> Plan {
    let notice = Notice::warning(INITIALIZATION_FAILED, format!("The Node cannot be initialised: {why}"));
    Plan { notices: vec![notice], ..Plan::default() }
}

fn initialise(view: &NodeView, vm: &Vm, config: &Config, policy: &Policy) -> Result<Plan, String> {
    let node = &*view.node;
    let mut plan = address_plan(node, vm, config)?;
    let edits = &mut plan.edits;
    match (&config.zones, &view.zone) {
        (None, _) => {}
        (Some(_), None) => return Ok(Plan::default()),
        (Some(_), Some(Ok(zone))) => edits.label(zone_labels(zone)?),
        (Some(_), Some(Err(why))) => return Err(format!("the zone of {vm} is not known: {why}")),
    }
    let is_free = |key: &str| !labels::is_reserved(key) && !node.labels.has(key);
    edits.label(policy.extra_labels.clone().into_iter().filter(|(key, _)| is_free(key)));
    edits.label(labels::INSTANCE_TYPE.both(&type_of(vm)));
    edits.labels.extend(host_label(vm, policy));
    edits.provider_id =
        BiosUuid::of(&vm.facts).filter(|_| node.provider_id.is_none()).map(BiosUuid::provider_id);
    edits.initialise = true;
    Ok(plan)
}

fn maintain(view: &NodeView, vm: &Vm, config: &Config, policy: &Policy) -> Plan {
    let node = &*view.node;
    // A guest that is rebooting reports nothing, and keeps the addresses that it had.
    let mut plan = address_plan(node, vm, config).unwrap_or_else(|why| {
        let notice = Notice::warning("AddressesNotUpdated", format!("The Node keeps its addresses: {why}"));
        Plan { notices: Vec::from_iter(node.is_ready.then_some(notice)), ..Plan::default() }
    });
    plan.edits
        .label(GA_LABELS.iter().filter_map(|it| Some((it.ga.into(), node.labels.value_of(it.beta)?.into()))));
    if node.provider_id.is_some() {
        plan.edits.labels.extend(host_label(vm, policy));
        keep_zone(view, &mut plan);
    }
    plan
}

/// Volumes and pods were placed by a Node's zone, so labels that exist are never changed.
fn keep_zone(view: &NodeView, plan: &mut Plan) {
    let labelled = [ZONE, REGION].map(|label| label.value_in(&view.node.labels));
    let actual = match &view.zone {
        Some(Ok(zone)) if labelled == [None, None] => {
            return plan.edits.label(zone_labels(zone).unwrap_or_default());
        }
        Some(Ok(zone)) if labelled != [Some(&*zone.zone), Some(&*zone.region)] => zone.to_string(),
        Some(Err(ZoneError::Untagged(_))) if labelled != [None, None] => "no zone".into(),
        _ => return,
    };
    let [zone, region] = labelled.map(Option::unwrap_or_default);
    let message = format!(
        "The Node is labelled zone {zone:?} of region {region:?}, but its VM is now in {actual}. Move the VM back, \
         or have them set anew: drain the Node, remove its four zone and region labels and any under \
         topology.csi.vmware.com, and restart its node plugin"
    );
    plan.notices.push(Notice::warning("ZoneChanged", message));
}

fn zone_labels(zone: &Zone) -> Result<Vec<(String, String)>, String> {
    if !zone.is_fit_for_labels() {
        return Err(format!("{zone} cannot be labels; rename the tags to letters, digits, '-', '_' and '.'"));
    }
    Ok([ZONE.both(&zone.zone), REGION.both(&zone.region)].concat())
}

/// When turned off, the label is removed, since a stale one would mislead the scheduler.
fn host_label(vm: &Vm, policy: &Policy) -> Option<(String, Option<String>)> {
    let value = if policy.labels_hosts { Some(labels::value_for(vm.host_name.as_deref()?)) } else { None };
    Some((HOST_LABEL.into(), value))
}

fn address_plan(node: &NodeState, vm: &Vm, config: &Config) -> Result<Plan, String> {
    let selection = addresses_of(vm, config, node.provided_node_ip.as_deref())?;
    if node.is_initialised()
        && let Some(why) =
            addresses::reason_to_keep(&node.addresses, &selection, &vm.facts.guest, &config.addresses)
    {
        return Err(format!("{vm}: {why}"));
    }
    let Selection { addresses, warnings } = selection;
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
    vm.ensure_running()?;
    let families = config.ip_families(&vm.id.vcenter);
    addresses::select(&vm.facts.guest, &config.addresses, families, node_ip)
        .map_err(|why| format!("{vm}: {why}"))
}

pub fn type_of(vm: &Vm) -> String {
    instance_type(vm.facts.cpus, vm.facts.memory_mib, &vm.facts.guest_id)
}

#[cfg(test)]
mod tests;
