//! The places where a test build of the product calls into the simulation. Outside a run they change nothing.

use std::cell::Cell;
use std::sync::Arc;

use hyper::{Request, Response};
use tokio::task::JoinHandle;

use super::network;
use super::world::World;
use crate::csi::in_process::Controller;
use crate::services::Services;
use crate::vclib;

thread_local!(static WORLD: Cell<Option<&'static World>> = const { Cell::new(None) });

pub fn enter(world: &'static World) {
    WORLD.set(Some(world));
}

pub fn is_running() -> bool {
    WORLD.get().is_some()
}

fn world() -> &'static World {
    WORLD.get().expect("the product has left the simulation's thread")
}

pub async fn send_to_vcenter(request: reqwest::Request) -> vclib::Result<reqwest::Response> {
    let reply = network::to_vcenter(world(), request);
    match reply.await {
        Ok(response) => Ok(response.into()),
        Err(_) => Err(vclib::Error::Interrupted("connection reset by peer".into())),
    }
}

pub fn api_client(config: &kube::Config) -> kube::Client {
    let process = config.cluster_url.port_u16().unwrap();
    let send = move |request: Request<kube::client::Body>| async move {
        let (head, body) = request.into_parts();
        let request = Request::from_parts(head, body.collect_bytes().await?.to_vec());
        let reply = network::to_api_server(world(), process, request);
        Ok::<Response<axum::body::Body>, tower::BoxError>(
            reply.await.map_err(|_| "connection reset by peer")?,
        )
    };
    kube::Client::new(tower::service_fn(send), "default")
}

pub fn offer_controller(controller: &Arc<Controller>, services: &Services) {
    if is_running() {
        let process = world().process(services.config().vcenters[0].endpoint.port);
        process.serving.replace(Some((controller.clone(), services.clone())));
    }
}

/// Another thread would finish at a moment that no seed decides.
pub fn spawn_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    if is_running() { tokio::spawn(async { work() }) } else { tokio::task::spawn_blocking(work) }
}
