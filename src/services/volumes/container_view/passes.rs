//! One comparison of Kubernetes with CNS, and what is remembered from one to the next.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures::{StreamExt, stream};
use tokio::sync::watch;

use super::calls::{Found, Updater};
use super::stale_records::StaleRecords;
use crate::error::Error;
use crate::k8s::cns_records;
use crate::services::volumes::storage::Storage;
use crate::vclib::{CnsFilter, EntityKind, VolumeId};
use crate::volume::handle::VolumeHandle;
use crate::volume::usage::{Usage, Wanted};

/// Few, so that the tasks that pods wait for keep vCenter's attention.
const VOLUMES_AT_ONCE: usize = 4;
const MOST_NAMED: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The volumes whose objects in Kubernetes have changed.
    Changed,
    ChangedAndFailed,
    /// Also those that CNS lists under the cluster's id.
    All,
}

pub struct Passes<'a> {
    storage: &'a Storage,
    kube: &'a kube::Client,
    driver: &'a str,
    /// What was wanted for each volume when it was last taken up.
    handled: BTreeMap<VolumeId, Wanted>,
    failed: BTreeSet<VolumeId>,
    known_kinds: &'static [EntityKind],
    /// By path, the ids under which CNS has path volumes. `None` while the records cannot be read.
    migrated: Option<HashMap<String, VolumeId>>,
    /// The paths that PersistentVolumes had when those records were read.
    paths: BTreeSet<String>,
    /// The volumes that had no PersistentVolume at the last scheduled pass.
    without_pv: BTreeSet<VolumeId>,
    stale_records: StaleRecords,
    /// Whether every vCenter gave its list at the last pass over all volumes.
    pub has_seen_all: bool,
}

impl<'a> Passes<'a> {
    pub fn new(storage: &'a Storage, kube: &'a kube::Client, driver: &'a str) -> Self {
        let (handled, failed, paths, without_pv, stale_records) = Default::default();
        let (known_kinds, migrated, has_seen_all) = (&[][..], None, false);
        Self {
            storage,
            kube,
            driver,
            handled,
            failed,
            known_kinds,
            migrated,
            paths,
            without_pv,
            stale_records,
            has_seen_all,
        }
    }

    /// It asks vCenter nothing unless the scope has a volume.
    pub async fn run(
        &mut self,
        usage: &mut watch::Receiver<Usage>,
        scope: Scope,
        is_scheduled: bool,
    ) -> Result<(), Error> {
        let paths = BTreeSet::from_iter(
            usage.borrow().persistent_volumes().filter_map(|(_, pv)| Some(pv.handle.as_path()?.to_string())),
        );
        let has_new_path = !paths.is_subset(&self.paths);
        self.paths = paths;
        if scope == Scope::All || has_new_path {
            self.read_migrations().await;
        }
        let mut due = self.take_due(&usage.borrow_and_update(), scope);
        if due.is_empty() && scope != Scope::All {
            return Ok(());
        }
        let outcome = self.update(&mut due, usage, scope, is_scheduled).await;
        self.storage.metrics.cns_volumes_out_of_date.set(self.failed.len() as i64);
        outcome
    }

    async fn read_migrations(&mut self) {
        match cns_records::migrations(self.kube).await {
            Ok(records) => {
                let by_path = |it: cns_records::Migration| {
                    Some((VolumeHandle::parse(&it.path).ok()?.to_string(), it.id))
                };
                self.migrated = Some(records.into_iter().filter_map(by_path).collect());
            }
            // The records matter only where a PersistentVolume has a path.
            Err(error) if error.code() == Some(403) && self.paths.is_empty() => {
                self.migrated.get_or_insert_default();
            }
            Err(error) => tracing::warn!("cannot tell which path volumes CNS has: {error}"),
        }
    }

    fn id_of(&self, handle: &VolumeHandle) -> Option<VolumeId> {
        handle.cns_id().or_else(|| self.migrated.as_ref()?.get(&handle.to_string()).cloned())
    }

    /// The volumes to take up now. Each counts as failed until it is done.
    fn take_due(&mut self, usage: &Usage, scope: Scope) -> BTreeMap<VolumeId, Wanted> {
        let known_kinds = usage.known_kinds().unwrap_or_default();
        let takes_all = scope == Scope::All || self.known_kinds != known_kinds;
        self.known_kinds = known_kinds;
        let mut due = usage.wanted(self.driver, |handle| self.id_of(handle));
        for id in self.handled.keys() {
            due.entry(id.clone()).or_default();
        }
        due.retain(|id, wanted| {
            let is_retried = scope == Scope::ChangedAndFailed && self.failed.contains(id);
            takes_all || is_retried || self.handled.get(id) != Some(wanted)
        });
        self.handled.extend(due.clone());
        self.failed.extend(due.keys().cloned());
        due
    }

    async fn update(
        &mut self,
        due: &mut BTreeMap<VolumeId, Wanted>,
        usage: &watch::Receiver<Usage>,
        scope: Scope,
        is_scheduled: bool,
    ) -> Result<(), Error> {
        let storage = self.storage;
        self.has_seen_all &= scope != Scope::All;
        storage.ensure_sole_driver().await?;
        // A cluster without an id has no volume in CNS, and needs no id until it has one.
        if due.is_empty() && storage.cns_cluster_id().await?.is_none() {
            self.has_seen_all = true;
            return Ok(());
        }
        let updater = Updater { storage, owner: storage.cns_owner().await?, known_kinds: self.known_kinds };
        let mut found = Found::default();
        if scope == Scope::All {
            found.add(storage, CnsFilter::Cluster(&updater.owner.cluster_id)).await;
            self.has_seen_all = found.unread.is_none();
            let stale = self.report_volumes_without_pv(&found, &usage.borrow(), is_scheduled);
            for id in stale {
                due.entry(id).or_default();
            }
            if is_scheduled
                && self.has_seen_all
                && let Err(error) =
                    self.stale_records.remove(storage, |id| found.volumes.contains_key(id)).await
            {
                tracing::warn!("cannot remove the records of volumes that are gone: {error}");
            }
        }
        // A listing leaves out other clusters' volumes, and its pages can miss some of ours.
        let unseen = Vec::from_iter(due.keys().filter(|id| !found.volumes.contains_key(id)).cloned());
        if !unseen.is_empty() {
            found.add(storage, CnsFilter::Ids(&unseen)).await;
        }
        let (updater, found) = (&updater, &found);
        let updates = stream::iter(due.iter())
            .map(async |(id, wanted)| (id, wanted, updater.update(id, wanted, found).await));
        let (mut updates, mut first_fault) = (updates.buffer_unordered(VOLUMES_AT_ONCE), None);
        while let Some((id, wanted, outcome)) = updates.next().await {
            match outcome {
                Ok(()) => {
                    self.failed.remove(id);
                    if wanted.entities.is_empty() {
                        self.handled.remove(id);
                    }
                }
                Err(error) => _ = first_fault.get_or_insert(Error::Unknown(format!("volume {id}: {error}"))),
            }
        }
        first_fault.or(found.unread.clone().filter(|_| scope == Scope::All)).map_or(Ok(()), Err)
    }

    /// Returns those that had none at the last scheduled pass either. Any other may be so new that its
    /// PersistentVolume is yet to be written.
    fn report_volumes_without_pv(
        &mut self,
        found: &Found,
        usage: &Usage,
        is_scheduled: bool,
    ) -> Vec<VolumeId> {
        let Some(migrated) = &self.migrated else { return Vec::new() };
        // A pod may name a path volume itself, with no PersistentVolume.
        let named = usage.persistent_volumes().filter_map(|(_, pv)| pv.handle.cns_id());
        let named = BTreeSet::from_iter(named.chain(migrated.values().cloned()));
        let unnamed =
            Vec::from_iter(found.volumes.values().map(|(_, it)| it).filter(|it| !named.contains(&it.id)));
        self.storage.metrics.cns_volumes_without_pv.set(unnamed.len() as i64);
        if !unnamed.is_empty() && (is_scheduled || self.has_seen_all) {
            let names =
                Vec::from_iter(unnamed.iter().take(MOST_NAMED).map(|it| format!("{} ({})", it.id, it.name)));
            tracing::warn!(
                count = unnamed.len(),
                "CNS has volumes of this cluster's id that no PersistentVolume names, and they are kept: {}. \
                 Delete those that nobody needs, and check that no other cluster has the same id",
                names.join(", ")
            );
        }
        if !is_scheduled {
            return Vec::new();
        }
        let before =
            std::mem::replace(&mut self.without_pv, unnamed.iter().map(|it| it.id.clone()).collect());
        before.intersection(&self.without_pv).cloned().collect()
    }
}

/// Only the replica that keeps the view knows these numbers.
impl Drop for Passes<'_> {
    fn drop(&mut self) {
        self.storage.metrics.cns_volumes_without_pv.set(0);
        self.storage.metrics.cns_volumes_out_of_date.set(0);
    }
}
