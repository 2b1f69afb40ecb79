//! Finds the controller's pods by their labels.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use super::pod::ControllerPod;
use crate::error::Error;
use crate::k8s::request::with_deadline;

const CHART_LABELS: &str = "app.kubernetes.io/name=vsphere-provider,app.kubernetes.io/component=controller";
/// The deployers of cloud-provider-vsphere have no label in common. Our image runs in their pods too.
const UPSTREAM_LABELS: [&str; 3] = [
    "name in (vsphere-cloud-controller-manager,rancher-vsphere-cpi-cloud-controller-manager)",
    "k8s-app=vsphere-cloud-controller-manager",
    "vsphere-cpi-infra=daemonset",
];
const RELEASE_LABELS: [&str; 2] = ["app.kubernetes.io/instance", "release"];
const UNNAMED_RELEASE: &str = "cloud-provider-vsphere";
/// An evicted pod stays listed long after it was replaced.
const NOT_ENDED: &str = "status.phase!=Failed,status.phase!=Succeeded";

/// Narrows the search to a namespace, and perhaps to one release in it.
#[derive(Clone, Debug)]
pub struct Choice {
    pub namespace: String,
    pub release: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Installation {
    pub namespace: String,
    pub release: String,
    pub has_chart_labels: bool,
    /// Sorted by name.
    pub pods: Vec<ControllerPod>,
    /// During a rollout, this is the pod that shows what the others will become.
    pub newest_pod: ControllerPod,
}

impl Installation {
    /// It is an error if there is none, or more than one.
    pub async fn find(kube: &kube::Client, choice: Option<&Choice>) -> Result<Self, Error> {
        let mut found = labelled(kube, CHART_LABELS, choice).await?;
        if found.is_empty() {
            for labels in UPSTREAM_LABELS {
                let mut more = labelled(kube, labels, choice).await?;
                // One pod can have the labels of two deployers.
                more.retain(|new| found.iter().all(|known| known.to_string() != new.to_string()));
                found.append(&mut more);
            }
        }
        match <[Self; 1]>::try_from(found) {
            Ok([only]) => Ok(only),
            Err(none) if none.is_empty() => Err(Error::Cluster(format!(
                "no pod {} has the labels of vsphere-provider's controller or of cloud-provider-vsphere",
                if choice.is_some() { "that --installation names" } else { "in the cluster" }
            ))),
            Err(several) => Err(Error::Cluster(format!(
                "the cluster has several installations ({}); choose one with --installation",
                Vec::from_iter(several.iter().map(Self::to_string)).join(", ")
            ))),
        }
    }

    /// `None` if there are no pods.
    fn of(
        namespace: String,
        release: String,
        has_chart_labels: bool,
        mut pods: Vec<ControllerPod>,
    ) -> Option<Self> {
        pods.sort_by_key(ControllerPod::name);
        let newest = pods.iter().min_by_key(|pod| {
            let metadata = &pod.object.metadata;
            (metadata.deletion_timestamp.is_some(), Reverse(&metadata.creation_timestamp))
        });
        Some(Self { namespace, release, has_chart_labels, newest_pod: newest?.clone(), pods })
    }
}

impl fmt::Display for Installation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.release)
    }
}

async fn labelled(
    kube: &kube::Client,
    labels: &str,
    choice: Option<&Choice>,
) -> Result<Vec<Installation>, Error> {
    let api = match choice {
        Some(choice) => Api::<Pod>::namespaced(kube.clone(), &choice.namespace),
        None => Api::all(kube.clone()),
    };
    let listed = with_deadline(api.list(&ListParams::default().labels(labels).fields(NOT_ENDED))).await;
    let listed = listed.map_err(|error| {
        let is_too_wide = error.code() == Some(403) && choice.is_none();
        let remedy = if is_too_wide { "; --installation searches a single namespace" } else { "" };
        Error::Cluster(format!("the pods cannot be listed: {error}{remedy}"))
    })?;
    let wanted = choice.and_then(|choice| choice.release.as_deref());
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for pod in listed {
        let release = RELEASE_LABELS.iter().find_map(|label| pod.labels().get(*label));
        let release = release.map_or(UNNAMED_RELEASE, String::as_str).to_owned();
        if wanted.is_none_or(|wanted| wanted == release) {
            let namespace = pod.namespace().unwrap_or_default();
            groups.entry((namespace, release)).or_default().push(ControllerPod::of(pod));
        }
    }
    let installations = groups.into_iter().filter_map(|((namespace, release), pods)| {
        Installation::of(namespace, release, labels == CHART_LABELS, pods)
    });
    Ok(installations.collect())
}
