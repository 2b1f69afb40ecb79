//! Collects what a report is made from. Nothing here may lead to a request to vCenter.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::actors::registry::{GetCensus, GetNodes, GetWatches};
use crate::actors::volume_map::{GetSnapshot, Holdings};
use crate::actors::{Fleet, Stopped};
use crate::metrics::Metrics;
use crate::node::identity::ObjectId;
use crate::node::plan::Policy;
use crate::node::view::{Census, NodeView};
use crate::provider::Provider;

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
    pub fleet: Arc<Fleet>,
    pub metrics: Arc<Metrics>,
    pub listing: Result<(), String>,
    pub watches: BTreeMap<Arc<str>, Result<(), String>>,
    pub nodes: Vec<NodeView>,
    pub census: Census,
    pub disks: Option<Arc<HashMap<ObjectId, Holdings>>>,
}

impl Facts {
    pub async fn gather(provider: &Provider, replica: Arc<Replica>) -> Result<Self, Stopped> {
        let (actors, listing) = (&provider.actors, provider.node_feed.borrow().currency());
        let registry = &actors.registry;
        let (watches, census, nodes) =
            tokio::try_join!(registry.ask(GetWatches), registry.ask(GetCensus), registry.ask(GetNodes))?;
        let disks =
            if replica.watches_disks { Some(actors.volume_map.ask(GetSnapshot).await?.vms) } else { None };
        let nodes = nodes.into_iter().map(|(view, _)| view).collect();
        let (fleet, metrics) = (actors.fleet(), provider.metrics.clone());
        Ok(Self { replica, fleet, metrics, listing, watches, nodes, census, disks })
    }
}
