//! `LoginActor`: the record of logins, and what this process knows of the credentials that it has.

use std::collections::HashMap;
use std::time::Duration;

use actix::prelude::*;
use uuid::Uuid;

use super::record::{Candidate, LoginEdit, Logins, Outcome, Standing, Verdict};
use crate::actors::mailbox::{labels, metered};
use crate::actors::shared_record::{KeepsRecord, Record, SharedRecord};
use crate::error::Error;
use crate::k8s::record_lease::{LOGINS, RecordName};
use crate::vclib::Credentials;

const REPORT_RETRY: Duration = Duration::from_secs(2);

impl Record for Logins {
    type Edit = (Candidate, LoginEdit);
    type Answer = (Verdict, Vec<String>);

    const NAME: RecordName = LOGINS;
    const LOSS: &str = "refused logins are counted by each replica alone, so several may lock the account";

    fn edit(&mut self, (candidate, edit): &Self::Edit, now: u64) -> Self::Answer {
        self.apply(candidate, edit, now)
    }

    fn merge(&mut self, unshared: &Self) {
        self.absorb(unshared);
    }
}

pub struct LoginActor {
    record: SharedRecord<Logins>,
    /// By [`Login::client`], the credentials that it last came with.
    clients: HashMap<String, (Credentials, Candidate)>,
}

/// Who wants to log in where.
#[derive(Clone)]
pub struct Login {
    /// One of a vCenter entry's two APIs.
    pub client: String,
    pub server: String,
    pub account: String,
    pub credentials: Credentials,
    pub deadline: Duration,
}

impl LoginActor {
    /// Without a client, only this process's logins are counted.
    pub fn new(kube: Option<kube::Client>) -> Self {
        Self { record: SharedRecord::new(kube, false), clients: HashMap::new() }
    }

    fn candidate(&mut self, login: &Login) -> &mut Candidate {
        let Login { client, server, account, credentials, deadline } = login.clone();
        self.clients
            .retain(|name, (known, it)| *name != client || (*known == credentials && it.server == server));
        let has_worked = |(known, it): &(Credentials, Candidate)| {
            *known == credentials && it.standing == Standing::Accepted
        };
        let standing =
            if self.clients.values().any(has_worked) { Standing::Accepted } else { Standing::Untried };
        let new = || Candidate { id: new_id(), account, server, standing, earlier_refusals: None, deadline };
        &mut self.clients.entry(client).or_insert_with(|| (credentials, new())).1
    }

    /// `None` if the client has come with other credentials since.
    fn current(&mut self, login: &Login) -> Option<&mut Candidate> {
        self.clients.get_mut(&login.client).filter(|(known, _)| *known == login.credentials).map(|(_, it)| it)
    }

    /// An attempt whose end is not recorded counts as a refusal, so the report is repeated until it is stored.
    fn report(
        &mut self,
        candidate: Candidate,
        outcome: Outcome,
        context: &mut Context<Self>,
    ) -> ResponseActFuture<Self, Option<Vec<String>>> {
        let stored = self.edit_record((candidate.clone(), LoginEdit::End(outcome)), context);
        Box::pin(stored.into_actor(self).map(move |stored, _, context| {
            if stored.is_err() {
                context.run_later(REPORT_RETRY, move |this, context| {
                    let report = this.report(candidate, outcome, context);
                    context.spawn(report.map(|_, _, _| ()));
                });
            }
            stored.ok().map(|stored| stored.answer.1)
        }))
    }
}

fn new_id() -> String {
    Uuid::new_v4().simple().to_string()
}

impl Actor for LoginActor {
    type Context = Context<Self>;
}

impl KeepsRecord for LoginActor {
    type Record = Logins;

    fn record(&mut self) -> &mut SharedRecord<Logins> {
        &mut self.record
    }
}

metered!(LoginActor => "LoginActor");
labels! {
    AskTurn => "AskTurn",
    ReportLogin => "ReportLogin",
}

/// With [`LoginEdit::Begin`], a verdict of [`Verdict::Free`] must be followed by a [`ReportLogin`].
#[derive(Message)]
#[rtype(result = "Result<Verdict, Error>")]
pub struct AskTurn(pub Login, pub LoginEdit);

impl Handler<AskTurn> for LoginActor {
    type Result = ResponseActFuture<Self, Result<Verdict, Error>>;

    fn handle(&mut self, AskTurn(login, edit): AskTurn, context: &mut Context<Self>) -> Self::Result {
        let candidate = self.candidate(&login).clone();
        Box::pin(self.edit_record((candidate, edit), context).into_actor(self).map(move |stored, this, _| {
            let (verdict, refusals) = stored?.answer;
            if let Some(candidate) = this.current(&login) {
                candidate.earlier_refusals.get_or_insert(refusals);
                if verdict == Verdict::Resting {
                    candidate.standing = Standing::Refused;
                }
            }
            Ok(verdict)
        }))
    }
}

#[derive(Message)]
#[rtype(result = "()")]
pub struct ReportLogin(pub Login, pub Outcome);

impl Handler<ReportLogin> for LoginActor {
    type Result = ResponseActFuture<Self, ()>;

    fn handle(
        &mut self,
        ReportLogin(login, outcome): ReportLogin,
        context: &mut Context<Self>,
    ) -> Self::Result {
        let candidate = self.candidate(&login);
        let ended = candidate.clone();
        candidate.id = new_id();
        candidate.standing = match outcome {
            Outcome::Accepted => Standing::Accepted,
            Outcome::Refused => Standing::Refused,
            // The password may have been changed, so the next time-out counts.
            Outcome::TimedOut if candidate.standing == Standing::Accepted => Standing::Untried,
            Outcome::TimedOut | Outcome::Failed => candidate.standing,
        };
        Box::pin(self.report(ended, outcome, context).map(move |refusals, this, _| {
            if let Some(candidate) = this.current(&login).filter(|_| outcome == Outcome::Accepted) {
                candidate.earlier_refusals = refusals;
            }
        }))
    }
}
