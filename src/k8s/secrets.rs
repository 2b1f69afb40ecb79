//! One Secret's content over time. It is watched by name, so that no other Secret is ever read.

use std::collections::BTreeMap;
use std::future::ready;
use std::sync::Arc;

use futures::stream::{self, BoxStream, StreamExt};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::runtime::{WatchStreamExt, watcher};

use crate::config::SecretRef;

/// The keys and values, or why there are none.
pub type SecretData = Result<Arc<BTreeMap<String, Vec<u8>>>, String>;

pub fn watch(kube: Option<kube::Client>, secret: &SecretRef) -> BoxStream<'static, SecretData> {
    let Some(kube) = kube else {
        return stream::once(ready(Err("it cannot be read without a connection to the cluster".into())))
            .boxed();
    };
    let api = Api::<Secret>::namespaced(kube, &secret.namespace);
    let (name, mut has_answered) = (secret.to_string(), false);
    let updates = watcher::watch_object(api, &secret.name).default_backoff().filter_map(move |update| {
        has_answered |= update.is_ok();
        ready(match update {
            Ok(Some(secret)) => Some(Ok(Arc::new(
                secret.data.into_iter().flatten().map(|(key, value)| (key, value.0)).collect(),
            ))),
            Ok(None) => Some(Err(
                "it does not exist; create it, or correct its name and namespace in the config".into(),
            )),
            // The watch resumes without repeating itself, so its last answer must stand.
            Err(error) if has_answered => {
                tracing::warn!("the watch on Secret {name} is interrupted: {error}");
                None
            }
            Err(error) => Some(Err(format!("it cannot be watched: {error}"))),
        })
    });
    updates.boxed()
}
