//! Makes the logins of a one-off command take turns.
//!
//! Linked vCenters share their single sign-on, so one wrong password tried on five of them locks the
//! account. A vCenter therefore waits for the earlier ones that have the same credentials.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use super::session::Session;
use crate::actors::credentials::{Access, CurrentAccess};
use crate::actors::logins::refusal;
use crate::vclib::Error;

const SOURCE_DEADLINE: Duration = Duration::from_secs(15);

type Source = watch::Receiver<CurrentAccess>;

#[derive(Clone, Default)]
pub struct LoginTurns {
    earlier: Vec<(Source, Session)>,
}

impl LoginTurns {
    pub fn join(&mut self, source: Source, session: Session) {
        self.earlier.push((source, session));
    }

    /// Gives the source's first value when its turn has come, and no later one.
    pub fn in_turn(&self, source: Source) -> Source {
        let (turns, (grant, granted)) = (self.clone(), watch::channel(None));
        tokio::spawn(async move { grant.send_replace(Some(turns.await_turn(source).await)) });
        granted
    }

    async fn await_turn(self, source: Source) -> Result<Arc<Access>, Error> {
        let own = first_value(source).await?;
        for (source, session) in self.earlier {
            let is_shared = first_value(source).await.is_ok_and(|other| other.credentials == own.credentials);
            if is_shared && session.login(None).await.is_err_and(|error| error == refusal()) {
                let why = "another vCenter has just refused the same credentials";
                return Err(Error::LoginWithheld(why.into()));
            }
        }
        Ok(own)
    }
}

async fn first_value(mut source: Source) -> Result<Arc<Access>, Error> {
    _ = tokio::time::timeout(SOURCE_DEADLINE, source.wait_for(Option::is_some)).await;
    let value = source.borrow().clone();
    value.unwrap_or_else(|| {
        Err(Error::Credentials("its credentials were not read in time; check the API server".into()))
    })
}
