//! Whether a new volume would find a datastore, by the rules that place real ones.

use std::collections::BTreeSet;

use super::report::{Outcome, Report, Subject, Topic};
use super::vcenters::{ConnectedVCenter, no_login};
use crate::node::view::NodeView;
use crate::services::Services;
use crate::services::volumes::placement;
use crate::volume::parameters::Parameters;
use crate::volume::path::DatastoreName;
use crate::volume::placement::{PlacementRequest, SegmentKeys, StorageTopology, ZoneSelector, urls_meant};
use crate::volume::plan::create::Accessibility;
use crate::volume::refusal::Refusal;

pub const TRIAL_BYTES: u64 = 1 << 30;

/// The datastores that could be read, and the Nodes that may have a VM.
pub struct VisibleStorage {
    pub topology: StorageTopology,
    /// Every vCenter has listed its datastores, so one that is not among them is not there.
    pub is_complete: bool,
}

impl VisibleStorage {
    /// Fails unless there are Nodes, and it is known where each of them runs.
    pub fn require_hosts(&self) -> Result<(), String> {
        match self.topology.nodes.iter().find(|node| node.host.is_err()) {
            Some(node) => Err(format!("the host of Node {} is not known", node.name)),
            None if self.topology.nodes.is_empty() => Err("no Node's host is known".into()),
            None => Ok(()),
        }
    }
}

pub async fn check(
    report: &mut Report,
    services: &Services,
    connected: &[ConnectedVCenter],
    views: &[NodeView],
    severity: Outcome,
    makes_cns: bool,
) -> VisibleStorage {
    let (topology, unread) = services.volumes.storage().topology_of(&views.into()).await;
    for (name, error) in &unread {
        match connected.iter().find(|vcenter| vcenter.name == **name) {
            None => report.skip(Topic::Datastores, no_login(name)),
            Some(ConnectedVCenter { has_every_datacenter: false, .. }) => {
                report.skip(Topic::Datastores, format!("vCenter {name}: a datacenter is missing"));
            }
            Some(_) => report.add(Topic::Datastores, severity, format!("they cannot be listed: {error}")),
        }
    }
    let visible = VisibleStorage { topology, is_complete: unread.is_empty() };
    if visible.is_complete {
        let is_missing = |name: &&String| {
            DatastoreName::parse(name)
                .is_none_or(|name| urls_meant(&name, &visible.topology.stores).is_empty())
        };
        for name in services.config().storage.excluded_datastores.iter().filter(is_missing) {
            let message = "these of excluded-datastores are not in sight, so they close nothing; correct or remove them";
            report.add_about(Topic::Datastores, Outcome::Warning, message, Subject::named(name));
        }
        match visible.require_hosts() {
            Ok(()) => try_placement(report, services, &visible.topology, severity, makes_cns).await,
            Err(why) => report.skip(Topic::Datastores, why),
        }
    }
    visible
}

/// A small claim with these parameters: one for each zone, or else one for the whole cluster.
pub fn trial_requests<'a>(
    services: &Services,
    topology: &StorageTopology,
    parameters: &'a Parameters,
) -> Vec<(Option<ZoneSelector>, PlacementRequest<'a>)> {
    let config = services.config();
    let keys = SegmentKeys::of(&config);
    let zones = BTreeSet::from_iter(topology.nodes.iter().filter_map(|node| keys.segment_of(node)));
    let zones = Vec::from_iter(zones.into_iter().map(Some));
    let with_request = |zone: Option<ZoneSelector>| {
        let request = PlacementRequest {
            alternatives: zone.iter().map(|zone| vec![zone.clone()]).collect(),
            ..PlacementRequest::configured(parameters, TRIAL_BYTES, &config, &topology.stores)
        };
        (zone, request.with_members(&topology.stores))
    };
    if zones.is_empty() { vec![None] } else { zones }.into_iter().map(with_request).collect()
}

/// Places a claim of a class without parameters.
async fn try_placement(
    report: &mut Report,
    services: &Services,
    topology: &StorageTopology,
    severity: Outcome,
    makes_cns: bool,
) {
    let (storage, parameters) = (services.volumes.storage(), &Parameters::default());
    for (zone, mut request) in trial_requests(services, topology, parameters) {
        if makes_cns {
            let accessibility = Accessibility::AnyOf(Vec::from_iter(zone.clone()));
            match placement::for_cns(storage, parameters, &accessibility, TRIAL_BYTES, topology).await {
                Ok(with_rules) => request = with_rules,
                Err(error) => return report.skip(Topic::Datastores, error),
            }
        }
        let volume = format!("a new 1Gi volume for {}", zone.unwrap_or_default());
        match topology.choose(&request) {
            Ok(store) => {
                let free = store.datastore.free_bytes >> 30;
                report.pass(
                    Topic::Datastores,
                    format!("{volume} would go to {store}, which has {free}Gi free"),
                );
            }
            Err(error) => {
                let remedy = match request.named() {
                    Some(_) => "mend that datastore, or change the config's default-datastore",
                    None => "mount a datastore with room on the hosts of all those Nodes",
                };
                let message = format!("{volume} has no place: {error}; {remedy}");
                report.add(Topic::Datastores, severity, &message);
                if let Refusal::NoDatastoreQualifies(reasons) = error {
                    reasons.iter().skip(1).for_each(|why| {
                        report.add_about(Topic::Datastores, severity, &message, Subject::named(why))
                    });
                }
            }
        }
    }
}
