//! Collects what a report is made from. Nothing here may lead to a request to vCenter.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::actors::Stopped;
use crate::actors::operations::{GetOperations, OperationStatus};
use crate::actors::registry::{GetNodeCounts, GetNodes, GetWatches};
use crate::actors::vcenter::VCenterSet;
use crate::actors::volume_map::GetSnapshot;
use crate::http::sources::Sources;
use crate::metrics::Metrics;
use crate::node::plan::Policy;
use crate::node::snapshot::NodeSnapshot;
use crate::node::status::NodeCounts;
use crate::volume::holder::DisksByVm;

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
}

pub struct Facts {
    pub replica: Arc<Replica>,
    pub vcenters: Arc<VCenterSet>,
    pub metrics: Arc<Metrics>,
    pub listing: Result<(), String>,
    pub watches: BTreeMap<Arc<str>, Result<(), String>>,
    pub nodes: Arc<NodeSnapshot>,
    pub counts: NodeCounts,
    pub disks: Option<Arc<DisksByVm>>,
    pub operations: Vec<OperationStatus>,
}

impl Facts {
    pub async fn gather(sources: &Sources, replica: Arc<Replica>) -> Result<Self, Stopped> {
        let Sources { registry, volume_map, operations, vcenters, node_feed, metrics } = sources;
        let (watches, counts, nodes, operations) = tokio::try_join!(
            registry.ask(GetWatches),
            registry.ask(GetNodeCounts),
            registry.ask(GetNodes),
            operations.ask(GetOperations)
        )?;
        let disks =
            if replica.watches_disks { Some(volume_map.ask(GetSnapshot).await?.into_latest()) } else { None };
        let (vcenters, metrics, listing) = (vcenters.current(), metrics.clone(), node_feed.currency());
        Ok(Self { replica, vcenters, metrics, listing, watches, nodes, counts, disks, operations })
    }
}
