//! Which Nodes a part of the topology stands for.

use std::fmt;

use crate::config::Config;
use crate::node::labels::LabelSet;
use crate::node::snapshot::NodeLocation;
use crate::node::topology::{Segment, segment_in};
use crate::node::zones::Zone;

/// Selects Nodes by their topology. A part that is not given matches any.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ZoneSelector {
    pub region: Option<String>,
    pub zone: Option<String>,
    /// With VMware's topology keys, these take the place of the zone and the region.
    pub labels: Segment,
}

impl ZoneSelector {
    pub fn of_zone(zone: &str) -> Self {
        Self { zone: Some(zone.into()), ..Self::default() }
    }

    pub fn of_labels(labels: Segment) -> Self {
        Self { labels, ..Self::default() }
    }

    pub(super) fn contains(&self, node: &NodeLocation) -> bool {
        let own = node.zone.as_ref();
        self.zone.as_ref().is_none_or(|zone| own.is_some_and(|own| own.zone == *zone))
            && self.region.as_ref().is_none_or(|region| own.is_some_and(|own| own.region == *region))
            && self.has_labels_among(&node.state.labels)
    }

    pub(super) fn has_labels_among(&self, labels: &impl LabelSet) -> bool {
        self.labels.iter().all(|(key, value)| labels.value_of(key) == Some(value))
    }

    /// The names of the tags that it stands for.
    pub(super) fn values(&self) -> impl Iterator<Item = &String> {
        self.region.iter().chain(&self.zone).chain(self.labels.values())
    }
}

impl From<&Zone> for ZoneSelector {
    fn from(zone: &Zone) -> Self {
        Self { region: Some(zone.region.clone()), ..Self::of_zone(&zone.zone) }
    }
}

impl fmt::Display for ZoneSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.zone, &self.region) {
            (Some(zone), _) => write!(f, "zone {zone:?}"),
            (None, Some(region)) => write!(f, "region {region:?}"),
            (None, None) if self.labels.is_empty() => f.write_str("the cluster"),
            (None, None) => {
                let labels = Vec::from_iter(self.labels.iter().map(|(key, value)| format!("{key}={value}")));
                write!(f, "the segment {}", labels.join(","))
            }
        }
    }
}

/// Zones whose Nodes must all reach the disk.
pub type RequiredZones = Vec<ZoneSelector>;

/// What a full segment of the topology consists of.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum SegmentKeys {
    /// There is no topology.
    #[default]
    None,
    ZoneAndRegion,
    /// The Node labels of these keys.
    Labels(Vec<String>),
}

impl SegmentKeys {
    pub fn of(config: &Config) -> Self {
        match config.vmware_topology() {
            _ if !config.has_topology() => Self::None,
            Some(labels) => Self::Labels(labels.iter().map(|label| label.key.clone()).collect()),
            None => Self::ZoneAndRegion,
        }
    }

    /// `None` for a Node that lacks a part.
    pub fn segment_of(&self, node: &NodeLocation) -> Option<ZoneSelector> {
        match self {
            Self::None => None,
            Self::ZoneAndRegion => node.zone.as_ref().map(ZoneSelector::from),
            Self::Labels(keys) => segment_in(&node.state.labels, keys).map(ZoneSelector::of_labels),
        }
    }
}
