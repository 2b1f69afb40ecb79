//! Loopback ports and a TCP server that can vanish and return.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::future::BoxFuture;
use rustls::crypto::CryptoProvider;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Notify;
use tokio::task::{JoinHandle, JoinSet};

/// A port that the kernel gives to nobody else, yet a server with `SO_REUSEADDR` (any in Go or on
/// tokio) can listen on. While none does, connections are refused.
pub struct ReservedPort(TcpSocket);

impl ReservedPort {
    /// Reserves a free port of a loopback address.
    pub fn on(host: Ipv4Addr) -> Self {
        Self(bind((host, 0).into()))
    }

    /// The address and port.
    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().expect("the socket is bound")
    }
}

fn bind(address: SocketAddr) -> TcpSocket {
    let socket = TcpSocket::new_v4().expect("a socket can be opened");
    socket.set_reuseaddr(true).expect("the address can be shared");
    socket.bind(address).unwrap_or_else(|error| panic!("cannot bind {address}: {error}"));
    socket
}

/// An accepted connection. Dropping it resets the peer, unless it was closed first.
pub(crate) struct Connection {
    pub stream: TcpStream,
    closed: bool,
}

impl Connection {
    pub fn close(mut self) {
        self.closed = true;
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if !self.closed {
            let _ = self.stream.set_zero_linger();
        }
    }
}

type Handler = Arc<dyn Fn(Connection) -> BoxFuture<'static, ()> + Send + Sync>;

pub(crate) struct TcpServer {
    port: ReservedPort,
    handler: Handler,
    reset: Arc<Notify>,
    accepting: Mutex<Option<JoinHandle<()>>>,
}

impl TcpServer {
    pub fn start<F>(port: ReservedPort, handler: impl Fn(Connection) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let handler = Arc::new(move |connection| handler(connection).boxed());
        let server = Self { port, handler, reset: Arc::default(), accepting: Mutex::default() };
        server.up();
        server
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn up(&self) {
        self.accepting.lock().unwrap().get_or_insert_with(|| {
            let listener = bind(self.address()).listen(1024).expect("the reserved port can be listened on");
            tokio::spawn(accept(listener, self.handler.clone(), self.reset.clone()))
        });
    }

    /// Resets open connections and refuses new ones.
    pub async fn down(&self) {
        let accepting = self.accepting.lock().unwrap().take();
        if let Some(task) = accepting {
            task.abort();
            let _ = task.await;
        }
    }

    pub fn reset_connections(&self) {
        self.reset.notify_one();
    }
}

async fn accept(listener: TcpListener, handler: Handler, reset: Arc<Notify>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            biased;
            () = reset.notified() => connections.shutdown().await,
            Some(_) = connections.join_next() => {}
            accepted = listener.accept() => {
                let (stream, _) = accepted.expect("a connection can be accepted");
                let _ = stream.set_nodelay(true);
                connections.spawn(handler(Connection { stream, closed: false }));
            }
        }
    }
}

impl Drop for TcpServer {
    fn drop(&mut self) {
        if let Ok(Some(task)) = self.accepting.get_mut() {
            task.abort();
        }
    }
}

#[allow(deprecated, reason = "the product uses ring, and tests need no post-quantum key exchange")]
pub(crate) fn crypto_provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

pub(crate) fn install_crypto_provider() {
    // Fails only if one is installed already.
    let _ = crypto_provider().install_default();
}

/// A client for plain HTTP on loopback, whatever proxy the environment names.
pub(crate) fn http_client() -> reqwest::Client {
    install_crypto_provider();
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().expect("the client's settings are valid")
}
