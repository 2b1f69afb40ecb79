//! Zones, or the labels of VMware's driver, as CSI topology.

use std::collections::{BTreeMap, BTreeSet};

use super::proto::{Topology, TopologyRequirement};
use crate::config::Config;
use crate::error::Error;
use crate::node::labels::{REGION, ZONE};
use crate::node::topology;
use crate::node::zones::Zone;
use crate::volume::placement::ZoneSelector;
use crate::volume::record::MIGRATION_DRIVER;

/// CSI migration translates old PVs and classes to these keys.
const MIGRATION_ZONE: &str = "topology.csi.vmware.com/zone";
const MIGRATION_REGION: &str = "topology.csi.vmware.com/region";
/// Each is tried against every Node and datastore, on the thread that all volume operations share.
const MAX_TOPOLOGIES: usize = 1000;

pub fn segment(driver: &str, selector: &ZoneSelector) -> Topology {
    Topology { segments: node_labels(driver, selector) }
}

/// The labels that the Nodes of a segment have, once the driver's plugin has registered on them.
pub fn node_labels(
    driver: &str,
    ZoneSelector { zone, region, labels }: &ZoneSelector,
) -> BTreeMap<String, String> {
    let keys =
        if driver == MIGRATION_DRIVER { [MIGRATION_ZONE, MIGRATION_REGION] } else { [ZONE.ga, REGION.ga] };
    let parts =
        keys.into_iter().zip([zone, region]).filter_map(|(key, value)| Some((key.into(), value.clone()?)));
    parts.chain(labels.clone()).collect()
}

/// What a Node reports under VMware's keys.
pub fn of_labels(keys: &[String], labels: &BTreeMap<String, String>) -> Option<Topology> {
    let segments = topology::segment_in(labels, keys)?;
    (!segments.is_empty()).then_some(Topology { segments })
}

/// What a Node reports under the standard keys. CSI migration leaves the region keys of an old class as they are, and with late
/// binding a class fails on any key that Nodes do not report.
pub fn of_node(driver: &str, labels: &BTreeMap<String, String>) -> Option<Topology> {
    let [zone, region] = [ZONE, REGION].map(|label| label.value_in(labels).unwrap_or_default().to_owned());
    let old_keys = (driver == MIGRATION_DRIVER).then(|| REGION.both(&region));
    let mut topology = segment(driver, &ZoneSelector::from(&Zone { zone, region }));
    topology.segments.extend(old_keys.into_iter().flatten());
    topology.segments.retain(|_, value| !value.is_empty());
    Some(topology).filter(|topology| !topology.segments.is_empty())
}

/// `None` if it selects every Node.
pub fn selector(config: &Config, topology: &Topology) -> Option<ZoneSelector> {
    let value = |keys: [&str; 3]| keys.into_iter().find_map(|key| topology.segments.get(key)).cloned();
    let selector = match config.vmware_topology() {
        Some(_) => ZoneSelector::of_labels(topology.segments.clone()),
        None => ZoneSelector {
            zone: value([ZONE.ga, MIGRATION_ZONE, ZONE.beta]),
            region: value([REGION.ga, MIGRATION_REGION, REGION.beta]),
            ..ZoneSelector::default()
        },
    };
    Some(selector).filter(|selector| *selector != ZoneSelector::default())
}

/// The preferred ones first, each once.
pub fn selectors(config: &Config, requirement: &TopologyRequirement) -> Result<Vec<ZoneSelector>, Error> {
    let TopologyRequirement { preferred, requisite } = requirement;
    if preferred.len().max(requisite.len()) > MAX_TOPOLOGIES {
        return Err(Error::Invalid(format!(
            "the request names over {MAX_TOPOLOGIES} topologies; narrow the class's allowedTopologies"
        )));
    }
    let mut seen = BTreeSet::new();
    let all = preferred.iter().chain(requisite).filter_map(|it| selector(config, it));
    Ok(all.filter(|selector| seen.insert(selector.clone())).collect())
}
