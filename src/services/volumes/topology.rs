//! Gathers the datastores, and the Nodes' places among them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::timeout;

use super::storage::Storage;
use crate::actors::registry::CONNECTING;
use crate::actors::vcenter::cache::{Datacenters, Datastores, Freshness};
use crate::config::VCenter;
use crate::error::Error;
use crate::node::snapshot::NodeSnapshot;
use crate::node::zones::Zone;
use crate::vclib::{Datacenter, Datastore};
use crate::volume::placement::StorageTopology;
use crate::volume::store::{Store, UnreadVCenter};

/// For what an administrator seldom changes: datacenters, folders and policies.
pub const STRUCTURE_LIFE: Duration = Duration::from_secs(600);
/// The names and mounts of datastores are trusted for this long, where free space plays no part.
pub const MOUNT_LIFE: Duration = Duration::from_secs(60);

/// A vCenter whose watch is down gets this long to answer while another is up. It may have just come back.
const DOWN_VCENTER_PATIENCE: Duration = Duration::from_secs(1);

/// The datastores of all vCenters. The workspace's come first.
pub struct DatastoreList {
    pub stores: Vec<Store>,
    pub unread: Vec<UnreadVCenter>,
}

impl Storage {
    pub(super) async fn topology(&self, freshness: Freshness) -> Result<StorageTopology, Error> {
        let (DatastoreList { stores, unread }, nodes) =
            tokio::try_join!(self.datastores(freshness), self.nodes.snapshot())?;
        Ok(StorageTopology { stores, nodes: nodes.locations(), unread })
    }

    /// What placement would work from, and each vCenter whose datastores are left out of that.
    pub async fn topology_of(&self, nodes: &NodeSnapshot) -> (StorageTopology, Vec<(Arc<str>, Error)>) {
        let DatastoreList { stores, unread } = self.list_datastores(Freshness::now(), &BTreeMap::new()).await;
        let errors = unread.iter().map(|vcenter| (vcenter.name.clone(), vcenter.error.clone())).collect();
        (StorageTopology { stores, nodes: nodes.locations(), unread }, errors)
    }

    /// It fails only if no vCenter answers.
    pub(super) async fn datastores(&self, freshness: Freshness) -> Result<DatastoreList, Error> {
        let watches = self.nodes.watches().await?;
        let is_any_up = watches.values().any(Result::is_ok);
        let down = watches.into_iter().filter_map(|(name, watch)| Some((name, watch.err()?)));
        let down = down.filter(|(_, why)| is_any_up && why != CONNECTING).collect();
        let list = self.list_datastores(freshness, &down).await;
        match list.unread.first() {
            Some(first) if list.unread.len() == self.vcenters.config().vcenters.len() => {
                Err(first.error.clone())
            }
            _ => Ok(list),
        }
    }

    async fn list_datastores(
        &self,
        freshness: Freshness,
        down: &BTreeMap<Arc<str>, String>,
    ) -> DatastoreList {
        let config = self.vcenters.config();
        let reads = config.vcenters.iter().map(|VCenter { name, .. }| async move {
            let Some(why) = down.get(name) else { return self.stores(name, freshness).await };
            let read = timeout(DOWN_VCENTER_PATIENCE, self.stores(name, freshness)).await;
            read.unwrap_or_else(|_| Err(Error::Unknown(format!("vCenter {name}: {why}"))))
        });
        let mut list = DatastoreList { stores: Vec::new(), unread: Vec::new() };
        for (VCenter { name, .. }, read) in config.vcenters.iter().zip(join_all(reads).await) {
            match read {
                Ok(stores) => list.stores.extend(stores),
                Err(error) => {
                    let remembered = self.remembered_stores(name).await;
                    let (error, is_remembered) = (Error::unknown(error), remembered.is_some());
                    list.unread.push(UnreadVCenter { name: name.clone(), error, is_remembered });
                    list.stores.extend(remembered.into_iter().flatten());
                }
            }
        }
        list.stores.sort_by_key(|store| !self.is_in_workspace(store));
        list
    }

    /// The datastores that a vCenter last listed, all marked inaccessible.
    async fn remembered_stores(&self, vcenter: &Arc<str>) -> Option<Vec<Store>> {
        let cache = self.vcenters.get(vcenter).ok()?.inventory;
        let datastores = cache.peek(Datastores(cache.peek(self.datacenters_of(vcenter)).await?)).await?;
        let inaccessible = |it: &Datastore| Arc::new(Datastore { is_accessible: false, ..it.clone() });
        Some(
            datastores
                .iter()
                .map(|it| Store { vcenter: vcenter.clone(), datastore: inaccessible(it) })
                .collect(),
        )
    }

    fn datacenters_of(&self, vcenter: &str) -> Datacenters {
        Datacenters(
            self.vcenters.config().vcenter(vcenter).map(|it| it.datacenters.clone()).unwrap_or_default(),
        )
    }

    /// Each datacenter's and vCenter's view of the same storage.
    pub(super) async fn views_of(&self, store: &Store) -> Result<Vec<Store>, Error> {
        let mut views = self.datastores(Freshness::within(MOUNT_LIFE)).await?.stores;
        views.retain(|view| view.is_same_storage(store));
        Ok(views)
    }

    /// The zones in which every host, with or without Nodes, mounts the datastore.
    pub(super) async fn zones_mounting(&self, store: &Store) -> Result<Vec<Zone>, Error> {
        let (views, mut zones) = (self.views_of(store).await?, self.nodes.zoned_hosts().await?);
        zones.retain(|_, hosts| {
            hosts.iter().all(|(host, _)| views.iter().any(|view| view.is_usable_from(host)))
        });
        Ok(zones.into_keys().collect())
    }

    /// One of the vCenter's datastores, preferably an accessible one. They are read again if none will do.
    pub(super) async fn store_where(
        &self,
        vcenter: &Arc<str>,
        is_wanted: impl Fn(&Store) -> bool,
    ) -> Result<Option<Store>, Error> {
        let mut best = None;
        for freshness in [Freshness::within(MOUNT_LIFE), Freshness::now()] {
            let wanted = self.stores(vcenter, freshness).await?.into_iter().filter(&is_wanted);
            best = wanted.min_by_key(|store| !store.datastore.is_accessible);
            if best.as_ref().is_some_and(|store| store.datastore.is_accessible) {
                break;
            }
        }
        Ok(best)
    }

    pub(super) fn is_in_workspace(&self, store: &Store) -> bool {
        let (config, datacenter) =
            (self.vcenters.config(), std::slice::from_ref(&store.datastore.datacenter));
        let workspace = &config.storage;
        workspace.vcenter.as_ref().is_none_or(|name| *name == store.vcenter)
            && workspace
                .datacenter
                .as_ref()
                .is_none_or(|name| Datacenter::select(datacenter, "", name).is_ok())
    }

    pub(super) async fn stores(&self, vcenter: &Arc<str>, freshness: Freshness) -> Result<Vec<Store>, Error> {
        let cache = self.vcenters.get(vcenter)?.inventory;
        let structure = Freshness::within(STRUCTURE_LIFE.max(freshness.tolerance));
        let datacenters = cache.recall(self.datacenters_of(vcenter), structure).await?;
        let datastores = cache.recall(Datastores(datacenters), freshness).await?;
        Ok(datastores.into_iter().map(|datastore| Store { vcenter: vcenter.clone(), datastore }).collect())
    }
}
