//! One look at Nodes, which sees them as a controller would that had just started.

use std::sync::Arc;

use futures::future::{OptionFuture, join_all};

use super::{Error, Provider, list};
use crate::actors::zones::ZonesOfVms;
use crate::actors::{Rigour, first_target};
use crate::config::ZoneCategories;
use crate::node::matching::Lookup;
use crate::node::object::NodeObject;
use crate::node::state::NodeState;
use crate::node::view::NodeView;
use crate::node::zones::Placement;

/// In the order of their names.
pub async fn list_nodes(kube: &kube::Client) -> Result<Vec<NodeState>, Error> {
    list(kube, |node: NodeObject| NodeState::from(node)).await
}

impl Provider {
    /// Searches for the Nodes' VMs, all in one go, and reads their zones.
    pub(crate) async fn inspect(&self, nodes: Vec<NodeState>) -> Result<Vec<NodeView>, Error> {
        let config = self.config();
        // A vCenter that was still logging in would count as slow, and a duplicate in it would be missed.
        join_all(self.actors.fleet().sites.values().map(|site| site.session.login(None))).await;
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
        let search = target.map(|target| self.actors.discovery.look_up(target, Rigour::Cheapest));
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
            let zones = self.site(vcenter)?.zones.ask(request).await?;
            answers.into_iter().zip(zones).for_each(|(answer, zone)| *answer = Some(zone));
        }
        Ok(())
    }
}
