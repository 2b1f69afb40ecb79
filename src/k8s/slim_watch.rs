//! Watches all objects of one kind, and keeps only a few facts about each.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fmt::Debug;
use std::marker::PhantomData;
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::Resource;
use k8s_openapi::api::core::v1::PersistentVolume;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Api;
use kube::runtime::watcher::{self, Event};
use kube::runtime::{WatchStreamExt, watcher as watch_objects};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::node::object::without_managed_fields;
use crate::volume::usage::{ObjectName, Watched};

/// A page is held whole while it is read.
const PAGE_SIZE: u32 = 200;
const FORBIDDEN: u16 = 403;
/// The API server's way to ask for a new listing, which is no fault.
const EXPIRED: u16 = 410;

pub struct SlimWatch<K, S, T> {
    /// Gives the facts to keep, or `None` for an object that does not matter.
    read: fn(Slim<K, S>) -> Option<T>,
    /// What an operator loses while the watch fails. It leads the warning.
    loss: &'static str,
    config: watcher::Config,
    relist_after: Option<Duration>,
}

impl<K, S, T> SlimWatch<K, S, T>
where
    K: Resource + Clone + Debug + Send + 'static,
    S: DeserializeOwned + Clone + Debug + Send + 'static,
    T: PartialEq,
{
    pub fn new(read: fn(Slim<K, S>) -> Option<T>, loss: &'static str) -> Self {
        Self { read, loss, config: watcher::Config::default().page_size(PAGE_SIZE), relist_after: None }
    }

    pub fn with_fields(self, selector: &str) -> Self {
        Self { config: self.config.fields(selector), ..self }
    }

    /// Without this, an account that may list but not watch keeps its first listing for ever.
    pub fn relisting_after(self, age: Duration) -> Self {
        Self { relist_after: Some(age), ..self }
    }

    /// Keeps `part` of `store` current for as long as it is polled. Receivers wake only for a new listing, and when
    /// something that is kept changes.
    pub async fn follow<U>(
        self,
        kube: &kube::Client,
        store: &watch::Sender<U>,
        part: fn(&mut U) -> &mut Watched<T>,
    ) -> Infallible {
        let Self { read, loss, config, relist_after } = self;
        let start = || watch_objects(Api::<Slim<K, S>>::all(kube.clone()), config.clone()).default_backoff();
        let put = |name: ObjectName, facts: Option<T>| {
            store.send_if_modified(|store| match (part(store), facts) {
                (Watched::Listed(objects), None) => objects.remove(&name).is_some(),
                (Watched::Listed(objects), Some(facts)) if objects.get(&name) != Some(&facts) => {
                    objects.insert(name, facts);
                    true
                }
                _ => false,
            });
        };
        let mut events = pin!(start());
        let (mut listed, mut listed_at) = (BTreeMap::new(), Instant::now());
        let (mut has_warned, mut is_relisting) = (false, false);
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Init) => listed.clear(),
                Ok(Event::InitApply(object)) => listed.extend(Some(object.name()).zip(read(object))),
                // Only a whole listing shows which objects are gone.
                Ok(Event::InitDone) => {
                    store.send_modify(|store| *part(store) = Watched::Listed(std::mem::take(&mut listed)));
                    listed_at = Instant::now();
                    // A listing that stands in for the watch does not end the fault that was reported.
                    has_warned &= std::mem::take(&mut is_relisting);
                }
                Ok(Event::Apply(object)) => put(object.name(), read(object)),
                Ok(Event::Delete(object)) => put(object.name(), None),
                Err(watcher::Error::WatchError(status)) if status.code == EXPIRED => {}
                Err(error) if has_warned => {
                    if is_refused_watch(&error) && relist_after.is_some_and(|age| listed_at.elapsed() >= age)
                    {
                        events.set(start());
                        is_relisting = true;
                    }
                }
                Err(error) => {
                    let kind = K::URL_PATH_SEGMENT;
                    tracing::warn!(
                        "{loss} {kind} while they cannot be watched; volumes work all the same. The controller needs \
                         list and watch on {kind} in all namespaces: {error}"
                    );
                    has_warned = true;
                    store.send_modify(|store| {
                        if *part(store) == Watched::Pending {
                            *part(store) = Watched::Unreadable;
                        }
                    });
                }
            }
        }
        std::future::pending().await
    }
}

/// kube reports a refusal either as a failed request or as the stream's first event.
fn is_refused_watch(error: &watcher::Error) -> bool {
    use watcher::Error::{WatchError, WatchStartFailed};
    matches!(error, WatchStartFailed(kube::Error::Api(status)) | WatchError(status) if status.code == FORBIDDEN)
}

/// An object of the kind `K`, with `S` in place of its spec.
#[derive(Clone, Debug, Deserialize)]
pub struct Slim<K, S> {
    #[serde(deserialize_with = "without_managed_fields")]
    pub metadata: ObjectMeta,
    pub spec: Option<S>,
    status: Option<Status>,
    #[serde(skip)]
    kind: PhantomData<K>,
}

#[derive(Clone, Debug, Deserialize)]
struct Status {
    phase: Option<String>,
}

impl<K, S> Slim<K, S> {
    fn name(&self) -> ObjectName {
        (self.metadata.namespace.clone().unwrap_or_default(), self.metadata.name.clone().unwrap_or_default())
    }
}

impl<S> Slim<PersistentVolume, S> {
    /// Whether its claim has been deleted.
    pub fn is_released(&self) -> bool {
        matches!(self.status.as_ref().and_then(|it| it.phase.as_deref()), Some("Released" | "Failed"))
    }
}

impl<K: Resource, S> Resource for Slim<K, S> {
    const API_VERSION: &str = K::API_VERSION;
    const GROUP: &str = K::GROUP;
    const KIND: &str = K::KIND;
    const VERSION: &str = K::VERSION;
    const URL_PATH_SEGMENT: &str = K::URL_PATH_SEGMENT;
    type Scope = K::Scope;
}

impl<K: Resource, S> k8s_openapi::Metadata for Slim<K, S> {
    type Ty = ObjectMeta;

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn metadata_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
