//! The Zones operations: where a VM is, by the tags in vCenter.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::Serialize;

use super::{Error, Instance, Provider};
use crate::actors::zones::{SurveyObjects, ZonesOfVms};
use crate::actors::{Rigour, Site};
use crate::config::{VCenter, ZoneCategories};
use crate::node::identity::ObjectId;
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

impl Provider {
    /// The zone that the VM is in now, which may differ from its Node's labels.
    ///
    /// `None` means that its tags were read, and lack a zone or a region. A failed read is an error.
    pub async fn zone(&self, instance: Instance<'_>) -> Result<Option<Zone>, Error> {
        let categories = self.zone_categories()?;
        let placement = Placement::of(self.locate(instance, Rigour::Cheapest).await?.vm()?);
        let site = self.site(&placement.vm.vcenter)?;
        let zones =
            site.zones.ask(ZonesOfVms { categories, placements: vec![placement], rereads_names: false });
        match zones.await?.pop() {
            Some(Err(ZoneError::Untagged(_))) => Ok(None),
            zone => zone.transpose().map_err(Error::unknown),
        }
    }

    /// The zone of the VM that this process runs on.
    pub async fn current_zone(&self) -> Result<Option<Zone>, Error> {
        self.zone(Instance::ProviderId(&self.current_machine()?.provider_id)).await
    }

    /// The hosts of each zone, in all configured datacenters. A host that lacks either tag is left out.
    pub async fn hosts_by_zone(&self) -> Result<BTreeMap<Zone, Vec<Host>>, Error> {
        let host = |(id, name): (ObjectId, String)| Host { vcenter: id.vcenter.to_string(), name };
        let zones = self.zoned_hosts().await?.into_iter();
        Ok(zones
            .map(|(zone, hosts)| (zone, Vec::from_iter(BTreeSet::from_iter(hosts.into_iter().map(host)))))
            .collect())
    }

    /// Each host with its name.
    pub(super) async fn zoned_hosts(&self) -> Result<BTreeMap<Zone, Vec<(ObjectId, String)>>, Error> {
        let (categories, config) = (self.zone_categories()?, self.config());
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
        let site = self.site(&vcenter.name)?;
        let failed = |error| Error::Unknown(format!("vCenter {}: {error}", vcenter.name));
        let hosts = site.session.call(|client| async move { client.hosts(&vcenter.datacenters).await });
        let hosts: HashSet<_> = hosts.await.map_err(failed)?;
        let survey =
            site.zones.ask(SurveyObjects { categories, objects: hosts.clone() }).await?.map_err(failed)?;
        let mut zoned = Vec::new();
        for host in &hosts {
            if let (Some(zone), Some(entity)) =
                (survey.zone_from(host).map_err(Error::unknown)?, survey.tree.get(host))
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
        self.config().zones.clone().ok_or_else(off)
    }

    pub(crate) fn site(&self, vcenter: &str) -> Result<Site, Error> {
        let site = self.actors.fleet().sites.get(vcenter).cloned();
        site.ok_or_else(|| Error::Unknown(format!("vCenter {vcenter} is no longer in the config")))
    }
}
