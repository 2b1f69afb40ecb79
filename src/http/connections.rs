//! The limits of both ports. Each connection has a task and deadlines of its own, so a silent client holds up nobody.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio::time::Instant;

/// Longer than the usual scrape interval, so that a scraper keeps its connection.
const IDLE_DEADLINE: Duration = Duration::from_secs(90);
/// For each port. With both full, half of the usual 1,024 file descriptors are left for vCenter and the API server.
const MAX_CONNECTIONS: usize = 256;
const MAX_HEAD_BYTES: usize = 64 * 1024;
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

/// One port's open connections, oldest first.
pub struct Connections {
    address: SocketAddr,
    tasks: VecDeque<JoinHandle<()>>,
    warned_at: Option<Instant>,
}

impl Connections {
    pub fn new(address: SocketAddr) -> Self {
        Self { address, tasks: VecDeque::new(), warned_at: None }
    }

    /// A full port closes its oldest connection. If it kept the new one waiting, that might be the kubelet's probe.
    pub async fn admit(&mut self, connection: impl Future<Output = ()> + Send + 'static) {
        self.tasks.retain(|task| !task.is_finished());
        if self.tasks.len() >= MAX_CONNECTIONS
            && let Some(oldest) = self.tasks.pop_front()
        {
            oldest.abort();
            // Its descriptor is free only once the task has ended.
            _ = oldest.await;
            if self.warned_at.is_none_or(|time| time.elapsed() >= WARNING_INTERVAL) {
                self.warned_at = Some(Instant::now());
                tracing::warn!(address = %self.address, "the port has {MAX_CONNECTIONS} connections, so each new one closes the oldest; find the client that keeps them open");
            }
        }
        self.tasks.push_back(tokio::spawn(connection));
    }
}

/// Answers a client's requests until it leaves, or passes a limit.
pub async fn answer(stream: impl AsyncRead + AsyncWrite + Unpin, routes: Router) {
    _ = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_DEADLINE)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes))
        .await;
}

pub async fn serve_plain(mut listener: TcpListener, address: SocketAddr, routes: Router) {
    let mut connections = Connections::new(address);
    loop {
        let (stream, _) = Listener::accept(&mut listener).await;
        connections.admit(answer(stream, routes.clone())).await;
    }
}
