//! How the Nodes' VMs are set up: VMware Tools, `disk.EnableUUID` and the hardware version.

use super::report::{Outcome, Report, Subject, Topic, count};
use super::vcenters::{ConnectedVCenter, with_remedy};
use crate::node::view::NodeView;
use crate::vclib::{Tools, VmSettings};

/// The oldest that VMware supports Kubernetes volumes on.
const OLDEST_HARDWARE: u32 = 15;

pub async fn check(
    report: &mut Report,
    connected: &[ConnectedVCenter],
    views: &[NodeView],
    volume_severity: Option<Outcome>,
) {
    if views.iter().all(|view| view.found().is_none()) {
        return report.skip(Topic::Vms, "no Node's VM is known");
    }
    let (mut flaws, mut flawless) = (Report::default(), 0);
    for ConnectedVCenter { name, api, .. } in connected {
        let found = views.iter().filter_map(|view| Some((&view.node.name, view.found()?)));
        let own = Vec::from_iter(found.filter(|(_, vm)| *vm.id.vcenter == **name));
        let vms = &Vec::from_iter(own.iter().map(|(_, vm)| vm.id.reference.clone()));
        let all = match api.session.call(|client| async move { client.vm_settings(vms).await }).await {
            Ok(all) => all,
            Err(error) => {
                flaws.skip(Topic::Vms, format!("vCenter {name}: {}", with_remedy(&error)));
                continue;
            }
        };
        for (node, vm) in own {
            let findings = match all.get(&vm.id.reference).filter(|_| vm.staleness().is_none()) {
                Some(settings) => judge(settings, vm.facts.is_running(), volume_severity),
                None => vec![(Outcome::Unchecked, "vCenter shows no current settings of the VM".into())],
            };
            flawless += usize::from(findings.is_empty());
            for (outcome, message) in findings {
                flaws.add_about(Topic::Vms, outcome, &message, Subject::named(node));
            }
        }
    }
    if flawless > 0 {
        let for_volumes =
            volume_severity.map(|_| format!(", disk.EnableUUID and vmx-{OLDEST_HARDWARE} or later"));
        let vms = count(flawless, "VM");
        report.pass(Topic::Vms, format!("{vms} with VMware Tools{}", for_volumes.unwrap_or_default()));
    }
    report.absorb(flaws);
}

fn judge(
    settings: &VmSettings,
    is_running: bool,
    volume_severity: Option<Outcome>,
) -> Vec<(Outcome, String)> {
    // A Node that this keeps tainted has failed already, and any other keeps the addresses that it has.
    let tools = match settings.tools {
        _ if !is_running => Some((Outcome::Unchecked, "VMware Tools, because the VM is not running")),
        Tools::Running => None,
        Tools::Stopped => {
            Some((Outcome::Warning, "VMware Tools is not running, so no address is reported; start it"))
        }
        Tools::NotInstalled => Some((
            Outcome::Warning,
            "VMware Tools is not installed, so no address is reported; install open-vm-tools",
        )),
    };
    let mut findings = Vec::from_iter(tools.map(|(outcome, message)| (outcome, message.to_owned())));
    let Some(severity) = volume_severity else { return findings };
    if !settings.shows_disk_uuids {
        let message = "disk.EnableUUID is not set, so the guest cannot find its volumes; power the VM off, and set \
                       it to TRUE in the advanced settings";
        findings.push((severity, message.into()));
    }
    if settings.hardware_version < OLDEST_HARDWARE {
        let message = format!(
            "the hardware is vmx-{}, and VMware supports Kubernetes volumes only from vmx-{OLDEST_HARDWARE} on; \
             upgrade the VM's compatibility",
            settings.hardware_version
        );
        findings.push((Outcome::Warning, message));
    }
    findings
}
