//! Whether each Node has a VM, and can be initialised from it.

use super::cluster::OUT_OF_REACH;
use super::report::{Outcome, Report, Subject, Topic, count};
use crate::config::Config;
use crate::k8s::nodes::list_nodes;
use crate::node::brake::Sighting;
use crate::node::diagnosis::{Diagnosis, diagnose};
use crate::node::identity::ObjectId;
use crate::node::plan::{Policy, addresses_of};
use crate::node::status::{NodeCounts, NodeStatus, VmState};
use crate::node::view::NodeView;
use crate::services::Services;

/// `is_all_in_sight` says whether every configured datacenter can be searched.
pub async fn check(
    report: &mut Report,
    services: &Services,
    kube: Option<&kube::Client>,
    policy: &Policy,
    is_all_in_sight: bool,
) -> Vec<NodeView> {
    let Some(kube) = kube else {
        report.skip(Topic::Nodes, OUT_OF_REACH);
        return Vec::new();
    };
    let views = match async { services.nodes.inspect(list_nodes(kube).await?).await }.await {
        Ok(views) => views,
        Err(error) => {
            report.fail(Topic::Nodes, format!("{error}; run this as someone who may list them"));
            return Vec::new();
        }
    };
    let counts = NodeCounts::from_iter(views.iter().map(VmState::in_view));
    match counts.found {
        _ if views.is_empty() => report.skip(Topic::Nodes, "the cluster has none yet"),
        0 => {}
        found => {
            report.pass(Topic::Nodes, format!("found the VMs of {found} of {}", count(views.len(), "Node")))
        }
    }
    let config = services.config();
    for view in &views {
        let diagnosis = diagnose(view, &config, policy);
        if let Some((outcome, rest)) = judge(view, &diagnosis, &config, is_all_in_sight) {
            let message = format!("{} {rest}", diagnosis.status.as_str());
            let detail = (outcome != Outcome::Unchecked && !diagnosis.problems.is_empty())
                .then(|| diagnosis.problems.join(". "));
            report.add_about(
                Topic::Nodes,
                outcome,
                &message,
                Subject { name: view.node.name.to_string(), detail },
            );
        }
    }
    if let Some(lifecycle) = policy.lifecycle {
        for cause in lifecycle.heeded(views.iter().filter_map(sighting).collect()).causes() {
            report.add(Topic::Nodes, Outcome::Warning, cause.notice().message);
        }
    }
    views
}

fn sighting(view: &NodeView) -> Option<(Sighting, Option<&ObjectId>)> {
    let has_vms = view.lookup.as_ref().is_some_and(|lookup| !lookup.vms().is_empty());
    let vm = view.found().map(|vm| &vm.id).or(view.node.annotated_vm.as_ref());
    Some((Sighting::of(&view.node, VmState::in_view(view), has_vms)?, vm))
}

/// The text follows the word that `nodes` and the status page have for the Node.
fn judge(
    view: &NodeView,
    diagnosis: &Diagnosis,
    config: &Config,
    is_all_in_sight: bool,
) -> Option<(Outcome, &'static str)> {
    let node = &view.node;
    Some(match diagnosis.status {
        NodeStatus::Initialised if diagnosis.problems.is_empty() => return None,
        NodeStatus::Initialised => (Outcome::Warning, "but in need of attention"),
        NodeStatus::Foreign => {
            (Outcome::Passed, "and left alone, for a providerID that is not vsphere://<BIOS UUID>")
        }
        NodeStatus::Waiting => (Outcome::Warning, "for the controller"),
        NodeStatus::Stuck => (Outcome::Failed, kind_of_stuck(view, config)),
        NodeStatus::NoVm if node.is_initialised() && node.provider_id.is_none() => {
            (Outcome::Warning, "and without a providerID, which is right only outside vSphere")
        }
        NodeStatus::NoVm => (Outcome::Failed, "since no VM matches"),
        NodeStatus::Ambiguous => (Outcome::Failed, "since several VMs match"),
        NodeStatus::Unknown if is_all_in_sight => {
            (Outcome::Failed, "for want of a usable VM; make each one's own visible and readable")
        }
        NodeStatus::Unknown => (Outcome::Unchecked, "while a vCenter or datacenter cannot be searched"),
    })
}

/// Only a few Nodes of a finding are shown, so a rare cause must not share one with a common cause.
fn kind_of_stuck(view: &NodeView, config: &Config) -> &'static str {
    match view.found() {
        Some(vm) if !vm.facts.is_running() => "with the taint, for want of a running VM",
        Some(vm) if addresses_of(vm, config, view.node.provided_node_ip.as_deref()).is_err() => {
            "with the taint, for want of an address"
        }
        _ => "with the taint",
    }
}
