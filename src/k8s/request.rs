//! What every request to the API server shares: a deadline, an error type, and paging.

use std::fmt::Debug;
use std::time::Duration;

use kube::api::ListParams;
use kube::{Api, Resource};
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use crate::error::Error;

/// How long one request may take. kube sets no limit, and retries on its own.
pub const DEADLINE: Duration = Duration::from_secs(15);
pub const PAGE_SIZE: u32 = 500;

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{0}")]
    Refused(Box<kube::core::Status>),
    #[error("{0}")]
    Unreachable(String),
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused(status) => Some(status.code),
            Self::Unreachable(_) => None,
        }
    }
}

pub async fn with_deadline<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    match timeout(DEADLINE, request).await {
        Ok(Ok(reply)) => Ok(reply),
        Ok(Err(kube::Error::Api(status))) => Err(ApiError::Refused(status)),
        Ok(Err(error)) => Err(ApiError::Unreachable(error.to_string())),
        Err(_) => Err(ApiError::Unreachable(format!("the API server gave no reply within {DEADLINE:?}"))),
    }
}

/// Holds only one page of whole objects at a time, and of the others what `keep` makes of them.
pub async fn list<K, T>(kube: &kube::Client, keep: impl Fn(K) -> T) -> Result<Vec<T>, Error>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned,
{
    let (api, mut all, mut page) =
        (Api::<K>::all(kube.clone()), Vec::new(), ListParams::default().limit(PAGE_SIZE));
    loop {
        let listed = answer(&K::plural(&()), api.list(&page)).await?;
        all.extend(listed.items.into_iter().map(&keep));
        match listed.metadata.continue_.filter(|token| !token.is_empty()) {
            Some(token) => page = page.continue_token(&token),
            None => return Ok(all),
        }
    }
}

/// `None` also if the account may not read it, as under a role that was written before we asked.
pub async fn get_if_shown<K>(kube: &kube::Client, name: &str) -> Result<Option<K>, Error>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned,
{
    match with_deadline(Api::<K>::all(kube.clone()).get_opt(name)).await {
        Err(error) if error.code() == Some(403) => Ok(None),
        found => found.map_err(|error| Error::Cluster(format!("{}: {error}", K::plural(&())))),
    }
}

/// Like [`with_deadline`], for a caller that only passes the failure on. `resource` leads its message.
pub async fn answer<T>(resource: &str, request: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
    with_deadline(request).await.map_err(|error| {
        Error::Cluster(match error {
            ApiError::Refused(status) => format!("{resource}: {}", status.message),
            ApiError::Unreachable(why) => format!("{resource}: {why}"),
        })
    })
}
