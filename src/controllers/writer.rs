//! The writes to a Node. Each states what it expects to find, so that a lost race fails instead of
//! doing harm: every one names the UID, and one that replaces the taints names the version too.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{NodeAddress, Taint};
use kube::Api;
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use serde_json::{Value, json};

use crate::k8s::{ApiError, RateLimit, with_deadline};
use crate::metrics::Metrics;
use crate::node::object::NodeObject;
use crate::node::plan::Edits;
use crate::node::state::{NodeState, PLACE_ANNOTATION, SHUTDOWN_TAINT, UNINITIALIZED_TAINT, VM_ANNOTATION};

#[derive(Clone)]
pub struct NodeWriter {
    api: Api<NodeObject>,
    limit: RateLimit,
    metrics: Arc<Metrics>,
}

impl NodeWriter {
    pub fn new(kube: kube::Client, limit: RateLimit, metrics: Arc<Metrics>) -> Self {
        Self { api: Api::all(kube), limit, metrics }
    }

    pub async fn read(&self, name: &str) -> Result<NodeState, ApiError> {
        self.limit.admit().await;
        with_deadline(self.api.get(name)).await.map(NodeState::from)
    }

    pub async fn set_addresses(
        &self,
        node: &NodeState,
        addresses: &[NodeAddress],
    ) -> Result<NodeState, ApiError> {
        let patch = Patch::Merge(json!({"metadata": {"uid": node.uid}, "status": {"addresses": addresses}}));
        self.write("addresses", self.api.patch_status(&node.name, &PatchParams::default(), &patch))
            .await
            .map(Into::into)
    }

    pub async fn edit(&self, node: &NodeState, edits: &Edits) -> Result<NodeState, ApiError> {
        let patch = Patch::Merge(merge_patch(node, edits));
        self.write("edit", self.api.patch(&node.name, &PatchParams::default(), &patch)).await.map(Into::into)
    }

    /// Fails if the Node has changed at all since the verdict, as it does on turning Ready.
    pub async fn delete(&self, node: &NodeState) -> Result<(), ApiError> {
        let expected = Preconditions {
            uid: Some(node.uid.clone()),
            resource_version: Some(node.resource_version.clone()),
        };
        self.write("delete", self.api.delete(&node.name, &DeleteParams::default().preconditions(expected)))
            .await
            .map(drop)
    }

    async fn write<T>(
        &self,
        kind: &str,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, ApiError> {
        self.limit.admit().await;
        let result = with_deadline(request).await;
        let outcome = match result.as_ref().map_err(ApiError::code) {
            Ok(_) => "ok",
            Err(Some(409)) => "conflict",
            Err(_) => "error",
        };
        self.metrics.node_writes.get_or_create(&[("kind", kind.into()), ("outcome", outcome.into())]).inc();
        result
    }
}

fn merge_patch(node: &NodeState, edits: &Edits) -> Value {
    let mut patch = json!({"metadata": {"uid": node.uid, "labels": edits.labels}});
    if let Some(vm) = &edits.vm {
        patch["metadata"]["annotations"][VM_ANNOTATION] = vm.to_string().into();
    }
    if let Some(place) = &edits.place {
        patch["metadata"]["annotations"][PLACE_ANNOTATION] = place.to_string().into();
    }
    if let Some(provider_id) = &edits.provider_id {
        patch["spec"]["providerID"] = provider_id.as_str().into();
    }
    if edits.initialise || edits.shutdown.is_some() {
        let mut taints = node.taints.clone();
        taints.retain(|taint| match taint.key.as_str() {
            UNINITIALIZED_TAINT => !edits.initialise,
            SHUTDOWN_TAINT => edits.shutdown.is_none(),
            _ => true,
        });
        if edits.shutdown == Some(true) {
            taints.push(Taint {
                key: SHUTDOWN_TAINT.into(),
                effect: "NoSchedule".into(),
                ..Taint::default()
            });
        }
        patch["spec"]["taints"] = json!(taints);
        patch["metadata"]["resourceVersion"] = node.resource_version.as_str().into();
    }
    patch
}
