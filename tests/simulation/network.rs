//! Carries requests and replies between the replicas and the servers, and loses, delays and refuses some.
//!
//! A reply's channel stands for its connection: to drop the sender is to reset it.

use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use axum::body::Body;
use futures::StreamExt;
use hyper::{Method, Request, Response};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_stream::wrappers::UnboundedReceiverStream;

use super::api_server::Answer;
use super::faults::{Fault, Wire, strikes};
use super::journal::{self, Encounter, Server, note};
use super::random::{chance, millis, pause};
use super::replicas::{Process, vcenter_host};
use super::vsphere;
use super::world::World;

/// Faults that hit a change are the interesting ones, and changes are few among the reads.
const WEIGHT_OF_CHANGES: u32 = 3;
const WATCH_LIFE: Duration = Duration::from_secs(290);

#[derive(Clone)]
struct Route {
    world: &'static World,
    process: Rc<Process>,
    server: Server,
}

pub fn to_vcenter(world: &'static World, request: reqwest::Request) -> oneshot::Receiver<Response<Vec<u8>>> {
    let (host, number) = (request.url().host_str().unwrap(), request.url().port().unwrap());
    let site = (0..world.shape.vcenters).find(|site| vcenter_host(*site) == host).unwrap();
    let route = Route { world, process: world.process(number), server: Server::VCenter(site) };
    let (reply, answer) = oneshot::channel();
    world.tasks.spawn_local(async move {
        let body = request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default();
        let body = str::from_utf8(body).unwrap();
        let call = body.split_once("<s:Body>").map_or(request.url().path(), |(_, call)| call);
        let is_change =
            call.split(' ').next().is_some_and(|it| it.ends_with("_Task") || it.starts_with("<Cns"));
        let serve = async |is_late| {
            journal::digest(body.as_bytes());
            let response = vsphere::serve(&world.vsphere, site, &request, body, is_late).await;
            journal::digest(response.body());
            response
        };
        let unavailable = || Response::builder().status(503).body(b"no healthy upstream".to_vec()).unwrap();
        route.carry(call, is_change, reply, serve, unavailable).await;
    });
    answer
}

pub fn to_api_server(
    world: &'static World,
    process: u16,
    request: Request<Vec<u8>>,
) -> oneshot::Receiver<Response<Body>> {
    let route = Route { world, process: world.process(process), server: Server::Api };
    let (reply, answer) = oneshot::channel();
    world.tasks.spawn_local(async move {
        let serve = async |_| {
            journal::digest(request.body());
            let answer = world.api.borrow_mut().serve(&request);
            route.respond(answer)
        };
        let unavailable = || route.respond(Answer::failure(503, "ServiceUnavailable"));
        let call = format!("{} {}", request.method(), request.uri());
        route.carry(&call, request.method() != Method::GET, reply, serve, unavailable).await;
    });
    answer
}

impl Route {
    /// `serve` is told whether the sender has given the request up by the time that it arrives.
    async fn carry<T>(
        &self,
        call: &str,
        is_change: bool,
        mut reply: oneshot::Sender<T>,
        serve: impl AsyncFnOnce(bool) -> T,
        unavailable: impl FnOnce() -> T,
    ) {
        let Self { process, server, .. } = self;
        let is_sent = process.awake().await && !reply.is_closed();
        pause(1..=8).await;
        if !is_sent {
            return;
        }
        journal::count("requests", 1);
        note!("{} -> {server:?}: {call:.400}", process.number);
        let fault = if self.is_cut_off() {
            Some(Wire::Hang)
        } else if self.is_down() {
            Some(if chance(50) { Wire::Unavailable } else { Wire::LostRequest })
        } else {
            self.draw(if is_change { WEIGHT_OF_CHANGES } else { 1 })
        };
        let response = match fault {
            Some(Wire::LostRequest) => None,
            Some(Wire::Unavailable) => Some(unavailable()),
            Some(Wire::Hang) => timeout(millis(20_000..=120_000), reply.closed()).await.ok().and(None),
            Some(Wire::LateRequest) => {
                drop(reply);
                pause(50..=120_000).await;
                if !self.is_down() {
                    note!("{} -> {server:?}, late: {call:.400}", process.number);
                    serve(true).await;
                }
                return;
            }
            Some(Wire::SlowRequest) => {
                pause(200..=50_000).await;
                note!("{} -> {server:?}, slow: {call:.400}", process.number);
                if self.is_down() { None } else { Some(serve(reply.is_closed()).await) }
            }
            Some(Wire::LostReply) => Some(serve(false).await).and(None),
            Some(Wire::SlowReply) | None => Some(serve(false).await),
        };
        pause(if fault == Some(Wire::SlowReply) { 200..=50_000 } else { 1..=8 }).await;
        if self.is_cut_off() {
            _ = timeout(millis(20_000..=120_000), reply.closed()).await;
        } else if let (true, Some(response)) = (process.awake().await, response) {
            _ = reply.send(response);
        }
    }

    fn draw(&self, weight: u32) -> Option<Wire> {
        let fault = if self.server == Server::Api { Fault::Api } else { Fault::VCenter };
        Wire::ALL.into_iter().find(|it| strikes(fault(*it), weight)).inspect(|it| journal::met(fault(*it)))
    }

    fn is_cut_off(&self) -> bool {
        let is_cut_off = self.process.cut_off_from.borrow().contains(&self.server);
        if is_cut_off {
            journal::encounter(Encounter::Partition(self.process.number, self.server));
        }
        is_cut_off
    }

    fn is_down(&self) -> bool {
        let is_down = self.world.servers_down.borrow().contains(&self.server);
        if is_down {
            journal::encounter(Encounter::Outage(self.server));
        }
        is_down
    }

    fn respond(&self, answer: Answer) -> Response<Body> {
        match answer {
            Answer::Json(status, body) => {
                journal::digest(&body);
                Response::builder().status(status).body(body.into()).unwrap()
            }
            Answer::Watch(events) => {
                let (stream, received) = mpsc::unbounded_channel();
                self.world.tasks.spawn_local(timeout(WATCH_LIFE, self.clone().relay(events, stream)));
                Response::new(Body::from_stream(
                    UnboundedReceiverStream::new(received).map(Ok::<_, Infallible>),
                ))
            }
        }
    }

    async fn relay(
        self,
        mut events: mpsc::UnboundedReceiver<Vec<u8>>,
        stream: mpsc::UnboundedSender<Vec<u8>>,
    ) {
        while let Some(event) = events.recv().await.filter(|_| !stream.is_closed()) {
            if strikes(Fault::BrokenWatch, 1) {
                return journal::met(Fault::BrokenWatch);
            }
            let is_late = strikes(Fault::LateEvent, 1);
            if is_late {
                journal::met(Fault::LateEvent);
            }
            pause(if is_late { 200..=60_000 } else { 1..=8 }).await;
            while self.is_cut_off() {
                pause(1000..=4000).await;
            }
            if self.is_down() || !self.process.awake().await || stream.send(event).is_err() {
                return;
            }
        }
    }
}
