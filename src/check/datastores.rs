//! Whether a new volume would find a datastore, by the rules that place real ones.

use std::collections::{BTreeMap, BTreeSet};

use super::vcenters::{Open, no_login};
use super::{Outcome, Report, Topic};
use crate::node::view::NodeView;
use crate::provider::Provider;
use crate::volume::parameters::Parameters;
use crate::volume::path::DatastoreName;
use crate::volume::placement::{Area, Demand, Estate};

const TRIAL_BYTES: u64 = 1 << 30;

/// The datastores that could be read, and the Nodes that may have a VM.
pub struct Stock {
    pub estate: Estate,
    /// Every vCenter has listed its datastores, so one that is not among them is not there.
    pub is_complete: bool,
}

impl Stock {
    /// Fails unless there are Nodes, and it is known where each of them runs.
    pub fn require_hosts(&self) -> Result<(), String> {
        match self.estate.nodes.iter().find(|node| node.host.is_err()) {
            Some(node) => Err(format!("the host of Node {} is not known", node.name)),
            None if self.estate.nodes.is_empty() => Err("no Node's host is known".into()),
            None => Ok(()),
        }
    }
}

pub async fn check(
    report: &mut Report,
    provider: &Provider,
    open: &[Open],
    views: &[NodeView],
    stakes: Outcome,
) -> Stock {
    let (estate, unread) = provider.estate_of(views).await;
    for (name, error) in &unread {
        match open.iter().find(|vcenter| vcenter.name == **name) {
            None => report.skip(Topic::Datastores, no_login(name)),
            Some(Open { has_every_datacenter: false, .. }) => {
                report.skip(Topic::Datastores, format!("vCenter {name}: a datacenter is missing"));
            }
            Some(_) => report.add(Topic::Datastores, stakes, format!("they cannot be listed: {error}")),
        }
    }
    let stock = Stock { estate, is_complete: unread.is_empty() };
    if stock.is_complete {
        match stock.require_hosts() {
            Ok(()) => try_placement(report, provider, &stock.estate, stakes),
            Err(why) => report.skip(Topic::Datastores, why),
        }
    }
    stock
}

/// Places a claim of a class without parameters: in each zone, or else for the whole cluster.
fn try_placement(report: &mut Report, provider: &Provider, estate: &Estate, stakes: Outcome) {
    let (config, parameters) = (provider.config(), Parameters::default());
    let zones = estate.nodes.iter().filter_map(|node| node.zone.as_ref()).filter(|_| config.zones.is_some());
    let zones = Vec::from_iter(BTreeSet::from_iter(zones).into_iter().map(|zone| Some(Area::from(zone))));
    for area in if zones.is_empty() { vec![None] } else { zones } {
        let demand = Demand {
            parameters: &parameters,
            default_datastore: config.storage.default_datastore.as_deref().and_then(DatastoreName::parse),
            alternatives: area.iter().map(|area| vec![area.clone()]).collect(),
            bytes: TRIAL_BYTES,
            verdicts: BTreeMap::new(),
        };
        let volume = format!("a new 1Gi volume for {}", area.unwrap_or_default());
        match estate.choose(&demand) {
            Ok(store) => {
                let free = store.datastore.free_bytes >> 30;
                report.pass(
                    Topic::Datastores,
                    format!("{volume} would go to {store}, which has {free}Gi free"),
                );
            }
            Err(error) => {
                let remedy = match demand.named() {
                    Some(_) => "mend that datastore, or change the config's default-datastore",
                    None => "mount a datastore with room on the hosts of all those Nodes",
                };
                report.add(Topic::Datastores, stakes, format!("{volume} has no place: {error}; {remedy}"));
            }
        }
    }
}
