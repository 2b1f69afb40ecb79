//! Chooses the datastore for a new disk.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;
use std::sync::Arc;

use super::parameters::Parameters;
use super::path::DatastoreName;
use crate::error::Error;
use crate::node::identity::ObjectId;
use crate::node::zones::Zone;
use crate::vclib::{Datastore, MoRef};

const MOST_REASONS: usize = 12;

/// A datastore as one datacenter of one vCenter sees it.
#[derive(Clone, Debug, PartialEq)]
pub struct Store {
    pub vcenter: Arc<str>,
    pub datastore: Arc<Datastore>,
}

impl Store {
    pub fn id(&self) -> ObjectId {
        ObjectId { vcenter: self.vcenter.clone(), reference: self.datastore.reference.clone() }
    }

    pub fn is_called(&self, name: &DatastoreName) -> bool {
        self.datastore.name == name.name && self.datastore.parents.ends_with(&name.parents)
    }

    pub fn is_usable_from(&self, host: &ObjectId) -> bool {
        self.vcenter == host.vcenter && self.datastore.hosts.get(&host.reference) == Some(&true)
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}/{}", self.datastore.name, self.vcenter, self.datastore.datacenter.path())
    }
}

/// Where one Node runs.
#[derive(Clone, Debug)]
pub struct NodeSite {
    pub name: Arc<str>,
    pub zone: Option<Zone>,
    /// Or why that is not known.
    pub host: Result<ObjectId, String>,
}

/// Selects Nodes by their topology. A part that is not given matches any.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Area {
    pub region: Option<String>,
    pub zone: Option<String>,
}

impl Area {
    fn contains(&self, node: &NodeSite) -> bool {
        let own = node.zone.as_ref();
        self.zone.as_ref().is_none_or(|zone| own.is_some_and(|own| own.zone == *zone))
            && self.region.as_ref().is_none_or(|region| own.is_some_and(|own| own.region == *region))
    }
}

impl From<&Zone> for Area {
    fn from(zone: &Zone) -> Self {
        Self { region: Some(zone.region.clone()), zone: Some(zone.zone.clone()) }
    }
}

impl fmt::Display for Area {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.zone, &self.region) {
            (Some(zone), _) => write!(f, "zone {zone:?}"),
            (None, Some(region)) => write!(f, "region {region:?}"),
            (None, None) => f.write_str("the cluster"),
        }
    }
}

/// Areas whose Nodes must all reach the disk.
pub type Reach = Vec<Area>;

pub struct Demand<'a> {
    pub parameters: &'a Parameters,
    pub default_datastore: Option<DatastoreName>,
    /// One is enough, and the first is best. Empty means every Node.
    pub alternatives: Vec<Reach>,
    pub bytes: u64,
    /// By URL, whether a datastore satisfies the named policy, or why not.
    pub verdicts: BTreeMap<String, Result<(), String>>,
}

impl Demand<'_> {
    /// The default serves only where nothing else guides the choice.
    pub fn named(&self) -> Option<&DatastoreName> {
        let Parameters { datastore, datastore_url, policy, .. } = self.parameters;
        let is_unguided = datastore_url.is_none() && policy.is_none() && self.alternatives.is_empty();
        datastore.as_ref().or(self.default_datastore.as_ref().filter(|_| is_unguided))
    }

    /// Whether the datastore is of the right kind, or why not. This does not change from try to try.
    pub fn suits(&self, store: &Store) -> Result<(), String> {
        if self.parameters.vsan.is_some() && !store.datastore.is_vsan {
            return Err("is not vSAN, which the class's capabilities need".into());
        }
        match (&self.parameters.policy, self.verdicts.get(&store.datastore.url)) {
            (None, _) | (_, Some(Ok(()))) => Ok(()),
            (Some(policy), Some(Err(why))) => Err(format!("does not satisfy the policy {policy:?}: {why}")),
            (Some(policy), None) => Err(format!("was not checked against the policy {policy:?}")),
        }
    }

    /// Whether the datastore has the name and the URL that were asked for, if any were.
    pub fn permits(&self, store: &Store) -> bool {
        let url = self.parameters.datastore_url.as_deref().map(|url| url.trim_end_matches('/'));
        self.named().is_none_or(|name| store.is_called(name))
            && url.is_none_or(|url| store.datastore.url.trim_end_matches('/') == url)
    }

    fn is_pinned(&self) -> bool {
        self.named().is_some() || self.parameters.datastore_url.is_some()
    }

    fn reaches(&self) -> Vec<Reach> {
        if self.alternatives.is_empty() { vec![vec![Area::default()]] } else { self.alternatives.clone() }
    }
}

pub struct Estate {
    pub stores: Vec<Store>,
    pub nodes: Vec<NodeSite>,
}

impl Estate {
    /// Every datastore on which this or an earlier try could put the disk, each once.
    ///
    /// That is wider than those that qualify now: space, maintenance and Nodes change between tries.
    pub fn candidates(&self, demand: &Demand<'_>) -> Vec<&Store> {
        let areas = demand.reaches().concat();
        self.distinct(|store| match demand.is_pinned() {
            true => demand.permits(store),
            false => areas.iter().any(|area| self.is_common(store, area)),
        })
    }

    /// The datastores that may hold this cluster's volumes.
    pub fn in_use(&self) -> Vec<&Store> {
        let areas = Vec::from_iter(self.zones().iter().map(Area::from).chain([Area::default()]));
        self.distinct(|store| areas.iter().any(|area| self.is_common(store, area)))
    }

    /// One view of each wanted storage, preferably one that is accessible and that a Node uses.
    pub fn distinct(&self, is_wanted: impl Fn(&Store) -> bool) -> Vec<&Store> {
        let mut wanted = Vec::from_iter(self.stores.iter().filter(|store| is_wanted(store)));
        let has_node = |store: &Store| {
            self.nodes.iter().any(|node| node.host.as_ref().is_ok_and(|host| store.is_usable_from(host)))
        };
        wanted.sort_by_cached_key(|store| (!store.datastore.is_accessible, !has_node(store)));
        let mut urls = HashSet::new();
        wanted.retain(|store| urls.insert(&store.datastore.url));
        wanted
    }

    pub fn choose(&self, demand: &Demand<'_>) -> Result<&Store, Error> {
        let candidates = if demand.is_pinned() { self.candidates(demand) } else { self.distinct(|_| true) };
        if let (true, Some(name)) = (
            candidates.is_empty(),
            demand.named().map(ToString::to_string).or(demand.parameters.datastore_url.clone()),
        ) {
            return Err(Error::Invalid(format!(
                "there is no datastore {name:?} in the configured datacenters that the account can see"
            )));
        }
        let mut reasons = Vec::new();
        for reach in demand.reaches() {
            let mut fitting = Vec::new();
            if let Some(area) = reach.iter().find(|area| self.nodes_in(area).next().is_none()) {
                reasons.push((false, format!("no Node with a VM is in {area}")));
                continue;
            }
            for store in &candidates {
                match self.unfitness(store, demand, &reach)?.or_else(|| lack_of_room(store, demand.bytes)) {
                    Some(why) => reasons.push((
                        !reach.iter().all(|area| self.is_common(store, area)),
                        format!("{store} {why}"),
                    )),
                    None => fitting.push(*store),
                }
            }
            // Reversed, because a tie must go to the first.
            let most_free = fitting.iter().rev().max_by_key(|store| store.datastore.free_bytes);
            if let Some(store) = if demand.is_pinned() { fitting.first() } else { most_free } {
                return Ok(store);
            }
        }
        // Every host has a datastore of its own, and those would crowd out the ones that matter.
        reasons.sort_by_key(|(is_remote, _)| *is_remote);
        let more = reasons.len().checked_sub(MOST_REASONS + 1).map(|more| format!("and {} more", more + 1));
        let reasons = Vec::from_iter(reasons.into_iter().map(|(_, why)| why).take(MOST_REASONS).chain(more));
        Err(Error::Exhausted(format!("no datastore qualifies: {}", reasons.join("; "))))
    }

    /// Why a disk that is on `store` already does not meet the demand.
    pub fn objection(&self, store: &Store, demand: &Demand<'_>) -> Result<Option<String>, Error> {
        let objections: Result<Vec<_>, _> =
            demand.reaches().iter().map(|reach| self.unfitness(store, demand, reach)).collect();
        Ok(objections?.into_iter().min().flatten())
    }

    /// The zones in which every Node reaches the datastore.
    pub fn zones_reaching(&self, store: &Store) -> Vec<Zone> {
        // A Node that cannot be placed at present must not cut its zone out of a volume for good.
        let hosts = |zone: &Zone| {
            Vec::from_iter(self.nodes_in(&Area::from(zone)).filter_map(|node| node.host.as_ref().ok()))
        };
        let reaches = |hosts: Vec<&ObjectId>| {
            !hosts.is_empty() && hosts.iter().all(|host| self.is_mounted(store, host))
        };
        self.zones().into_iter().filter(|zone| reaches(hosts(zone))).collect()
    }

    fn unfitness(&self, store: &Store, demand: &Demand<'_>, reach: &Reach) -> Result<Option<String>, Error> {
        if !store.datastore.is_accessible {
            return Ok(Some("is inaccessible".into()));
        }
        for node in reach.iter().flat_map(|area| self.nodes_in(area)) {
            let unplaced =
                |why| Error::Unknown(format!("the host of Node {} is not known: {why}", node.name));
            if !self.is_mounted(store, node.host.as_ref().map_err(unplaced)?) {
                return Ok(Some(format!("is not mounted on the host of Node {}", node.name)));
            }
        }
        Ok(demand.suits(store).err())
    }

    /// A host that runs a Node and mounts the storage, with that host's view of it, in the same vCenter.
    pub fn home_for(&self, store: &Store) -> Option<(&Store, &MoRef)> {
        let hosts = self.nodes.iter().filter_map(|node| node.host.as_ref().ok());
        let mut views = self.views_of(store).into_iter().filter(|view| view.vcenter == store.vcenter);
        views.find_map(|view| Some((view, &hosts.clone().find(|host| view.is_usable_from(host))?.reference)))
    }

    pub fn is_mounted_by_any_node(&self, store: &Store) -> bool {
        self.nodes.iter().any(|node| node.host.as_ref().is_ok_and(|host| self.is_mounted(store, host)))
    }

    /// Whether at least half of the area's Nodes reach it.
    fn is_common(&self, store: &Store, area: &Area) -> bool {
        let hosts = Vec::from_iter(self.nodes_in(area).filter_map(|node| node.host.as_ref().ok()));
        let views = self.views_of(store);
        let reaching = hosts.iter().filter(|host| views.iter().any(|view| view.is_usable_from(host))).count();
        reaching > 0 && reaching * 2 >= hosts.len()
    }

    fn is_mounted(&self, store: &Store, host: &ObjectId) -> bool {
        store.is_usable_from(host) || self.views_of(store).iter().any(|view| view.is_usable_from(host))
    }

    pub fn views_of(&self, store: &Store) -> Vec<&Store> {
        self.stores.iter().filter(|other| other.datastore.url == store.datastore.url).collect()
    }

    fn nodes_in<'a>(&'a self, area: &Area) -> impl Iterator<Item = &'a NodeSite> + use<'a> {
        let area = area.clone();
        self.nodes.iter().filter(move |node| area.contains(node))
    }

    fn zones(&self) -> BTreeSet<Zone> {
        self.nodes.iter().filter_map(|node| node.zone.clone()).collect()
    }
}

fn lack_of_room(store: &Store, bytes: u64) -> Option<String> {
    match &*store.datastore {
        Datastore { is_in_maintenance: true, .. } => Some("is in maintenance mode".into()),
        Datastore { free_bytes, .. } if *free_bytes < bytes => {
            Some(format!("has only {} MiB free", free_bytes >> 20))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests;
