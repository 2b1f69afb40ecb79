//! HTTPS to one server: every request has a deadline, a size limit and a place in the metrics.

use std::error::Error as StdError;
use std::sync::Arc;
use std::time::Duration;
use std::{io, iter};

use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder, redirect};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

use super::endpoint::Endpoint;
use super::error::{Error, Result};
use super::observer::Observer;
use super::recording::Recorder;
use super::tls::{ExpiryWatch, Trust};

const MAX_REPLY_MIB: usize = 64;
/// vCenter serves 640 requests at once, for all of its clients together.
const MAX_REQUESTS_AT_ONCE: usize = 16;
/// Below the idle limits of vCenter's proxy and of load balancers, which drop connections silently.
const IDLE_CONNECTION_LIFE: Duration = Duration::from_secs(25);

#[derive(Clone)]
pub struct Transport {
    http: reqwest::Client,
    endpoint: Arc<Endpoint>,
    deadline: Duration,
    slots: Arc<Semaphore>,
    observer: Arc<dyn Observer>,
    recorder: Option<Recorder>,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Transport {
    /// Honours `HTTPS_PROXY` and `NO_PROXY`.
    pub fn new(
        endpoint: Endpoint,
        trust: &Trust,
        deadline: Duration,
        observer: Arc<dyn Observer>,
    ) -> Result<Self> {
        let tls = trust.client_config(ExpiryWatch::of(&endpoint.host, observer.clone()))?;
        Ok(Self {
            http: client_with(tls).build().map_err(classify)?,
            endpoint: Arc::new(endpoint),
            deadline,
            slots: Arc::new(Semaphore::new(MAX_REQUESTS_AT_ONCE)),
            observer,
            recorder: None,
        })
    }

    pub fn recorded_by(self, recorder: Option<Recorder>) -> Self {
        Self { recorder, ..self }
    }

    /// The same connections, for a request that the server may hold back for `wait`.
    pub(in crate::vclib) fn long_polling(&self, wait: Duration) -> Self {
        Self { deadline: self.deadline + wait, slots: Arc::new(Semaphore::new(1)), ..self.clone() }
    }

    pub(in crate::vclib) fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// The server as a URL names it, without the default port.
    pub(in crate::vclib) fn authority(&self) -> String {
        self.endpoint.to_string().trim_end_matches(":443").to_owned()
    }

    pub(in crate::vclib) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("https://{}{path}", self.endpoint))
    }

    /// Sends a request and decodes its reply. `label` names it in the metrics.
    pub(in crate::vclib) async fn exchange<T>(
        &self,
        label: &'static str,
        request: RequestBuilder,
        decode: impl FnOnce(Reply) -> Result<T>,
    ) -> Result<T> {
        let started = Instant::now();
        let recorded = self.recorder.as_ref().and_then(|it| Some((it, request.try_clone()?.build().ok()?)));
        let decode = |reply: Reply| {
            if let Some((recorder, request)) = recorded {
                recorder.record(label, &request, reply.status, &reply.body);
            }
            decode(reply)
        };
        let reply = timeout(self.deadline, async {
            let _slot = self.slots.acquire().await;
            fetch(request, MAX_REPLY_MIB).await
        });
        let result = reply.await.unwrap_or(Err(Error::TimedOut(self.deadline))).and_then(decode);
        let outcome = result.as_ref().map_or_else(Error::outcome, |_| "ok");
        tracing::trace!(server = %self.endpoint, method = label, outcome, "vCenter request");
        self.observer.request_ended(label, outcome, started.elapsed());
        result
    }
}

pub fn http_client(trust: &Trust) -> Result<reqwest::ClientBuilder> {
    trust.client_config(None).map(client_with)
}

fn client_with(tls: rustls::ClientConfig) -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        // A redirect would carry the credentials to wherever it points.
        .redirect(redirect::Policy::none())
        .http1_only()
        .pool_idle_timeout(IDLE_CONNECTION_LIFE)
        .user_agent(concat!("vsphere-provider/", env!("CARGO_PKG_VERSION")))
}

pub async fn fetch(request: RequestBuilder, max_mib: usize) -> Result<Reply> {
    let fits = |bytes: u64| match bytes <= (max_mib as u64) << 20 {
        true => Ok(()),
        false => Err(Error::TooLarge(max_mib)),
    };
    let mut response = send(request).await?;
    fits(response.content_length().unwrap_or(0))?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(classify)? {
        fits((body.len() + chunk.len()) as u64)?;
        body.extend_from_slice(&chunk);
    }
    Ok(Reply { status: response.status().as_u16(), headers: std::mem::take(response.headers_mut()), body })
}

async fn send(request: RequestBuilder) -> Result<reqwest::Response> {
    #[cfg(test)]
    if crate::simulation::is_running() {
        return crate::simulation::send_to_vcenter(request.build().map_err(classify)?).await;
    }
    request.send().await.map_err(classify)
}

pub fn classify(error: reqwest::Error) -> Error {
    let error = error.without_url();
    let root: &(dyn StdError + 'static) = &error;
    // An `io::Error` skips the error that it wraps when asked for its source.
    let causes = iter::successors(Some(root), |&cause| match cause.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
        None => cause.source(),
    });
    let cause = causes.last().unwrap_or(root);
    match cause.downcast_ref::<rustls::Error>() {
        Some(rustls::Error::General(verdict)) => Error::Tls(verdict.clone()),
        Some(other) => Error::Tls(format!("the TLS handshake failed: {other}")),
        None if error.is_connect() => Error::Unreachable(cause.to_string()),
        None => Error::Interrupted(cause.to_string()),
    }
}
