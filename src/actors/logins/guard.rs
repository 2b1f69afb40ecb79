//! Lets one client log in when it is its turn.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::actor::{AskTurn, Login, LoginActor, ReportLogin};
use super::record::{LoginEdit, Outcome, REFUSAL_PAUSE, Verdict};
use crate::actors::credentials::Access;
use crate::actors::mailbox::Mailbox;
use crate::backoff::Backoff;
use crate::node::labels::short_digest;
use crate::vclib::{Credentials, Error, FaultKind, Result};

const TURNS_SPENT: &str = "this account has had refused or unanswered logins in the last 3 minutes, and more could \
                           lock it. Check its credentials for every vCenter; they are tried when that time is over";
/// How often a client that was turned away looks at the record. That costs vCenter nothing.
const LOOK_INTERVAL: Duration = Duration::from_secs(2);
/// A report that takes longer goes on in the background.
const REPORT_WAIT: Duration = Duration::from_secs(1);
/// Enough to tell a cluster's accounts apart, and too little to give away a password that was put in the user's place.
const ACCOUNT_DIGEST_BYTES: usize = 2;
const GATEWAY_TIMEOUT: u16 = 504;

#[derive(Clone)]
pub struct LoginGuard {
    actor: Mailbox<LoginActor>,
    vcenter: String,
    api: &'static str,
    deadline: Duration,
}

impl LoginGuard {
    pub fn new(actor: Mailbox<LoginActor>, vcenter: &str, deadline: Duration) -> Self {
        Self { actor, vcenter: vcenter.to_owned(), api: "sdk", deadline }
    }

    /// The REST API may refuse what the SOAP API accepts, so the record tells the two apart.
    pub fn for_rest(&self) -> Self {
        Self { api: "rest", ..self.clone() }
    }

    /// Polls `attempt` only if the account can bear its refusal.
    pub async fn admit<T>(&self, access: &Access, attempt: impl Future<Output = Result<T>>) -> Result<T> {
        let Some(login) = self.login(access) else { return attempt.await };
        self.begin(&login).await?;
        let result = attempt.await;
        let outcome = match &result {
            Ok(_) => Outcome::Accepted,
            Err(error) if error.is(FaultKind::InvalidLogin) => Outcome::Refused,
            Err(Error::TimedOut(_) | Error::Http(GATEWAY_TIMEOUT)) => Outcome::TimedOut,
            Err(_) => Outcome::Failed,
        };
        let actor = self.actor.clone();
        _ = timeout(REPORT_WAIT, tokio::spawn(async move { actor.ask(ReportLogin(login, outcome)).await }))
            .await;
        result
    }

    async fn begin(&self, login: &Login) -> Result<()> {
        let mut backoff = Backoff::new(Duration::from_millis(20), Duration::from_millis(500));
        loop {
            match self.actor.ask(AskTurn(login.clone(), LoginEdit::Begin)).await? {
                Ok(Verdict::Free) => return Ok(()),
                Ok(Verdict::Wait) => sleep(backoff.next_pause()).await,
                Ok(Verdict::Resting) => return Err(refusal()),
                Ok(Verdict::Spent) => return Err(Error::LoginWithheld(TURNS_SPENT.into())),
                Err(error) => {
                    return Err(Error::LoginWithheld(format!(
                        "other replicas' logins cannot be counted: {error}"
                    )));
                }
            }
        }
    }

    /// Ends when [`LoginGuard::admit`] has a chance.
    pub async fn await_chance(&self, access: &Access) {
        let Some(login) = self.login(access) else { return };
        loop {
            sleep(LOOK_INTERVAL).await;
            let verdict = self.actor.ask(AskTurn(login.clone(), LoginEdit::Look)).await;
            if matches!(verdict, Ok(Ok(Verdict::Free | Verdict::Wait)) | Err(_)) {
                return;
            }
        }
    }

    /// `None` for a session manager's ticket, which names no account.
    fn login(&self, access: &Access) -> Option<Login> {
        let name = match &access.credentials {
            Credentials::Password { user, .. } => principal(user.expose()),
            Credentials::Certificate { certificate, .. } => certificate.expose().to_owned(),
            Credentials::SessionManager { .. } => return None,
        };
        Some(Login {
            client: format!("{}/{}", self.vcenter, self.api),
            server: format!("{}/{}", access.endpoint, self.api),
            account: short_digest(&name, ACCOUNT_DIGEST_BYTES),
            credentials: access.credentials.clone(),
            deadline: self.deadline,
        })
    }
}

/// The user without the domain, which has several spellings and may be left out. Two accounts that then look alike
/// only share their turns.
fn principal(user: &str) -> String {
    let name = user.rsplit('\\').next().unwrap_or(user);
    name.split('@').next().unwrap_or(name).to_lowercase()
}

pub fn refusal() -> Error {
    Error::Credentials(format!(
        "the login was refused: the credentials are wrong or expired, or the account is locked; correct them. \
         To spare the account, the same ones are tried only every {}",
        humantime::format_duration(REFUSAL_PAUSE)
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_user_is_one_account() {
        assert_eq!(
            [r"VSPHERE.LOCAL\K8s", r"CORP\k8s", "k8s@vsphere.local", "k8s"].map(principal),
            ["k8s"; 4]
        );
    }
}
