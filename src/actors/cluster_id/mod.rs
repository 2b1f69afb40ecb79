//! `ClusterIdActor`: the cluster's id, kept in a ConfigMap.
//!
//! The actor does nothing until it is first asked, so a program with no use for the id writes nothing.
//! Only ids that the watch delivers are handed out, which makes racing replicas agree. Once known, the
//! ids outlast every failure, and a deleted ConfigMap is written back: the id names disk files, and the
//! next start would otherwise make up a new one.

mod ids;

use std::time::Duration;

use actix::prelude::*;
use tokio::sync::watch;

pub use ids::Ids;

use super::mailbox::{Stopped, labels, metered};
use crate::backoff::Backoff;
use crate::k8s::config_map::{Failure, SystemConfigMap, Update};

pub const DEFAULT_CONFIG_MAP: &str = "ingress-uid";
/// cloud-provider-vsphere's RBAC forbids ConfigMaps, so this is a lasting state and not a fault.
const FORBIDDEN_PAUSE: Duration = Duration::from_secs(3600);

pub struct ClusterIdActor {
    config_map: SystemConfigMap,
    is_read_only: bool,
    /// `None` while callers should wait for an attempt.
    answer: watch::Sender<Option<Result<Ids, String>>>,
    /// The watch, or the timer that restarts it.
    activity: Option<SpawnHandle>,
    backoff: Backoff,
    is_forbidden: bool,
    last_complaint: Option<String>,
}

impl ClusterIdActor {
    pub fn new(kube: kube::Client, config_map: &str, is_read_only: bool) -> Self {
        Self {
            config_map: SystemConfigMap::new(kube, config_map),
            is_read_only,
            answer: watch::Sender::new(None),
            activity: None,
            backoff: Backoff::new(Duration::from_millis(250), Duration::from_secs(15)),
            is_forbidden: false,
            last_complaint: None,
        }
    }

    fn known(&self) -> Option<Ids> {
        self.answer.borrow().clone()?.ok()
    }

    fn follow(&mut self, context: &mut Context<Self>) {
        self.is_forbidden = false;
        let watch = context.spawn(fut::wrap_stream(self.config_map.watch()).map(Self::on_update).finish());
        self.switch_to(watch, context);
    }

    fn switch_to(&mut self, activity: SpawnHandle, context: &mut Context<Self>) {
        if let Some(previous) = self.activity.replace(activity) {
            context.cancel_future(previous);
        }
    }

    fn on_update(update: Update, this: &mut Self, context: &mut Context<Self>) {
        match update.map(|data| data.as_ref().map(Ids::from_data)) {
            Ok(Some(Ok(ids))) => this.adopt(ids),
            Ok(Some(Err(problem))) => this.complain(&problem),
            Ok(None) if this.is_read_only => this.complain("it does not exist, and this run only reads"),
            Ok(None) => this.create(context),
            Err(failure) => this.retry_later(failure, context),
        }
    }

    fn adopt(&mut self, ids: Ids) {
        let (id, federation) = (ids.cluster.as_str(), ids.federation.as_deref());
        match self.known() {
            Some(known) if known == ids => return,
            Some(known) => tracing::warn!(id, federation, was = known.cluster, "the cluster id was edited"),
            None => tracing::info!(id, federation, "the cluster id is known"),
        }
        self.last_complaint = None;
        self.answer.send_replace(Some(Ok(ids)));
    }

    fn create(&mut self, context: &mut Context<Self>) {
        let known = self.known();
        if known.is_some() {
            tracing::warn!("{} was deleted; writing the cluster id back", self.config_map);
        }
        let creating = self.config_map.clone().create(known.unwrap_or_else(Ids::random).to_data());
        context.spawn(creating.into_actor(self).map(|created, this, context| {
            if let Err(failure) = created {
                this.retry_later(failure, context);
            }
        }));
    }

    fn retry_later(&mut self, failure: Failure, context: &mut Context<Self>) {
        self.is_forbidden = matches!(failure, Failure::Forbidden);
        let pause = if self.is_forbidden { FORBIDDEN_PAUSE } else { self.backoff.next_pause() };
        match failure {
            Failure::Forbidden => self.complain(
                "access is forbidden, which does not affect Nodes; for a cluster id, grant list, watch and create",
            ),
            // Watches break in the normal course of things.
            Failure::Transient(why) if self.known().is_some() => tracing::debug!("{}: {why}", self.config_map),
            Failure::Transient(why) => self.complain(&why),
        }
        let timer = context.run_later(pause, Self::follow);
        self.switch_to(timer, context);
    }

    fn complain(&mut self, problem: &str) {
        let (complaint, is_known) = (format!("{}: {problem}", self.config_map), self.known().is_some());
        if self.last_complaint.as_ref() != Some(&complaint) {
            let outcome =
                if is_known { "keeping the last good cluster id" } else { "there is no cluster id" };
            tracing::warn!("{outcome}: {complaint}");
        }
        if !is_known {
            self.answer.send_replace(Some(Err(complaint.clone())));
        }
        self.last_complaint = Some(complaint);
    }
}

impl Actor for ClusterIdActor {
    type Context = Context<Self>;
}

metered!(ClusterIdActor => "ClusterIdActor");
labels! {
    GetIds => "GetIds",
}

/// The ids, or why there are none.
#[derive(Message)]
#[rtype(result = "Result<Ids, String>")]
pub struct GetIds;

impl Handler<GetIds> for ClusterIdActor {
    type Result = ResponseFuture<Result<Ids, String>>;

    fn handle(&mut self, _: GetIds, context: &mut Context<Self>) -> Self::Result {
        // Someone who has just granted access should not have to wait out the pause.
        if self.activity.is_none() || (self.is_forbidden && self.known().is_none()) {
            self.answer.send_replace(None);
            self.follow(context);
        }
        let mut answer = self.answer.subscribe();
        Box::pin(async move {
            let settled = answer.wait_for(Option::is_some).await.ok().and_then(|answer| answer.clone());
            settled.unwrap_or_else(|| Err(Stopped.to_string()))
        })
    }
}
