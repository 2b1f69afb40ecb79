//! Watches PersistentVolumes, claims and running pods, and keeps the few fields that vCenter shows.
//!
//! Most of a pod's JSON is skipped unparsed, and a pod without claims is not kept at all.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fmt::Debug;
use std::marker::PhantomData;
use std::pin::pin;

use futures::StreamExt;
use k8s_openapi::Resource;
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim, PersistentVolumeSpec, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Api;
use kube::runtime::watcher::{self, Event};
use kube::runtime::{WatchStreamExt, watcher as watch_objects};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use tokio::sync::watch;

use crate::node::object::without_managed_fields;
use crate::volume::handle::VolumeHandle;
use crate::volume::record::MIGRATION_DRIVER;
use crate::volume::usage::{ClaimFacts, ObjectName, PodFacts, PvFacts, Usage, Watched};

/// A page is held whole while it is read.
const PAGE_SIZE: u32 = 200;
/// The API server's way to ask for a new listing, which is no fault.
const EXPIRED: u16 = 410;

/// Keeps `usage` current for as long as it is polled. Its receivers wake only when something that is kept changes.
pub async fn follow(kube: &kube::Client, usage: &watch::Sender<Usage>) -> Infallible {
    let all = watcher::Config::default().page_size(PAGE_SIZE);
    let running = all.clone().fields("status.phase=Running");
    tokio::select! {
        never = follow_kind(kube, all.clone(), read_volume, usage, |usage| &mut usage.volumes) => never,
        never = follow_kind(kube, all, read_claim, usage, |usage| &mut usage.claims) => never,
        never = follow_kind(kube, running, read_pod, usage, |usage| &mut usage.pods) => never,
    }
}

async fn follow_kind<K, S, T: PartialEq>(
    kube: &kube::Client,
    config: watcher::Config,
    read: fn(Slim<K, S>) -> Option<T>,
    usage: &watch::Sender<Usage>,
    part: fn(&mut Usage) -> &mut Watched<T>,
) -> Infallible
where
    K: Resource + Clone + Debug + Send + 'static,
    S: DeserializeOwned + Clone + Debug + Send + 'static,
{
    let mut events = pin!(watch_objects(Api::<Slim<K, S>>::all(kube.clone()), config).default_backoff());
    let (mut listed, mut has_warned) = (BTreeMap::new(), false);
    let put = |name: ObjectName, facts: Option<T>| {
        usage.send_if_modified(|usage| match (part(usage), facts) {
            (Watched::Listed(objects), None) => objects.remove(&name).is_some(),
            (Watched::Listed(objects), Some(facts)) if objects.get(&name) != Some(&facts) => {
                objects.insert(name, facts);
                true
            }
            _ => false,
        });
    };
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(object)) => listed.extend(Some(object.name()).zip(read(object))),
            // Only a whole listing shows which objects are gone.
            Ok(Event::InitDone) => {
                usage.send_modify(|usage| *part(usage) = Watched::Listed(std::mem::take(&mut listed)));
                has_warned = false;
            }
            Ok(Event::Apply(object)) => put(object.name(), read(object)),
            Ok(Event::Delete(object)) => put(object.name(), None),
            Err(watcher::Error::WatchError(status)) if status.code == EXPIRED => {}
            Err(_) if has_warned => {}
            Err(error) => {
                let kind = K::URL_PATH_SEGMENT;
                tracing::warn!(
                    "vCenter's Container Volumes view does not follow {kind} while they cannot be watched; volumes \
                     work all the same. The controller needs list and watch on {kind} in all namespaces: {error}"
                );
                has_warned = true;
                usage.send_modify(|usage| {
                    if *part(usage) == Watched::Pending {
                        *part(usage) = Watched::Unreadable;
                    }
                });
            }
        }
    }
    std::future::pending().await
}

/// An object of the kind `K`, with `S` in place of its spec.
#[derive(Clone, Debug, Deserialize)]
struct Slim<K, S> {
    #[serde(deserialize_with = "without_managed_fields")]
    metadata: ObjectMeta,
    spec: Option<S>,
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

fn read_volume(volume: Slim<PersistentVolume, PersistentVolumeSpec>) -> Option<PvFacts> {
    let (metadata, spec) = (volume.metadata, volume.spec?);
    let (driver, handle) = match (spec.csi, spec.vsphere_volume) {
        (Some(csi), _) => (csi.driver, csi.volume_handle),
        (None, in_tree) => (MIGRATION_DRIVER.to_owned(), in_tree?.volume_path),
    };
    let is_released = matches!(volume.status.and_then(|it| it.phase).as_deref(), Some("Released" | "Failed"));
    Some(PvFacts {
        driver,
        handle: VolumeHandle::parse(&handle).ok()?,
        labels: metadata.labels.unwrap_or_default(),
        claim: spec.claim_ref.filter(|_| !is_released).and_then(|claim| claim.namespace.zip(claim.name)),
        is_retired: is_released || metadata.deletion_timestamp.is_some(),
    })
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClaimSpec {
    volume_name: Option<String>,
}

fn read_claim(claim: Slim<PersistentVolumeClaim, ClaimSpec>) -> Option<ClaimFacts> {
    Some(ClaimFacts { labels: claim.metadata.labels.unwrap_or_default(), volume: claim.spec?.volume_name })
}

#[derive(Clone, Debug, Deserialize)]
struct PodSpec {
    volumes: Option<Vec<PodVolume>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PodVolume {
    name: String,
    persistent_volume_claim: Option<ClaimSource>,
    ephemeral: Option<IgnoredAny>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClaimSource {
    claim_name: String,
}

fn read_pod(pod: Slim<Pod, PodSpec>) -> Option<PodFacts> {
    let name = pod.metadata.name?;
    let claim = |volume: PodVolume| match volume.ephemeral {
        // Kubernetes names the claim of an ephemeral volume after the pod.
        Some(_) => Some(format!("{name}-{}", volume.name)),
        None => Some(volume.persistent_volume_claim?.claim_name),
    };
    let mut claims = Vec::from_iter(pod.spec?.volumes?.into_iter().filter_map(claim));
    claims.sort();
    claims.dedup();
    (!claims.is_empty()).then_some(PodFacts { claims })
}
