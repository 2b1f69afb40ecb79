//! Reaches a replica's port through the API server, which needs no route from here to the pod.
//!
//! The API server removes the `Authorization` header before it passes a request on, and a pod must never get the
//! caller's own credentials anyway. So the request carries a token of the pod's own account in a header of ours.
//! The token's audience makes it useless at the API server, and it tells the replica that the caller may act as it.

use hyper::header::HeaderValue;
use hyper::{Request, Response};
use k8s_openapi::api::authentication::v1::{BoundObjectReference, TokenRequest, TokenRequestSpec};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Api;
use kube::api::PostParams;
use kube::client::Body;

use super::pod::ControllerPod;
use crate::k8s::request::with_deadline;
use crate::vclib::Secret;

pub const STATUS_AUDIENCE: &str = "vsphere-provider/status";
pub const STATUS_TOKEN_HEADER: &str = "x-vsphere-provider-token";
/// The shortest life that the API server grants.
const TOKEN_SECONDS: i64 = 600;
const DEFAULT_SECURE_PORT: &str = "10258";

pub struct PodProxy {
    kube: kube::Client,
    root: String,
    /// `None` for the plain HTTP port, which asks for none.
    pub token: Option<Secret>,
}

impl PodProxy {
    pub async fn open(kube: &kube::Client, pod: &ControllerPod) -> Result<Self, String> {
        if let Some(obstacle) = pod.obstacle() {
            return Err(obstacle);
        }
        let (scheme, port) = match (pod.flag("secure-port"), pod.flag("http-address")) {
            (Some("0"), None) => return Err("it serves no port; give it a --secure-port other than 0".into()),
            (Some("0"), Some(address)) => ("http", address.rsplit(':').next().unwrap_or_default()),
            (port, _) => ("https", port.unwrap_or(DEFAULT_SECURE_PORT)),
        };
        let port: u16 = port.parse().map_err(|_| "its flags do not give its port as a number")?;
        let root =
            format!("/api/v1/namespaces/{}/pods/{scheme}:{}:{port}/proxy", pod.namespace(), pod.name());
        let token = if scheme == "https" { Some(issue_token(kube, pod).await?) } else { None };
        Ok(Self { kube: kube.clone(), root, token })
    }

    /// The reply may be the API server's own. The caller limits its time and size.
    pub async fn get(&self, path: &str) -> Result<Response<Body>, String> {
        let mut request = Request::get(format!("{}{path}", self.root));
        if let Some(token) = &self.token {
            let mut value = HeaderValue::try_from(token.expose()).map_err(|error| error.to_string())?;
            value.set_sensitive(true);
            request = request.header(STATUS_TOKEN_HEADER, value);
        }
        let request = request.body(Body::empty()).map_err(|error| error.to_string())?;
        self.kube.send(request).await.map_err(|error| error.to_string())
    }
}

async fn issue_token(kube: &kube::Client, pod: &ControllerPod) -> Result<Secret, String> {
    let spec = TokenRequestSpec {
        audiences: vec![STATUS_AUDIENCE.into()],
        expiration_seconds: Some(TOKEN_SECONDS),
        bound_object_ref: Some(BoundObjectReference {
            api_version: Some("v1".into()),
            kind: Some("Pod".into()),
            name: Some(pod.name()),
            uid: pod.object.metadata.uid.clone(),
        }),
    };
    let (account, request) = (pod.service_account(), TokenRequest { spec, ..TokenRequest::default() });
    let accounts = Api::<ServiceAccount>::namespaced(kube.clone(), &pod.namespace());
    let granted =
        with_deadline(accounts.create_token_request(account, &PostParams::default(), &request)).await;
    let granted = granted.map_err(|error| format!("there is no token to ask it with: {error}"))?;
    granted
        .status
        .map(|it| Secret::new(it.token))
        .ok_or_else(|| "the API server's reply holds no token".into())
}
