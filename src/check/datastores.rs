//! Whether a new volume would find a datastore, by the rules that place real ones.

use std::collections::{BTreeMap, BTreeSet};

use super::{Outcome, Report, Topic};
use crate::node::view::NodeView;
use crate::provider::Provider;
use crate::volume::parameters::Parameters;
use crate::volume::path::DatastoreName;
use crate::volume::placement::{Area, Demand, Estate};

const TRIAL_BYTES: u64 = 1 << 30;

/// The datastores that could be read, and the Nodes whose hosts are known.
pub struct Stock {
    pub estate: Estate,
    /// Every vCenter has listed its datastores, so one that is not among them is not there.
    pub is_complete: bool,
}

pub async fn check(report: &mut Report, provider: &Provider, views: &[NodeView], stakes: Outcome) -> Stock {
    let (estate, errors) = provider.estate_of(views).await;
    let stock = Stock { estate, is_complete: errors.is_empty() };
    if !stock.is_complete {
        report.skip(Topic::Datastores, unread(&errors));
    } else if stock.estate.nodes.is_empty() {
        report.skip(Topic::Datastores, "no Node's host is known");
    } else {
        try_placement(report, provider, &stock.estate, stakes);
    }
    stock
}

/// The cause is mostly one that another check has given in full.
fn unread(errors: &[crate::Error]) -> String {
    let causes = errors.iter().map(ToString::to_string);
    let causes = causes.map(|cause| cause.split(';').next().unwrap_or_default().to_owned());
    format!("not all of them can be listed: {}", Vec::from_iter(causes).join("; "))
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
