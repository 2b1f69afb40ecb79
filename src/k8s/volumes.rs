//! Reads PersistentVolumes and VolumeAttachments, and writes our annotations on the former.
//!
//! They are read afresh each time, because they are needed seldom and then decide something.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeSpec};
use k8s_openapi::api::storage::v1::{StorageClass, VolumeAttachment, VolumeAttachmentSource};
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;

use super::request::{answer, get_if_shown, list};
use crate::error::Error;
use crate::node::identity::ObjectId;
use crate::vclib::DiskUuid;
use crate::volume::handle::VolumeHandle;
use crate::volume::index::POLICY_ANNOTATION;
use crate::volume::record::{
    AttachmentRecord, DISK_UUID_KEY, MIGRATION_DRIVER, Move, POLICY_KEY, VolumeRecord,
};

/// On a PersistentVolume. Its value is a [`Move`].
pub(super) const MOVED_ANNOTATION: &str = "vsphere-provider/moved-to";
/// On a PersistentVolume. Its value is a list of `<vCenter>/<VM>`, with commas between them.
const LEFT_ON_ANNOTATION: &str = "vsphere-provider/left-on";
const NODE_ID_ANNOTATION: &str = "csi.alpha.kubernetes.io/node-id";

/// Every inline volume and PersistentVolume whose handle is of a kind that vSphere has.
pub async fn records(kube: &kube::Client) -> Result<Vec<VolumeRecord>, Error> {
    let (volumes, attachments) = tokio::try_join!(list(kube, read_volume), list(kube, read_attachment))?;
    let mut records = Vec::new();
    let mut by_volume: HashMap<String, Vec<AttachmentRecord>> = HashMap::new();
    for (source, attachment) in attachments {
        if let Some(name) = source.persistent_volume_name {
            by_volume.entry(name).or_default().push(attachment);
        } else if let Some(inline) = source.inline_volume_spec.and_then(read_spec) {
            records.push(VolumeRecord { attachments: vec![attachment], ..inline });
        }
    }
    for volume in volumes.into_iter().flatten() {
        let attachments = volume.pv.as_ref().and_then(|name| by_volume.remove(name)).unwrap_or_default();
        records.push(VolumeRecord { attachments, ..volume });
    }
    Ok(records)
}

/// Those of the PersistentVolume's class. There are none unless it names this volume, and the account may read both.
pub async fn class_parameters(
    kube: &kube::Client,
    pv: &str,
    volume: &VolumeHandle,
) -> Result<BTreeMap<String, String>, Error> {
    let spec = get_if_shown::<PersistentVolume>(kube, pv).await?.and_then(|pv| pv.spec);
    let spec = spec.filter(|spec| read_spec(spec.clone()).is_some_and(|it| it.handle.is_spelt_like(volume)));
    let Some(class) = spec.and_then(|spec| spec.storage_class_name).filter(|name| !name.is_empty()) else {
        return Ok(BTreeMap::new());
    };
    Ok(get_if_shown::<StorageClass>(kube, &class)
        .await?
        .and_then(|class| class.parameters)
        .unwrap_or_default())
}

/// Notes on a PersistentVolume where its disk is now.
pub async fn note_move(kube: &kube::Client, pv: &str, moved_to: &Move) -> Result<(), Error> {
    annotate(kube, pv, MOVED_ANNOTATION, Some(moved_to.to_string())).await
}

/// A PersistentVolume's attributes cannot be edited, so a policy that replaces the one in them is noted beside them.
pub async fn note_policy(kube: &kube::Client, pv: &str, policy: &str) -> Result<(), Error> {
    annotate(kube, pv, POLICY_ANNOTATION, Some(policy.into())).await
}

/// Notes on a PersistentVolume which VMs its disk must still be taken off.
pub async fn note_left_on(kube: &kube::Client, pv: &str, vms: &[ObjectId]) -> Result<(), Error> {
    let value = Vec::from_iter(vms.iter().map(ObjectId::to_string)).join(",");
    annotate(kube, pv, LEFT_ON_ANNOTATION, Some(value).filter(|value| !value.is_empty())).await
}

async fn annotate(kube: &kube::Client, pv: &str, key: &str, value: Option<String>) -> Result<(), Error> {
    let patch = Patch::Merge(json!({"metadata": {"annotations": {key: value}}}));
    let api = Api::<PersistentVolume>::all(kube.clone());
    answer("PersistentVolumes", api.patch(pv, &PatchParams::default(), &patch)).await.map(drop)
}

pub(super) fn read_volume(volume: PersistentVolume) -> Option<VolumeRecord> {
    let pv = Some(volume.name_any());
    let moved_to = volume.annotations().get(MOVED_ANNOTATION).and_then(|text| Move::parse(text));
    let left_on = volume.annotations().get(LEFT_ON_ANNOTATION).into_iter().flat_map(|text| text.split(','));
    let left_on = left_on.filter_map(ObjectId::parse_vm).collect();
    let claim = claim_of(&volume);
    let changed_policy = volume.annotations().get(POLICY_ANNOTATION).cloned();
    let (created_at, record) = (volume.creation_timestamp().map(|time| time.0), read_spec(volume.spec?)?);
    let policy = changed_policy.or(record.policy.clone());
    Some(VolumeRecord { pv, claim, created_at, policy, moved_to, left_on, ..record })
}

/// A PV that was made for a claim belongs to it even before it turns Bound.
fn claim_of(volume: &PersistentVolume) -> Option<String> {
    let claim = volume.spec.as_ref()?.claim_ref.as_ref()?;
    let phase = volume.status.as_ref().and_then(|status| status.phase.as_deref());
    let name = format!("{}/{}", claim.namespace.as_deref().unwrap_or_default(), claim.name.as_deref()?);
    Some(name).filter(|_| !matches!(phase, Some("Released" | "Failed")))
}

pub(super) fn read_spec(spec: PersistentVolumeSpec) -> Option<VolumeRecord> {
    let (driver, volume_id, policy) = match (spec.csi, spec.vsphere_volume) {
        (Some(csi), _) => {
            let policy = csi.volume_attributes.and_then(|mut context| context.remove(POLICY_KEY));
            (csi.driver, csi.volume_handle, policy)
        }
        (None, Some(in_tree)) => {
            (MIGRATION_DRIVER.to_owned(), in_tree.volume_path, in_tree.storage_policy_name)
        }
        (None, None) => return None,
    };
    let handle = VolumeHandle::parse(&volume_id).ok()?;
    Some(VolumeRecord {
        policy: policy.filter(|name| !name.is_empty()),
        ..VolumeRecord::new(driver, volume_id, handle)
    })
}

fn read_attachment(attachment: VolumeAttachment) -> (VolumeAttachmentSource, AttachmentRecord) {
    let context = attachment.status.as_ref().and_then(|status| status.attachment_metadata.as_ref());
    let record = AttachmentRecord {
        node: attachment.spec.node_name.clone(),
        node_id: attachment.annotations().get(NODE_ID_ANNOTATION).cloned(),
        disk_uuid: context.and_then(|context| DiskUuid::parse(context.get(DISK_UUID_KEY)?)),
        is_attached: attachment.status.as_ref().is_some_and(|status| status.attached),
    };
    (attachment.spec.source, record)
}
