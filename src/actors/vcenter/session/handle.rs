//! The handle on a session that the rest of the program holds.

use std::collections::HashSet;
use std::sync::Arc;

use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::task::AbortOnDropHandle;

use super::actor::{Adopt, Close, Follow, GetLogin, SessionOptions, Status, VcSessionActor};
use super::logins::Login;
use super::rest_login::GetRestLogin;
use crate::actors::credentials::CurrentAccess;
use crate::actors::mailbox::{Mailbox, Stopped};
use crate::actors::vcenter::watch_handle::WatchHandle;
use crate::metrics::Metrics;
use crate::vclib::{Client, Error, FaultKind, MoRef, RestClient, Result};

#[derive(Clone)]
pub struct Session {
    pub name: Arc<str>,
    pub watch: WatchHandle,
    mailbox: Mailbox<VcSessionActor>,
    status: watch::Receiver<Status>,
}

impl Session {
    /// Also returns the objects that the watch is to cover, as [`Session::follow`] sets them.
    pub fn start(
        name: Arc<str>,
        access: watch::Receiver<CurrentAccess>,
        options: SessionOptions,
        watch: WatchHandle,
        metrics: &Arc<Metrics>,
    ) -> (Self, watch::Receiver<HashSet<MoRef>>) {
        let actor = VcSessionActor::new(name.clone(), access, options, metrics.clone());
        let (status, members) = (actor.status.subscribe(), actor.members.subscribe());
        (Self { mailbox: Mailbox::start(metrics, &name, actor), name, watch, status }, members)
    }

    /// Hands the watch's task to the session, which ends it when it closes.
    pub async fn adopt(&self, watch: JoinHandle<()>) -> Result<(), Stopped> {
        self.mailbox.ask(Adopt(AbortOnDropHandle::new(watch))).await
    }

    /// The current login, which is not the one of generation `expired`.
    pub async fn login(&self, expired: Option<u64>) -> Result<Login> {
        self.mailbox.ask(GetLogin { expired }).await.unwrap_or_else(|stopped| Err(stopped.into()))
    }

    /// Runs `work`, and once more on a new login if the first had expired.
    pub async fn call<T, F>(&self, work: impl Fn(Client) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let login = self.login(None).await?;
        match work(login.client).await {
            Err(error) if error.is(FaultKind::NotAuthenticated) => {
                work(self.login(Some(login.generation)).await?.client).await
            }
            result => result,
        }
    }

    /// Runs `work` on the REST API, and once more on a new login if the first had expired.
    pub async fn call_rest<T, F>(&self, work: impl Fn(RestClient) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let (rest, generation) = self.rest_login(None).await?;
        match work(rest).await {
            Err(error) if error.is(FaultKind::NotAuthenticated) => {
                work(self.rest_login(Some(generation)).await?.0).await
            }
            result => result,
        }
    }

    async fn rest_login(&self, expired: Option<u64>) -> Result<(RestClient, u64)> {
        self.login(None).await?;
        self.mailbox.ask(GetRestLogin { expired }).await?
    }

    /// Ends when the session is in some other state than `seen`.
    pub async fn changed_from(&self, seen: Result<u64, &Error>) {
        let is_same = |status: &Result<Login>| status.as_ref().map(|login| login.generation) == seen;
        _ = self.status.clone().wait_for(|status| !status.as_ref().is_some_and(is_same)).await;
    }

    /// `None` while there is no login. This never starts one.
    pub fn product_version(&self) -> Option<String> {
        let status = self.status.borrow();
        Some(status.as_ref()?.as_ref().ok()?.client.service().product_version.clone())
    }

    /// Sets the VMs and hosts that the watch covers.
    pub async fn follow(&self, members: HashSet<MoRef>) {
        _ = self.mailbox.ask(Follow(members)).await;
    }

    /// Stops the watch and logs out.
    pub async fn close(&self) {
        _ = self.mailbox.ask(Close).await;
    }
}
