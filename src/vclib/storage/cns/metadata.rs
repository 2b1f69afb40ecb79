//! What CNS has on record about a volume's cluster, and about the Kubernetes objects that use it.

use std::collections::BTreeMap;

use crate::vclib::client::Client;
use crate::vclib::storage::volume_id::VolumeId;
use crate::vclib::wire::{Element, MoRef, Result, Xml};

/// The cluster that a volume belongs to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CnsOwner {
    pub cluster_id: String,
    pub distribution: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum EntityKind {
    PersistentVolume,
    Claim,
    Pod,
}

impl EntityKind {
    fn type_name(self) -> &'static str {
        match self {
            Self::PersistentVolume => "PERSISTENT_VOLUME",
            Self::Claim => "PERSISTENT_VOLUME_CLAIM",
            Self::Pod => "POD",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EntityName {
    pub kind: EntityKind,
    pub namespace: Option<String>,
    pub name: String,
}

impl EntityName {
    /// `None` for a kind that we do not know.
    fn read(entity: &Element) -> Option<Self> {
        let kinds = [EntityKind::PersistentVolume, EntityKind::Claim, EntityKind::Pod];
        Some(Self {
            kind: kinds.into_iter().find(|kind| entity.text_of("entityType") == Some(kind.type_name()))?,
            namespace: entity.text_of("namespace").map(str::to_owned),
            name: entity.text_of("entityName")?.to_owned(),
        })
    }
}

/// A Kubernetes object, as vCenter's Container Volumes view shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CnsEntity {
    pub name: EntityName,
    pub cluster_id: String,
    pub labels: BTreeMap<String, String>,
    /// A claim refers to its PersistentVolume, and a pod to its claims.
    pub refers_to: Vec<EntityName>,
}

impl CnsEntity {
    pub(super) fn read(entity: &Element) -> Option<Self> {
        let label =
            |it: &Element| Some((it.text_of("key")?.into(), it.text_of("value").unwrap_or_default().into()));
        Some(Self {
            name: EntityName::read(entity)?,
            cluster_id: entity.text_of("clusterId").unwrap_or_default().to_owned(),
            labels: entity.all("labels").filter_map(label).collect(),
            refers_to: entity.all("referredEntity").filter_map(EntityName::read).collect(),
        })
    }

    fn spec(&self, is_removed: bool) -> Xml {
        let reference = |EntityName { kind, namespace, name }: &EntityName| {
            Xml::new()
                .text("entityType", kind.type_name())
                .text("entityName", name)
                .optional("namespace", namespace.as_ref())
                .text("clusterId", &self.cluster_id)
        };
        let fields = Xml::new()
            .text("entityName", &self.name.name)
            .each(&self.labels, |xml, (key, value)| {
                xml.nest("labels", Xml::new().text("key", key).text("value", value))
            })
            .text("delete", is_removed)
            .text("clusterId", &self.cluster_id)
            .text("entityType", self.name.kind.type_name())
            .optional("namespace", self.name.namespace.as_ref())
            .each(&self.refers_to, |xml, name| xml.nest("referredEntity", reference(name)));
        Xml::new().typed("entityMetadata", "CnsKubernetesEntityMetadata", fields)
    }
}

impl Client {
    /// Changes only the entities named. vCenter refuses two of one kind in a call.
    pub async fn start_metadata_update(
        &self,
        id: &VolumeId,
        owner: &CnsOwner,
        set: &[CnsEntity],
        remove: &[CnsEntity],
    ) -> Result<MoRef> {
        let spec = id.named("volumeId").then(self.metadata(owner, set, remove).await?);
        self.start_cns("CnsUpdateVolumeMetadata", Xml::new().nest("updateSpecs", spec)).await
    }

    pub(super) async fn metadata(
        &self,
        owner: &CnsOwner,
        set: &[CnsEntity],
        remove: &[CnsEntity],
    ) -> Result<Xml> {
        let cluster = Xml::new()
            .text("clusterType", "KUBERNETES")
            .text("clusterId", &owner.cluster_id)
            .text("vSphereUser", self.account().await?.unwrap_or_default())
            .text("clusterFlavor", "VANILLA")
            .optional("clusterDistribution", owner.distribution.as_ref());
        let fields = Xml::new()
            .nest("containerCluster", cluster.clone())
            .each(set, |xml, entity| xml.then(entity.spec(false)))
            .each(remove, |xml, entity| xml.then(entity.spec(true)))
            .nest("containerClusterArray", cluster);
        Ok(Xml::new().nest("metadata", fields))
    }
}
