//! One look at Nodes, which sees them as a controller would that had just started.

use std::sync::Arc;

use futures::future::{OptionFuture, join_all};

use super::service::NodeService;
use crate::actors::registry::first_target;
use crate::actors::vcenter::zones::ZonesOfVms;
use crate::config::ZoneCategories;
use crate::error::Error;
use crate::node::matching::{Lookup, SearchDepth};
use crate::node::state::NodeState;
use crate::node::view::NodeView;
use crate::node::zones::Placement;

impl NodeService {
    /// Searches for the Nodes' VMs, all in one go, and reads their zones.
    pub async fn inspect(&self, nodes: Vec<NodeState>) -> Result<Vec<NodeView>, Error> {
        let vcenters = self.vcenters.current();
        let config = &vcenters.config;
        // A vCenter that was still logging in would count as slow, and a duplicate in it would be missed.
        join_all(vcenters.by_name.values().map(|vcenter| vcenter.api.session.login(None))).await;
        let mut views = join_all(nodes.into_iter().map(|node| self.search_for(node))).await;
        if let Some(categories) = &config.zones {
            for vcenter in &config.vcenters {
                self.read_zones(&vcenter.name, categories, &mut views).await?;
            }
        }
        Ok(views)
    }

    async fn search_for(&self, node: NodeState) -> NodeView {
        let target = Some(first_target(&node)).filter(|target| !target.keys.is_empty());
        let search = target.map(|target| self.discovery.look_up(target, SearchDepth::Cheapest));
        NodeView { node: node.into(), lookup: OptionFuture::from(search).await, absence: None, zone: None }
    }

    async fn read_zones(
        &self,
        vcenter: &Arc<str>,
        categories: &ZoneCategories,
        views: &mut [NodeView],
    ) -> Result<(), Error> {
        let placed = views.iter_mut().filter_map(|view| match &view.lookup {
            Some(Lookup::Found(vm)) if vm.id.vcenter == *vcenter => Some((Placement::of(vm), &mut view.zone)),
            _ => None,
        });
        let (placements, answers): (Vec<_>, Vec<_>) = placed.unzip();
        if !placements.is_empty() {
            let request = ZonesOfVms { categories: categories.clone(), placements, rereads_names: false };
            let zones = self.vcenters.get(vcenter)?.zones.ask(request).await?;
            answers.into_iter().zip(zones).for_each(|(answer, zone)| *answer = Some(zone));
        }
        Ok(())
    }
}
