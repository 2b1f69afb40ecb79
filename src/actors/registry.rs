//! `NodeRegistry`: each Node, its VM and that VM's latest facts. The rules are in [`Bindings`].

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::prelude::*;
use tokio::sync::{Notify, watch};

use super::bindings::Bindings;
use super::discovery::DiscoveryCoordinator;
use super::fleet::Fleet;
use super::look_up::{Rigour, Target};
use super::mailbox::{Mailbox, metered};
use crate::metrics::Metrics;
use crate::node::identity::BiosUuid;
use crate::node::state::NodeState;
use crate::node::view::NodeView;
use crate::vclib::Change;

/// Lets the answers to one batch reach the watch in one request.
const FOLLOW_DELAY: Duration = Duration::from_millis(20);

pub struct NodeRegistry {
    state: Bindings,
    fleet: watch::Receiver<Arc<Fleet>>,
    discovery: Mailbox<DiscoveryCoordinator>,
    metrics: Arc<Metrics>,
    subscriber: Option<Arc<Notify>>,
    is_follow_scheduled: bool,
    seconds: u64,
}

impl NodeRegistry {
    pub(super) fn new(
        fleet: watch::Receiver<Arc<Fleet>>,
        discovery: Mailbox<DiscoveryCoordinator>,
        metrics: Arc<Metrics>,
    ) -> Self {
        let state = Bindings::default();
        Self { state, fleet, discovery, metrics, subscriber: None, is_follow_scheduled: false, seconds: 0 }
    }

    /// Starts whatever the last change to the state calls for.
    fn act(&mut self, context: &mut Context<Self>) {
        for errand in self.state.take_errands() {
            let (discovery, target, registry) =
                (self.discovery.clone(), errand.target.clone(), context.address());
            // A task, because a context polls all of its own futures whenever one wakes.
            actix::spawn(async move {
                let lookup = discovery.look_up(target, Rigour::Cheapest).await;
                registry.do_send(Resume(Box::new(|state| state.finish(errand, lookup, Instant::now()))));
            });
        }
        if std::mem::take(&mut self.state.have_members_changed) && !self.is_follow_scheduled {
            self.is_follow_scheduled = true;
            context.run_later(FOLLOW_DELAY, |this, _| this.follow());
        }
        match &self.subscriber {
            Some(subscriber) if !self.state.changed.is_empty() => subscriber.notify_one(),
            _ => self.state.changed.clear(),
        }
    }

    fn follow(&mut self) {
        self.is_follow_scheduled = false;
        let mut members = self.state.take_members();
        for session in self.fleet.borrow().sessions.values().cloned() {
            let members = members.remove(&session.name).unwrap_or_default();
            actix::spawn(async move { session.follow(members).await });
        }
    }

    fn tick(&mut self, context: &mut Context<Self>) {
        self.seconds += 1;
        self.state.tick(self.seconds);
        for (state, count) in self.state.census().by_state() {
            self.metrics.nodes.get_or_create(&[("vm", state.into())]).set(count as i64);
        }
        self.act(context);
    }

    fn reconfigure(&mut self, context: &mut Context<Self>) {
        let fleet = self.fleet.borrow().clone();
        let is_configured = |vcenter: &str| fleet.sessions.contains_key(vcenter);
        for (vcenter, _) in self.state.vcenters.extract_if(.., |vcenter, _| !is_configured(vcenter)) {
            self.metrics.vcenter_up.remove(&[("vcenter", vcenter.to_string())]);
        }
        self.state.release_vms(|vm| !is_configured(&vm.vcenter), Instant::now());
        self.state.reconsider_all();
        self.act(context);
    }
}

impl Actor for NodeRegistry {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.run_interval(Duration::from_secs(1), Self::tick);
        let fleets = fut::wrap_stream(super::changes(self.fleet.clone()));
        context.spawn(fleets.map(|(), this: &mut Self, context| this.reconfigure(context)).finish());
    }
}

metered!(NodeRegistry);

/// The end of work that the registry started itself. It skips the mailbox: each Node has at most one.
#[derive(Message)]
#[rtype(result = "()")]
struct Resume(Box<dyn FnOnce(&mut Bindings) + Send>);

impl Handler<Resume> for NodeRegistry {
    type Result = ();

    fn handle(&mut self, Resume(finish): Resume, context: &mut Context<Self>) {
        finish(&mut self.state);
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

pub(super) enum WatchEvent {
    Running,
    Changed(Vec<Change>),
    Lost(String),
}

#[derive(Message)]
#[rtype(result = "()")]
pub(super) struct WatchReport {
    pub vcenter: Arc<str>,
    pub event: WatchEvent,
}

impl Handler<WatchReport> for NodeRegistry {
    type Result = ();

    fn handle(&mut self, WatchReport { vcenter, event }: WatchReport, context: &mut Context<Self>) {
        let state = match event {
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

/// For each vCenter, whether its watch runs, or why not.
#[derive(Message)]
#[rtype(result = "BTreeMap<Arc<str>, Result<(), String>>")]
pub struct GetWatches;

impl Handler<GetWatches> for NodeRegistry {
    type Result = MessageResult<GetWatches>;

    fn handle(&mut self, _: GetWatches, _: &mut Context<Self>) -> Self::Result {
        let state =
            |name: &Arc<str>| self.state.vcenters.get(name).cloned().unwrap_or(Err("connecting".into()));
        MessageResult(self.fleet.borrow().sessions.keys().map(|name| (name.clone(), state(name))).collect())
    }
}
