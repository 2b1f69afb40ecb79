//! The writes to a Node. Each states what it expects to find, so that a lost race fails instead of
//! doing harm: every one names the UID, and one that replaces the taints names the version too.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{Node, NodeAddress};
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use super::api::{ApiError, RateLimit, with_deadline};
use crate::metrics::Metrics;
use crate::node::plan::Edits;
use crate::node::state::{NodeState, UNINITIALIZED_TAINT, VM_ANNOTATION};

#[derive(Clone)]
pub struct NodeWriter {
    api: Api<Node>,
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
    if let Some(provider_id) = &edits.provider_id {
        patch["spec"]["providerID"] = provider_id.as_str().into();
    }
    if edits.initialise {
        let kept: Vec<_> = node.taints.iter().filter(|taint| taint.key != UNINITIALIZED_TAINT).collect();
        patch["spec"]["taints"] = json!(kept);
        patch["metadata"]["resourceVersion"] = node.resource_version.as_str().into();
    }
    patch
}
