//! Starts the actors of one vCenter, and holds their mailboxes.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use super::VCenterApi;
use super::cache::CacheActor;
use super::session::{Session, SessionOptions};
use super::tasks::{Progress, TaskActor, TaskApi};
use super::watch::{VmWatch, WatchReport};
use super::watch_handle::WatchHandle;
use super::zones::ZoneActor;
use crate::actors::credentials::CurrentAccess;
use crate::actors::logins::LoginGuard;
use crate::actors::mailbox::{Mailbox, Recipient, Stopped};
use crate::metrics::Metrics;
use crate::vclib::{Detail, Recorder};

pub struct VCenterOptions {
    pub request_deadline: Duration,
    pub guard: LoginGuard,
    /// Whether the first failed login is also the last.
    pub gives_up: bool,
    /// What the watch reads of each VM.
    pub detail: Detail,
    /// Who is told what the watch sees, in this order.
    pub listeners: Vec<Recipient<WatchReport>>,
    pub progress: Option<Progress>,
    pub recorder: Option<Recorder>,
}

#[derive(Clone)]
pub struct VCenterHandle {
    pub api: VCenterApi,
    pub zones: Mailbox<ZoneActor>,
    /// Remembers datacenters, datastores, folders and policies.
    pub inventory: Mailbox<CacheActor>,
    /// Remembers datastore listings. They are slow, so the metrics show them apart from the inventory.
    pub listings: Mailbox<CacheActor>,
}

impl VCenterHandle {
    /// Call this on the actors' thread.
    pub async fn start(
        name: &Arc<str>,
        access: watch::Receiver<CurrentAccess>,
        options: VCenterOptions,
        metrics: &Arc<Metrics>,
    ) -> Result<Self, Stopped> {
        let VCenterOptions { request_deadline, guard, gives_up, detail, listeners, progress, recorder } =
            options;
        let (watch, requests) = WatchHandle::new();
        let (session, members) = Session::start(
            name.clone(),
            access,
            SessionOptions { request_deadline, guard, gives_up, recorder },
            watch,
            metrics,
        );
        session
            .adopt(tokio::spawn(VmWatch::new(session.clone(), members, requests, detail, listeners).run()))
            .await?;

        let zones = Mailbox::start(metrics, name, ZoneActor::new(session.clone()));
        let tasks = |instance: &str, api| {
            Mailbox::start(metrics, instance, TaskActor::new(api, session.clone(), progress.clone()))
        };
        let (tasks, cns_tasks) = (tasks(name, TaskApi::Vsphere), tasks(&format!("{name}/cns"), TaskApi::Cns));
        let api = VCenterApi::new(session, tasks, cns_tasks, request_deadline);
        let cache = |kind| Mailbox::start(metrics, &format!("{name}/{kind}"), CacheActor::new(api.clone()));
        Ok(Self { zones, inventory: cache("inventory"), listings: cache("listings"), api })
    }
}
