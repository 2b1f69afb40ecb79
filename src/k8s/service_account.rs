//! Clients that act as a service account in kube-system.
//!
//! A client holds no token. It asks the account's [`TokenKeeper`] at each request, so every clone of it
//! stays good for as long as the process runs.

#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use hyper::header::{AUTHORIZATION, HeaderValue};
use hyper::{Request, Response, StatusCode};
use k8s_openapi::api::authentication::v1::{TokenRequest, TokenRequestSpec};
use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Api;
use kube::api::PostParams;
use kube::client::Body;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;
use tower::BoxError;

use super::{ApiError, with_deadline};

const NAMESPACE: &str = "kube-system";
const LIFETIME_SECONDS: u32 = 3600;
/// The share of its life after which a token is replaced. The rest is for riding out failures.
const RENEW_AFTER: f64 = 0.8;
/// Keeps a burst of requests from each asking for a token that cannot be had.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const BACKLOG: usize = 64;

#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot get a token for the service account {NAMESPACE}/{account}: {cause}")]
pub struct NoToken {
    account: &'static str,
    cause: Arc<ApiError>,
}

#[derive(Debug, thiserror::Error)]
#[error("--use-service-account-credentials needs create on serviceaccounts and serviceaccounts/token")]
pub struct NotPermitted(#[source] NoToken);

/// `own` creates the account and its tokens. `anonymous` carries the requests, and must have no credentials.
///
/// Only a refusal by RBAC is an error, because it would otherwise show once this replica leads.
pub async fn client_as(
    account: &'static str,
    own: kube::Client,
    anonymous: kube::Client,
) -> Result<kube::Client, NotPermitted> {
    let mut keeper = TokenKeeper::start(Api::namespaced(own, NAMESPACE), account).await;
    if let Err(error) = keeper.current().await
        && error.cause.code() == Some(StatusCode::FORBIDDEN.as_u16())
    {
        return Err(NotPermitted(error));
    }
    let (keeper_mailbox, messages) = mpsc::channel(BACKLOG);
    tokio::spawn(keeper.serve(messages));
    let service = tower::service_fn(move |request| send(request, keeper_mailbox.clone(), anonymous.clone()));
    Ok(kube::Client::new(service, NAMESPACE))
}

async fn send(
    mut request: Request<Body>,
    keeper: mpsc::Sender<Message>,
    anonymous: kube::Client,
) -> Result<Response<Body>, BoxError> {
    let (reply, answer) = oneshot::channel();
    _ = keeper.send(Message::Get(reply)).await;
    let bearer = answer.await??;
    request.headers_mut().insert(AUTHORIZATION, bearer.clone());
    let response = anonymous.send(request).await?;
    if response.status() == StatusCode::UNAUTHORIZED {
        _ = keeper.send(Message::Refused(bearer)).await;
    }
    Ok(response)
}

enum Message {
    Get(oneshot::Sender<Result<HeaderValue, NoToken>>),
    /// Deleting an account voids its tokens early.
    Refused(HeaderValue),
}

struct Token {
    bearer: HeaderValue,
    renew_at: Instant,
    expires_at: Instant,
}

struct TokenKeeper {
    accounts: Api<ServiceAccount>,
    account: &'static str,
    token: Result<Token, Arc<ApiError>>,
    last_attempt: Instant,
}

impl TokenKeeper {
    async fn start(accounts: Api<ServiceAccount>, account: &'static str) -> Self {
        let token = issue(&accounts, account).await.map_err(Arc::new);
        Self { accounts, account, token, last_attempt: Instant::now() }
    }

    async fn serve(mut self, mut messages: mpsc::Receiver<Message>) {
        while let Some(message) = messages.recv().await {
            match (message, &mut self.token) {
                (Message::Get(reply), _) => _ = reply.send(self.current().await),
                (Message::Refused(bearer), Ok(token)) if token.bearer == bearer => {
                    token.renew_at = Instant::now();
                }
                (Message::Refused(_), _) => {}
            }
        }
    }

    async fn current(&mut self) -> Result<HeaderValue, NoToken> {
        let is_fresh = self.token.as_ref().is_ok_and(|token| Instant::now() < token.renew_at);
        if !is_fresh && self.last_attempt.elapsed() >= SHORTEST_PAUSE {
            match issue(&self.accounts, self.account).await {
                Err(error) if self.token.as_ref().is_ok_and(|token| Instant::now() < token.expires_at) => {
                    tracing::warn!(account = self.account, "cannot renew a token yet: {error}");
                }
                issued => self.token = issued.map_err(Arc::new),
            }
            self.last_attempt = Instant::now();
        }
        match &self.token {
            Ok(token) => Ok(token.bearer.clone()),
            Err(cause) => Err(NoToken { account: self.account, cause: cause.clone() }),
        }
    }
}

async fn issue(accounts: &Api<ServiceAccount>, account: &str) -> Result<Token, ApiError> {
    ensure_exists(accounts, account).await?;
    let spec = TokenRequestSpec { expiration_seconds: Some(LIFETIME_SECONDS.into()), ..Default::default() };
    let (request, asked_at) = (TokenRequest { spec, ..Default::default() }, Instant::now());
    let granted =
        with_deadline(accounts.create_token_request(account, &PostParams::default(), &request)).await?;
    let bearer =
        granted.status.and_then(|status| HeaderValue::try_from(format!("Bearer {}", status.token)).ok());
    let mut bearer =
        bearer.ok_or_else(|| ApiError::Unreachable("the API server's reply holds no token".into()))?;
    bearer.set_sensitive(true);
    // The API server may grant less than was asked for.
    let seconds = granted.spec.expiration_seconds.and_then(|seconds| u32::try_from(seconds).ok());
    let lifetime = Duration::from_secs(seconds.unwrap_or(LIFETIME_SECONDS).into());
    Ok(Token { bearer, renew_at: asked_at + lifetime.mul_f64(RENEW_AFTER), expires_at: asked_at + lifetime })
}

async fn ensure_exists(accounts: &Api<ServiceAccount>, account: &str) -> Result<(), ApiError> {
    if with_deadline(accounts.get_opt(account)).await?.is_some() {
        return Ok(());
    }
    let metadata = ObjectMeta { name: Some(account.into()), ..ObjectMeta::default() };
    let new = ServiceAccount { metadata, ..ServiceAccount::default() };
    match with_deadline(accounts.create(&PostParams::default(), &new)).await {
        Err(error) if error.code() != Some(StatusCode::CONFLICT.as_u16()) => Err(error),
        _ => Ok(()),
    }
}
