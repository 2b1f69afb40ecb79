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
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::session::{Login, Session};
use crate::actors::mailbox::{Recipient, labels};
use crate::backoff::Backoff;
use crate::vclib::{Change, Client, Detail, FaultKind, Members, MoRef, Result, Watch};

/// A watch is replaced after this long, which reads everything again and repairs any lost update.
const WATCH_LIFE: Duration = Duration::from_secs(30 * 60);
const HEALTHY_WATCH_AGE: Duration = Duration::from_secs(60);
/// How long the watch has to show a new member before that is read directly.
const FIRST_SIGHT_WAIT: Duration = Duration::from_secs(3);
const LONGEST_SIGHT_WAIT: Duration = Duration::from_secs(60);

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

pub struct VmWatch {
    session: Session,
    wanted: watch::Receiver<HashSet<MoRef>>,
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
        detail: Detail,
        listeners: Vec<Recipient<WatchReport>>,
    ) -> Self {
        Self {
            session,
            wanted,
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
        self.retired = Some((watch, login.generation));
        ended
    }

    async fn relay(&mut self, watch: &mut Watch, client: &Client) -> Result<()> {
        let members = watch.members();
        self.covered.clear();
        self.shown.clear();
        self.report(WatchEvent::Starting).await;
        let mut changes = self.cover_wanted(&members).await?;
        changes.extend(watch.catch_up().await?);
        let seen: HashSet<MoRef> = changes.iter().map(|change| change.object().clone()).collect();
        changes.extend(self.covered.difference(&seen).cloned().map(Change::Left));
        self.pass_on(changes).await;
        self.report(WatchEvent::Running).await;
        let (mut pauses, mut check_at) = (Backoff::new(FIRST_SIGHT_WAIT, LONGEST_SIGHT_WAIT), None);
        loop {
            let mut waiting = pin!(watch.next());
            let changes = loop {
                tokio::select! {
                    changes = &mut waiting => break changes?,
                    Ok(()) = self.wanted.changed() => {
                        let unwatchable = self.cover_wanted(&members).await?;
                        self.pass_on(unwatchable).await;
                        pauses.reset();
                        let soon = Instant::now() + pauses.next_pause();
                        check_at = Some(check_at.map_or(soon, |planned: Instant| planned.min(soon)));
                    }
                    Some(()) = OptionFuture::from(check_at.map(sleep_until)) => {
                        let is_settled = self.check_unshown(client).await;
                        check_at = (!is_settled).then(|| Instant::now() + pauses.next_pause());
                    }
                }
            };
            self.pass_on(changes).await;
        }
    }

    async fn cover_wanted(&mut self, members: &Members) -> Result<Vec<Change>> {
        let wanted = self.wanted.borrow_and_update().clone();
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
                }
            }
        }
        if !changes.is_empty() {
            self.report(WatchEvent::Changed(changes)).await;
        }
    }

    async fn report(&self, event: WatchEvent) {
        let report = WatchReport { vcenter: self.session.name.clone(), event };
        for listener in &self.listeners {
            _ = listener.ask(report.clone()).await;
        }
    }
}
