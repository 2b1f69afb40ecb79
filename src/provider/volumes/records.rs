//! What Kubernetes has on record about volumes. It is read afresh, since it is needed seldom and then
//! decides something.

use std::collections::HashMap;
use std::convert::identity;

use k8s_openapi::api::core::v1::{Node, PersistentVolume, PersistentVolumeSpec};
use k8s_openapi::api::storage::v1::VolumeAttachment;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;

use crate::provider::listing::{answer, list};
use crate::provider::{Error, Provider};
use crate::vclib::DiskUuid;
use crate::volume::identity::Identity;
use crate::volume::path::DiskPath;

/// The driver that Kubernetes hands `vsphereVolume` PVs to.
pub const MIGRATION_DRIVER: &str = "csi.vsphere.vmware.com";
/// The key, in a publish context, under which the node plugin and VMware's driver expect the disk's UUID.
pub const DISK_UUID_KEY: &str = "diskUUID";
/// On a PV: `<disk UUID> <path>`. This is a stored format.
const MOVED_ANNOTATION: &str = "vsphere-provider/moved-to";
const NODE_ID_ANNOTATION: &str = "csi.alpha.kubernetes.io/node-id";

/// A PV or an inline volume whose handle is a VMDK path.
#[derive(Clone)]
pub struct Record {
    /// `None` for an inline volume.
    pub pv: Option<String>,
    pub driver: String,
    /// Exactly as Kubernetes spells it.
    pub handle: String,
    pub path: DiskPath,
    pub moved_to: Option<(DiskUuid, DiskPath)>,
    pub ties: Vec<Tie>,
}

/// A VolumeAttachment.
#[derive(Clone)]
pub struct Tie {
    pub node: String,
    pub node_id: Option<String>,
    pub disk_uuid: Option<DiskUuid>,
}

impl Record {
    fn new(pv: Option<String>, spec: PersistentVolumeSpec) -> Option<Self> {
        let (driver, handle) = match (spec.csi, spec.vsphere_volume) {
            (Some(csi), _) => (csi.driver, csi.volume_handle),
            (None, old) => (MIGRATION_DRIVER.to_owned(), old?.volume_path),
        };
        Some(Self {
            pv,
            driver,
            path: DiskPath::parse(&handle).ok()?,
            handle,
            moved_to: None,
            ties: Vec::new(),
        })
    }

    pub fn is_about(&self, volume: &Identity) -> bool {
        volume.is_at(&self.handle)
    }

    pub fn disk_uuid(&self) -> Option<DiskUuid> {
        self.ties.iter().find_map(|tie| tie.disk_uuid.clone()).or_else(|| Some(self.moved_to.clone()?.0))
    }

    /// Whether a file may be this volume's. Folders have two spellings, so only its name is compared.
    pub fn may_own(&self, file: &DiskPath) -> bool {
        let moved = self.moved_to.iter().map(|(_, path)| path);
        moved.chain([&self.path]).any(|own| own.file_name() == file.file_name())
    }
}

impl Provider {
    /// Empty without a cluster.
    pub(super) async fn records(&self) -> Result<Vec<Record>, Error> {
        let Some(kube) = &self.kube else { return Ok(Vec::new()) };
        let (volumes, attachments) = tokio::try_join!(
            list(kube, identity::<PersistentVolume>),
            list(kube, identity::<VolumeAttachment>)
        )?;
        let (mut ties, mut records) = (HashMap::<String, Vec<Tie>>::new(), Vec::new());
        for attachment in attachments {
            let context = attachment.status.as_ref().and_then(|status| status.attachment_metadata.as_ref());
            let tie = Tie {
                node: attachment.spec.node_name.clone(),
                node_id: attachment.annotations().get(NODE_ID_ANNOTATION).cloned(),
                disk_uuid: context.and_then(|context| DiskUuid::parse(context.get(DISK_UUID_KEY)?)),
            };
            let source = attachment.spec.source;
            match (
                source.persistent_volume_name,
                source.inline_volume_spec.and_then(|spec| Record::new(None, spec)),
            ) {
                (Some(pv), _) => ties.entry(pv).or_default().push(tie),
                (None, inline) => records.extend(inline.map(|record| Record { ties: vec![tie], ..record })),
            }
        }
        records.extend(volumes.into_iter().filter_map(|pv| {
            let moved = pv.annotations().get(MOVED_ANNOTATION).and_then(|text| text.split_once(' '));
            let moved_to =
                moved.and_then(|(uuid, path)| DiskUuid::parse(uuid).zip(DiskPath::parse(path).ok()));
            let ties = ties.remove(&pv.name_any()).unwrap_or_default();
            Some(Record { moved_to, ties, ..Record::new(Some(pv.name_any()), pv.spec?)? })
        }));
        Ok(records)
    }

    /// Notes on the volume's PVs where its disk is now. Returns whether it has any.
    pub(super) async fn record_move(
        &self,
        volume: &Identity,
        uuid: &DiskUuid,
        file: &str,
    ) -> Result<bool, Error> {
        let records = self.records().await?;
        let names = Vec::from_iter(
            records.into_iter().filter(|record| record.is_about(volume)).filter_map(|it| it.pv),
        );
        let patch = Patch::Merge(
            json!({"metadata": {"annotations": {MOVED_ANNOTATION: format!("{} {file}", uuid.as_str())}}}),
        );
        for (kube, name) in self.kube.iter().cycle().zip(&names) {
            let api = Api::<PersistentVolume>::all(kube.clone());
            answer("PersistentVolumes", api.patch(name, &PatchParams::default(), &patch)).await?;
        }
        Ok(!names.is_empty())
    }

    /// Whether anything in Kubernetes still expects the volume on that Node.
    pub(super) async fn is_expected_on(&self, node: &str, volume: &DiskPath) -> Result<bool, Error> {
        let Some(kube) = &self.kube else { return Ok(true) };
        let is_tied =
            |record: &Record| record.may_own(volume) && record.ties.iter().any(|tie| tie.node == node);
        let is_tied = self.records().await?.iter().any(is_tied);
        let status =
            answer("Nodes", Api::<Node>::all(kube.clone()).get(node)).await?.status.unwrap_or_default();
        let stem = volume.file_name().trim_end_matches(".vmdk");
        Ok(is_tied || status.volumes_in_use.iter().flatten().any(|name| name.contains(stem)))
    }
}
