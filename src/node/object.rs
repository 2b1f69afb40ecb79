//! A Node as the API server sends it, read only as far as we need.
//!
//! Most of its JSON is the image list and the managed fields. Skipping those unparsed saves most of the
//! time and memory that a large cluster would cost.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Node, NodeAddress, Taint};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use serde::{Deserialize, Deserializer};

use super::identity::{BiosUuid, ObjectId, ProviderId};
use super::place::Place;
use super::state::{NodeState, PLACE_ANNOTATION, VM_ANNOTATION};

const NODE_IP_ANNOTATION: &str = "alpha.kubernetes.io/provided-node-ip";

#[derive(Clone, Debug, Deserialize)]
pub struct NodeObject {
    #[serde(deserialize_with = "without_managed_fields")]
    metadata: ObjectMeta,
    spec: Option<Spec>,
    status: Option<Status>,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct Spec {
    #[serde(rename = "providerID")]
    provider_id: Option<String>,
    taints: Option<Vec<Taint>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    addresses: Option<Vec<NodeAddress>>,
    conditions: Option<Vec<Condition>>,
    node_info: Option<NodeInfo>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Condition {
    #[serde(rename = "type")]
    kind: String,
    status: String,
}

#[derive(Clone, Debug, Deserialize)]
struct NodeInfo {
    #[serde(rename = "systemUUID")]
    system_uuid: Option<String>,
}

/// Also for other kinds of object, which may have a namespace.
pub fn without_managed_fields<'de, D: Deserializer<'de>>(json: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Kept {
        name: Option<String>,
        namespace: Option<String>,
        uid: Option<String>,
        resource_version: Option<String>,
        creation_timestamp: Option<Time>,
        deletion_timestamp: Option<Time>,
        labels: Option<BTreeMap<String, String>>,
        annotations: Option<BTreeMap<String, String>>,
    }
    let Kept {
        name,
        namespace,
        uid,
        resource_version,
        creation_timestamp,
        deletion_timestamp,
        labels,
        annotations,
    } = Kept::deserialize(json)?;
    Ok(ObjectMeta {
        name,
        namespace,
        uid,
        resource_version,
        creation_timestamp,
        deletion_timestamp,
        labels,
        annotations,
        ..ObjectMeta::default()
    })
}

impl k8s_openapi::Resource for NodeObject {
    const API_VERSION: &str = Node::API_VERSION;
    const GROUP: &str = Node::GROUP;
    const KIND: &str = Node::KIND;
    const VERSION: &str = Node::VERSION;
    const URL_PATH_SEGMENT: &str = Node::URL_PATH_SEGMENT;
    type Scope = k8s_openapi::ClusterResourceScope;
}

impl k8s_openapi::Metadata for NodeObject {
    type Ty = ObjectMeta;

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn metadata_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

impl From<NodeObject> for NodeState {
    fn from(NodeObject { metadata, spec, status }: NodeObject) -> Self {
        let (spec, status) = (spec.unwrap_or_default(), status.unwrap_or_default());
        let mut annotations = metadata.annotations.unwrap_or_default();
        Self {
            name: metadata.name.unwrap_or_default().into(),
            uid: metadata.uid.unwrap_or_default(),
            resource_version: metadata.resource_version.unwrap_or_default(),
            created: metadata.creation_timestamp.map(|time| time.0.into()),
            is_deleting: metadata.deletion_timestamp.is_some(),
            labels: metadata.labels.unwrap_or_default().into(),
            taints: spec.taints.unwrap_or_default(),
            provider_id: spec.provider_id.filter(|id| !id.is_empty()).as_deref().map(ProviderId::parse),
            system_uuid: status.node_info.and_then(|info| BiosUuid::parse(&info.system_uuid?)),
            annotated_vm: annotations.get(VM_ANNOTATION).and_then(|text| ObjectId::parse_vm(text)),
            annotated_place: annotations
                .get(PLACE_ANNOTATION)
                .map(|text| Place::parse(text))
                .unwrap_or_default(),
            provided_node_ip: annotations.remove(NODE_IP_ANNOTATION),
            is_ready: status.conditions.iter().flatten().any(|it| it.kind == "Ready" && it.status == "True"),
            addresses: status.addresses.unwrap_or_default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(node: Value) -> NodeState {
        serde_json::from_value::<NodeObject>(node).unwrap().into()
    }

    #[test]
    fn what_decides_a_deletion_is_read_from_among_fields_that_are_not() {
        let uuid = "42301234-5678-9abc-def0-123456789abc";
        let node = read(json!({
            "metadata": {
                "name": "a", "uid": "u", "resourceVersion": "7", "deletionTimestamp": "2026-01-01T00:00:00Z",
                "managedFields": [{ "fieldsV1": { "f:status": {} } }],
            },
            "spec": { "providerID": format!("vsphere://{uuid}"), "podCIDR": "192.0.2.0/24" },
            "status": {
                "conditions": [{ "type": "DiskPressure", "status": "False" }, { "type": "Ready", "status": "True" }],
                "nodeInfo": { "systemUUID": uuid, "osImage": "Photon" },
                "images": [{ "names": ["pause"], "sizeBytes": 1 }],
            },
        }));
        assert_eq!((&*node.name, &*node.uid, &*node.resource_version), ("a", "u", "7"));
        assert!(node.is_ready && node.is_deleting);
        assert_eq!(node.system_uuid, BiosUuid::parse(uuid));
        assert_eq!(node.provider_id.and_then(|id| id.uuid()), node.system_uuid);
    }

    #[test]
    fn missing_and_null_parts_are_empty() {
        let node = read(json!({ "metadata": { "labels": null }, "status": { "conditions": null } }));
        assert_eq!(node, NodeState::default());
    }
}
