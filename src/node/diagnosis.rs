//! Puts into words how a Node stands, from the plan and the verdict that the controller would act on.

use tokio::time::Instant;

use super::addresses::{self, Fate};
use super::brake::Brake;
use super::identity::{BiosUuid, Key};
use super::lifecycle::{Verdict, verdict};
use super::matching::{Lookup, Vm};
use super::plan::{Policy, plan};
use super::state::NodeState;
use super::status::NodeStatus;
use super::view::{Absence, NodeView};
use crate::config::Config;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnosis {
    pub status: NodeStatus,
    /// Each with its remedy, the gravest first.
    pub problems: Vec<String>,
    /// What the controller would write.
    pub changes: Vec<String>,
}

pub fn diagnose(view: &NodeView, config: &Config, policy: &Policy) -> Diagnosis {
    let (node, plan) = (&view.node, plan(view, config, policy));
    let status = NodeStatus::of(view, !plan.edits.initialise);
    let mut problems = Vec::from_iter(plan.notices.iter().map(|notice| notice.message.clone()));
    if !policy.syncs_nodes && !node.is_initialised() {
        problems.push("The Node cannot be initialised: --controllers leaves out cloud-node; add it".into());
    }
    if status == NodeStatus::Waiting {
        let remedy = "start the controller, or read its log if it runs";
        problems.push(format!("The Node is still tainted, though nothing is in the way; {remedy}"));
    }
    if node.is_initialised() {
        problems.extend(unannounced(view, problems.is_empty()));
    }
    problems.extend(deletion_outlook(view, policy));
    Diagnosis { status, problems, changes: plan.describe() }
}

/// What is wrong with an initialised Node without the controller raising an event for it.
fn unannounced(view: &NodeView, has_no_notice: bool) -> Vec<String> {
    let vm = match view.lookup.as_ref().map(|lookup| lookup.explain(&view.node.keys())) {
        None => return Vec::new(),
        Some(Err(why)) => return vec![why],
        Some(Ok(vm)) => vm,
    };
    let power = vm.ensure_running().err();
    let zone = view.zone.iter().filter_map(|zone| zone.as_ref().err());
    let unmanaged = view.node.provider_id.is_none().then(|| {
        "The Node has neither a providerID nor the taint, so it is never initialised; start its kubelet with \
         --cloud-provider=external, and delete the Node so that it registers again"
            .to_owned()
    });
    let zone = zone.map(|why| format!("the zone of {vm} is not known: {why}"));
    unmanaged.into_iter().chain(power.filter(|_| has_no_notice)).chain(zone).collect()
}

/// One look cannot see the grace period pass, so this is the verdict on an absence that begins now.
fn deletion_outlook(view: &NodeView, policy: &Policy) -> Option<String> {
    let now = Instant::now();
    let absent = NodeView { absence: Some(Absence { since: now, proven_at: None }), ..view.clone() };
    let policy = policy.lifecycle.filter(|_| view.lookup == Some(Lookup::Absent))?;
    match verdict(&absent, &policy, &Brake::Off, now) {
        Verdict::Keep(notice) => notice.map(|notice| notice.message),
        Verdict::Wait(_) | Verdict::Prove | Verdict::Delete => Some(format!(
            "The controller deletes the Node once this has held for {}, unless its brake is on",
            humantime::format_duration(policy.deletion_grace)
        )),
    }
}

/// What the search for the Node's VM tried, and how each try ended.
pub fn match_steps(view: &NodeView) -> Vec<String> {
    let (node, keys) = (&view.node, view.node.keys());
    let step = |key: &Key, outcome: &str| format!("by {}, {key}: {outcome}", source_of(key, node));
    let miss = |key: &Key| step(key, "no VM in any configured datacenter");
    match &view.lookup {
        None => vec!["its providerID is not vsphere://<BIOS UUID>, so vCenter is not asked".into()],
        Some(Lookup::Absent) => keys.iter().map(miss).collect(),
        Some(lookup) => {
            // A later key is tried only after a clean miss, so the first that fits any VM was the last.
            let fits = |key: &Key| lookup.vms().iter().any(|vm| key.describes(&vm.facts));
            let (missed, rest) = keys.split_at(keys.iter().position(fits).unwrap_or_default());
            let last = rest.first().map(|key| match lookup {
                Lookup::Found(vm) => step(key, &hit(key, vm, node)),
                Lookup::Ambiguous(vms) => step(key, &format!("{} VMs match equally", vms.len())),
                Lookup::Absent | Lookup::Unknown(_) => step(key, "there is no telling"),
            });
            missed.iter().map(miss).chain(last).collect()
        }
    }
}

fn source_of(key: &Key, node: &NodeState) -> &'static str {
    match key {
        Key::Uuid(_) if node.provider_id.is_some() => "its providerID",
        Key::Uuid(_) => "its systemUUID",
        Key::HostName(_) | Key::Address(_) => "its name",
    }
}

fn hit(key: &Key, vm: &Vm, node: &NodeState) -> String {
    let is_swapped = matches!(key, Key::Uuid(uuid) if Some(*uuid) != BiosUuid::of(&vm.facts));
    let order = if is_swapped { ", in the other byte order" } else { "" };
    let memory = if node.annotated_vm.as_ref() == Some(&vm.id) { ", as its annotation says" } else { "" };
    format!("{vm} has it{order}{memory}")
}

/// Empty unless the Node's VM runs: the last report of a guest that has stopped is not used.
pub fn address_fates(view: &NodeView, config: &Config) -> Vec<Fate> {
    let Some(vm) = view.found().filter(|vm| vm.facts.is_running()) else { return Vec::new() };
    let (families, node_ip) = (config.ip_families(&vm.id.vcenter), view.node.provided_node_ip.as_deref());
    addresses::explain(&vm.facts.guest, &config.addresses, families, node_ip)
}
