//! Chooses the datastore for a new disk.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;
use std::sync::Arc;

use super::parameters::Parameters;
use super::path::DatastoreName;
use super::refusal::Refusal;
use super::store::{Store, UnreadVCenter};
use crate::node::identity::ObjectId;
use crate::node::snapshot::NodeLocation;
use crate::node::zones::Zone;
use crate::vclib::{Datastore, MoRef};

const MOST_REASONS: usize = 12;

/// Selects Nodes by their topology. A part that is not given matches any.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ZoneSelector {
    pub region: Option<String>,
    pub zone: Option<String>,
}

impl ZoneSelector {
    fn contains(&self, node: &NodeLocation) -> bool {
        let own = node.zone.as_ref();
        self.zone.as_ref().is_none_or(|zone| own.is_some_and(|own| own.zone == *zone))
            && self.region.as_ref().is_none_or(|region| own.is_some_and(|own| own.region == *region))
    }
}

impl From<&Zone> for ZoneSelector {
    fn from(zone: &Zone) -> Self {
        Self { region: Some(zone.region.clone()), zone: Some(zone.zone.clone()) }
    }
}

impl fmt::Display for ZoneSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.zone, &self.region) {
            (Some(zone), _) => write!(f, "zone {zone:?}"),
            (None, Some(region)) => write!(f, "region {region:?}"),
            (None, None) => f.write_str("the cluster"),
        }
    }
}

/// Zones whose Nodes must all reach the disk.
pub type RequiredZones = Vec<ZoneSelector>;

pub struct PlacementRequest<'a> {
    pub parameters: &'a Parameters,
    pub default_datastore: Option<DatastoreName>,
    /// One is enough, and the first is best. Empty means every Node.
    pub alternatives: Vec<RequiredZones>,
    pub bytes: u64,
    /// By URL, whether a datastore satisfies the named policy, or why not.
    pub verdicts: BTreeMap<String, Result<(), String>>,
    /// By URL, the datastores that refuse the account or cannot be asked at present, each with the reason.
    pub unusable: BTreeMap<String, String>,
    /// The datastore that an earlier try chose. Its request may still arrive, so a retry goes there too if it can.
    pub earlier_choice: Option<&'a str>,
}

impl PlacementRequest<'_> {
    /// The default serves only where nothing else guides the choice.
    pub fn named(&self) -> Option<&DatastoreName> {
        let Parameters { datastore, datastore_url, policy, .. } = self.parameters;
        let is_unguided = datastore_url.is_none() && policy.is_none() && self.alternatives.is_empty();
        datastore.as_ref().or(self.default_datastore.as_ref().filter(|_| is_unguided))
    }

    /// Whether the datastore is of the right kind, or why not. This does not change from try to try.
    pub fn suits(&self, store: &Store) -> Result<(), String> {
        if let Some(why) = self.unusable.get(&store.datastore.url) {
            return Err(format!("cannot be used: {why}"));
        }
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

    pub fn was_chosen_earlier(&self, store: &Store) -> bool {
        self.earlier_choice == Some(&store.id().to_string())
    }

    fn is_pinned(&self) -> bool {
        self.named().is_some() || self.parameters.datastore_url.is_some()
    }

    fn choices(&self) -> Vec<RequiredZones> {
        if self.alternatives.is_empty() {
            vec![vec![ZoneSelector::default()]]
        } else {
            self.alternatives.clone()
        }
    }
}

/// The datastores, and the Nodes whose hosts mount them.
pub struct StorageTopology {
    pub stores: Vec<Store>,
    pub nodes: Arc<Vec<NodeLocation>>,
    pub unread: Vec<UnreadVCenter>,
}

impl StorageTopology {
    /// Every datastore on which this or an earlier try could put the disk, each once.
    ///
    /// That is wider than those that qualify now: space, maintenance and Nodes change between tries.
    pub fn candidates(&self, request: &PlacementRequest<'_>) -> Vec<&Store> {
        let selectors = request.choices().concat();
        self.distinct(|store| match request.is_pinned() {
            true => request.permits(store),
            false => selectors.iter().any(|selector| self.is_common(store, selector)),
        })
    }

    /// The datastores that may hold this cluster's volumes.
    pub fn in_use(&self) -> Vec<&Store> {
        let selectors =
            Vec::from_iter(self.zones().iter().map(ZoneSelector::from).chain([ZoneSelector::default()]));
        self.distinct(|store| selectors.iter().any(|selector| self.is_common(store, selector)))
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

    pub fn choose(&self, request: &PlacementRequest<'_>) -> Result<&Store, Refusal> {
        let candidates = if request.is_pinned() { self.candidates(request) } else { self.distinct(|_| true) };
        if let (true, Some(name)) = (
            candidates.is_empty(),
            request.named().map(ToString::to_string).or(request.parameters.datastore_url.clone()),
        ) {
            let members =
                self.stores.iter().filter(|store| request.named().is_some_and(|it| store.is_inside(it)));
            let members =
                Vec::from_iter(members.map(|store| store.datastore.name.clone()).take(MOST_REASONS));
            return Err(match members.is_empty() {
                true => Refusal::NoSuchDatastore(name),
                false => Refusal::DatastoreCluster { name, members },
            });
        }
        let (mut reasons, mut doubt) = (Vec::new(), None);
        for required in request.choices() {
            let mut fitting = Vec::new();
            if let Some(selector) = required.iter().find(|selector| self.nodes_in(selector).next().is_none())
            {
                reasons.push((false, format!("no Node with a VM is in {selector}")));
                continue;
            }
            for store in &candidates {
                let unfitness = match self.unfitness(store, request, &required) {
                    Ok(unfitness) => unfitness,
                    Err(why) => {
                        doubt = Some(why);
                        continue;
                    }
                };
                match unfitness.or_else(|| lack_of_room(store, request.bytes)) {
                    Some(why) => reasons.push((
                        !required.iter().all(|selector| self.is_common(store, selector)),
                        format!("{store} {why}"),
                    )),
                    None => fitting.push(*store),
                }
            }
            // Reversed, because a tie must go to the first.
            let most_free = fitting.iter().rev().max_by_key(|store| store.datastore.free_bytes);
            let earlier = fitting.iter().find(|store| request.was_chosen_earlier(store));
            if let Some(store) = earlier.or(if request.is_pinned() { fitting.first() } else { most_free }) {
                return Ok(store);
            }
        }
        if let Some(why) = doubt {
            return Err(why);
        }
        // Every host has a datastore of its own, and those would crowd out the ones that matter.
        reasons.sort_by_key(|(is_remote, _)| *is_remote);
        let more = reasons.len().checked_sub(MOST_REASONS + 1).map(|more| format!("and {} more", more + 1));
        let reasons = Vec::from_iter(reasons.into_iter().map(|(_, why)| why).take(MOST_REASONS).chain(more));
        Err(Refusal::NoDatastoreQualifies(reasons))
    }

    /// Why a disk that is on `store` already does not meet the request.
    pub fn objection(
        &self,
        store: &Store,
        request: &PlacementRequest<'_>,
    ) -> Result<Option<String>, Refusal> {
        let objections: Result<Vec<_>, _> =
            request.choices().iter().map(|required| self.unfitness(store, request, required)).collect();
        Ok(objections?.into_iter().min().flatten())
    }

    /// The zones in which every Node reaches the datastore.
    pub fn zones_reaching(&self, store: &Store) -> Vec<Zone> {
        // A Node that cannot be placed at present must not cut its zone out of a volume for good.
        let hosts = |zone: &Zone| {
            Vec::from_iter(
                self.nodes_in(&ZoneSelector::from(zone)).filter_map(|node| node.host.as_ref().ok()),
            )
        };
        let all_mount = |hosts: Vec<&ObjectId>| {
            !hosts.is_empty() && hosts.iter().all(|host| self.is_mounted(store, host))
        };
        self.zones().into_iter().filter(|zone| all_mount(hosts(zone))).collect()
    }

    fn unfitness(
        &self,
        store: &Store,
        request: &PlacementRequest<'_>,
        required: &RequiredZones,
    ) -> Result<Option<String>, Refusal> {
        if !store.datastore.is_accessible {
            return Ok(Some("is inaccessible".into()));
        }
        let mut doubt = None;
        for selector in required {
            let is_any_placed = self.nodes_in(selector).any(|node| node.host.is_ok());
            for node in self.nodes_in(selector) {
                match &node.host {
                    Ok(host) if self.is_mounted(store, host) => {}
                    Ok(_) => return Ok(Some(format!("is not mounted on the host of Node {}", node.name))),
                    Err(_)
                        if is_any_placed && (request.is_pinned() || self.is_likely_mounted(store, node)) => {}
                    Err(why) => {
                        doubt = Some(Refusal::HostUnknown { node: node.name.clone(), why: why.clone() })
                    }
                }
            }
        }
        match request.suits(store) {
            Ok(()) => doubt.map_or(Ok(None), Err),
            Err(why) => Ok(Some(why)),
        }
    }

    /// For a Node whose host is out of reach. It must not stop the others' volumes, and yet another host's
    /// own datastore must not pass for a shared one meanwhile.
    fn is_likely_mounted(&self, store: &Store, node: &NodeLocation) -> bool {
        self.views_of(store).iter().any(|view| match (&node.last_host, &node.last_vcenter) {
            (Some(host), _) => {
                view.vcenter == host.vcenter && view.datastore.hosts.contains_key(&host.reference)
            }
            (None, Some(vcenter)) if view.vcenter != *vcenter => false,
            (None, _) => view.datastore.hosts.len() > 1 || view.vcenter != store.vcenter,
        })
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

    /// Whether at least half of the zone's Nodes reach it.
    fn is_common(&self, store: &Store, selector: &ZoneSelector) -> bool {
        let hosts = Vec::from_iter(self.nodes_in(selector).filter_map(|node| node.host.as_ref().ok()));
        let views = self.views_of(store);
        let reaching = hosts.iter().filter(|host| views.iter().any(|view| view.is_usable_from(host))).count();
        reaching > 0 && reaching * 2 >= hosts.len()
    }

    fn is_mounted(&self, store: &Store, host: &ObjectId) -> bool {
        store.is_usable_from(host) || self.views_of(store).iter().any(|view| view.is_usable_from(host))
    }

    pub fn views_of(&self, store: &Store) -> Vec<&Store> {
        self.stores.iter().filter(|other| other.is_same_storage(store)).collect()
    }

    fn nodes_in<'a>(&'a self, selector: &ZoneSelector) -> impl Iterator<Item = &'a NodeLocation> + use<'a> {
        let selector = selector.clone();
        self.nodes.iter().filter(move |node| selector.contains(node))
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
