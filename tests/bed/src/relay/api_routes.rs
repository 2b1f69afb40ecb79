//! vcsim has sessions and tags only under `/rest`. This gives them their `/api` form.

use hyper::Method;
use serde_json::{Value, json};

use super::{Reply, Request};

pub const REST_SESSION: &str = "/rest/com/vmware/cis/session";

/// The same request under `/rest`, if it is about sessions or tags.
pub fn to_rest(request: &Request) -> Option<Request> {
    let (verb, target) = match (request.target.as_str(), &request.verb) {
        ("/api/session", &Method::GET) => (Method::POST, format!("{REST_SESSION}?~action=get")),
        ("/api/session", verb) => (verb.clone(), REST_SESSION.to_owned()),
        (target, verb) => {
            let resource = target.strip_prefix("/api/cis/tagging/")?;
            let resource = resource.replacen('/', "/id:", 1).replacen("?action=", "?~action=", 1);
            (verb.clone(), format!("/rest/com/vmware/cis/tagging/{resource}"))
        }
    };
    Some(Request { verb, target, ..request.clone() })
}

pub fn from_rest(request: &Request, reply: &Reply) -> Reply {
    let (status, body) = match (reply.status, &request.verb) {
        (200, &Method::DELETE) => return Reply::new(204, "application/json", ""),
        (200, &Method::POST) if request.target == "/api/session" => (201, unwrap_value(&reply.body)),
        (200, _) => (200, unwrap_value(&reply.body)),
        (401, _) => (401, json!({ "error_type": "UNAUTHENTICATED", "messages": [] })),
        (404, _) => (404, json!({ "error_type": "NOT_FOUND", "messages": [] })),
        _ => return reply.clone(),
    };
    Reply::new(status, "application/json", body.to_string())
}

/// vcsim writes an empty list as `null`, which `/api` never does.
fn unwrap_value(body: &str) -> Value {
    let body = body.replace("_ids\":null", "_ids\":[]");
    match serde_json::from_str::<Value>(&body).unwrap_or_default()["value"].take() {
        Value::Null => json!([]),
        value => value,
    }
}
