//! Logins, and how they are ended. Sessions are a limited resource that all of a vCenter's clients share.

use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use futures::future::{BoxFuture, OptionFuture, Shared};

use crate::vclib::{Client, Error, RestClient, Result};

/// With the pauses between them, these cover the half hour after which vCenter ends an idle session itself.
const ATTEMPTS_FOR_HALF_AN_HOUR: usize = 125;

#[derive(Clone)]
pub struct Login {
    pub client: Client,
    /// Tells this login from the session's earlier and later ones.
    pub generation: u64,
}

/// A login to the REST API and its generation, under way or done. Everyone who needs it awaits the same one.
pub type RestLogin = Shared<BoxFuture<'static, Result<(RestClient, u64)>>>;

/// A SOAP login, and the REST login that was made beside it.
pub struct Logins {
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
        let soap =
            self.soap.map(|login| async move { until_answered(attempts, || login.client.logout()).await });
        let rest = self.rest.map(|login| async move {
            let (client, _) = login.await?;
            until_answered(attempts, || client.logout()).await
        });
        let outcomes = tokio::join!(OptionFuture::from(soap), OptionFuture::from(rest));
        for error in <[_; 2]>::from(outcomes).into_iter().flatten().filter_map(Result::err) {
            tracing::debug!(vcenter = &*self.vcenter, "cannot log out: {error}");
        }
    }
}

/// A refusal is an answer too, and repeating the request would not change it.
async fn until_answered<F: Future<Output = Result<()>>>(
    attempts: usize,
    logout: impl Fn() -> F,
) -> Result<()> {
    let pauses = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(250))
        .with_max_delay(Duration::from_secs(15))
        .with_max_times(attempts - 1);
    logout.retry(pauses).when(|error| !matches!(error, Error::Fault(_) | Error::Http(..500))).await
}
