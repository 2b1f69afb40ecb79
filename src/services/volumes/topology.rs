//! Gathers the datastores, and the Nodes' places among them.

use std::sync::Arc;
use std::time::Duration;

use futures::future::{join_all, try_join_all};

use super::storage::Storage;
use crate::actors::vcenter::cache::{Datacenters, Datastores, Freshness};
use crate::error::Error;
use crate::node::snapshot::NodeSnapshot;
use crate::vclib::Datacenter;
use crate::volume::placement::StorageTopology;
use crate::volume::store::Store;

/// For what an administrator seldom changes: datacenters, folders and policies.
pub const STRUCTURE_LIFE: Duration = Duration::from_secs(600);
/// The names and mounts of datastores are trusted for this long, where free space plays no part.
pub const MOUNT_LIFE: Duration = Duration::from_secs(60);

impl Storage {
    pub(super) async fn topology(&self, freshness: Freshness) -> Result<StorageTopology, Error> {
        let (stores, nodes) = tokio::try_join!(self.all_stores(freshness), self.nodes.snapshot())?;
        Ok(StorageTopology { stores, nodes: nodes.locations() })
    }

    /// What placement would work from, and each vCenter whose datastores are left out of that.
    pub async fn topology_of(&self, nodes: &NodeSnapshot) -> (StorageTopology, Vec<(Arc<str>, Error)>) {
        let (config, mut stores, mut unread) = (self.vcenters.config(), Vec::new(), Vec::new());
        let reads = join_all(config.vcenters.iter().map(|it| self.stores(&it.name, Freshness::now()))).await;
        for (vcenter, read) in config.vcenters.iter().zip(reads) {
            match read {
                Ok(some) => stores.extend(some),
                Err(error) => unread.push((vcenter.name.clone(), error)),
            }
        }
        stores.sort_by_key(|store| !self.is_in_workspace(store));
        (StorageTopology { stores, nodes: nodes.locations() }, unread)
    }

    /// The workspace's come first.
    pub(super) async fn all_stores(&self, freshness: Freshness) -> Result<Vec<Store>, Error> {
        let config = self.vcenters.config();
        let mut stores =
            try_join_all(config.vcenters.iter().map(|it| self.stores(&it.name, freshness))).await?.concat();
        stores.sort_by_key(|store| !self.is_in_workspace(store));
        Ok(stores)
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
        let (cache, config) = (self.vcenters.get(vcenter)?.inventory, self.vcenters.config());
        let names = config.vcenter(vcenter).map(|vcenter| vcenter.datacenters.clone()).unwrap_or_default();
        let structure = Freshness::within(STRUCTURE_LIFE.max(freshness.tolerance));
        let datacenters = cache.recall(Datacenters(names), structure).await?;
        let datastores = cache.recall(Datastores(datacenters), freshness).await?;
        Ok(datastores.into_iter().map(|datastore| Store { vcenter: vcenter.clone(), datastore }).collect())
    }
}
