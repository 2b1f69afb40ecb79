//! `VcSessionActor`: one vCenter's login and its watch.
//!
//! Requests run beside the actor, on a client stamped with the login's generation. A caller that finds
//! the login expired reports that generation, and only the first report starts a new login.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use actix::prelude::*;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_stream::wrappers::WatchStream;
use tokio_util::task::AbortOnDropHandle;

use super::logins::{Login, Logins, RestLogin};
use crate::actors::credentials::{Access, CurrentAccess};
use crate::actors::logins::{LoginGuard, REFUSAL_PAUSE, refusal};
use crate::actors::mailbox::{Stopped, labels, metered};
use crate::actors::vcenter::login_gate::LoginGate;
use crate::backoff::Backoff;
use crate::metrics::Metrics;
use crate::vclib::{Client, Error, FaultKind, MoRef, Recorder, Result, Transport};

/// A login that expires sooner than this is not simply renewed at once, or a fault could spin us.
const HEALTHY_LOGIN_AGE: Duration = Duration::from_secs(60);

/// `None` while a first attempt is under way. After a failure, callers get that failure at once, and
/// the actor keeps trying on its own.
pub type Status = Option<Result<Login>>;

pub struct SessionOptions {
    pub request_deadline: Duration,
    pub guard: LoginGuard,
    /// Whether the first failed login is also the last.
    pub gives_up: bool,
    pub recorder: Option<Recorder>,
}

pub struct VcSessionActor {
    name: Arc<str>,
    metrics: Arc<Metrics>,
    pub options: SessionOptions,
    access: watch::Receiver<CurrentAccess>,
    pub status: watch::Sender<Status>,
    /// What the current login was made with, and when.
    pub in_use: Option<(Arc<Access>, Instant)>,
    /// The current login holds views that only its end can remove.
    needs_replacing: bool,
    pub rest: Option<RestLogin>,
    pub generation: u64,
    pub gate: LoginGate,
    backoff: Backoff,
    attempt: Attempt,
    pub members: watch::Sender<HashSet<MoRef>>,
    watch: Option<AbortOnDropHandle<()>>,
}

enum Attempt {
    Idle,
    Scheduled(SpawnHandle),
    Running,
}

impl VcSessionActor {
    pub fn new(
        name: Arc<str>,
        access: watch::Receiver<CurrentAccess>,
        options: SessionOptions,
        metrics: Arc<Metrics>,
    ) -> Self {
        Self {
            name,
            metrics,
            options,
            access,
            status: watch::Sender::new(None),
            in_use: None,
            needs_replacing: false,
            rest: None,
            generation: 0,
            gate: LoginGate::default(),
            backoff: Backoff::new(Duration::from_millis(250), Duration::from_secs(15)),
            attempt: Attempt::Idle,
            members: watch::Sender::default(),
            watch: None,
        }
    }

    pub fn current(&self) -> Option<Login> {
        self.status.borrow().clone()?.ok()
    }

    /// Logs in, unless the current login was made with the current access and needs no replacing.
    fn converge(&mut self, context: &mut Context<Self>) {
        self.publish_refusal();
        match self.attempt {
            Attempt::Running => return,
            Attempt::Scheduled(timer) => _ = context.cancel_future(timer),
            Attempt::Idle => {}
        }
        self.attempt = Attempt::Idle;
        if self.options.gives_up && matches!(*self.status.borrow(), Some(Err(_))) {
            return;
        }
        let serving = self.in_use.as_ref().filter(|_| !self.needs_replacing).map(|(used, _)| used);
        let access = match self.access.borrow().clone() {
            Some(Ok(access)) if serving != Some(&access) => access,
            Some(Err(problem)) => return self.report(problem),
            _ => return,
        };
        if let Some(pause) = self.gate.pause(&access.credentials, Instant::now()) {
            self.report(refusal());
            return self.converge_after(pause, context);
        }
        self.attempt = Attempt::Running;
        let (deadline, observer, used) =
            (self.options.request_deadline, self.metrics.request_observer(&self.name), access.clone());
        let (recorder, guard) = (self.options.recorder.clone(), self.options.guard.clone());
        let login = async move {
            let transport = Transport::new(used.endpoint.clone(), &used.trust, deadline, observer)?;
            let attempt = Client::prepare_login(transport.recorded_by(recorder), &used.credentials).await?;
            guard.admit(&used, attempt).await
        };
        context.spawn(
            login.into_actor(self).map(|result, this, context| this.attempted(access, result, context)),
        );
    }

    fn attempted(&mut self, access: Arc<Access>, result: Result<Client>, context: &mut Context<Self>) {
        let is_outdated = *self.access.borrow() != Some(Ok(access.clone()));
        let pause = match result {
            Ok(client) => {
                self.gate.accept(&access.credentials, Instant::now());
                self.adopt_login(client, access, context);
                Duration::ZERO
            }
            Err(error) if error.is(FaultKind::InvalidLogin) => {
                self.gate.refuse(access.credentials.clone(), Instant::now());
                self.report(refusal());
                REFUSAL_PAUSE
            }
            Err(error)
                if !is_outdated && (error == refusal() || matches!(error, Error::LoginWithheld(_))) =>
            {
                return self.await_turn(access, error, context);
            }
            // A slow directory may have refused the password after we stopped waiting, and that counts too.
            Err(error @ Error::TimedOut(waited)) => {
                self.report(error);
                self.backoff.next_pause().max(waited * 2 / 3)
            }
            Err(error) => {
                self.report(error);
                self.backoff.next_pause()
            }
        };
        self.publish_refusal();
        self.converge_after(if is_outdated { Duration::ZERO } else { pause }, context);
    }

    fn await_turn(&mut self, access: Arc<Access>, why: Error, context: &mut Context<Self>) {
        if why == refusal() {
            self.gate.suspect(&access.credentials, Instant::now());
        }
        self.report(why);
        self.publish_refusal();
        let guard = self.options.guard.clone();
        let chance = async move { guard.await_chance(&access).await }.into_actor(self);
        self.attempt =
            Attempt::Scheduled(context.spawn(chance.map(|(), this, context| this.converge(context))));
    }

    /// It is about the credentials as configured now, even while a login with older ones lives on.
    pub fn publish_refusal(&self) {
        let is_refused = matches!(&*self.access.borrow(), Some(Ok(access)) if self.gate.stands_refused(&access.credentials));
        self.metrics
            .login_refused
            .get_or_create(&[("vcenter", self.name.to_string())])
            .set(is_refused.into());
    }

    fn converge_after(&mut self, pause: Duration, context: &mut Context<Self>) {
        self.attempt = Attempt::Scheduled(context.run_later(pause, Self::converge));
    }

    fn adopt_login(&mut self, client: Client, access: Arc<Access>, context: &mut Context<Self>) {
        let service = client.service();
        tracing::info!(vcenter = &*self.name, server = %access.endpoint, api = service.api_version, "logged in");
        let labels = [
            ("hostname", access.endpoint.host.clone()),
            ("version", service.product_version.clone()),
            ("build", service.build.clone()),
        ];
        self.metrics.vcenter_versions.get_or_create(&labels).set(1);
        self.generation += 1;
        (self.in_use, self.needs_replacing) = (Some((access, Instant::now())), false);
        self.replace_when_views_leak(&client, context);
        let replaced = self.status.send_replace(Some(Ok(Login { client, generation: self.generation })));
        actix::spawn(self.give_up(replaced.and_then(Result::ok)).end_in_time());
    }

    fn replace_when_views_leak(&self, client: &Client, context: &mut Context<Self>) {
        let generation = self.generation;
        context.spawn(client.leaks_too_many_views().into_actor(self).map(
            move |has_leaked, this, context| {
                if has_leaked && this.current().is_some_and(|login| login.generation == generation) {
                    tracing::info!(
                        vcenter = &*this.name,
                        "replacing the login, to end the views that it has left"
                    );
                    this.needs_replacing = true;
                    this.converge(context);
                }
            },
        ));
    }

    fn give_up(&mut self, soap: Option<Login>) -> Logins {
        Logins { vcenter: self.name.clone(), soap, rest: self.rest.take() }
    }

    fn report(&self, error: Error) {
        if self.current().is_some() {
            tracing::error!(vcenter = &*self.name, "keeping the old login, since a new one fails: {error}");
        } else {
            self.status.send_replace(Some(Err(error)));
        }
    }

    fn expire(&mut self, context: &mut Context<Self>) {
        tracing::info!(vcenter = &*self.name, "the login has expired");
        self.status.send_replace(None);
        if self.in_use.take().is_some_and(|(_, since)| since.elapsed() > HEALTHY_LOGIN_AGE) {
            self.backoff.reset();
        }
        match self.attempt {
            Attempt::Running => return,
            Attempt::Scheduled(timer) => _ = context.cancel_future(timer),
            Attempt::Idle => {}
        }
        let pause = self.backoff.next_pause();
        self.converge_after(pause, context);
    }
}

impl Actor for VcSessionActor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        let changes = fut::wrap_stream(WatchStream::from_changes(self.access.clone()));
        context.spawn(changes.map(|_, this: &mut Self, context| this.converge(context)).finish());
        self.converge(context);
    }

    fn stopped(&mut self, _: &mut Context<Self>) {
        self.metrics.login_refused.remove(&[("vcenter", self.name.to_string())]);
        self.metrics.contact.forget(&self.name);
    }
}

metered!(VcSessionActor => "VcSessionActor");
labels! {
    GetLogin => "GetLogin",
    Adopt => "Adopt",
    Follow => "Follow",
    Close => "Close",
}

#[derive(Message)]
#[rtype(result = "Result<Login>")]
pub struct GetLogin {
    pub expired: Option<u64>,
}

impl Handler<GetLogin> for VcSessionActor {
    type Result = ResponseFuture<Result<Login>>;

    fn handle(&mut self, GetLogin { expired }: GetLogin, context: &mut Context<Self>) -> Self::Result {
        if self.current().is_some_and(|login| Some(login.generation) == expired) {
            self.expire(context);
        }
        let mut status = self.status.subscribe();
        Box::pin(async move {
            let settled = status.wait_for(Option::is_some).await.ok().and_then(|status| status.clone());
            settled.unwrap_or_else(|| Err(Stopped.into()))
        })
    }
}

#[derive(Message)]
#[rtype(result = "()")]
pub struct Adopt(pub AbortOnDropHandle<()>);

impl Handler<Adopt> for VcSessionActor {
    type Result = ();

    fn handle(&mut self, Adopt(watch): Adopt, _: &mut Context<Self>) {
        self.watch = Some(watch);
    }
}

#[derive(Message)]
#[rtype(result = "()")]
pub struct Follow(pub HashSet<MoRef>);

impl Handler<Follow> for VcSessionActor {
    type Result = ();

    fn handle(&mut self, Follow(members): Follow, _: &mut Context<Self>) {
        self.members.send_replace(members);
    }
}

#[derive(Message)]
#[rtype(result = "()")]
pub struct Close;

impl Handler<Close> for VcSessionActor {
    type Result = ResponseFuture<()>;

    fn handle(&mut self, _: Close, context: &mut Context<Self>) -> Self::Result {
        self.watch = None;
        context.stop();
        Box::pin(self.give_up(self.current()).end_at_once())
    }
}
