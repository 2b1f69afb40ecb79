//! Reads what Kubernetes has to say about one volume.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Event, PersistentVolume, PersistentVolumeClaim};
use k8s_openapi::api::storage::v1::VolumeAttachment;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use super::claims::{self, ClaimName};
use super::request::{answer, list};
use crate::error::Error;
use crate::volume::story::{AttachmentSummary, ClaimSummary, ClusterSide, PvSummary};

/// Of each object's warnings, only the latest are told.
const EVENTS_AN_OBJECT: usize = 3;

pub async fn read(kube: &kube::Client, pvs: &[String], claims: &[ClaimName]) -> Result<ClusterSide, Error> {
    let (mut side, mut pods) = (ClusterSide::default(), claims::pods(kube).await?);
    for pv in pvs {
        side.persistent_volumes.push(summarise_volume(claims::persistent_volume(kube, pv).await?));
        side.events.extend(warnings(kube, "PersistentVolume", "", pv).await?);
    }
    for claim in claims {
        side.claims.extend(claim.get(kube).await?.map(|found| summarise_claim(claim, found)));
        side.events.extend(warnings(kube, "PersistentVolumeClaim", &claim.namespace, &claim.name).await?);
        for pod in pods.remove(&claim.to_string()).unwrap_or_default() {
            if let Some((namespace, name)) = pod.name.split_once('/').filter(|_| pod.phase == "Pending") {
                side.events.extend(warnings(kube, "Pod", namespace, name).await?);
            }
            side.pods.push(pod);
        }
    }
    let own = |it: VolumeAttachment| {
        pvs.contains(it.spec.source.persistent_volume_name.as_ref()?).then(|| summarise_attachment(it))
    };
    side.attachments = list(kube, own).await?.into_iter().flatten().collect();
    Ok(side)
}

fn storage_in(resources: Option<BTreeMap<String, Quantity>>) -> String {
    resources.and_then(|mut resources| resources.remove("storage")).unwrap_or_default().0
}

fn summarise_volume(volume: PersistentVolume) -> PvSummary {
    let (name, created_at) = (volume.name_any(), volume.creation_timestamp().map(|time| time.0));
    let spec = volume.spec.unwrap_or_default();
    PvSummary {
        name,
        phase: volume.status.and_then(|status| status.phase).unwrap_or_default(),
        capacity: storage_in(spec.capacity),
        class: spec.storage_class_name.filter(|class| !class.is_empty()),
        reclaim_policy: spec.persistent_volume_reclaim_policy.unwrap_or_default(),
        created_at,
    }
}

fn summarise_claim(name: &ClaimName, claim: PersistentVolumeClaim) -> ClaimSummary {
    ClaimSummary {
        name: name.to_string(),
        phase: claim.status.and_then(|status| status.phase).unwrap_or_default(),
        requested: storage_in(claim.spec.and_then(|spec| spec.resources?.requests)),
    }
}

fn summarise_attachment(attachment: VolumeAttachment) -> AttachmentSummary {
    let status = attachment.status.unwrap_or_default();
    AttachmentSummary {
        node: attachment.spec.node_name,
        is_attached: status.attached,
        is_being_deleted: attachment.metadata.deletion_timestamp.is_some(),
        error: status.detach_error.or(status.attach_error).and_then(|error| error.message),
    }
}

async fn warnings(
    kube: &kube::Client,
    kind: &str,
    namespace: &str,
    name: &str,
) -> Result<Vec<String>, Error> {
    let fields = format!(
        "type=Warning,involvedObject.kind={kind},involvedObject.namespace={namespace},involvedObject.name={name}"
    );
    let mut events =
        answer("Events", Api::<Event>::all(kube.clone()).list(&ListParams::default().fields(&fields)))
            .await?
            .items;
    events.sort_by_key(|event| std::cmp::Reverse(event.last_timestamp.clone()));
    let tell = |event: Event| {
        format!("{kind} {name}: {}: {}", event.reason.unwrap_or_default(), event.message.unwrap_or_default())
    };
    Ok(events.into_iter().take(EVENTS_AN_OBJECT).map(tell).collect())
}
