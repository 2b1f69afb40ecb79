//! The Zones operations: where a VM is, by the tags in vCenter.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::Serialize;

use super::service::{NodeRef, NodeService};
use crate::actors::vcenter::zones::{ReadTags, ZonesOfVms};
use crate::config::{VCenter, ZoneCategories};
use crate::error::Error;
use crate::node::identity::ObjectId;
use crate::node::matching::SearchDepth;
use crate::node::zones::{Placement, Zone, ZoneError};
use crate::vclib::MoRef;

/// An ESXi host.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Host {
    /// The name of its vCenter in the config.
    pub vcenter: String,
    /// Its name in that vCenter.
    pub name: String,
}

impl NodeService {
    pub async fn zone(&self, node: &NodeRef) -> Result<Option<Zone>, Error> {
        let categories = self.zone_categories()?;
        let placement = Placement::of(self.locate(node, SearchDepth::Cheapest).await?.vm()?);
        let handle = self.vcenters.get(&placement.vm.vcenter)?;
        let zones =
            handle.zones.ask(ZonesOfVms { categories, placements: vec![placement], rereads_names: false });
        match zones.await?.pop() {
            Some(Err(ZoneError::Untagged(_))) => Ok(None),
            zone => zone.transpose().map_err(Error::unknown),
        }
    }

    pub async fn hosts_by_zone(&self) -> Result<BTreeMap<Zone, Vec<Host>>, Error> {
        let host = |(id, name): (ObjectId, String)| Host { vcenter: id.vcenter.to_string(), name };
        let zones = self.zoned_hosts().await?.into_iter();
        Ok(zones
            .map(|(zone, hosts)| (zone, Vec::from_iter(BTreeSet::from_iter(hosts.into_iter().map(host)))))
            .collect())
    }

    /// Each host with its name.
    pub async fn zoned_hosts(&self) -> Result<BTreeMap<Zone, Vec<(ObjectId, String)>>, Error> {
        let (categories, config) = (self.zone_categories()?, self.vcenters.config());
        let mut zones: BTreeMap<Zone, Vec<_>> = BTreeMap::new();
        for vcenter in &config.vcenters {
            for (zone, host, name) in self.zoned_hosts_in(vcenter, categories.clone()).await? {
                zones
                    .entry(zone)
                    .or_default()
                    .push((ObjectId { vcenter: vcenter.name.clone(), reference: host }, name));
            }
        }
        Ok(zones)
    }

    async fn zoned_hosts_in(
        &self,
        vcenter: &VCenter,
        categories: ZoneCategories,
    ) -> Result<Vec<(Zone, MoRef, String)>, Error> {
        let handle = self.vcenters.get(&vcenter.name)?;
        let failed = |error| Error::Unknown(format!("vCenter {}: {error}", vcenter.name));
        let hosts = handle.api.session.call(|client| async move { client.hosts(&vcenter.datacenters).await });
        let hosts: HashSet<_> = hosts.await.map_err(failed)?;
        let tagged =
            handle.zones.ask(ReadTags { categories, objects: hosts.clone() }).await?.map_err(failed)?;
        let mut zoned = Vec::new();
        for host in &hosts {
            if let (Some(zone), Some(entity)) =
                (tagged.zone_from(host).map_err(Error::unknown)?, tagged.tree.get(host))
            {
                zoned.push((zone, host.clone(), entity.name.clone()));
            }
        }
        Ok(zoned)
    }

    fn zone_categories(&self) -> Result<ZoneCategories, Error> {
        let off = || {
            Error::Invalid("zones are off; name both tag categories in the config's labels section".into())
        };
        self.vcenters.config().zones.clone().ok_or_else(off)
    }
}
