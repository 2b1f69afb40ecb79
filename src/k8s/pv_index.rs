//! The controller's index of PersistentVolumes, kept by a watch. It may lag, so it must never decide a deletion.

use std::convert::Infallible;
use std::time::Duration;

use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeSpec};
use tokio::sync::watch;
use tokio::time::timeout;

use super::request::DEADLINE;
use super::slim_watch::{Slim, SlimWatch};
use super::volumes::{MOVED_ANNOTATION, read_spec};
use crate::volume::handle::VolumeHandle;
use crate::volume::index::{IndexedPv, POLICY_ANNOTATION};
use crate::volume::record::Move;
use crate::volume::usage::Watched;

const LOSS: &str = "the log and the status page may lack the claims of";
/// How old the index gets under a role that may list PersistentVolumes but not watch them.
const RELIST_AFTER: Duration = Duration::from_secs(300);

/// Clones share one index, which is empty until it is followed.
#[derive(Clone)]
pub struct PvIndex(watch::Sender<Watched<Entry>>);

#[derive(PartialEq)]
struct Entry {
    pv: IndexedPv,
    is_released: bool,
}

impl Default for PvIndex {
    fn default() -> Self {
        Self(watch::Sender::new(Watched::Unreadable))
    }
}

impl PvIndex {
    /// Keeps the index current for as long as the future is polled. The index is pending from this call on, so that
    /// no look-up slips in before the first poll.
    pub fn follow(&self, kube: kube::Client) -> impl Future<Output = Infallible> + Send + use<> {
        self.follow_relisting(kube, RELIST_AFTER)
    }

    fn follow_relisting(
        &self,
        kube: kube::Client,
        age: Duration,
    ) -> impl Future<Output = Infallible> + Send + use<> {
        let store = self.0.clone();
        store.send_replace(Watched::Pending);
        let watch = SlimWatch::new(read, LOSS).relisting_after(age);
        async move { watch.follow(&kube, &store, |all| all).await }
    }

    pub fn is_listed(&self) -> bool {
        self.0.borrow().listed().is_some()
    }

    /// Never waits. A disk that was taken back has two PersistentVolumes, and the one that is not released counts.
    pub fn find(&self, handle: &VolumeHandle) -> Option<IndexedPv> {
        let all = self.0.borrow();
        let named = all.listed()?.values().filter(|entry| entry.pv.handle.is_spelt_like(handle));
        named.min_by_key(|entry| entry.is_released).map(|entry| entry.pv.clone())
    }

    /// The released ones come last.
    pub fn all(&self) -> Vec<IndexedPv> {
        let all = self.0.borrow();
        let mut entries = Vec::from_iter(all.listed().into_iter().flat_map(|listed| listed.values()));
        entries.sort_by_key(|entry| entry.is_released);
        entries.into_iter().map(|entry| entry.pv.clone()).collect()
    }

    /// Like [`Self::find`], but waits up to [`DEADLINE`] while the first listing is under way.
    pub async fn find_once_listed(&self, handle: &VolumeHandle) -> Option<IndexedPv> {
        let mut changes = self.0.subscribe();
        _ = timeout(DEADLINE, changes.wait_for(|all| *all != Watched::Pending)).await;
        self.find(handle)
    }
}

fn read(volume: Slim<PersistentVolume, PersistentVolumeSpec>) -> Option<Entry> {
    let is_released = volume.is_released();
    let (mut annotations, mut spec) = (volume.metadata.annotations.unwrap_or_default(), volume.spec?);
    let claim = spec.claim_ref.take().and_then(|claim| claim.namespace.zip(claim.name));
    let pv = IndexedPv {
        handle: read_spec(spec)?.handle,
        moved_to: annotations.get(MOVED_ANNOTATION).and_then(|text| Move::parse(text)),
        claim: claim.map(|(namespace, name)| format!("{namespace}/{name}")),
        policy: annotations.remove(POLICY_ANNOTATION),
    };
    Some(Entry { pv, is_released })
}

#[cfg(test)]
mod tests {
    use std::io;
    use std::sync::Arc;

    use testbed::{Cluster, eventually};
    use tokio_util::task::AbortOnDropHandle;
    use tracing::Level;
    use tracing_subscriber::filter::Targets;
    use tracing_subscriber::prelude::*;

    use super::*;

    #[tokio::test]
    async fn a_role_that_may_not_watch_gets_one_warning_and_whatever_it_may_list() {
        let cluster = Cluster::start().await;
        cluster.revoke("", "persistentvolumes").await;
        let kube = Cluster::client_for(cluster.controller_kubeconfig()).await;
        let create = async |name: &str| {
            let path = format!("[blue] {name}.vmdk");
            cluster.create_in_tree_pv(name, &path).await;
            cluster.set_claim(name, &format!("shop/{name}"), "Released").await;
            VolumeHandle::parse(&path).unwrap()
        };
        let (log, writer) = io::pipe().unwrap();
        let lines = tracing_subscriber::fmt::layer().with_writer(Arc::new(writer));
        let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::WARN);
        let logging = tracing_subscriber::registry().with(lines).with(ours).set_default();
        let (index, first) = (PvIndex::default(), create("first").await);
        let follow = || {
            AbortOnDropHandle::new(tokio::spawn(
                index.follow_relisting(kube.clone(), Duration::from_millis(500)),
            ))
        };

        let following = follow();
        assert_eq!(timeout(DEADLINE / 2, index.find_once_listed(&first)).await, Ok(None));
        drop(following);

        cluster.grant("", "persistentvolumes", &["list"]).await;
        let following = follow();
        assert_eq!(index.find_once_listed(&first).await.unwrap().claim.as_deref(), Some("shop/first"));
        for name in ["second", "third"] {
            let handle = create(name).await;
            eventually("a new listing", async || index.find(&handle), Option::is_some).await;
        }

        drop((following, logging));
        let log = io::read_to_string(log).unwrap();
        assert_eq!(log.matches(LOSS).count(), 2, "one for each of the two roles: {log}");
    }
}
