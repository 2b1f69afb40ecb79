//! Collects what a report is made from. Nothing here may lead to a request to vCenter.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::actors::Stopped;
use crate::actors::operations::{GetOperations, OperationStatus};
use crate::actors::registry::{GetNodes, GetSightings, GetWatches};
use crate::actors::vcenter::VCenterSet;
use crate::actors::volume_map::GetSnapshot;
use crate::http::sources::Sources;
use crate::metrics::Metrics;
use crate::node::brake::Sightings;
use crate::node::plan::Policy;
use crate::node::snapshot::NodeSnapshot;
use crate::volume::holder::DisksByVm;
use crate::volume::index::IndexedPv;

/// What the flags have made of this process.
pub struct Replica {
    pub policy: Policy,
    pub candidacy: Candidacy,
    pub watches_disks: bool,
}

pub enum Candidacy {
    /// It stands for the Lease of this name.
    Lease(String),
    Unopposed,
    DryRun,
    /// Both Node controllers are off.
    VolumesOnly,
}

pub struct Facts {
    pub replica: Arc<Replica>,
    pub vcenters: Arc<VCenterSet>,
    pub metrics: Arc<Metrics>,
    pub listing: Result<(), String>,
    pub watches: BTreeMap<Arc<str>, Result<(), String>>,
    pub nodes: Arc<NodeSnapshot>,
    /// Those that the brake heeds.
    pub sightings: Sightings,
    pub disks: Option<Arc<DisksByVm>>,
    pub pvs: Vec<IndexedPv>,
    pub operations: Vec<OperationStatus>,
}

impl Facts {
    pub async fn gather(sources: &Sources, replica: Arc<Replica>) -> Result<Self, Stopped> {
        let Sources { registry, volume_map, operations, vcenters, node_feed, pvs, metrics } = sources;
        let (watches, sightings, nodes, operations) = tokio::try_join!(
            registry.ask(GetWatches),
            registry.ask(GetSightings),
            registry.ask(GetNodes),
            operations.ask(GetOperations)
        )?;
        let sightings = replica.policy.lifecycle.map(|policy| policy.heeded(sightings)).unwrap_or_default();
        let disks =
            if replica.watches_disks { Some(volume_map.ask(GetSnapshot).await?.latest) } else { None };
        let (vcenters, metrics, listing) = (vcenters.current(), metrics.clone(), node_feed.currency());
        Ok(Self {
            replica,
            vcenters,
            metrics,
            listing,
            watches,
            nodes,
            sightings,
            disks,
            pvs: pvs.all(),
            operations,
        })
    }
}
