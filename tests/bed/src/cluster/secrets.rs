//! Secrets in kube-system.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::{DeleteParams, PostParams};
use serde_json::json;

use super::{Cluster, manifest};

impl Cluster {
    /// Creates the Secret `kube-system/<name>`, or replaces all its entries.
    pub async fn put_secret(&self, name: &str, entries: &[(&str, &str)]) {
        let entries: BTreeMap<_, _> = entries.iter().copied().collect();
        let secret = manifest(json!({ "metadata": { "name": name }, "stringData": entries }));
        let written = match self.secrets().get_opt(name).await.expect("the Secret can be read") {
            Some(_) => self.secrets().replace(name, &PostParams::default(), &secret).await,
            None => self.secrets().create(&PostParams::default(), &secret).await,
        };
        written.expect("the Secret is written");
    }

    /// Deletes the Secret `kube-system/<name>`.
    pub async fn delete_secret(&self, name: &str) {
        self.secrets().delete(name, &DeleteParams::default()).await.expect("the Secret is deleted");
    }

    fn secrets(&self) -> Api<Secret> {
        Api::namespaced(self.client(), "kube-system")
    }
}
