//! Keeps one vCenter's property watch running, and tells its listeners what it sees.
//!
//! This is a task of the session, not one of its handlers, so that the session's mailbox never waits
//! for a listener's.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use actix::Message;
use futures::future::OptionFuture;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep, sleep_until};

use super::session::{Login, Session};
use super::watch_handle::WatchRequest;
use crate::actors::mailbox::{Recipient, labels};
use crate::backoff::Backoff;
use crate::vclib::{Change, Client, Detail, FaultKind, Members, MoRef, Result, VmFacts, Watch};

/// A watch is replaced after this long, which reads everything again and repairs any lost update.
const WATCH_LIFE: Duration = Duration::from_secs(30 * 60);
const HEALTHY_WATCH_AGE: Duration = Duration::from_secs(60);
/// How long the watch has to show a new member before that is read directly.
const FIRST_SIGHT_WAIT: Duration = Duration::from_secs(3);
const LONGEST_SIGHT_WAIT: Duration = Duration::from_secs(60);
/// A cancellation that has overtaken its wait does nothing.
const CANCELLATION_REPEAT: Duration = Duration::from_millis(500);
/// A VM that was admitted for a search leaves after this long, unless the registry has come to want it.
const ADMISSION_LIFE: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub enum WatchEvent {
    /// A new watch is about to show every member.
    Starting,
    /// The watch has shown every member, and reports their changes from now on.
    Running,
    Changed(Vec<Change>),
    Lost(String),
}

#[derive(Clone, Message)]
#[rtype(result = "()")]
pub struct WatchReport {
    pub vcenter: Arc<str>,
    pub event: WatchEvent,
}

labels!(WatchReport => "WatchReport");

type FirstFacts = mpsc::UnboundedSender<(MoRef, Arc<VmFacts>)>;

pub struct VmWatch {
    session: Session,
    wanted: watch::Receiver<HashSet<MoRef>>,
    requests: mpsc::Receiver<WatchRequest>,
    /// The members that only a search has asked for, and when they are to leave.
    admitted: HashSet<MoRef>,
    admitted_until: Instant,
    /// Those of the latest search that are yet to be shown, and where it waits for them.
    awaited: Option<(HashSet<MoRef>, FirstFacts)>,
    awaiting_catch_up: Vec<oneshot::Sender<()>>,
    /// When the members that the watch has not shown are to be read.
    check_at: Option<Instant>,
    check_pauses: Backoff,
    detail: Detail,
    listeners: Vec<Recipient<WatchReport>>,
    covered: HashSet<MoRef>,
    /// The members that the present watch has reported, and that have not left it since.
    shown: HashSet<MoRef>,
    /// The last watch and its login's generation. It is closed once vCenter answers again.
    retired: Option<(Watch, u64)>,
}

impl VmWatch {
    pub fn new(
        session: Session,
        wanted: watch::Receiver<HashSet<MoRef>>,
        requests: mpsc::Receiver<WatchRequest>,
        detail: Detail,
        listeners: Vec<Recipient<WatchReport>>,
    ) -> Self {
        Self {
            session,
            wanted,
            requests,
            admitted: HashSet::new(),
            admitted_until: Instant::now(),
            awaited: None,
            awaiting_catch_up: Vec::new(),
            check_at: None,
            check_pauses: Backoff::new(FIRST_SIGHT_WAIT, LONGEST_SIGHT_WAIT),
            detail,
            listeners,
            covered: HashSet::new(),
            shown: HashSet::new(),
            retired: None,
        }
    }

    pub async fn run(mut self) {
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(15));
        let mut expired = None;
        loop {
            let login = match self.session.login(expired).await {
                Ok(login) => login,
                Err(error) => {
                    self.report(WatchEvent::Lost(error.to_string())).await;
                    self.session.changed_from(Err(&error)).await;
                    continue;
                }
            };
            let started = Instant::now();
            let ended = self.watch(&login).await;
            if started.elapsed() > HEALTHY_WATCH_AGE {
                backoff.reset();
            }
            match ended {
                Ok(()) => {}
                Err(error) if error.is(FaultKind::NotAuthenticated) => expired = Some(login.generation),
                Err(error) => {
                    self.report(WatchEvent::Lost(error.to_string())).await;
                    tokio::select! {
                        () = sleep(backoff.next_pause()) => {}
                        () = self.session.changed_from(Ok(login.generation)) => {}
                    }
                }
            }
        }
    }

    /// Ends without an error when the watch is due for replacement.
    async fn watch(&mut self, login: &Login) -> Result<()> {
        let mut watch = Watch::open(login.client.clone(), self.detail).await?;
        if let Some((retired, _)) =
            self.retired.take().filter(|(_, generation)| *generation == login.generation)
        {
            retired.close().await;
        }
        let session = self.session.clone();
        let ended = tokio::select! {
            biased;
            () = session.changed_from(Ok(login.generation)) => Ok(()),
            () = sleep(WATCH_LIFE) => Ok(()),
            failed = self.relay(&mut watch, &login.client) => failed,
        };
        (self.retired, self.awaited) = (Some((watch, login.generation)), None);
        self.awaiting_catch_up.clear();
        ended
    }

    async fn relay(&mut self, watch: &mut Watch, client: &Client) -> Result<()> {
        let members = watch.members();
        self.covered.clear();
        self.shown.clear();
        self.admitted.clear();
        self.check_at = None;
        self.report(WatchEvent::Starting).await;
        let mut changes = self.cover_wanted(&members).await?;
        changes.extend(watch.catch_up().await?);
        let seen: HashSet<MoRef> = changes.iter().map(|change| change.object().clone()).collect();
        changes.extend(self.covered.difference(&seen).cloned().map(Change::Left));
        self.pass_on(changes).await;
        self.report(WatchEvent::Running).await;
        loop {
            while let Ok(request) = self.requests.try_recv() {
                self.take(request, &members).await?;
            }
            if self.awaiting_catch_up.is_empty() {
                let changes = self.wait(watch, client).await?;
                self.pass_on(changes).await;
            } else {
                let changes = watch.catch_up().await?;
                self.pass_on(changes).await;
                self.awaiting_catch_up.drain(..).for_each(|reply| _ = reply.send(()));
            }
        }
    }

    /// Waits for the next changes, and meanwhile keeps the members as they should be.
    async fn wait(&mut self, watch: &mut Watch, client: &Client) -> Result<Vec<Change>> {
        let (members, mut cancel_at) = (watch.members(), None);
        let mut waiting = pin!(watch.next());
        loop {
            tokio::select! {
                changes = &mut waiting => return match changes {
                    Err(error) if error.is_cancellation() && cancel_at.is_some() => Ok(Vec::new()),
                    changes => changes,
                },
                Ok(()) = self.wanted.changed() => {
                    let unwatchable = self.cover_wanted(&members).await?;
                    self.pass_on(unwatchable).await;
                    self.check_pauses.reset();
                    let soon = Instant::now() + self.check_pauses.next_pause();
                    self.check_at = Some(self.check_at.map_or(soon, |planned| planned.min(soon)));
                }
                Some(request) = self.requests.recv() => {
                    self.take(request, &members).await?;
                    cancel_at = cancel_at.or(self.awaiting_catch_up.first().map(|_| Instant::now()));
                }
                Some(()) = OptionFuture::from(cancel_at.map(sleep_until)) => {
                    members.end_wait().await?;
                    cancel_at = Some(Instant::now() + CANCELLATION_REPEAT);
                }
                () = sleep_until(self.admitted_until), if !self.admitted.is_empty() => {
                    self.admitted.clear();
                    let unwatchable = self.cover_wanted(&members).await?;
                    self.pass_on(unwatchable).await;
                }
                Some(()) = OptionFuture::from(self.check_at.map(sleep_until)) => {
                    let is_settled = self.check_unshown(client).await;
                    self.check_at = (!is_settled).then(|| Instant::now() + self.check_pauses.next_pause());
                }
            }
        }
    }

    async fn take(&mut self, request: WatchRequest, members: &Members) -> Result<()> {
        match request {
            WatchRequest::Admit(vms, report) => return self.admit(members, vms, report).await,
            WatchRequest::CatchUp(reply) if reply.is_closed() => {}
            WatchRequest::CatchUp(reply) => self.awaiting_catch_up.push(reply),
        }
        Ok(())
    }

    /// A VM that is covered already may have been read before the search began, so that one is not reported.
    async fn admit(&mut self, members: &Members, mut vms: Vec<MoRef>, report: FirstFacts) -> Result<()> {
        vms.retain(|vm| !self.covered.contains(vm));
        if vms.is_empty() || report.is_closed() {
            return Ok(());
        }
        self.admitted.extend(vms.iter().cloned());
        self.admitted_until = Instant::now() + ADMISSION_LIFE;
        self.covered.extend(vms.iter().cloned());
        let unresolved = members.modify(&vms, &[]).await?;
        self.awaited = Some((vms.into_iter().collect(), report));
        self.pass_on(unresolved.into_iter().map(Change::Left).collect()).await;
        Ok(())
    }

    async fn cover_wanted(&mut self, members: &Members) -> Result<Vec<Change>> {
        let mut wanted = self.wanted.borrow_and_update().clone();
        self.admitted.retain(|vm| !wanted.contains(vm));
        self.admitted.shrink_to_fit();
        wanted.extend(self.admitted.iter().cloned());
        let add: Vec<MoRef> = wanted.difference(&self.covered).cloned().collect();
        let remove: Vec<MoRef> = self.covered.difference(&wanted).cloned().collect();
        if add.is_empty() && remove.is_empty() {
            return Ok(Vec::new());
        }
        let unresolved = members.modify(&add, &remove).await?;
        self.covered = wanted;
        Ok(unresolved.into_iter().map(Change::Left).collect())
    }

    /// An object that enters and leaves between two replies is in neither, so only a read shows that it has
    /// gone. Returns whether every member is accounted for.
    async fn check_unshown(&mut self, client: &Client) -> bool {
        let unshown = Vec::from_iter(self.covered.difference(&self.shown).cloned());
        if !unshown.is_empty() {
            match client.unreadable(&unshown).await {
                Ok(lost) => self.pass_on(lost.into_iter().map(Change::Left).collect()).await,
                Err(error) => tracing::debug!(%error, "the new members of the watch cannot be read"),
            }
        }
        self.covered.is_subset(&self.shown)
    }

    async fn pass_on(&mut self, changes: Vec<Change>) {
        for change in &changes {
            match change {
                Change::Vm(object, _) | Change::Host(object, _) => _ = self.shown.insert(object.clone()),
                Change::Left(object) => {
                    self.covered.remove(object);
                    self.shown.remove(object);
                    self.admitted.remove(object);
                }
            }
        }
        if !changes.is_empty() {
            self.report(WatchEvent::Changed(changes.clone())).await;
        }
        // The listeners have heard first, so they know a VM by the time that its search ends.
        if let Some((awaited, report)) = &mut self.awaited {
            for change in changes.into_iter().filter(|change| awaited.remove(change.object())) {
                if let Change::Vm(vm, facts) = change {
                    _ = report.send((vm, facts));
                }
            }
        }
        self.awaited.take_if(|(awaited, _)| awaited.is_empty());
    }

    async fn report(&self, event: WatchEvent) {
        let report = WatchReport { vcenter: self.session.name.clone(), event };
        for listener in &self.listeners {
            _ = listener.ask(report.clone()).await;
        }
    }
}
