//! Ends logins. Sessions are a limited resource that all of a vCenter's clients share.

use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;

use super::Login;
use super::rest_login::RestLogin;
use crate::backoff::Backoff;
use crate::vclib::{Error, Result};

/// With the pauses between them, these cover the half hour after which vCenter ends an idle session itself.
const ATTEMPTS_FOR_HALF_AN_HOUR: usize = 125;

/// A SOAP login, and the REST login that was made beside it.
pub(super) struct Logins {
    pub vcenter: Arc<str>,
    pub soap: Option<Login>,
    pub rest: Option<RestLogin>,
}

impl Logins {
    /// For a process that is about to end.
    pub async fn end_at_once(self) {
        self.end(1).await;
    }

    /// Logins are mostly replaced while vCenter is in trouble, which is when one attempt fails.
    pub async fn end_in_time(self) {
        self.end(ATTEMPTS_FOR_HALF_AN_HOUR).await;
    }

    async fn end(self, attempts: usize) {
        let soap = self.soap.map(|login| async move { insist(attempts, || login.client.logout()).await });
        let rest = self.rest.map(|login| async move {
            let (client, _) = login.await?;
            insist(attempts, || client.logout()).await
        });
        let outcomes = tokio::join!(OptionFuture::from(soap), OptionFuture::from(rest));
        for error in <[_; 2]>::from(outcomes).into_iter().flatten().filter_map(Result::err) {
            tracing::debug!(vcenter = &*self.vcenter, "cannot log out: {error}");
        }
    }
}

async fn insist<F: Future<Output = Result<()>>>(attempts: usize, logout: impl Fn() -> F) -> Result<()> {
    let mut backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(15));
    for _ in 1..attempts {
        match logout().await {
            answered @ (Ok(()) | Err(Error::Fault(_) | Error::Http(..500))) => return answered,
            Err(_) => tokio::time::sleep(backoff.next_pause()).await,
        }
    }
    logout().await
}
