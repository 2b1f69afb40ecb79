//! Reads Kubernetes objects once, page by page.

use std::fmt::Debug;

use kube::api::ListParams;
use kube::{Api, Resource};
use serde::de::DeserializeOwned;

use super::{API_DEADLINE, Error};

const PAGE_SIZE: u32 = 500;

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

pub async fn answer<T>(what: &str, request: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
    let why = match tokio::time::timeout(API_DEADLINE, request).await {
        Ok(Ok(reply)) => return Ok(reply),
        Ok(Err(kube::Error::Api(status))) => status.message,
        Ok(Err(error)) => error.to_string(),
        Err(_) => "no reply in time".to_owned(),
    };
    Err(Error::Cluster(format!("{what}: {why}")))
}
