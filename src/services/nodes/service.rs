//! Finds the VM that a caller means: from the registry if that has it, and by a search if not.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::machine::Machine;
use crate::actors::discovery::{DiscoveryCoordinator, Target};
use crate::actors::registry::{
    AwaitSearches, GetNode, GetNodes, GetWatches, NodeFeed, NodeRegistry, first_target,
};
use crate::actors::vcenter::VCenters;
use crate::actors::{Actors, Mailbox};
use crate::error::Error;
use crate::k8s;
use crate::node::identity::{Key, ProviderId};
use crate::node::matching::{Lookup, SearchDepth, Vm};
use crate::node::snapshot::NodeSnapshot;
use crate::node::state::NodeState;

/// How long a caller waits for the searches that a start, or a new Node, has set off.
const SEARCH_PATIENCE: Duration = Duration::from_secs(10);

/// How a caller names a machine.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum NodeRef {
    /// A Node's name, or else a guest's host name or address. The empty name means this machine.
    Named(String),
    ProviderId(String),
}

impl NodeRef {
    fn means(&self, node: &NodeState) -> bool {
        match self {
            Self::Named(name) => name.eq_ignore_ascii_case(&node.name),
            Self::ProviderId(id) => {
                let uuids =
                    ProviderId::parse(id).uuid().zip(node.provider_id.as_ref().and_then(ProviderId::uuid));
                uuids.is_some_and(|(given, own)| given.both_orders().contains(&own))
            }
        }
    }
}

/// A look-up's answer, and what was asked.
pub struct LocatedVm {
    pub lookup: Lookup,
    pub target: Target,
    pub node_ip: Option<String>,
    /// `None` for a machine that the registry has no Node for.
    node_name: Option<Arc<str>>,
}

impl LocatedVm {
    pub fn vm(&self) -> Result<&Vm, Error> {
        self.lookup.explain(&self.target.keys).map_err(match self.lookup {
            Lookup::Absent => Error::NotFound,
            Lookup::Ambiguous(_) => Error::Ambiguous,
            Lookup::Found(_) | Lookup::Unknown(_) => Error::Unknown,
        })
    }
}

/// What came of work that needed a VM.
pub enum OnVm<T> {
    Done(T),
    /// Every vCenter has answered, and none has the VM. The error says what was searched for.
    VmAbsent(Error),
}

impl<T> OnVm<T> {
    /// For a caller to whom a missing VM is a failure like any other.
    pub fn required(self) -> Result<T, Error> {
        match self {
            Self::Done(result) => Ok(result),
            Self::VmAbsent(error) => Err(error),
        }
    }
}

#[derive(Clone)]
pub struct NodeService {
    registry: Mailbox<NodeRegistry>,
    pub(super) discovery: Mailbox<DiscoveryCoordinator>,
    pub(super) vcenters: VCenters,
    /// `None` without a cluster.
    feed: Option<NodeFeed>,
    kube: Option<kube::Client>,
}

impl NodeService {
    pub fn new(actors: &Actors, feed: Option<NodeFeed>, kube: Option<kube::Client>) -> Self {
        let Actors { registry, discovery, vcenters, .. } = actors.clone();
        Self { registry, discovery, vcenters, feed, kube }
    }

    /// This machine, with the config's `vm-uuid` in place of the firmware's if it has one.
    pub fn current_machine(&self) -> Result<Machine, Error> {
        Machine::inspect_with(self.vcenters.config().vm_uuid.as_deref())
    }

    /// All Nodes, once they have been listed and their VMs have been searched for.
    pub async fn snapshot(&self) -> Result<Arc<NodeSnapshot>, Error> {
        let feed = self.feed.as_ref().ok_or_else(|| {
            Error::Cluster(
                "volumes need the cluster's Nodes; start with `Provider::connect_to_cluster`".into(),
            )
        })?;
        feed.await_listing().await?;
        _ = timeout(SEARCH_PATIENCE, self.registry.ask(AwaitSearches)).await;
        Ok(self.registry.ask(GetNodes).await?)
    }

    /// For each vCenter, whether its watch runs, or why not.
    pub async fn watches(&self) -> Result<BTreeMap<Arc<str>, Result<(), String>>, Error> {
        Ok(self.registry.ask(GetWatches).await?)
    }

    /// The Node that a caller means, if the cluster has it.
    pub async fn node(&self, node: &NodeRef) -> Option<Arc<NodeState>> {
        let wanted = match node {
            NodeRef::Named(name) => GetNode::Named(name.to_lowercase().into()),
            NodeRef::ProviderId(id) => GetNode::WithUuid(ProviderId::parse(id).uuid()?),
        };
        Some(self.registry.ask(wanted).await.ok()??.0.node)
    }

    /// Runs `work` on the VM, and once more if it fails and the VM turns out to be elsewhere by then.
    pub async fn on_vm<T, F>(
        &self,
        node: &NodeRef,
        depth: SearchDepth,
        work: impl Fn(Vm) -> F,
    ) -> Result<OnVm<T>, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        // Before the Nodes are listed, a Node's name would be taken for a guest's, and might miss.
        if let Some(feed) = &self.feed {
            feed.await_listing().await?;
        }
        let mut located = self.locate(node, depth).await?;
        let vm = match located.vm() {
            Err(error) if located.lookup == Lookup::Absent => return Ok(OnVm::VmAbsent(error)),
            vm => vm?.clone(),
        };
        let failure = match work(vm.clone()).await {
            Err(failure @ Error::Unknown(_)) => failure,
            result => return result.map(OnVm::Done),
        };
        located.lookup = self.search(node, located.node_name.as_deref(), &located.target, depth).await?;
        match located.vm() {
            Ok(now) if now.id != vm.id => work(now.clone()).await.map(OnVm::Done),
            Err(error) if located.lookup == Lookup::Absent => Ok(OnVm::VmAbsent(error)),
            _ => Err(failure),
        }
    }

    /// A proof of absence is checked against the Node of this name.
    async fn search(
        &self,
        node: &NodeRef,
        name: Option<&str>,
        target: &Target,
        depth: SearchDepth,
    ) -> Result<Lookup, Error> {
        match (self.discovery.look_up(target.clone(), depth).await, name) {
            (Lookup::Absent, Some(name)) if depth == SearchDepth::Proof => {
                self.recheck_absence(node, name, target).await
            }
            (lookup, _) => Ok(lookup),
        }
    }

    /// Only a Node's annotations tell a VM that is hidden from one that is gone, and a watch that has stalled may not
    /// have shown them. So a search for `missed` is repeated if the API server knows more.
    pub async fn recheck_absence(
        &self,
        node: &NodeRef,
        name: &str,
        missed: &Target,
    ) -> Result<Lookup, Error> {
        let Some(kube) = &self.kube else { return Ok(Lookup::Absent) };
        let current = k8s::nodes::read_node(kube, name).await?.filter(|current| node.means(current));
        match current.as_ref().map(first_target) {
            Some(target)
                if target.known.is_some()
                    && (&target.known, &target.place) != (&missed.known, &missed.place) =>
            {
                Ok(self.discovery.look_up(target, SearchDepth::Proof).await)
            }
            _ => Ok(Lookup::Absent),
        }
    }

    pub async fn locate(&self, node: &NodeRef, depth: SearchDepth) -> Result<LocatedVm, Error> {
        let foreign = || {
            Error::Invalid(format!("{node:?} does not have a providerID of the form vsphere://<BIOS UUID>"))
        };
        let by_id = |id: &str| {
            let uuid = ProviderId::parse(id).uuid().ok_or_else(foreign)?;
            Ok::<_, Error>((GetNode::WithUuid(uuid), vec![Key::Uuid(uuid)]))
        };
        let (wanted, keys) = match node {
            NodeRef::Named(name) if name.is_empty() => by_id(&self.current_machine()?.provider_id)?,
            NodeRef::Named(name) => (GetNode::Named(name.to_lowercase().into()), Key::for_name(name)),
            NodeRef::ProviderId(id) => by_id(id)?,
        };
        let (view, mut target) = match self.registry.ask(wanted).await? {
            Some((view, target)) => (Some(view), target),
            None => (None, Target { keys: keys.clone(), ..Target::default() }),
        };
        if matches!(node, NodeRef::ProviderId(_)) {
            target.keys = keys;
        }
        let first_key = target.keys.first().ok_or_else(foreign)?;
        let node_name = view.as_ref().map(|view| view.node.name.clone());
        let (watched, node_ip) =
            view.map(|view| (view.lookup, view.node.provided_node_ip.clone())).unwrap_or_default();
        let lookup = match watched {
            Some(Lookup::Found(vm)) if vm.is_match(first_key) => Lookup::Found(vm),
            _ => self.search(node, node_name.as_deref(), &target, depth).await?,
        };
        Ok(LocatedVm { lookup, target, node_ip, node_name })
    }
}
