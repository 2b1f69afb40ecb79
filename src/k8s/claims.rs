//! Claims, and the ways from them to their volumes and their pods. Only commands come here.

use std::collections::HashMap;
use std::fmt;

use k8s_openapi::api::core::v1::{Node, PersistentVolume, PersistentVolumeClaim, Pod};
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;

use super::request::{answer, list};
use super::volumes::read_volume;
use crate::error::Error;
use crate::volume::handle::VolumeHandle;
use crate::volume::story::PodSummary;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClaimName {
    pub namespace: String,
    pub name: String,
}

impl ClaimName {
    pub fn parse(text: &str) -> Option<Self> {
        text.split_once('/').map(|(namespace, name)| Self { namespace: namespace.into(), name: name.into() })
    }

    fn api(&self, kube: &kube::Client) -> Api<PersistentVolumeClaim> {
        Api::namespaced(kube.clone(), &self.namespace)
    }

    pub async fn get(&self, kube: &kube::Client) -> Result<Option<PersistentVolumeClaim>, Error> {
        answer("PersistentVolumeClaims", self.api(kube).get_opt(&self.name)).await
    }

    /// The name of its PersistentVolume, or `None` while it has none.
    pub async fn volume(&self, kube: &kube::Client) -> Result<Option<String>, Error> {
        let claim =
            self.get(kube).await?.ok_or_else(|| Error::NotFound(format!("there is no claim {self}")))?;
        Ok(claim.spec.and_then(|spec| spec.volume_name).filter(|name| !name.is_empty()))
    }

    /// Kubernetes then grows the filesystem, and records the size. It refuses unless the class allows expansion.
    pub async fn request_size(&self, kube: &kube::Client, bytes: u64, is_dry_run: bool) -> Result<(), Error> {
        let patch = Patch::Merge(
            json!({"spec": {"resources": {"requests": {"storage": format!("{}Mi", bytes >> 20)}}}}),
        );
        let options = PatchParams { dry_run: is_dry_run, ..PatchParams::default() };
        answer(&format!("the claim {self}"), self.api(kube).patch(&self.name, &options, &patch))
            .await
            .map(drop)
    }
}

impl fmt::Display for ClaimName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

pub async fn persistent_volume(kube: &kube::Client, name: &str) -> Result<PersistentVolume, Error> {
    let found = answer("PersistentVolumes", Api::all(kube.clone()).get_opt(name)).await?;
    found.ok_or_else(|| Error::NotFound(format!("there is no PersistentVolume {name}")))
}

pub async fn require_node(kube: &kube::Client, name: &str) -> Result<(), Error> {
    let found = answer("Nodes", Api::<Node>::all(kube.clone()).get_metadata_opt(name)).await?;
    found.map(drop).ok_or_else(|| Error::NotFound(format!("there is no Node {name}")))
}

pub async fn handle_of(kube: &kube::Client, pv: &str) -> Result<VolumeHandle, Error> {
    let record = read_volume(persistent_volume(kube, pv).await?);
    record
        .map(|it| it.handle)
        .ok_or_else(|| Error::Invalid(format!("PersistentVolume {pv} is not on vSphere")))
}

/// Each claim as `namespace/name`, by the name that the provisioner gives its volume.
pub async fn by_volume_name(kube: &kube::Client) -> Result<HashMap<String, String>, Error> {
    let read = |claim: PersistentVolumeClaim| {
        (format!("pvc-{}", claim.uid().unwrap_or_default()), full_name(&claim))
    };
    Ok(list(kube, read).await?.into_iter().collect())
}

/// The pods that have not ended, by each claim that they use, as `namespace/name`.
pub async fn pods(kube: &kube::Client) -> Result<HashMap<String, Vec<PodSummary>>, Error> {
    let mut by_claim: HashMap<String, Vec<PodSummary>> = HashMap::new();
    for (claim, pod) in list(kube, uses).await?.into_iter().flatten() {
        by_claim.entry(claim).or_default().push(pod);
    }
    Ok(by_claim)
}

fn uses(pod: Pod) -> Vec<(String, PodSummary)> {
    let (namespace, name, full_name) = (pod.namespace().unwrap_or_default(), pod.name_any(), full_name(&pod));
    let (spec, phase) =
        (pod.spec.unwrap_or_default(), pod.status.and_then(|it| it.phase).unwrap_or_default());
    if matches!(&*phase, "Succeeded" | "Failed") {
        return Vec::new();
    }
    let summary = PodSummary { name: full_name, phase, node: spec.node_name };
    // Kubernetes names the claim of an ephemeral volume after the pod.
    let claims = spec.volumes.into_iter().flatten().filter_map(|volume| match volume.ephemeral {
        Some(_) => Some(format!("{name}-{}", volume.name)),
        None => Some(volume.persistent_volume_claim?.claim_name),
    });
    claims.map(|claim| (format!("{namespace}/{claim}"), summary.clone())).collect()
}

fn full_name(object: &impl ResourceExt) -> String {
    format!("{}/{}", object.namespace().unwrap_or_default(), object.name_any())
}
