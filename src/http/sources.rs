//! Where the pages get their facts. Nothing here can lead to a request to vCenter.

use std::sync::Arc;

use crate::actors::Mailbox;
use crate::actors::operations::OperationActor;
use crate::actors::registry::{NodeFeed, NodeRegistry};
use crate::actors::vcenter::VCenters;
use crate::actors::volume_map::VolumeMapActor;
use crate::k8s::pv_index::PvIndex;
use crate::metrics::Metrics;
use crate::services::Services;

#[derive(Clone)]
pub struct Sources {
    pub registry: Mailbox<NodeRegistry>,
    pub volume_map: Mailbox<VolumeMapActor>,
    pub operations: Mailbox<OperationActor>,
    pub vcenters: VCenters,
    pub node_feed: NodeFeed,
    pub pvs: PvIndex,
    pub metrics: Arc<Metrics>,
}

impl Sources {
    pub fn of(Services { actors, node_feed, volumes, metrics, .. }: &Services) -> Self {
        Self {
            registry: actors.registry.clone(),
            volume_map: actors.volume_map.clone(),
            operations: actors.operations.clone(),
            vcenters: actors.vcenters.clone(),
            node_feed: node_feed.clone(),
            pvs: volumes.storage().pvs.clone(),
            metrics: metrics.clone(),
        }
    }
}
