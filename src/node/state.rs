//! The little that we keep of a Node object.

use std::sync::Arc;
use std::time::SystemTime;

use k8s_openapi::api::core::v1::{NodeAddress, Taint};

use super::identity::{BiosUuid, Key, ObjectId, ProviderId};
use super::labels::NodeLabels;
use super::place::Place;

pub const UNINITIALIZED_TAINT: &str = "node.cloudprovider.kubernetes.io/uninitialized";
pub const SHUTDOWN_TAINT: &str = "node.cloudprovider.kubernetes.io/shutdown";
/// With this, an administrator tells Kubernetes that the machine is down and its volumes may go elsewhere.
pub const OUT_OF_SERVICE_TAINT: &str = "node.kubernetes.io/out-of-service";
pub const VM_ANNOTATION: &str = "vsphere-provider/vm";
pub const PLACE_ANNOTATION: &str = "vsphere-provider/vm-place";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeState {
    pub name: Arc<str>,
    pub uid: String,
    pub resource_version: String,
    pub created: Option<SystemTime>,
    pub labels: NodeLabels,
    pub taints: Vec<Taint>,
    pub provider_id: Option<ProviderId>,
    pub system_uuid: Option<BiosUuid>,
    /// From our annotation, which a kubelet can write too.
    pub annotated_vm: Option<ObjectId>,
    /// Where that VM was, in the same vCenter.
    pub annotated_place: Place,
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
