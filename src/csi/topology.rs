//! Zones as CSI topology.

use std::collections::BTreeMap;

use super::proto::{Topology, TopologyRequirement};
use crate::node::labels::{REGION, ZONE};
use crate::node::zones::Zone;
use crate::volume::placement::ZoneSelector;
use crate::volume::record::MIGRATION_DRIVER;

/// CSI migration translates old PVs and classes to these keys.
const MIGRATION_ZONE: &str = "topology.csi.vmware.com/zone";
const MIGRATION_REGION: &str = "topology.csi.vmware.com/region";

pub fn of_zone(driver: &str, Zone { zone, region }: &Zone) -> Topology {
    let keys =
        if driver == MIGRATION_DRIVER { [MIGRATION_ZONE, MIGRATION_REGION] } else { [ZONE.ga, REGION.ga] };
    Topology { segments: keys.into_iter().map(str::to_owned).zip([zone.clone(), region.clone()]).collect() }
}

/// What a Node reports. CSI migration leaves the region keys of an old class as they are, and with late
/// binding a class fails on any key that Nodes do not report.
pub fn of_node(driver: &str, labels: &BTreeMap<String, String>) -> Option<Topology> {
    let [zone, region] = [ZONE, REGION].map(|label| label.value_in(labels).unwrap_or_default().to_owned());
    let old_keys = (driver == MIGRATION_DRIVER).then(|| REGION.both(&region));
    let mut topology = of_zone(driver, &Zone { zone, region });
    topology.segments.extend(old_keys.into_iter().flatten());
    topology.segments.retain(|_, value| !value.is_empty());
    Some(topology).filter(|topology| !topology.segments.is_empty())
}

/// `None` if it says nothing about zones or regions.
pub fn selector(topology: &Topology) -> Option<ZoneSelector> {
    let value = |keys: [&str; 3]| keys.into_iter().find_map(|key| topology.segments.get(key)).cloned();
    let selector = ZoneSelector {
        zone: value([ZONE.ga, MIGRATION_ZONE, ZONE.beta]),
        region: value([REGION.ga, MIGRATION_REGION, REGION.beta]),
    };
    Some(selector).filter(|selector| *selector != ZoneSelector::default())
}

/// The preferred ones first, each once.
pub fn selectors(requirement: &TopologyRequirement) -> Vec<ZoneSelector> {
    let mut selectors = Vec::new();
    for selector in requirement.preferred.iter().chain(&requirement.requisite).filter_map(selector) {
        if !selectors.contains(&selector) {
            selectors.push(selector);
        }
    }
    selectors
}
