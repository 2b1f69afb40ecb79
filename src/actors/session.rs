//! `VcSessionActor`: one vCenter's login and its watch.
//!
//! Requests run beside the actor, on a client stamped with the login's generation. A caller that finds
//! the login expired reports that generation, and only the first report starts a new login.

mod logout;
mod rest_login;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::prelude::*;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use self::logout::Logins;
use self::rest_login::RestLogin;
use super::credentials::{Access, CurrentAccess};
use super::fleet::Settings;
use super::login_gate::{LoginGate, REFUSAL_PAUSE, refusal};
use super::mailbox::{Mailbox, Stopped, metered};
use super::vm_watch::{Audience, VmWatch};
use crate::backoff::Backoff;
use crate::metrics::Metrics;
use crate::vclib::{Client, Error, FaultKind, MoRef, Result, Transport};

/// A login that expires sooner than this is not simply renewed at once, or a fault could spin us.
const HEALTHY_LOGIN_AGE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Login {
    pub client: Client,
    pub generation: u64,
}

/// `None` while a first attempt is under way. After a failure, callers get that failure at once, and
/// the actor keeps trying on its own.
type Status = Option<Result<Login>>;

/// The handle that the rest of the program holds.
#[derive(Clone)]
pub struct Session {
    pub name: Arc<str>,
    mailbox: Mailbox<VcSessionActor>,
    status: watch::Receiver<Status>,
}

impl Session {
    pub async fn start(
        name: Arc<str>,
        access: watch::Receiver<CurrentAccess>,
        audience: Audience,
        settings: &Settings,
        metrics: &Arc<Metrics>,
    ) -> Result<Self, Stopped> {
        let actor = VcSessionActor {
            name: name.clone(),
            metrics: metrics.clone(),
            deadline: settings.request_deadline,
            gives_up: settings.is_one_off,
            access,
            status: watch::Sender::new(None),
            in_use: None,
            is_littered: false,
            rest: None,
            generation: 0,
            gate: LoginGate::default(),
            backoff: Backoff::new(Duration::from_millis(250), Duration::from_secs(15)),
            attempt: Attempt::Idle,
            members: watch::Sender::default(),
            watch: None,
        };
        let (status, members) = (actor.status.subscribe(), actor.members.subscribe());
        let session = Self { mailbox: Mailbox::start(metrics, &name, actor), name, status };
        let watch = tokio::spawn(VmWatch::new(session.clone(), members, audience).run());
        session.mailbox.ask(Adopt(AbortOnDropHandle::new(watch))).await?;
        Ok(session)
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

impl From<Stopped> for Error {
    fn from(stopped: Stopped) -> Self {
        Self::Interrupted(stopped.to_string())
    }
}

pub struct VcSessionActor {
    name: Arc<str>,
    metrics: Arc<Metrics>,
    deadline: Duration,
    /// The first failed login is the last.
    gives_up: bool,
    access: watch::Receiver<CurrentAccess>,
    status: watch::Sender<Status>,
    /// What the current login was made with, and when.
    in_use: Option<(Arc<Access>, Instant)>,
    /// The current login holds views that only its end can remove.
    is_littered: bool,
    rest: Option<RestLogin>,
    generation: u64,
    gate: LoginGate,
    backoff: Backoff,
    attempt: Attempt,
    members: watch::Sender<HashSet<MoRef>>,
    watch: Option<AbortOnDropHandle<()>>,
}

enum Attempt {
    Idle,
    Scheduled(SpawnHandle),
    Running,
}

impl VcSessionActor {
    fn current(&self) -> Option<Login> {
        self.status.borrow().clone()?.ok()
    }

    /// Logs in, unless the current login was made with the current access and is not littered.
    fn converge(&mut self, context: &mut Context<Self>) {
        self.publish_refusal();
        match self.attempt {
            Attempt::Running => return,
            Attempt::Scheduled(timer) => _ = context.cancel_future(timer),
            Attempt::Idle => {}
        }
        self.attempt = Attempt::Idle;
        if self.gives_up && matches!(*self.status.borrow(), Some(Err(_))) {
            return;
        }
        let serving = self.in_use.as_ref().filter(|_| !self.is_littered).map(|(used, _)| used);
        let access = match self.access.borrow().clone() {
            Some(Ok(access)) if serving != Some(&access) => access,
            Some(Err(problem)) => return self.report(Error::Credentials(problem)),
            _ => return,
        };
        if let Some(pause) = self.gate.pause(&access.credentials, Instant::now()) {
            self.report(refusal());
            return self.converge_after(pause, context);
        }
        self.attempt = Attempt::Running;
        let (deadline, observer, used) =
            (self.deadline, self.metrics.request_observer(&self.name), access.clone());
        let login = async move {
            let transport = Transport::new(used.endpoint.clone(), &used.trust, deadline, observer)?;
            Client::login(transport, &used.credentials).await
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

    /// It is about the credentials as configured now, even while a login with older ones lives on.
    fn publish_refusal(&self) {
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
        (self.in_use, self.is_littered) = (Some((access, Instant::now())), false);
        self.replace_when_littered(&client, context);
        let replaced = self.status.send_replace(Some(Ok(Login { client, generation: self.generation })));
        actix::spawn(self.give_up(replaced.and_then(Result::ok)).end_in_time());
    }

    fn replace_when_littered(&self, client: &Client, context: &mut Context<Self>) {
        let generation = self.generation;
        context.spawn(client.leaks_too_many_views().into_actor(self).map(
            move |is_littered, this, context| {
                if is_littered && this.current().is_some_and(|login| login.generation == generation) {
                    tracing::info!(
                        vcenter = &*this.name,
                        "replacing the login, to end the views that it has left"
                    );
                    this.is_littered = true;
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
        let changes = fut::wrap_stream(super::changes(self.access.clone()));
        context.spawn(changes.map(|(), this: &mut Self, context| this.converge(context)).finish());
        self.converge(context);
    }

    fn stopped(&mut self, _: &mut Context<Self>) {
        self.metrics.login_refused.remove(&[("vcenter", self.name.to_string())]);
    }
}

metered!(VcSessionActor);

#[derive(Message)]
#[rtype(result = "Result<Login>")]
struct GetLogin {
    expired: Option<u64>,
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
struct Adopt(AbortOnDropHandle<()>);

impl Handler<Adopt> for VcSessionActor {
    type Result = ();

    fn handle(&mut self, Adopt(watch): Adopt, _: &mut Context<Self>) {
        self.watch = Some(watch);
    }
}

#[derive(Message)]
#[rtype(result = "()")]
struct Follow(HashSet<MoRef>);

impl Handler<Follow> for VcSessionActor {
    type Result = ();

    fn handle(&mut self, Follow(members): Follow, _: &mut Context<Self>) {
        self.members.send_replace(members);
    }
}

#[derive(Message)]
#[rtype(result = "()")]
struct Close;

impl Handler<Close> for VcSessionActor {
    type Result = ResponseFuture<()>;

    fn handle(&mut self, _: Close, context: &mut Context<Self>) -> Self::Result {
        self.watch = None;
        context.stop();
        Box::pin(self.give_up(self.current()).end_at_once())
    }
}
