//! Tells a missing permission from an API server that has not loaded its roles yet.
//!
//! A kube-apiserver that has just started answers 403 to everyone for a moment. We take a 403 as lasting, and go on
//! without the replicas' shared locks, the migration records or the cluster id. So it must not come from that moment.

use hyper::header::AUTHORIZATION;
use hyper::{Request, Response, StatusCode, Uri};
use kube::client::Body;
use serde_json::json;

const NOT_READY: &str = "the API server is not ready, so it cannot tell yet what this account may do";

/// Turns a 403 into a 503 while the server is not ready.
pub fn doubting_early_refusals(kube: kube::Client) -> kube::Client {
    let namespace = kube.default_namespace().to_owned();
    kube::Client::new(tower::service_fn(move |request| send(kube.clone(), request)), namespace)
}

async fn send(kube: kube::Client, request: Request<Body>) -> kube::Result<Response<Body>> {
    let borrowed_token = request.headers().get(AUTHORIZATION).cloned();
    let mut response = kube.send(request).await?;
    if response.status() != StatusCode::FORBIDDEN {
        return Ok(response);
    }
    let mut probe = Request::new(Body::empty());
    *probe.uri_mut() = Uri::from_static("/readyz");
    probe.headers_mut().extend(borrowed_token.map(|token| (AUTHORIZATION, token)));
    // Kubernetes' own roles let everyone read this path, so it is refused only while they are not loaded.
    if matches!(kube.send(probe).await?.status(), StatusCode::FORBIDDEN | StatusCode::INTERNAL_SERVER_ERROR) {
        let status =
            json!({"status": "Failure", "code": 503, "reason": "ServiceUnavailable", "message": NOT_READY});
        response = Response::new(status.to_string().into_bytes().into());
        *response.status_mut() = StatusCode::SERVICE_UNAVAILABLE;
    }
    Ok(response)
}
