//! What VMware's driver serves and we do not, and what its installation may leave behind.

use k8s_openapi::api::admissionregistration::v1::{ServiceReference, ValidatingWebhookConfiguration};
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use super::facts::{FEATURE_STATES, Switch, known, note};
use crate::check::report::{Outcome, Report, Subject, Topic};
use crate::k8s::{ApiError, with_deadline};
use crate::node::labels::LabelSet;

const WEBHOOK: &str = "validation.csi.vsphere.vmware.com";
const DENSITY_SWITCH: &str = "high-pv-node-density";
const LIMIT_VARIABLE: &str = "MAX_VOLUMES_PER_NODE";
const DEFAULT_LIMIT: &str = "59";

pub async fn check(report: &mut Report, switch: &Switch<'_>) {
    check_windows(report, switch).await;
    check_webhook(report, switch.kube).await;
    check_volume_limit(report, switch).await;
}

async fn check_windows(report: &mut Report, switch: &Switch<'_>) {
    let Some(classes) = switch.classes(report).await else { return };
    let is_ntfs = |name: &str| name.eq_ignore_ascii_case("ntfs");
    let nodes = switch.views.iter().map(|view| &view.node);
    let nodes = nodes.filter(|node| node.labels.value_of("kubernetes.io/os") == Some("windows"));
    let volumes = switch.volumes().filter(|volume| is_ntfs(&volume.fs_type));
    let classes = classes.iter().filter(|class| {
        class
            .parameters
            .iter()
            .flatten()
            .any(|(key, value)| key.to_lowercase().ends_with("fstype") && is_ntfs(value))
    });
    let all = Vec::from_iter(
        (nodes.map(|node| format!("Node {}", node.name)))
            .chain(volumes.map(|volume| format!("PersistentVolume {}", volume.name)))
            .chain(classes.map(|class| format!("StorageClass {}", class.name_any()))),
    );
    if all.is_empty() {
        report.pass(Topic::Switch, "the cluster has no Windows Node and no ntfs volume");
    }
    let message = "this driver serves neither Windows nor ntfs; remove these, or keep VMware's driver";
    all.into_iter()
        .for_each(|name| report.add_about(Topic::Switch, Outcome::Failed, message, Subject::named(name)));
}

async fn check_webhook(report: &mut Report, kube: &kube::Client) {
    let api = Api::<ValidatingWebhookConfiguration>::all(kube.clone());
    let Some(configuration) = known(report, "VMware's webhook", with_deadline(api.get_opt(WEBHOOK)).await)
    else {
        return;
    };
    let Some(configuration) = configuration else {
        return report.pass(Topic::Switch, "VMware's webhook is not installed");
    };
    let remedy = format!("run `kubectl delete validatingwebhookconfiguration {WEBHOOK}`");
    for service in configuration.webhooks.iter().flatten().filter_map(|it| it.client_config.service.as_ref())
    {
        if known(report, "the endpoints of VMware's webhook", has_pods(kube, service).await) == Some(false) {
            let harm = "VMware's webhook has no pods, and so blocks changes to classes, volumes and claims";
            return report.fail(Topic::Switch, format!("{harm}; {remedy}"));
        }
    }
    let harm = "VMware's webhook would block changes to classes, volumes and claims once its pods are gone";
    report.add(Topic::Switch, Outcome::Warning, format!("{harm}; before you stop them, {remedy}"));
}

async fn has_pods(kube: &kube::Client, service: &ServiceReference) -> Result<bool, ApiError> {
    let api = Api::<EndpointSlice>::namespaced(kube.clone(), &service.namespace);
    let own = ListParams::default().labels(&format!("kubernetes.io/service-name={}", service.name));
    let mut endpoints = with_deadline(api.list(&own)).await?.into_iter().flat_map(|slice| slice.endpoints);
    Ok(endpoints.any(|endpoint| endpoint.conditions.and_then(|it| it.ready) != Some(false)))
}

async fn check_volume_limit(report: &mut Report, switch: &Switch<'_>) {
    let states = switch.feature_states(report).await;
    let api = Api::<DaemonSet>::namespaced(switch.kube.clone(), switch.namespace);
    let plugins = known(report, "VMware's DaemonSets", with_deadline(api.list(&ListParams::default())).await);
    let Some((states, plugins)) = states.zip(plugins) else { return };

    let density = states.and_then(|states| states.data?.remove(DENSITY_SWITCH));
    let is_dense = density.is_some_and(|value| value.eq_ignore_ascii_case("true"));
    if is_dense {
        let message = format!(
            "{FEATURE_STATES} turns on {DENSITY_SWITCH}. This driver serves and detaches the disks that a Node has, \
             but attaches no more than {DEFAULT_LIMIT} to one"
        );
        report.add(Topic::Switch, Outcome::Warning, message);
    }
    let limits =
        Vec::from_iter(plugins.iter().filter_map(|plugin| Some((plugin.name_any(), own_limit(plugin)?))));
    if limits.is_empty() && !is_dense {
        report.pass(Topic::Switch, format!("both drivers allow {DEFAULT_LIMIT} volumes on a Node"));
    }
    let message = format!(
        "these DaemonSets set {LIMIT_VARIABLE}, which this driver does not read; to keep the limit, add \
         --max-volumes-per-node to csi.node.extraArgs"
    );
    for (name, limit) in limits {
        note(report, Outcome::Warning, &message, &name, format!("it is {limit}"));
    }
}

/// `None` for the default. A variable without a value takes it from elsewhere.
fn own_limit(plugin: &DaemonSet) -> Option<&str> {
    let containers = &plugin.spec.as_ref()?.template.spec.as_ref()?.containers;
    let variable =
        containers.iter().flat_map(|it| it.env.iter().flatten()).find(|it| it.name == LIMIT_VARIABLE)?;
    Some(variable.value.as_deref().unwrap_or("set by reference")).filter(|limit| *limit != DEFAULT_LIMIT)
}
