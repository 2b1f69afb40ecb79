//! Reads a replica's pages, through the API server or straight from its plain HTTP port.

use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use axum::body::{Body, to_bytes};
use hyper::{Response, StatusCode};
use reqwest::Url;
use tokio::time::timeout;

use crate::k8s::installation::{ControllerPod, PodProxy};
use crate::vclib::{Secret, Trust, http_client};

pub const STATUS_PATH: &str = "/status.json";
pub const REPLICAS_AT_ONCE: usize = 8;
const DEADLINE: Duration = Duration::from_secs(15);
const MAX_REPLY_MIB: usize = 32;
/// Of a refusal's text, which may be a whole page.
const MOST_QUOTED: usize = 300;

/// A replica's name, and the way to it.
pub struct Replica {
    pub name: String,
    route: Result<Route, String>,
}

enum Route {
    Proxy(PodProxy),
    Direct(Url, reqwest::Client),
}

impl Replica {
    pub async fn in_pod(kube: &kube::Client, pod: &ControllerPod) -> Self {
        Self { name: pod.name(), route: PodProxy::open(kube, pod).await.map(Route::Proxy) }
    }

    /// The error does not quote the text, since that may hold a password.
    pub fn at_url(text: &str) -> anyhow::Result<Self> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.context("write --url as http://HOST:PORT, with the replica's --http-address")?;
        ensure!(
            url.username().is_empty() && url.password().is_none() && url.query().is_none(),
            "--url sends no credentials, so it takes no user, password or query"
        );
        let client = http_client(&Trust::default())?.no_proxy().build()?;
        Ok(Self { name: url.as_str().trim_end_matches('/').into(), route: Ok(Route::Direct(url, client)) })
    }

    pub fn token(&self) -> Option<&Secret> {
        match &self.route {
            Ok(Route::Proxy(proxy)) => proxy.token.as_ref(),
            _ => None,
        }
    }

    pub async fn read(&self, path: &str) -> anyhow::Result<String> {
        let route = self.route.as_ref().map_err(|why| anyhow!("{why}"))?;
        let reading = async {
            let (head, body) = route.get(path).await?.into_parts();
            let body = to_bytes(body, MAX_REPLY_MIB << 20).await;
            let body =
                body.map_err(|_| anyhow!("its reply broke off, or is larger than {MAX_REPLY_MIB} MiB"))?;
            let text = String::from_utf8_lossy(&body).into_owned();
            if head.status != StatusCode::OK {
                bail!(route.explain(head.status, &text));
            }
            Ok(text)
        };
        timeout(DEADLINE, reading).await.map_err(|_| anyhow!("it gave no reply within {DEADLINE:?}"))?
    }
}

impl Route {
    async fn get(&self, path: &str) -> anyhow::Result<Response<Body>> {
        match self {
            Self::Proxy(proxy) => Ok(proxy.get(path).await.map_err(anyhow::Error::msg)?.map(Body::new)),
            Self::Direct(root, client) => {
                let mut url = root.clone();
                url.set_path(&format!("{}{path}", root.path().trim_end_matches('/')));
                let reply = client.get(url).send().await;
                let reply = reply.map_err(|error| anyhow!("{}", anyhow::Error::from(error).root_cause()))?;
                Ok(Response::<reqwest::Body>::from(reply).map(Body::new))
            }
        }
    }

    fn explain(&self, status: StatusCode, text: &str) -> String {
        let of_api_server = serde_json::from_str::<kube::core::Status>(text).ok().map(|it| it.message);
        match (self, of_api_server.filter(|message| !message.is_empty()), status.as_u16()) {
            (Self::Proxy(_), Some(message), 401 | 403) => {
                format!("the API server refuses: {}", start_of(&message))
            }
            (Self::Proxy(_), Some(message), _) => format!(
                "the API server cannot reach it: {}; if it listens only on loopback, forward its --http-address \
                 and pass --url",
                start_of(&message)
            ),
            (Self::Proxy(_), None, 401 | 403 | 404) => format!(
                "it answers {status}; it may run cloud-provider-vsphere, or a release that is older than this command"
            ),
            _ => format!("it answers {status}: {}", start_of(text)),
        }
    }
}

/// It ends between words, so that a credential is either left out or whole, and can then be recognised.
fn start_of(text: &str) -> &str {
    let text = text.trim();
    if text.len() <= MOST_QUOTED {
        return text;
    }
    text[..text.floor_char_boundary(MOST_QUOTED)].rsplit_once(char::is_whitespace).unwrap_or_default().0
}
