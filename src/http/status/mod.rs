//! The read-only status page, and the JSON that it shows. Both come from what the actors already hold, so
//! looking costs vCenter nothing.
//!
//! Every URL is relative, because a proxy may serve all of this under a prefix.

mod assets;
mod encoding;
mod facts;
mod report;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

pub use facts::{Candidacy, Replica};

use self::encoding::Encoding;
use self::facts::Facts;
use self::report::Report;
use super::probes::PROBE_DEADLINE;
use super::sources::Sources;

/// Trusted Types make the browser refuse any string as markup, whatever a script may try.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";
const HEADERS: [(HeaderName, &str); 4] = [
    (CONTENT_SECURITY_POLICY, POLICY),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (REFERRER_POLICY, "no-referrer"),
    (CACHE_CONTROL, "no-store"),
];

#[derive(Clone)]
struct Page {
    sources: Sources,
    replica: Arc<Replica>,
    /// A report plans for every Node, so onlookers share one core between them.
    turn: Arc<Semaphore>,
}

pub(super) fn routes(sources: Sources, replica: Replica) -> Router {
    let page = Page { sources, replica: Arc::new(replica), turn: Arc::new(Semaphore::new(1)) };
    assets::routes()
        .route("/", get(Redirect::temporary("status")))
        .route("/status/", get(Redirect::temporary("../status")))
        .route("/status.json", get(json).with_state(page))
        .route_layer(map_response(async |response: Response| (HEADERS, response)))
}

async fn json(State(page): State<Page>, headers: HeaderMap) -> Response {
    let Page { sources, replica, turn } = page;
    let gathering =
        async { Some((turn.acquire_owned().await.ok()?, Facts::gather(&sources, replica).await.ok()?)) };
    let Ok(Some((turn, facts))) = timeout(PROBE_DEADLINE, gathering).await else {
        return (StatusCode::SERVICE_UNAVAILABLE, "the actors do not answer in time").into_response();
    };
    let encoding = Encoding::accepted_by(&headers);
    let writing = spawn_blocking(move || {
        let _turn = turn;
        encoding.reply(&Report::of(&facts))
    });
    match writing.await {
        Ok(Ok(reply)) => reply,
        _ => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
