//! One ConfigMap in kube-system, watched by name.

use std::collections::BTreeMap;
use std::fmt;

use futures::{Stream, StreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::{ObjectMeta, PostParams};
use kube::runtime::watcher;

use super::{ApiError, with_deadline};

const NAMESPACE: &str = "kube-system";

pub type Data = BTreeMap<String, String>;

#[derive(Clone)]
pub struct SystemConfigMap {
    api: Api<ConfigMap>,
    name: String,
}

pub enum Failure {
    Forbidden,
    Transient(String),
}

/// The ConfigMap's data, or `None` if it does not exist.
pub type Update = Result<Option<Data>, Failure>;

impl SystemConfigMap {
    pub fn new(kube: kube::Client, name: &str) -> Self {
        Self { api: Api::namespaced(kube, NAMESPACE), name: name.to_owned() }
    }

    /// Ends after its first failure, so that the caller decides when to ask again.
    pub fn watch(&self) -> impl Stream<Item = Update> + use<> {
        let updates = watcher::watch_object(self.api.clone(), &self.name).boxed();
        futures::stream::unfold(Some(updates), |updates| async {
            let mut updates = updates?;
            match updates.next().await? {
                Ok(found) => Some((Ok(found.map(|found| found.data.unwrap_or_default())), Some(updates))),
                Err(error) => Some((Err(error.into()), None)),
            }
        })
    }

    /// Losing the race to another replica is no failure: the watch brings the winner's data.
    pub async fn create(self, data: Data) -> Result<(), Failure> {
        let metadata = ObjectMeta { name: Some(self.name), ..ObjectMeta::default() };
        let config_map = ConfigMap { metadata, data: Some(data), ..ConfigMap::default() };
        match with_deadline(self.api.create(&PostParams::default(), &config_map)).await {
            Ok(_) => Ok(()),
            Err(ApiError::Refused(status)) if status.is_already_exists() => Ok(()),
            Err(ApiError::Refused(status)) => Err(kube::Error::Api(status).into()),
            Err(ApiError::Unreachable(why)) => Err(Failure::Transient(why)),
        }
    }
}

impl fmt::Display for SystemConfigMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ConfigMap {NAMESPACE}/{}", self.name)
    }
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if status.is_forbidden() => Self::Forbidden,
            kube::Error::Api(status) => Self::Transient(status.message),
            other => Self::Transient(other.to_string()),
        }
    }
}

impl From<watcher::Error> for Failure {
    fn from(error: watcher::Error) -> Self {
        use watcher::Error::*;
        match error {
            InitialListFailed(cause) | WatchStartFailed(cause) | WatchFailed(cause) => cause.into(),
            WatchError(status) => kube::Error::Api(status).into(),
            NoResourceVersion => Self::Transient(error.to_string()),
        }
    }
}
