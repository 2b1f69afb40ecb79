//! Health, readiness and metrics over HTTP.

use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use tokio::time::timeout;

use crate::actors::registry::GetWatches;
use crate::provider::Provider;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const PROBE_DEADLINE: Duration = Duration::from_secs(5);

pub fn routes(provider: Provider) -> Router {
    Router::new()
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
        .with_state(provider)
}

/// Never looks at vCenter, since a restart would not bring it back.
async fn health(State(provider): State<Provider>) -> (StatusCode, &'static str) {
    match timeout(PROBE_DEADLINE, provider.actors.registry.ask(GetWatches)).await {
        Ok(Ok(_)) => (StatusCode::OK, "ok"),
        _ => (StatusCode::INTERNAL_SERVER_ERROR, "the actors do not answer"),
    }
}

/// One vCenter is enough, so that a site that is down does not block a rollout.
async fn readiness(State(provider): State<Provider>) -> (StatusCode, String) {
    let listing = provider.listing.borrow().clone();
    let watches = provider.actors.registry.ask(GetWatches).await.unwrap_or_default();
    let is_ready = listing.is_ok() && watches.values().any(Result::is_ok);
    let checks = watches.into_iter().map(|(name, state)| (format!("vCenter {name}"), state));
    let lines = [("nodes".to_owned(), listing)].into_iter().chain(checks).map(|(check, state)| match state {
        Ok(()) => format!("[+]{check} ok\n"),
        Err(why) => format!("[-]{check}: {why}\n"),
    });
    (if is_ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, lines.collect())
}

async fn metrics(State(provider): State<Provider>) -> Response {
    match provider.metrics.render() {
        Ok(page) => ([(CONTENT_TYPE, OPEN_METRICS)], page).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
