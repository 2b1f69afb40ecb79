//! The full segments of the topology, and those from which a volume can be used.

use std::collections::{BTreeMap, BTreeSet};

use super::{PlacementRequest, RequiredZones, SegmentKeys, StorageTopology, ZoneSelector};
use crate::node::zones::Zone;
use crate::volume::store::Store;

impl StorageTopology {
    /// The segments for the PersistentVolume of a disk on `store`: each in which every Node reaches it. If some of
    /// the requested ones prefer the datastore, only those, since the others may reach it over a slow link.
    pub fn affinity(&self, store: &Store, request: &PlacementRequest<'_>) -> Vec<ZoneSelector> {
        let reaching = self.segments_reaching(store, &request.keys);
        let requested = self.segments_within(&request.alternatives.concat(), &request.keys);
        let is_preferring = |it: &&ZoneSelector| requested.contains(it) && request.prefers(store, it);
        let preferring = Vec::from_iter(reaching.iter().filter(is_preferring).cloned());
        if preferring.is_empty() { reaching } else { preferring }
    }

    /// The zones in which every Node reaches the datastore.
    pub fn zones_reaching(&self, store: &Store) -> Vec<Zone> {
        let segments = self.segments_reaching(store, &SegmentKeys::ZoneAndRegion).into_iter();
        segments.filter_map(|it| Some(Zone { region: it.region?, zone: it.zone? })).collect()
    }

    /// Adds the full segments within each alternative, as last resorts. To VMware's driver, a class that names only
    /// a region allows a datastore that only one zone of that region reaches.
    pub fn with_parts(&self, alternatives: Vec<RequiredZones>, keys: &SegmentKeys) -> Vec<RequiredZones> {
        let is_partial = |it: &ZoneSelector| matches!(keys, SegmentKeys::Labels(keys) if (1..keys.len()).contains(&it.labels.len()));
        let partial = Vec::from_iter(alternatives.concat().into_iter().filter(is_partial));
        let parts = self.segments_within(&partial, keys).into_iter().map(|part| vec![part]);
        let parts = Vec::from_iter(parts.filter(|part| !alternatives.contains(part)));
        [alternatives, parts].concat()
    }

    /// The full segments of the Nodes that any of the selectors selects.
    pub(super) fn segments_within(
        &self,
        selectors: &[ZoneSelector],
        keys: &SegmentKeys,
    ) -> BTreeSet<ZoneSelector> {
        let nodes = selectors.iter().flat_map(|selector| self.nodes_in(selector));
        nodes.filter_map(|node| keys.segment_of(node)).collect()
    }

    fn segments_reaching(&self, store: &Store, keys: &SegmentKeys) -> Vec<ZoneSelector> {
        let mut all_mount = BTreeMap::new();
        for node in self.nodes.iter() {
            // A Node that cannot be placed at present must not cut its zone out of a volume for good.
            if let (Ok(host), Some(segment)) = (&node.host, keys.segment_of(node)) {
                *all_mount.entry(segment).or_insert(true) &= self.is_mounted(store, host);
            }
        }
        all_mount.into_iter().filter_map(|(segment, all_mount)| all_mount.then_some(segment)).collect()
    }
}
