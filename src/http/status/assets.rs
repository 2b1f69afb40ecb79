//! The page's files, which are built into the binary.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{MethodRouter, get};

/// Serves each file of `page/` under `/status/`.
macro_rules! serve {
    ($content_type:literal: $($file:literal),+) => {
        Router::new()$(.route(concat!("/status/", $file), text($content_type, include_str!(concat!("page/", $file)))))+
    };
}

pub fn routes() -> Router {
    Router::new()
        .route("/status", text("text/html; charset=utf-8", include_str!("page/index.html")))
        .merge(serve!("image/svg+xml": "icon.svg"))
        .merge(serve!("text/css; charset=utf-8": "actors.css", "page.css"))
        .merge(serve!("text/javascript; charset=utf-8":
            "actors.js", "alarms.js", "diagram.js", "dom.js", "format.js", "listing.js", "main.js", "mirror.js",
            "nodes.js", "operations.js", "states.js", "summary.js", "vcenters.js", "volumes.js"
        ))
}

fn text(content_type: &'static str, body: &'static str) -> MethodRouter {
    get(([(CONTENT_TYPE, content_type)], body))
}
