//! Where an existing volume is, and whether it exists.

use std::collections::BTreeMap;

use super::resolve::File;
use crate::actors::cache::Freshness;
use crate::node::labels::{REGION, ZONE};
use crate::node::zones::Zone;
use crate::provider::{Error, Provider};
use crate::volume::path::DiskPath;
use crate::volume::placement::Store;

/// Kubernetes' old way to put several zones in one label.
const ZONE_SEPARATOR: &str = "__";

impl Provider {
    /// The zones in which every host, with or without Nodes, mounts the volume's datastore.
    pub async fn volume_zones(&self, path: &str) -> Result<Vec<Zone>, Error> {
        let (file, stores) = self.existing_file(path).await?;
        let views =
            Vec::from_iter(stores.iter().filter(|store| store.datastore.url == file.store.datastore.url));
        let mut zones = self.zoned_hosts().await?;
        zones.retain(|_, hosts| {
            hosts.iter().all(|(host, _)| views.iter().any(|view| view.is_usable_from(host)))
        });
        Ok(zones.into_keys().collect())
    }

    /// The zone and region labels of an in-tree PersistentVolume, under both their old and new keys.
    ///
    /// A label has room for one region, so this is the first in order. It is empty when zones are off.
    pub async fn volume_labels(&self, path: &str) -> Result<BTreeMap<String, String>, Error> {
        let zones = if self.config().zones.is_some() { self.volume_zones(path).await? } else { Vec::new() };
        let Some(Zone { region, .. }) = zones.first() else { return Ok(BTreeMap::new()) };
        let names =
            Vec::from_iter(zones.iter().filter(|zone| zone.region == *region).map(|zone| zone.zone.as_str()));
        Ok(ZONE.both(&names.join(ZONE_SEPARATOR)).into_iter().chain(REGION.both(region)).collect())
    }

    pub(crate) async fn ensure_exists(&self, path: &str) -> Result<(), Error> {
        self.existing_file(path).await.map(drop)
    }

    pub(super) async fn existing_file(&self, path: &str) -> Result<(File, Vec<Store>), Error> {
        let (path, stores) = (DiskPath::parse(path)?, self.all_stores(Freshness::now()).await?);
        let file = self.resolve(self.spell(&path, &stores, Freshness::now()).await?, &stores).await?.file;
        Ok((file.ok_or_else(|| Error::NotFound(format!("there is no disk {path}")))?, stores))
    }
}
