//! Gathers the datastores and the Nodes that volume decisions rest on.

use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;

use crate::actors::cache::Freshness;
use crate::actors::registry::{GetCensus, GetNodes};
use crate::node::identity::ObjectId;
use crate::node::labels::{REGION, ZONE};
use crate::node::matching::{Lookup, Vm};
use crate::node::view::NodeView;
use crate::node::zones::Zone;
use crate::provider::{Error, Provider};
use crate::vclib::Datacenter;
use crate::volume::placement::{Estate, NodeSite, Store};

/// For what an administrator seldom changes: datacenters, folders, policies.
pub(super) const STRUCTURE_LIFE: Duration = Duration::from_secs(600);
/// How long an operation waits for the searches that a start, or a new Node, has set off.
const SEARCH_PATIENCE: Duration = Duration::from_secs(10);

/// A Node that is, or may be, on a VM.
pub(super) struct Member {
    pub view: NodeView,
    pub last_known: Option<ObjectId>,
}

impl Member {
    pub fn vm(&self) -> Result<&Vm, String> {
        self.view.lookup.as_ref().ok_or("its VM is still being searched for")?.explain(&self.view.node.keys())
    }

    pub fn doubt(&self, why: impl std::fmt::Display) -> Error {
        Error::Unknown(format!("the disks of Node {} are not known: {why}", self.view.node.name))
    }

    /// Its labels count, since they are what Kubernetes schedules by.
    pub fn site(&self) -> NodeSite {
        let NodeView { node, zone, .. } = &self.view;
        let labelled = ZONE.value_in(&node.labels).zip(REGION.value_in(&node.labels));
        let labelled = labelled.map(|(zone, region)| Zone { region: region.into(), zone: zone.into() });
        NodeSite {
            name: node.name.clone(),
            zone: labelled.or_else(|| zone.clone()?.ok()),
            host: self.vm().and_then(|vm| vm.host().ok_or_else(|| format!("{vm} is on no host"))),
        }
    }
}

pub(super) fn may_have_vm(view: &NodeView) -> bool {
    view.lookup != Some(Lookup::Absent) && !view.node.keys().is_empty()
}

impl Provider {
    pub(super) async fn estate(&self, freshness: Freshness) -> Result<Estate, Error> {
        let (stores, members) = tokio::try_join!(self.all_stores(freshness), self.members())?;
        Ok(Estate { stores, nodes: members.iter().map(Member::site).collect() })
    }

    /// The workspace's come first.
    pub(super) async fn all_stores(&self, freshness: Freshness) -> Result<Vec<Store>, Error> {
        let config = self.config();
        let mut stores =
            try_join_all(config.vcenters.iter().map(|it| self.stores(&it.name, freshness))).await?.concat();
        stores.sort_by_key(|store| !self.is_in_workspace(store));
        Ok(stores)
    }

    pub(super) fn is_in_workspace(&self, store: &Store) -> bool {
        let (config, datacenter) = (self.config(), std::slice::from_ref(&store.datastore.datacenter));
        config.storage.vcenter.as_ref().is_none_or(|name| *name == store.vcenter)
            && config
                .storage
                .datacenter
                .as_ref()
                .is_none_or(|name| Datacenter::select(datacenter, "", name).is_ok())
    }

    pub(super) async fn stores(&self, vcenter: &Arc<str>, freshness: Freshness) -> Result<Vec<Store>, Error> {
        let structure = Freshness::within(STRUCTURE_LIFE.max(freshness.tolerance));
        let site = self.site(vcenter)?;
        let names =
            self.config().vcenter(vcenter).map(|vcenter| vcenter.datacenters.clone()).unwrap_or_default();
        let (key, reader) = (names.join("\n"), site.clone());
        let datacenters = site.inventory.recall(&key, structure, async move {
            let names = &names;
            reader.call(|client| async move { client.datacenters(names).await?.into_iter().collect() }).await
        });
        let (datacenters, reader): (Vec<Datacenter>, _) = (datacenters.await?, site.clone());
        let stores = site.inventory.recall(key, freshness, async move {
            let datacenters = &datacenters;
            let datastores =
                reader.call(|client| async move { client.datastores(datacenters).await }).await?;
            Ok(datastores
                .into_iter()
                .map(|it| Store { vcenter: reader.session.name.clone(), datastore: it.into() })
                .collect())
        });
        stores.await
    }

    /// Every Node but those that are proven to have no VM, by name.
    pub(super) async fn members(&self) -> Result<Vec<Member>, Error> {
        if self.kube.is_none() {
            return Err(Error::Cluster(
                "volumes need the cluster's Nodes; start with `Provider::connect_to_cluster`".into(),
            ));
        }
        self.await_nodes().await?;
        let settling = async {
            while self.actors.registry.ask(GetCensus).await.is_ok_and(|census| census.searching > 0) {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        _ = tokio::time::timeout(SEARCH_PATIENCE, settling).await;
        let nodes = self.actors.registry.ask(GetNodes).await?.into_iter();
        let members = nodes
            .filter(|(view, _)| may_have_vm(view))
            .map(|(view, target)| Member { view, last_known: target.known });
        let mut members = Vec::from_iter(members);
        members.sort_by(|a, b| a.view.node.name.cmp(&b.view.node.name));
        Ok(members)
    }
}
