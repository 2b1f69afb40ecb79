//! All Nodes at one moment. The registry makes a new snapshot after a change, and operations share it.

use std::sync::{Arc, OnceLock};

use super::identity::ObjectId;
use super::labels::{REGION, ZONE};
use super::matching::{Lookup, Vm};
use super::state::NodeState;
use super::view::NodeView;
use super::zones::Zone;

#[derive(Clone, Debug)]
pub struct ClusterNode {
    pub view: NodeView,
    /// The VM that it was last bound to, which is all there is to go by while that cannot be found.
    pub last_known_vm: Option<ObjectId>,
}

/// Where one Node runs.
#[derive(Clone, Debug)]
pub struct NodeLocation {
    pub name: Arc<str>,
    pub state: Arc<NodeState>,
    pub zone: Option<Zone>,
    /// Its ESXi host, or why that is not known.
    pub host: Result<ObjectId, String>,
    /// The vCenter that last showed its VM, and the host that vCenter has it on though it has lost touch.
    pub last_vcenter: Option<Arc<str>>,
    pub last_host: Option<ObjectId>,
}

impl ClusterNode {
    pub fn name(&self) -> &Arc<str> {
        &self.view.node.name
    }

    /// Its VM, or why that is not known.
    pub fn vm(&self) -> Result<&Vm, String> {
        match &self.view.lookup {
            Some(Lookup::Found(vm)) => Ok(vm),
            Some(lookup) => lookup.explain(&self.view.node.keys()),
            None => Err("its VM is still being searched for".into()),
        }
    }

    /// Its VM, or else the one that it last had.
    pub fn vm_id(&self) -> Option<&ObjectId> {
        self.view.found().map(|vm| &vm.id).or(self.last_known_vm.as_ref()).or(self
            .view
            .node
            .annotated_vm
            .as_ref())
    }

    fn may_have_vm(&self) -> bool {
        match &self.view.lookup {
            Some(lookup) => *lookup != Lookup::Absent,
            None => !self.view.node.keys().is_empty(),
        }
    }

    /// The Node's labels outrank its VM's tags, since they are what Kubernetes schedules by.
    fn location(&self) -> NodeLocation {
        let NodeView { node, zone, .. } = &self.view;
        let labelled = ZONE.value_in(&node.labels).zip(REGION.value_in(&node.labels));
        let labelled = labelled.map(|(zone, region)| Zone { region: region.into(), zone: zone.into() });
        NodeLocation {
            name: node.name.clone(),
            state: node.clone(),
            zone: labelled.or_else(|| zone.clone()?.ok()),
            host: self.vm().and_then(|vm| match vm.staleness() {
                Some(why) => Err(why),
                None => vm.host().ok_or_else(|| format!("{vm} is on no host")),
            }),
            last_vcenter: self.vm_id().map(|vm| vm.vcenter.clone()),
            last_host: self
                .view
                .lookup
                .iter()
                .flat_map(Lookup::vms)
                .find(|vm| Some(&vm.id) == self.vm_id())
                .and_then(Vm::host),
        }
    }
}

#[derive(Debug, Default)]
pub struct NodeSnapshot {
    nodes: Vec<ClusterNode>,
    /// Worked out by the first operation that needs it.
    locations: OnceLock<Arc<Vec<NodeLocation>>>,
}

impl NodeSnapshot {
    /// In the order of their names.
    pub fn all(&self) -> &[ClusterNode] {
        &self.nodes
    }

    /// Every Node but other providers' and those that no search has found a VM for.
    pub fn on_vms(&self) -> impl Iterator<Item = &ClusterNode> {
        self.nodes.iter().filter(|node| node.may_have_vm())
    }

    pub fn named(&self, name: &str) -> Option<&ClusterNode> {
        self.nodes.get(self.nodes.binary_search_by(|node| (**node.name()).cmp(name)).ok()?)
    }

    pub fn node_on(&self, vm: &ObjectId) -> Option<&ClusterNode> {
        self.on_vms().find(|node| node.vm_id() == Some(vm))
    }

    /// One for each of [`NodeSnapshot::on_vms`].
    pub fn locations(&self) -> Arc<Vec<NodeLocation>> {
        self.locations.get_or_init(|| Arc::new(self.on_vms().map(ClusterNode::location).collect())).clone()
    }
}

impl FromIterator<ClusterNode> for NodeSnapshot {
    fn from_iter<I: IntoIterator<Item = ClusterNode>>(nodes: I) -> Self {
        let mut nodes = Vec::from_iter(nodes);
        nodes.sort_unstable_by(|a, b| a.name().cmp(b.name()));
        Self { nodes, locations: OnceLock::new() }
    }
}

/// For a command that has searched once, and remembers no earlier VMs.
impl From<&[NodeView]> for NodeSnapshot {
    fn from(views: &[NodeView]) -> Self {
        views.iter().map(|view| ClusterNode { view: view.clone(), last_known_vm: None }).collect()
    }
}
