//! How administrators steer the choice of a datastore. Only the config's exclusions apply to a path volume too.

use super::{PlacementRequest, RequiredZones, StorageTopology, ZoneSelector};
use crate::node::identity::ObjectId;
use crate::volume::store::Store;

impl PlacementRequest<'_> {
    /// Whether the datastore has a preference tag that is named like any part of the segment.
    pub(super) fn prefers(&self, store: &Store, segment: &ZoneSelector) -> bool {
        let tags = self.cns.as_ref().and_then(|rules| rules.preferred.get(&store.datastore.url));
        tags.is_some_and(|tags| segment.values().any(|value| tags.contains(value)))
    }
}

impl StorageTopology {
    /// Each vCenter has a CNS of its own, so of storage that several show, the view of the Nodes' vCenter counts.
    pub(super) fn view_for<'a>(
        &'a self,
        store: &'a Store,
        request: &PlacementRequest<'_>,
        required: &RequiredZones,
    ) -> &'a Store {
        let nodes = required.iter().flat_map(|selector| self.nodes_in(selector));
        let Some(host) =
            request.cns.as_ref().and_then(|_| nodes.filter_map(|it| it.host.as_ref().ok()).next())
        else {
            return store;
        };
        self.views_of(store).into_iter().find(|view| view.is_usable_from(host)).unwrap_or(store)
    }

    /// Why a datastore that the Nodes reach is closed to a new volume all the same.
    pub(super) fn exclusion(
        &self,
        store: &Store,
        request: &PlacementRequest<'_>,
        required: &RequiredZones,
    ) -> Option<String> {
        if request.excluded.contains(&store.datastore.url) {
            return Some("is among the config's excluded-datastores".into());
        }
        let rules = request.cns.as_ref()?;
        if store.datastore.is_suspended {
            return Some(
                "is suspended, by a custom attribute with the value cns.vmware.com/datastoreSuspended".into(),
            );
        }
        if let Some(privileges) = rules.fenced.get(&store.id()) {
            return Some(format!("is fenced off: the account lacks {} on it", privileges.join(" and ")));
        }
        // The volume is bound to the whole segment, whose later Nodes may run on any of its hosts.
        let views = self.views_of(store);
        let mut segments = required.iter().filter(|it| !it.labels.is_empty() && !request.is_pinned());
        segments.find_map(|selector| {
            let mut hosts = rules.hosts.iter().filter(|(_, segment)| selector.has_labels_among(segment));
            let (host, _) = hosts.find(|(host, _)| {
                !views.iter().any(|view| view.is_known_to(host)) && self.has_shared_storage(host)
            })?;
            Some(format!("is not mounted on the host {host} of {selector}"))
        })
    }

    pub(super) fn is_preferred(
        &self,
        store: &Store,
        request: &PlacementRequest<'_>,
        required: &RequiredZones,
    ) -> bool {
        let has_tags = request.cns.as_ref().is_some_and(|it| it.preferred.contains_key(&store.datastore.url));
        has_tags
            && !request.alternatives.is_empty()
            && self.segments_within(required, &request.keys).iter().any(|it| request.prefers(store, it))
    }

    /// A host that has none is still being set up, and must not stop its zone's volumes.
    fn has_shared_storage(&self, host: &ObjectId) -> bool {
        self.stores.iter().any(|store| store.datastore.hosts.len() > 1 && store.is_known_to(host))
    }
}
