//! Chooses the datastore for a new disk.

mod affinity;
mod cns_rules;
mod request;
mod selector;

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

pub use request::{CnsRules, PlacementRequest, urls_meant};
pub use selector::{RequiredZones, SegmentKeys, ZoneSelector};

use super::refusal::Refusal;
use super::store::{Store, UnreadVCenter};
use crate::node::identity::ObjectId;
use crate::node::snapshot::NodeLocation;
use crate::node::zones::Zone;
use crate::vclib::{Datastore, MoRef};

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
        if let Some(name) = request.written().filter(|_| candidates.is_empty()) {
            return Err(Refusal::NoSuchDatastore(name));
        }
        let (mut reasons, mut doubt) = (Vec::new(), None);
        for required in request.choices() {
            let mut fitting = Vec::new();
            if let Some(selector) = required.iter().find(|selector| self.nodes_in(selector).next().is_none())
            {
                reasons
                    .push(((false, false, false, Reverse(0)), format!("no Node with a VM is in {selector}")));
                continue;
            }
            for store in &candidates {
                let store = self.view_for(store, request, &required);
                let unfitness = match self.unfitness(store, request, &required) {
                    Ok(unfitness) => unfitness,
                    Err(why) => {
                        doubt = Some(why);
                        continue;
                    }
                };
                let obstacle = || {
                    self.exclusion(store, request, &required).or_else(|| lack_of_room(store, request.bytes))
                };
                match unfitness.or_else(obstacle) {
                    Some(why) => {
                        // The likely cause is what is wrong with the datastore that would have been chosen.
                        let is_remote = !required.iter().all(|selector| self.is_common(store, selector));
                        let (is_ruled_out, lacks_mount) =
                            (request.rules_out(store), self.lacks_mount(store, &required));
                        let unlikeliness =
                            (is_remote, is_ruled_out, lacks_mount, Reverse(store.datastore.free_bytes));
                        reasons.push((unlikeliness, format!("{store} {why}")));
                    }
                    None => fitting.push(store),
                }
            }
            let rank = |store: &&&Store| {
                (
                    self.is_preferred(store, request, &required),
                    request.is_default(store),
                    store.datastore.free_bytes,
                )
            };
            // Reversed, because a tie must go to the first.
            let best = fitting.iter().rev().max_by_key(rank);
            let is_one_named = request.is_pinned() && request.members.is_none();
            let earlier = fitting.iter().find(|store| request.was_chosen_earlier(store));
            if let Some(store) = earlier.or(if is_one_named { fitting.first() } else { best }) {
                return Ok(store);
            }
        }
        if let Some(why) = doubt {
            return Err(why);
        }
        reasons.sort_by_key(|(unlikeliness, _)| *unlikeliness);
        Err(Refusal::NoDatastoreQualifies(reasons.into_iter().map(|(_, why)| why).collect()))
    }

    /// Why a disk cannot be moved to the datastore, if every Node must reach it there.
    pub fn obstacle(&self, store: &Store, request: &PlacementRequest<'_>) -> Result<Option<String>, Refusal> {
        let everywhere = vec![ZoneSelector::default()];
        let unfitness = self.unfitness(store, request, &everywhere)?;
        Ok(unfitness
            .or_else(|| self.exclusion(store, request, &everywhere))
            .or(lack_of_room(store, request.bytes)))
    }

    /// Why a disk that is on `store` already does not meet the request.
    ///
    /// An objection ends the provisioner's tries, so only a lasting difference makes one. A state that may pass,
    /// or a question that could not be asked, is a refusal that has the caller return.
    pub fn objection(
        &self,
        store: &Store,
        request: &PlacementRequest<'_>,
    ) -> Result<Option<String>, Refusal> {
        if !store.datastore.is_accessible {
            return Err(Refusal::DatastoreInaccessible(store.clone()));
        }
        let (mut objection, mut doubt) = (None, None);
        for required in request.choices() {
            match self.unfitness(store, request, &required) {
                Ok(None) => return Ok(None),
                Ok(Some(why)) if self.lacks_mount(store, &required) || request.rules_out(store) => {
                    objection.get_or_insert(why);
                }
                Ok(Some(why)) => doubt = Some(Refusal::EarlierTryUnjudged { store: store.clone(), why }),
                Err(refusal) => doubt = Some(refusal),
            }
        }
        doubt.map_or(Ok(objection), Err)
    }

    /// Whether some Node's host does not have the storage at all, as opposed to having lost its paths to it.
    fn lacks_mount(&self, store: &Store, required: &RequiredZones) -> bool {
        let (views, nodes) = (self.views_of(store), required.iter().flat_map(|zone| self.nodes_in(zone)));
        let hosts = nodes.filter_map(|node| node.host.as_ref().ok());
        // A vCenter that has not listed its datastores may well have this one.
        hosts
            .filter(|host| self.unread.iter().all(|unread| unread.name != host.vcenter))
            .any(|host| !views.iter().any(|view| view.is_known_to(host)))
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
            (Some(host), _) => view.is_known_to(host),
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
