//! Nodes as a kubelet would register them.

use k8s_openapi::api::core::v1::{Node, NodeAddress, NodeCondition, NodeSpec, NodeStatus, Taint};
use kube::ResourceExt;
use serde_json::json;

use super::{UNINITIALIZED_TAINT, manifest};
use crate::vcenter::Vm;

/// A Node to register: Ready and tainted as uninitialised, unless told otherwise.
#[derive(Debug, Clone)]
pub struct TestNode(pub(super) Node);

impl TestNode {
    /// A Node with no `systemUUID`.
    pub fn named(name: &str) -> Self {
        Self(manifest(json!({
            "metadata": { "name": name },
            "spec": { "taints": [{ "key": UNINITIALIZED_TAINT, "value": "true", "effect": "NoSchedule" }] },
            "status": { "conditions": [ready_condition(true)] },
        })))
    }

    /// A Node with the VM's name and BIOS UUID.
    pub fn on(vm: &Vm) -> Self {
        Self::named(&vm.name).system_uuid(&vm.uuid)
    }

    /// Sets `status.nodeInfo.systemUUID`.
    pub fn system_uuid(mut self, uuid: &str) -> Self {
        self.status().node_info.get_or_insert_default().system_uuid = uuid.into();
        self
    }

    /// Sets `spec.providerID`.
    pub fn provider_id(mut self, id: &str) -> Self {
        self.spec().provider_id = Some(id.into());
        self
    }

    /// Leaves out the uninitialised taint.
    pub fn initialized(mut self) -> Self {
        self.spec().taints.get_or_insert_default().retain(|taint| taint.key != UNINITIALIZED_TAINT);
        self
    }

    /// Adds a `NoSchedule` taint.
    pub fn taint(mut self, key: &str) -> Self {
        let taint = Taint { key: key.into(), effect: "NoSchedule".into(), ..Taint::default() };
        self.spec().taints.get_or_insert_default().push(taint);
        self
    }

    /// Adds an annotation.
    pub fn annotation(mut self, key: &str, value: &str) -> Self {
        self.0.annotations_mut().insert(key.into(), value.into());
        self
    }

    /// Adds a label.
    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.0.labels_mut().insert(key.into(), value.into());
        self
    }

    /// Adds an address of a kind such as `InternalIP` or `Hostname`.
    pub fn address(mut self, kind: &str, address: &str) -> Self {
        let address = NodeAddress { type_: kind.into(), address: address.into() };
        self.status().addresses.get_or_insert_default().push(address);
        self
    }

    /// Sets the Ready condition.
    pub fn ready(mut self, ready: bool) -> Self {
        self.status().conditions = Some(vec![ready_condition(ready)]);
        self
    }

    fn spec(&mut self) -> &mut NodeSpec {
        self.0.spec.get_or_insert_default()
    }

    fn status(&mut self) -> &mut NodeStatus {
        self.0.status.get_or_insert_default()
    }
}

/// Not ready is `Unknown`, which is what a Node gets when its kubelet falls silent.
pub(super) fn ready_condition(ready: bool) -> NodeCondition {
    let status = if ready { "True" } else { "Unknown" };
    NodeCondition { type_: "Ready".into(), status: status.into(), ..NodeCondition::default() }
}
