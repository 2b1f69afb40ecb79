//! The TLS front of a simulated vCenter. Each request is recorded, checked against the schema,
//! put through the rules, and only then passed to vcsim.

mod api_routes;
mod disguises;
mod message;
mod recording;
mod replay;
mod rules;

use std::io;
use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::header::{self, HeaderMap};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::sync::Notify;
use tokio_rustls::TlsAcceptor;

pub use message::{Reply, Request};
pub use recording::Recording;
pub(crate) use replay::Replay;
pub use rules::{Rule, RuleId, Trigger};

use crate::net::Connection;
use rules::{Effect, Rules};

pub(crate) struct Relay {
    pub requests: Mutex<Vec<Request>>,
    pub body_bytes: AtomicUsize,
    pub late_arrivals: AtomicUsize,
    pub violations: Mutex<Vec<String>>,
    pub rules: Mutex<Rules>,
    pub serves_api_routes: AtomicBool,
    pub sessions_ended: Notify,
    /// The key of each session that was opened, with the address of its client.
    pub logins: Mutex<Vec<(IpAddr, String)>>,
    /// Answers in the place of vcsim.
    pub replay: OnceLock<Replay>,
    tls: TlsAcceptor,
    http: reqwest::Client,
    own_url: String,
    simulator_url: String,
    api_version: String,
}

impl Relay {
    pub fn new(tls: TlsAcceptor, own_url: String, simulator_url: String, api_version: String) -> Arc<Self> {
        crate::schema::load();
        Arc::new(Self {
            requests: Mutex::default(),
            body_bytes: AtomicUsize::new(0),
            late_arrivals: AtomicUsize::new(0),
            violations: Mutex::default(),
            rules: Mutex::default(),
            serves_api_routes: AtomicBool::new(true),
            sessions_ended: Notify::new(),
            logins: Mutex::default(),
            replay: OnceLock::new(),
            tls,
            http: crate::net::http_client(),
            own_url,
            simulator_url,
            api_version,
        })
    }

    pub async fn serve(self: Arc<Self>, mut connection: Connection) {
        let Ok(peer) = connection.stream.peer_addr() else { return };
        let Ok(stream) = self.tls.accept(&mut connection.stream).await else { return };
        let service = service_fn(|request| self.clone().respond(peer.ip(), request));
        if http1::Builder::new().serve_connection(TokioIo::new(stream), service).await.is_ok() {
            connection.close();
        }
    }

    /// An error resets the connection.
    async fn respond(
        self: Arc<Self>,
        client: IpAddr,
        request: hyper::Request<Incoming>,
    ) -> io::Result<hyper::Response<String>> {
        let (head, body) = request.into_parts();
        let request = Request::new(client, head, &body.collect().await.map_err(io::Error::other)?.to_bytes());
        self.record(&request);

        let reply = self.reply_under_rules(&request).await?;
        self.body_bytes.fetch_add(request.body.len() + reply.body.len(), Ordering::Relaxed);
        let mut response =
            hyper::Response::builder().status(reply.status).body(reply.body).map_err(io::Error::other)?;
        *response.headers_mut() = reply.headers;
        Ok(response)
    }

    fn record(&self, request: &Request) {
        if request.has_schema()
            && let Err(problem) =
                crate::schema::check(request.soap_action(), &request.body, &self.api_version)
        {
            self.violations.lock().unwrap().push(format!("{problem}\n{}", request.body));
        }
        self.requests.lock().unwrap().push(request.clone());
    }

    async fn reply_under_rules(self: &Arc<Self>, request: &Request) -> io::Result<Reply> {
        let effects = self.rules.lock().unwrap().on_arrival(request);
        for (effect, mut removed) in effects {
            match effect {
                Effect::Delay(delay) => tokio::time::sleep(delay).await,
                Effect::Hang => drop(removed.wait_for(|removed| *removed).await),
                Effect::Reset => return Err(io::ErrorKind::ConnectionReset.into()),
                Effect::LoseReply => {
                    drop(self.reply_as_vcenter(request).await);
                    return Err(io::ErrorKind::ConnectionReset.into());
                }
                Effect::ArriveLate => {
                    let (relay, request) = (self.clone(), request.clone());
                    tokio::spawn(async move {
                        drop(removed.wait_for(|removed| *removed).await.map(drop));
                        drop(relay.reply_as_vcenter(&request).await);
                        relay.late_arrivals.fetch_add(1, Ordering::Relaxed);
                    });
                    return Err(io::ErrorKind::ConnectionReset.into());
                }
                Effect::Answer(reply) => return Ok(reply),
                Effect::Rewrite(_) => unreachable!("rewrites are matched when the reply arrives"),
            }
        }
        let mut reply = self.reply_as_vcenter(request).await.map_err(io::Error::other)?;
        self.rules.lock().unwrap().rewrite(request, &mut reply);
        Ok(reply)
    }

    /// vcsim's reply, corrected where a real vCenter is known to differ.
    async fn reply_as_vcenter(&self, request: &Request) -> reqwest::Result<Reply> {
        if let Some(replay) = self.replay.get() {
            return Ok(replay.answer(request).await);
        }
        if request.target.starts_with("/api/") && !self.serves_api_routes.load(Ordering::Relaxed) {
            return Ok(Reply::new(404, "text/plain", "Not found."));
        }
        if let Some(translated) = api_routes::to_rest(request) {
            return Ok(api_routes::from_rest(request, &self.forward(&translated).await?));
        }
        let is_wait = request.method.starts_with("WaitForUpdates");
        let mut reply = tokio::select! {
            biased;
            () = self.sessions_ended.notified(), if is_wait => Reply::fault("RequestCanceled", ""),
            reply = self.forward(request) => reply?,
        };
        quote_session_cookie(&mut reply.headers);
        // The lookup service would otherwise send clients around the relay.
        reply.body = reply.body.replace(&self.simulator_url, &self.own_url);
        Ok(reply)
    }

    async fn forward(&self, request: &Request) -> reqwest::Result<Reply> {
        let response = self
            .http
            .request(request.verb.clone(), format!("{}{}", self.simulator_url, request.target))
            .headers(without_framing(&request.headers))
            .body(request.body.clone())
            .send()
            .await?;
        let (status, headers) = (response.status().as_u16(), without_framing(response.headers()));
        let reply = Reply { status, headers, body: response.text().await? };
        self.logins.lock().unwrap().extend(opened_session(request, &reply).map(|key| (request.client, key)));
        Ok(reply)
    }
}

/// The key of the SOAP or REST session that vcsim has opened with this reply.
fn opened_session(request: &Request, reply: &Reply) -> Option<String> {
    if request.target == api_routes::REST_SESSION {
        return Some(serde_json::from_str::<serde_json::Value>(&reply.body).ok()?["value"].as_str()?.into());
    }
    session_cookie(&reply.headers).map(String::from)
}

fn session_cookie(headers: &HeaderMap) -> Option<&str> {
    let cookie = headers.get(header::SET_COOKIE)?.to_str().ok()?;
    Some(cookie.strip_prefix("vmware_soap_session=")?.split_once(';')?.0)
}

fn without_framing(headers: &HeaderMap) -> HeaderMap {
    let mut kept = headers.clone();
    for name in [header::HOST, header::CONNECTION, header::CONTENT_LENGTH, header::TRANSFER_ENCODING] {
        kept.remove(name);
    }
    kept
}

fn quote_session_cookie(headers: &mut HeaderMap) {
    if let Some(key) = session_cookie(headers) {
        let quoted = format!("vmware_soap_session=\"{key}\"; Path=/; HttpOnly; Secure;");
        headers.insert(header::SET_COOKIE, quoted.parse().expect("a session key is plain text"));
    }
}
