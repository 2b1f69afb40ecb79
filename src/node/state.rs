//! The little that we keep of a Node object.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use k8s_openapi::api::core::v1::{Node, NodeAddress, Taint};

use super::identity::{BiosUuid, Key, ObjectId, ProviderId};

pub const UNINITIALIZED_TAINT: &str = "node.cloudprovider.kubernetes.io/uninitialized";
pub const SHUTDOWN_TAINT: &str = "node.cloudprovider.kubernetes.io/shutdown";
pub const VM_ANNOTATION: &str = "vsphere-provider/vm";
const NODE_IP_ANNOTATION: &str = "alpha.kubernetes.io/provided-node-ip";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeState {
    pub name: Arc<str>,
    pub uid: String,
    pub resource_version: String,
    pub created: Option<SystemTime>,
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
    pub provider_id: Option<ProviderId>,
    pub system_uuid: Option<BiosUuid>,
    /// From our annotation, which a kubelet can write too.
    pub annotated_vm: Option<ObjectId>,
    pub provided_node_ip: Option<String>,
    pub is_ready: bool,
    /// Deleted, and held back by a finalizer.
    pub is_deleting: bool,
    pub addresses: Vec<NodeAddress>,
}

impl NodeState {
    pub fn has_taint(&self, key: &str) -> bool {
        self.taints.iter().any(|taint| taint.key == key)
    }

    pub fn is_initialised(&self) -> bool {
        !self.has_taint(UNINITIALIZED_TAINT)
    }

    /// What its VM is searched by, best first. Empty for another provider's Node.
    pub fn keys(&self) -> Vec<Key> {
        match &self.provider_id {
            Some(provider_id) => Vec::from_iter(provider_id.uuid().map(Key::Uuid)),
            None => self.system_uuid.map(Key::Uuid).into_iter().chain(Key::for_name(&self.name)).collect(),
        }
    }

    /// False for the status posts of a kubelet, which change nothing that we keep.
    pub fn differs_from(&self, other: &Self) -> bool {
        *self != Self { resource_version: self.resource_version.clone(), ..other.clone() }
    }

    /// Whether this is an earlier version of the same object.
    pub fn is_older_than(&self, other: &Self) -> bool {
        let number = |node: &Self| node.resource_version.parse::<u64>().ok();
        self.uid == other.uid && number(self).zip(number(other)).is_some_and(|(own, other)| own < other)
    }
}

impl From<Node> for NodeState {
    fn from(node: Node) -> Self {
        let (metadata, spec, status) =
            (node.metadata, node.spec.unwrap_or_default(), node.status.unwrap_or_default());
        let mut annotations = metadata.annotations.unwrap_or_default();
        Self {
            name: metadata.name.unwrap_or_default().into(),
            uid: metadata.uid.unwrap_or_default(),
            resource_version: metadata.resource_version.unwrap_or_default(),
            created: metadata.creation_timestamp.map(|time| time.0.into()),
            is_deleting: metadata.deletion_timestamp.is_some(),
            labels: metadata.labels.unwrap_or_default(),
            taints: spec.taints.unwrap_or_default(),
            provider_id: spec.provider_id.filter(|id| !id.is_empty()).as_deref().map(ProviderId::parse),
            system_uuid: status.node_info.and_then(|info| BiosUuid::parse(&info.system_uuid)),
            annotated_vm: annotations.get(VM_ANNOTATION).and_then(|text| ObjectId::parse_vm(text)),
            provided_node_ip: annotations.remove(NODE_IP_ANNOTATION),
            is_ready: status.conditions.iter().flatten().any(|it| it.type_ == "Ready" && it.status == "True"),
            addresses: status.addresses.unwrap_or_default(),
        }
    }
}
