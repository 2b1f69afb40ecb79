//! `DiscoveryCoordinator`: turns look-ups into batches, and the batches' results into answers.
//!
//! Each vCenter has a lane with one batch at a time and its own share of the workers, so a vCenter
//! that hangs can tie up nothing that another needs.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::prelude::*;
use tokio::sync::watch;

use super::batch::{Batch, Scope};
use super::fleet::Fleet;
use super::gather::after_burst;
use super::mailbox::{Mailbox, Stopped, metered};
use super::questions::{PATIENCE, Question, Questions};
use super::search_worker::SearchWorker;
use crate::metrics::Metrics;
use crate::node::matching::Findings;

/// A large batch is a sign of more to come, so the next one waits this long for each of its questions.
const SPACING: Duration = Duration::from_millis(50);
const LONGEST_SPACING: Duration = Duration::from_millis(800);

pub struct DiscoveryCoordinator {
    fleet: watch::Receiver<Arc<Fleet>>,
    metrics: Arc<Metrics>,
    pool_size: usize,
    workers: Vec<Mailbox<SearchWorker>>,
    questions: Questions,
    lanes: HashMap<Arc<str>, Lane>,
}

#[derive(Default)]
struct Lane {
    is_busy: bool,
    not_before: Option<Instant>,
    /// The scopes, and the fleet whose config they were resolved from.
    scopes: Option<(Vec<Scope>, Arc<Fleet>)>,
}

impl DiscoveryCoordinator {
    pub fn new(fleet: watch::Receiver<Arc<Fleet>>, pool_size: usize, metrics: Arc<Metrics>) -> Self {
        Self {
            fleet,
            metrics,
            pool_size,
            workers: Vec::new(),
            questions: Questions::default(),
            lanes: HashMap::new(),
        }
    }

    fn grow_pool(&mut self, vcenters: usize) {
        for number in self.workers.len()..self.pool_size.max(vcenters) {
            self.workers.push(Mailbox::start(&self.metrics, &number.to_string(), SearchWorker));
        }
    }

    fn schedule(&mut self, vcenter: Arc<str>, context: &mut Context<Self>) {
        let lane = self.lanes.entry(vcenter.clone()).or_default();
        if !lane.is_busy && self.questions.has_work_for(&vcenter) {
            lane.is_busy = true;
            let spacing =
                lane.not_before.map(|at| at.saturating_duration_since(Instant::now())).unwrap_or_default();
            context.run_later(spacing, |this, context| {
                let asked = |this: &Self| this.questions.asked();
                after_burst(this, context, asked, |this, context| this.dispatch(vcenter, context));
            });
        }
    }

    fn dispatch(&mut self, vcenter: Arc<str>, context: &mut Context<Self>) {
        let (fleet, started) = (self.fleet.borrow().clone(), Instant::now());
        let (tickets, questions) = self.questions.take_batch(&vcenter);
        let count = questions.len();
        let batch = self.batch(&fleet, &vcenter, questions);
        let unconfigured = Findings::failure(format!(
            "the VM was last seen in vCenter {vcenter}, which is not in the cloud config; \
             add it again, or delete the Node if its machine is gone"
        ));
        let run = async move {
            match batch {
                Some(batch) => batch.run().await,
                None => (vec![unconfigured; count], None),
            }
        };
        context.spawn(run.into_actor(self).map(move |(findings, scopes), this, context| {
            let not_before = started + SPACING.saturating_mul(count as u32).min(LONGEST_SPACING);
            let scopes = scopes.map(|scopes| (scopes, fleet));
            this.lanes.insert(vcenter.clone(), Lane { is_busy: false, not_before: Some(not_before), scopes });
            this.questions.record(
                &vcenter,
                tickets.into_iter().zip(findings).collect(),
                started,
                Instant::now(),
            );
            this.answer();
            context.run_later(PATIENCE, |this, _| this.answer());
            this.schedule(vcenter, context);
            // An annotation can name any vCenter, and must not leave a lane behind for each.
            let fleet = this.fleet.borrow().clone();
            this.lanes.retain(|name, lane| lane.is_busy || fleet.sites.contains_key(name));
        }));
    }

    fn batch(&mut self, fleet: &Arc<Fleet>, vcenter: &str, questions: Vec<Question>) -> Option<Batch> {
        let lanes = fleet.sites.len();
        let lane = fleet.sites.keys().position(|name| **name == *vcenter)?;
        self.grow_pool(lanes);
        let scopes = self.lanes.get_mut(vcenter)?.scopes.take();
        Some(Batch {
            session: fleet.sites.get(vcenter)?.session.clone(),
            datacenters: fleet.config.vcenter(vcenter)?.datacenters.clone(),
            scopes: scopes.filter(|(_, source)| Arc::ptr_eq(source, fleet)).map(|(scopes, _)| scopes),
            workers: self.workers.iter().skip(lane).step_by(lanes).cloned().collect(),
            questions: questions.into(),
        })
    }

    fn answer(&mut self) {
        let fleet = self.fleet.borrow().clone();
        for (mut findings, askers) in self.questions.settle(Instant::now()) {
            // Two entries of the config may name one server, and so find one VM twice.
            let mut seen = HashSet::new();
            findings.vms.sort_by(|a, b| a.id.cmp(&b.id));
            findings.vms.retain(|vm| {
                let server = fleet.config.vcenter(&vm.id.vcenter).map(|vcenter| &vcenter.endpoint);
                seen.insert((server, vm.id.reference.clone()))
            });
            for asker in askers {
                _ = asker.send(findings.clone());
            }
        }
    }
}

impl Actor for DiscoveryCoordinator {
    type Context = Context<Self>;

    fn started(&mut self, _: &mut Context<Self>) {
        self.grow_pool(1);
    }
}

metered!(DiscoveryCoordinator);

#[derive(Message)]
#[rtype(result = "Findings")]
pub struct Discover(pub Question);

impl Handler<Discover> for DiscoveryCoordinator {
    type Result = ResponseFuture<Findings>;

    fn handle(&mut self, Discover(question): Discover, context: &mut Context<Self>) -> Self::Result {
        let vcenters: Vec<Arc<str>> = match &question {
            Question::Reference(vm) => vec![vm.vcenter.clone()],
            _ => self.fleet.borrow().config.vcenters.iter().map(|vcenter| vcenter.name.clone()).collect(),
        };
        let answer = self.questions.ask(question, vcenters.iter().cloned().collect());
        for vcenter in vcenters {
            self.schedule(vcenter, context);
        }
        Box::pin(async { answer.await.unwrap_or_else(|_| Findings::failure(Stopped.to_string())) })
    }
}
