//! The run's own access to the API server, which no fault of a replica's route touches.

use hyper::Method;
use k8s_openapi::api::core::v1::Node;
use serde_json::Value;
use testbed::Cluster;
use tokio::sync::RwLock;

use super::wait::wait_until;

pub const NAMESPACE: &str = "shop";

pub const ATTACHMENTS: &str = "/apis/storage.k8s.io/v1/volumeattachments";
pub const CLAIMS: &str = "/api/v1/namespaces/shop/persistentvolumeclaims";
pub const CSI_NODES: &str = "/apis/storage.k8s.io/v1/csinodes";
pub const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
pub const NODES: &str = "/api/v1/nodes";
pub const PVS: &str = "/api/v1/persistentvolumes";
pub const SNAPSHOTS: &str = "/apis/snapshot.storage.k8s.io/v1/namespaces/shop/volumesnapshots";
pub const SNAPSHOT_CONTENTS: &str = "/apis/snapshot.storage.k8s.io/v1/volumesnapshotcontents";

const NOT_FOUND: u16 = 404;
const ALREADY_EXISTS: u16 = 409;

/// Objects are JSON, and one that does not exist is `null`.
pub struct Kubernetes {
    /// Written while the API server is down, so that requests wait for its return. Nothing else may be
    /// awaited while it is held.
    pub cluster: RwLock<Cluster>,
}

impl Kubernetes {
    pub async fn get(&self, collection: &str, name: &str) -> Value {
        self.send(Method::GET, &format!("{collection}/{name}"), &Value::Null, &[NOT_FOUND]).await
    }

    /// It is empty for a kind that is not defined.
    pub async fn list(&self, collection: &str) -> Vec<Value> {
        let list = self.send(Method::GET, collection, &Value::Null, &[NOT_FOUND]).await;
        list["items"].as_array().cloned().unwrap_or_default()
    }

    pub async fn nodes(&self) -> Vec<Node> {
        self.list(NODES).await.into_iter().map(|node| serde_json::from_value(node).unwrap()).collect()
    }

    pub async fn create(&self, collection: &str, object: Value) {
        self.send(Method::POST, collection, &object, &[ALREADY_EXISTS]).await;
    }

    /// A merge patch, if the object exists. The name may end in `/status`.
    pub async fn patch(&self, collection: &str, name: &str, patch: Value) {
        self.send(Method::PATCH, &format!("{collection}/{name}"), &patch, &[NOT_FOUND]).await;
    }

    pub async fn delete(&self, collection: &str, name: &str) {
        self.send(Method::DELETE, &format!("{collection}/{name}"), &Value::Null, &[NOT_FOUND]).await;
    }

    pub async fn wait_for(&self, collection: &str, name: &str, accept: impl Fn(&Value) -> bool) -> Value {
        let what = format!("{collection}/{name} to change");
        wait_until(&what, async || self.get(collection, name).await, accept).await
    }

    /// Repeats a request that a busy server has failed. A refusal with one of the `harmless` codes gives `null`.
    async fn send(&self, method: Method, path: &str, body: &Value, harmless: &[u16]) -> Value {
        let format =
            if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let attempt = async || {
            let request = hyper::Request::builder().method(&method).uri(path).header("Content-Type", format);
            let cluster = self.cluster.read().await;
            match cluster.client().request::<Value>(request.body(body.clone()).unwrap()).await {
                Err(kube::Error::Api(status)) if harmless.contains(&status.code) => Ok(Value::Null),
                Err(kube::Error::Api(status)) if matches!(status.code, 400 | 403 | 422) => {
                    panic!("{method} {path} is refused: {status}")
                }
                answer => answer,
            }
        };
        let mut object = wait_until(&format!("{method} {path}"), attempt, Result::is_ok).await.unwrap();
        // They would drown the rest in a failure's message.
        if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
            metadata.remove("managedFields");
        }
        object
    }
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text")).into()
}
