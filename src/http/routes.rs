//! The routes, and the handlers for health and metrics.

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Router};
use tokio::time::timeout;

use super::probes::{PROBE_DEADLINE, READINESS_PATH};
use super::sources::Sources;
use super::{access, exposition, gauges, status};
use crate::actors::registry::GetWatches;
use crate::services::Services;

pub fn routes(services: &Services, replica: status::Replica) -> Router {
    let sources = Sources::of(services);
    Router::new()
        .route("/healthz", get(health))
        .route("/livez", get(health))
        .route(READINESS_PATH, get(readiness))
        .route("/metrics", get(metrics))
        .with_state(sources.clone())
        .merge(status::routes(sources, replica))
}

/// Never looks at vCenter, since a restart would not bring it back.
async fn health(State(sources): State<Sources>) -> (StatusCode, &'static str) {
    match timeout(PROBE_DEADLINE, sources.registry.ask(GetWatches)).await {
        Ok(Ok(_)) => (StatusCode::OK, "ok"),
        _ => (StatusCode::INTERNAL_SERVER_ERROR, "the actors do not answer"),
    }
}

/// One vCenter is enough, so that a vCenter that is down does not block a rollout.
async fn readiness(
    State(sources): State<Sources>,
    anonymous: Option<Extension<access::Anonymous>>,
) -> (StatusCode, String) {
    let listing = sources.node_feed.listing();
    let watches = sources.registry.ask(GetWatches).await.unwrap_or_default();
    let is_ready = listing.is_ok() && watches.values().any(Result::is_ok);
    let status = if is_ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    if anonymous.is_some() {
        return (status, if is_ready { "ok" } else { "not ready" }.into());
    }
    let checks = watches.into_iter().map(|(name, state)| (format!("vCenter {name}"), state));
    let lines = [("nodes".to_owned(), listing)].into_iter().chain(checks).map(|(check, state)| match state {
        Ok(()) => format!("[+]{check} ok\n"),
        Err(why) => format!("[-]{check}: {why}\n"),
    });
    (status, lines.collect())
}

async fn metrics(State(sources): State<Sources>, headers: HeaderMap) -> Response {
    gauges::refresh(&sources).await;
    match sources.metrics.render() {
        Ok(page) => {
            let (content_type, page) = exposition::negotiate(&headers, page);
            ([(CONTENT_TYPE, content_type)], page).into_response()
        }
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
