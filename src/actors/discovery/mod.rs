//! `DiscoveryCoordinator`: turns look-ups into batches, and the batches' results into answers.
//!
//! Each vCenter has a queue with one batch at a time and its own share of the workers, so a vCenter
//! that hangs can tie up nothing that another needs.

mod batch;
mod look_up;
mod pending;
mod search_worker;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use actix::prelude::*;
use tokio::sync::oneshot;
use tokio::time::Instant;

pub use look_up::Target;

use self::batch::{Batch, Scope};
use self::pending::{DUPLICATE_WAIT, PendingSearches, Question};
use self::search_worker::SearchWorker;
use super::debounce::after_burst;
use super::mailbox::{Mailbox, Stopped, labels, metered};
use super::vcenter::{VCenterSet, VCenters};
use crate::metrics::Metrics;
use crate::node::matching::Findings;

/// A large batch is a sign of more to come, so the next one waits this long for each of its questions.
const SPACING: Duration = Duration::from_millis(50);
const LONGEST_SPACING: Duration = Duration::from_millis(800);

pub struct DiscoveryCoordinator {
    vcenters: VCenters,
    metrics: Arc<Metrics>,
    pool_size: usize,
    workers: Vec<Mailbox<SearchWorker>>,
    pending: PendingSearches,
    queues: HashMap<Arc<str>, VCenterQueue>,
}

#[derive(Default)]
struct VCenterQueue {
    is_busy: bool,
    not_before: Option<Instant>,
    /// The scopes, and the set of vCenters whose config they were resolved from.
    scopes: Option<(Vec<Scope>, Arc<VCenterSet>)>,
}

impl DiscoveryCoordinator {
    pub fn new(vcenters: VCenters, pool_size: usize, metrics: Arc<Metrics>) -> Self {
        Self {
            vcenters,
            metrics,
            pool_size,
            workers: Vec::new(),
            pending: PendingSearches::default(),
            queues: HashMap::new(),
        }
    }

    fn grow_pool(&mut self, vcenters: usize) {
        for number in self.workers.len()..self.pool_size.max(vcenters) {
            self.workers.push(Mailbox::start(&self.metrics, &number.to_string(), SearchWorker));
        }
    }

    fn ask(&mut self, question: Question, context: &mut Context<Self>) -> oneshot::Receiver<Findings> {
        let vcenters: Vec<Arc<str>> = match &question {
            Question::Reference(object) | Question::Sight(object) => vec![object.vcenter.clone()],
            _ => self.vcenters.config().vcenters.iter().map(|vcenter| vcenter.name.clone()).collect(),
        };
        let answer = self.pending.ask(question, vcenters.clone());
        for vcenter in vcenters {
            self.schedule(vcenter, context);
        }
        answer
    }

    fn schedule(&mut self, vcenter: Arc<str>, context: &mut Context<Self>) {
        let queue = self.queues.entry(vcenter.clone()).or_default();
        if !queue.is_busy && self.pending.has_work_for(&vcenter) {
            queue.is_busy = true;
            let spacing =
                queue.not_before.map(|at| at.saturating_duration_since(Instant::now())).unwrap_or_default();
            context.run_later(spacing, |this, context| {
                let asked = |this: &Self| this.pending.asked();
                after_burst(this, context, asked, |this, context| this.dispatch(vcenter, context));
            });
        }
    }

    fn dispatch(&mut self, vcenter: Arc<str>, context: &mut Context<Self>) {
        let (configured, started) = (self.vcenters.current(), Instant::now());
        let (tickets, questions) = self.pending.take_batch(&vcenter);
        let count = questions.len();
        let batch = self.batch(&configured, &vcenter, questions);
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
            let scopes = scopes.map(|scopes| (scopes, configured));
            this.queues.insert(
                vcenter.clone(),
                VCenterQueue { is_busy: false, not_before: Some(not_before), scopes },
            );
            this.pending.record(
                &vcenter,
                tickets.into_iter().zip(findings).collect(),
                started,
                Instant::now(),
            );
            this.answer();
            context.run_later(DUPLICATE_WAIT, |this, _| this.answer());
            this.schedule(vcenter, context);
            // An annotation can name any vCenter, and must not leave a queue behind for each.
            let configured = this.vcenters.current();
            this.queues.retain(|name, queue| queue.is_busy || configured.by_name.contains_key(name));
        }));
    }

    fn batch(
        &mut self,
        configured: &Arc<VCenterSet>,
        vcenter: &str,
        questions: Vec<Question>,
    ) -> Option<Batch> {
        let count = configured.by_name.len();
        let position = configured.by_name.keys().position(|name| **name == *vcenter)?;
        self.grow_pool(count);
        let scopes = self.queues.get_mut(vcenter)?.scopes.take();
        Some(Batch {
            session: configured.by_name.get(vcenter)?.api.session.clone(),
            datacenters: configured.config.vcenter(vcenter)?.datacenters.clone(),
            scopes: scopes.filter(|(_, source)| Arc::ptr_eq(source, configured)).map(|(scopes, _)| scopes),
            workers: self.workers.iter().skip(position).step_by(count).cloned().collect(),
            questions: questions.into(),
        })
    }

    fn answer(&mut self) {
        let configured = self.vcenters.current();
        for (mut findings, askers) in self.pending.settle(Instant::now()) {
            // Two entries of the config may name one server, and so find one VM twice.
            let mut seen = HashSet::new();
            findings.vms.sort_by(|a, b| a.id.cmp(&b.id));
            findings.vms.retain(|vm| {
                let server = configured.config.vcenter(&vm.id.vcenter).map(|vcenter| &vcenter.endpoint);
                seen.insert((server, vm.id.reference.clone()))
            });
            let copies = std::iter::repeat_n(findings, askers.len());
            askers.into_iter().zip(copies).for_each(|(asker, findings)| _ = asker.send(findings));
        }
    }
}

impl Actor for DiscoveryCoordinator {
    type Context = Context<Self>;

    fn started(&mut self, _: &mut Context<Self>) {
        self.grow_pool(1);
    }
}

metered!(DiscoveryCoordinator => "DiscoveryCoordinator");
labels! {
    Discover => "Discover",
    DiscoverAll => "DiscoverAll",
}

#[derive(Message)]
#[rtype(result = "Findings")]
pub struct Discover(pub Question);

impl Handler<Discover> for DiscoveryCoordinator {
    type Result = ResponseFuture<Findings>;

    fn handle(&mut self, Discover(question): Discover, context: &mut Context<Self>) -> Self::Result {
        let answer = self.ask(question, context);
        Box::pin(async { answer.await.unwrap_or_else(|_| Findings::failure(Stopped.to_string())) })
    }
}

/// Gives where each question's answer will come.
#[derive(Message)]
#[rtype(result = "Vec<Option<oneshot::Receiver<Findings>>>")]
struct DiscoverAll(Vec<Option<Question>>);

impl Handler<DiscoverAll> for DiscoveryCoordinator {
    type Result = MessageResult<DiscoverAll>;

    fn handle(&mut self, DiscoverAll(questions): DiscoverAll, context: &mut Context<Self>) -> Self::Result {
        MessageResult(questions.into_iter().map(|question| Some(self.ask(question?, context))).collect())
    }
}
