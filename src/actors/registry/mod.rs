//! `NodeRegistry`: each Node, its VM and that VM's latest facts. The rules are in [`NodeTable`].

mod entry;
mod node_feed;
mod searches;
mod table;
mod zone_cache;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use actix::prelude::*;
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;

pub use entry::first_target;
pub use node_feed::NodeFeed;

use self::table::{NodeTable, SearchRequest};
use super::debounce::after_burst;
use super::discovery::{DiscoveryCoordinator, Target};
use super::mailbox::{Mailbox, labels, metered};
use super::vcenter::zones::ZonesOfVms;
use super::vcenter::{VCenterHandle, VCenterSet, VCenters, WatchEvent, WatchReport};
use crate::config::ZoneCategories;
use crate::metrics::Metrics;
use crate::node::brake::Sightings;
use crate::node::identity::BiosUuid;
use crate::node::matching::Lookup;
use crate::node::snapshot::NodeSnapshot;
use crate::node::state::NodeState;
use crate::node::view::NodeView;

/// Why a watch does not run, before its first attempt has ended.
pub const CONNECTING: &str = "connecting";

pub struct NodeRegistry {
    state: NodeTable,
    vcenters: VCenters,
    discovery: Mailbox<DiscoveryCoordinator>,
    metrics: Arc<Metrics>,
    subscriber: Option<Arc<Notify>>,
    is_follow_up_scheduled: bool,
    categories: Option<ZoneCategories>,
    /// The vCenters whose tags are being read.
    reading_tags: BTreeSet<Arc<str>>,
    searches_ended: u64,
    search_waiters: Vec<oneshot::Sender<()>>,
    seconds: u64,
}

impl NodeRegistry {
    pub(super) fn new(
        vcenters: VCenters,
        discovery: Mailbox<DiscoveryCoordinator>,
        metrics: Arc<Metrics>,
    ) -> Self {
        let state = NodeTable::default();
        Self {
            state,
            vcenters,
            discovery,
            metrics,
            subscriber: None,
            is_follow_up_scheduled: false,
            categories: None,
            reading_tags: BTreeSet::new(),
            searches_ended: 0,
            search_waiters: Vec::new(),
            seconds: 0,
        }
    }

    /// Starts whatever the last change to the state calls for.
    fn act(&mut self, context: &mut Context<Self>) {
        let registry = context.address();
        searches::start(self.state.take_searches(), &self.discovery, move |request, lookup| {
            registry.do_send(Searched(request, lookup));
        });
        if (self.state.have_members_changed || self.state.has_zones_due()) && !self.is_follow_up_scheduled {
            self.is_follow_up_scheduled = true;
            // The answers to one batch share one change to the watch, and one read of tags.
            after_burst(self, context, |this| this.searches_ended, Self::follow_up);
        }
        match &self.subscriber {
            Some(subscriber) if !self.state.changed.is_empty() => subscriber.notify_one(),
            _ => self.state.changed.clear(),
        }
        self.release_search_waiters();
    }

    fn release_search_waiters(&mut self) {
        self.search_waiters.retain(|waiter| !waiter.is_closed());
        if !self.search_waiters.is_empty() && !self.state.is_any_node_unanswered() {
            self.search_waiters.drain(..).for_each(|waiter| _ = waiter.send(()));
        }
    }

    fn follow_up(&mut self, context: &mut Context<Self>) {
        self.is_follow_up_scheduled = false;
        let configured = self.vcenters.current();
        let mut members =
            std::mem::take(&mut self.state.have_members_changed).then(|| self.state.take_members());
        for (vcenter, handle) in &configured.by_name {
            if let Some(members) = &mut members {
                let (session, members) =
                    (handle.api.session.clone(), members.remove(vcenter).unwrap_or_default());
                actix::spawn(async move { session.follow(members).await });
            }
            self.read_zones(vcenter, handle, context);
        }
    }

    fn read_zones(&mut self, vcenter: &Arc<str>, handle: &VCenterHandle, context: &mut Context<Self>) {
        let Some(categories) = self.categories.clone().filter(|_| !self.reading_tags.contains(vcenter))
        else {
            return;
        };
        let Some(request) = self.state.take_zone_request(vcenter) else { return };
        self.reading_tags.insert(vcenter.clone());
        let (placements, rereads_names) = (request.placements.clone(), request.has_stuck_node);
        let (zones, question) =
            (handle.zones.clone(), ZonesOfVms { categories: categories.clone(), placements, rereads_names });
        let (reading, vcenter) = (async move { zones.ask(question).await }.into_actor(self), vcenter.clone());
        context.spawn(reading.map(move |zones, this, context| {
            this.reading_tags.remove(&vcenter);
            if this.categories == Some(categories) {
                this.state.finish_zones(request, zones.unwrap_or_default());
            }
            this.act(context);
        }));
    }

    fn tick(&mut self, context: &mut Context<Self>) {
        self.seconds += 1;
        self.state.tick(self.seconds);
        for (state, count) in self.state.counts().by_state() {
            self.metrics.nodes.get_or_create(&[("vm", state.into())]).set(count as i64);
        }
        self.act(context);
    }

    fn reconfigure(&mut self, configured: &VCenterSet, context: &mut Context<Self>) {
        let is_configured = |vcenter: &str| configured.by_name.contains_key(vcenter);
        for (vcenter, _) in self.state.vcenters.extract_if(.., |vcenter, _| !is_configured(vcenter)) {
            self.metrics.vcenter_up.remove(&[("vcenter", vcenter.to_string())]);
        }
        self.state.release_vms(|vm| !is_configured(&vm.vcenter), Instant::now());
        if self.categories != configured.config.zones {
            self.categories = configured.config.zones.clone();
            self.state.reset_zones(self.categories.is_some());
        }
        self.state.reconsider_all();
        self.act(context);
    }
}

impl Actor for NodeRegistry {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.run_interval(Duration::from_secs(1), Self::tick);
        let sets = fut::wrap_stream(self.vcenters.changes());
        context.spawn(sets.map(|set, this: &mut Self, context| this.reconfigure(&set, context)).finish());
    }
}

metered!(NodeRegistry => "NodeRegistry");
labels! {
    NodeUpdate => "NodeUpdate",
    AwaitSearches => "AwaitSearches",
    Subscribe => "Subscribe",
    TakeChanged => "TakeChanged",
    GetNode => "GetNode",
    GetNodes => "GetNodes",
    GetUninitialised => "GetUninitialised",
    GetWatches => "GetWatches",
    Prove => "Prove",
    GetSightings => "GetCensus",
}

/// The end of a search that the registry started itself. It skips the mailbox: each Node has at most one.
#[derive(Message)]
#[rtype(result = "()")]
struct Searched(SearchRequest, Lookup);

impl Handler<Searched> for NodeRegistry {
    type Result = ();

    fn handle(&mut self, Searched(request, lookup): Searched, context: &mut Context<Self>) {
        self.searches_ended += 1;
        self.state.finish(request, lookup, Instant::now());
        self.act(context);
    }
}

#[derive(Message)]
#[rtype(result = "()")]
pub enum NodeUpdate {
    Listed(Vec<NodeState>),
    Applied(NodeState),
    /// From the reply to a request of ours, which the watch may deliver later.
    Fetched(NodeState),
    Deleted(Arc<str>),
}

impl Handler<NodeUpdate> for NodeRegistry {
    type Result = ();

    fn handle(&mut self, update: NodeUpdate, context: &mut Context<Self>) {
        match update {
            NodeUpdate::Listed(nodes) => self.state.replace_nodes(nodes, Instant::now()),
            NodeUpdate::Applied(node) => self.state.apply_node(node, Instant::now()),
            NodeUpdate::Fetched(node) => self.state.refresh_node(node, Instant::now()),
            NodeUpdate::Deleted(name) => self.state.remove_node(&name),
        }
        self.act(context);
    }
}

impl Handler<WatchReport> for NodeRegistry {
    type Result = ();

    fn handle(&mut self, WatchReport { vcenter, event }: WatchReport, context: &mut Context<Self>) {
        let state = match event {
            WatchEvent::Starting => return,
            WatchEvent::Running => Ok(()),
            WatchEvent::Lost(why) => Err(why),
            WatchEvent::Changed(changes) => {
                changes
                    .into_iter()
                    .for_each(|change| self.state.apply_change(&vcenter, change, Instant::now()));
                return self.act(context);
            }
        };
        match &state {
            _ if self.state.vcenters.get(&vcenter) == Some(&state) => {}
            Ok(()) => tracing::info!(vcenter = &*vcenter, "watching"),
            Err(why) => tracing::warn!(vcenter = &*vcenter, "not watching: {why}"),
        }
        self.metrics.vcenter_up.get_or_create(&[("vcenter", vcenter.to_string())]).set(state.is_ok().into());
        self.state.set_vcenter(vcenter, state);
        self.act(context);
    }
}

/// Asks to be woken whenever [`TakeChanged`] has something to give, which at first is every Node.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Subscribe(pub Arc<Notify>);

impl Handler<Subscribe> for NodeRegistry {
    type Result = ();

    fn handle(&mut self, Subscribe(subscriber): Subscribe, context: &mut Context<Self>) {
        self.subscriber = Some(subscriber);
        self.state.changed.extend(self.state.names_where(|_| true));
        self.act(context);
    }
}

#[derive(Message)]
#[rtype(result = "BTreeSet<Arc<str>>")]
pub struct TakeChanged;

impl Handler<TakeChanged> for NodeRegistry {
    type Result = MessageResult<TakeChanged>;

    fn handle(&mut self, _: TakeChanged, _: &mut Context<Self>) -> Self::Result {
        MessageResult(std::mem::take(&mut self.state.changed))
    }
}

#[derive(Clone, Debug, Message)]
#[rtype(result = "Option<(NodeView, Target)>")]
pub enum GetNode {
    Named(Arc<str>),
    WithUuid(BiosUuid),
}

impl Handler<GetNode> for NodeRegistry {
    type Result = Option<(NodeView, Target)>;

    fn handle(&mut self, wanted: GetNode, _: &mut Context<Self>) -> Self::Result {
        let name = match wanted {
            GetNode::Named(name) => name,
            GetNode::WithUuid(uuid) => self.state.name_with(uuid)?,
        };
        self.state.view(&name).zip(self.state.target(&name))
    }
}

/// All Nodes as they are now. Callers share one snapshot until a Node changes.
#[derive(Message)]
#[rtype(result = "Arc<NodeSnapshot>")]
pub struct GetNodes;

impl Handler<GetNodes> for NodeRegistry {
    type Result = MessageResult<GetNodes>;

    fn handle(&mut self, _: GetNodes, _: &mut Context<Self>) -> Self::Result {
        MessageResult(self.state.snapshot())
    }
}

/// Answers once no Node is waiting for the first word on its VM.
#[derive(Message)]
#[rtype(result = "()")]
pub struct AwaitSearches;

impl Handler<AwaitSearches> for NodeRegistry {
    type Result = ResponseFuture<()>;

    fn handle(&mut self, _: AwaitSearches, _: &mut Context<Self>) -> Self::Result {
        let (waiter, ended) = oneshot::channel();
        self.search_waiters.push(waiter);
        self.release_search_waiters();
        Box::pin(async { _ = ended.await })
    }
}

#[derive(Message)]
#[rtype(result = "Vec<NodeView>")]
pub struct GetUninitialised;

impl Handler<GetUninitialised> for NodeRegistry {
    type Result = Vec<NodeView>;

    fn handle(&mut self, _: GetUninitialised, _: &mut Context<Self>) -> Self::Result {
        let names = self.state.names_where(|entry| !entry.node.is_initialised());
        names.iter().filter_map(|name| self.state.view(name)).collect()
    }
}

/// For each vCenter, whether its watch runs, or why not.
#[derive(Message)]
#[rtype(result = "BTreeMap<Arc<str>, Result<(), String>>")]
pub struct GetWatches;

impl Handler<GetWatches> for NodeRegistry {
    type Result = MessageResult<GetWatches>;

    fn handle(&mut self, _: GetWatches, _: &mut Context<Self>) -> Self::Result {
        let state =
            |name: &Arc<str>| self.state.vcenters.get(name).cloned().unwrap_or(Err(CONNECTING.into()));
        MessageResult(
            self.vcenters.current().by_name.keys().map(|name| (name.clone(), state(name))).collect(),
        )
    }
}

/// Asks for the search that must come before a Node's deletion. Its result shows in the Node's view.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Prove(pub Arc<str>);

impl Handler<Prove> for NodeRegistry {
    type Result = ();

    fn handle(&mut self, Prove(name): Prove, context: &mut Context<Self>) {
        self.state.want_proof(&name);
        self.act(context);
    }
}

#[derive(Message)]
#[rtype(result = "Sightings")]
pub struct GetSightings;

impl Handler<GetSightings> for NodeRegistry {
    type Result = MessageResult<GetSightings>;

    fn handle(&mut self, _: GetSightings, _: &mut Context<Self>) -> Self::Result {
        MessageResult(self.state.sightings())
    }
}
