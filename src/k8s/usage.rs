//! Watches PersistentVolumes, claims and running pods, and keeps the few fields that vCenter shows.
//!
//! Most of a pod's JSON is skipped unparsed, and a pod without claims is not kept at all.

use std::convert::Infallible;

use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim, PersistentVolumeSpec, Pod};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::sync::watch;

use super::slim_watch::{Slim, SlimWatch};
use super::volumes::read_spec;
use crate::volume::usage::{ClaimFacts, PodFacts, PvFacts, Usage};

const LOSS: &str = "vCenter's Container Volumes view does not follow";

/// Keeps `usage` current for as long as it is polled. Its receivers wake only when something that is kept changes.
pub async fn follow(kube: &kube::Client, usage: &watch::Sender<Usage>) -> Infallible {
    let running_pods = SlimWatch::new(read_pod, LOSS).with_fields("status.phase=Running");
    tokio::select! {
        never = SlimWatch::new(read_volume, LOSS).follow(kube, usage, |usage| &mut usage.volumes) => never,
        never = SlimWatch::new(read_claim, LOSS).follow(kube, usage, |usage| &mut usage.claims) => never,
        never = running_pods.follow(kube, usage, |usage| &mut usage.pods) => never,
    }
}

fn read_volume(volume: Slim<PersistentVolume, PersistentVolumeSpec>) -> Option<PvFacts> {
    let is_released = volume.is_released();
    let (metadata, mut spec) = (volume.metadata, volume.spec?);
    let claim = spec.claim_ref.take().filter(|_| !is_released);
    let record = read_spec(spec)?;
    Some(PvFacts {
        driver: record.driver,
        handle: record.handle,
        labels: metadata.labels.unwrap_or_default(),
        claim: claim.and_then(|claim| claim.namespace.zip(claim.name)),
        is_retired: is_released || metadata.deletion_timestamp.is_some(),
    })
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClaimSpec {
    volume_name: Option<String>,
}

fn read_claim(claim: Slim<PersistentVolumeClaim, ClaimSpec>) -> Option<ClaimFacts> {
    Some(ClaimFacts { labels: claim.metadata.labels.unwrap_or_default(), volume: claim.spec?.volume_name })
}

#[derive(Clone, Debug, Deserialize)]
struct PodSpec {
    volumes: Option<Vec<PodVolume>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PodVolume {
    name: String,
    persistent_volume_claim: Option<ClaimSource>,
    ephemeral: Option<IgnoredAny>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClaimSource {
    claim_name: String,
}

fn read_pod(pod: Slim<Pod, PodSpec>) -> Option<PodFacts> {
    let name = pod.metadata.name?;
    let claim = |volume: PodVolume| match volume.ephemeral {
        // Kubernetes names the claim of an ephemeral volume after the pod.
        Some(_) => Some(format!("{name}-{}", volume.name)),
        None => Some(volume.persistent_volume_claim?.claim_name),
    };
    let mut claims = Vec::from_iter(pod.spec?.volumes?.into_iter().filter_map(claim));
    claims.sort();
    claims.dedup();
    (!claims.is_empty()).then_some(PodFacts { claims })
}
