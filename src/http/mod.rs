//! Health, metrics and the status page, over plain HTTP to anyone or over HTTPS to those whom RBAC admits.

mod access;
mod client_certificate;
mod exposition;
mod secure;
pub mod status;
mod stuck;
mod tls;

use std::time::Duration;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Router};
use tokio::time::timeout;

pub use access::{Gate, OpenPath};
pub use client_certificate::ClientAuthority;
pub use secure::SecureServer;
pub use tls::{KeyFiles, TlsOptions};

use crate::actors::registry::GetWatches;
use crate::provider::Provider;

const READINESS_PATH: &str = "/readyz";
const PROBE_DEADLINE: Duration = Duration::from_secs(5);

pub fn routes(provider: Provider, replica: status::Replica) -> Router {
    Router::new()
        .route("/healthz", get(health))
        .route("/livez", get(health))
        .route(READINESS_PATH, get(readiness))
        .route("/metrics", get(metrics))
        .with_state(provider.clone())
        .merge(status::routes(provider, replica))
}

/// Never looks at vCenter, since a restart would not bring it back.
async fn health(State(provider): State<Provider>) -> (StatusCode, &'static str) {
    match timeout(PROBE_DEADLINE, provider.actors.registry.ask(GetWatches)).await {
        Ok(Ok(_)) => (StatusCode::OK, "ok"),
        _ => (StatusCode::INTERNAL_SERVER_ERROR, "the actors do not answer"),
    }
}

/// One vCenter is enough, so that a site that is down does not block a rollout.
async fn readiness(
    State(provider): State<Provider>,
    stranger: Option<Extension<access::Stranger>>,
) -> (StatusCode, String) {
    let listing = provider.node_feed.borrow().listing();
    let watches = provider.actors.registry.ask(GetWatches).await.unwrap_or_default();
    let is_ready = listing.is_ok() && watches.values().any(Result::is_ok);
    let status = if is_ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    if stranger.is_some() {
        return (status, if is_ready { "ok" } else { "not ready" }.into());
    }
    let checks = watches.into_iter().map(|(name, state)| (format!("vCenter {name}"), state));
    let lines = [("nodes".to_owned(), listing)].into_iter().chain(checks).map(|(check, state)| match state {
        Ok(()) => format!("[+]{check} ok\n"),
        Err(why) => format!("[-]{check}: {why}\n"),
    });
    (status, lines.collect())
}

async fn metrics(State(provider): State<Provider>, headers: HeaderMap) -> Response {
    stuck::recount(&provider).await;
    match provider.metrics.render() {
        Ok(page) => {
            let (content_type, page) = exposition::negotiate(&headers, page);
            ([(CONTENT_TYPE, content_type)], page).into_response()
        }
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
