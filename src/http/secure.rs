//! The HTTPS server.

use std::io;
use std::net::{Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::serve::Listener;
use axum::{Extension, Router, middleware};
use nix::sys::socket::{setsockopt, sockopt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout};
use tokio_rustls::TlsAcceptor;

use super::access::{self, AccessControl};
use super::client_certificate::UnverifiedChain;
use super::connections::{Connections, answer};
use super::tls::{TlsError, TlsOptions};

const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(10);
const CERTIFICATE_MAX_AGE: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum BindError {
    #[error("cannot listen on {0}; give a free --secure-port, or 0 for none")]
    Socket(SocketAddr, #[source] io::Error),
    #[error("cannot serve HTTPS")]
    Tls(#[source] TlsError),
}

pub struct SecureServer {
    address: SocketAddr,
    listener: TcpListener,
    certificate: Certificate,
    access_control: AccessControl,
}

impl SecureServer {
    pub fn bind(
        address: SocketAddr,
        shares_port: bool,
        tls: TlsOptions,
        access_control: AccessControl,
    ) -> Result<Self, BindError> {
        let acceptor = tls.acceptor().map_err(BindError::Tls)?;
        let certificate = Certificate { tls, acceptor, read_at: Instant::now(), is_outdated: false };
        let listener = listen(address, shares_port).map_err(|error| BindError::Socket(address, error))?;
        Ok(Self { address, listener, certificate, access_control })
    }

    pub async fn serve(self, routes: Router) {
        let Self { address, mut listener, mut certificate, access_control } = self;
        let routes = routes.layer(middleware::from_fn_with_state(Arc::new(access_control), access::guard));
        tracing::info!(%address, "serving HTTPS");
        let mut connections = Connections::new(address);
        loop {
            let (stream, _) = Listener::accept(&mut listener).await;
            connections.admit(converse(stream, certificate.current().await, routes.clone())).await;
        }
    }
}

async fn converse(stream: TcpStream, acceptor: TlsAcceptor, routes: Router) {
    let Ok(Ok(stream)) = timeout(HANDSHAKE_DEADLINE, acceptor.accept(stream)).await else { return };
    let chain = UnverifiedChain(stream.get_ref().1.peer_certificates().unwrap_or_default().into());
    answer(stream, routes.layer(Extension(chain))).await;
}

/// As in Go, either family's wildcard means both, where the kernel has both.
fn listen(mut address: SocketAddr, shares_port: bool) -> io::Result<TcpListener> {
    let socket = match (address.ip().is_unspecified().then(TcpSocket::new_v6), address) {
        (Some(Ok(socket)), _) => {
            setsockopt(&socket, sockopt::Ipv6V6Only, &false)?;
            address.set_ip(Ipv6Addr::UNSPECIFIED.into());
            socket
        }
        (_, SocketAddr::V4(_)) => TcpSocket::new_v4()?,
        (_, SocketAddr::V6(_)) => TcpSocket::new_v6()?,
    };
    socket.set_reuseaddr(true)?;
    socket.set_reuseport(shares_port)?;
    socket.bind(address)?;
    socket.listen(1024)
}

/// Follows the files, which an issuer renews in place.
struct Certificate {
    tls: TlsOptions,
    acceptor: TlsAcceptor,
    read_at: Instant,
    is_outdated: bool,
}

impl Certificate {
    async fn current(&mut self) -> TlsAcceptor {
        if self.tls.files.is_some() && self.read_at.elapsed() >= CERTIFICATE_MAX_AGE {
            let tls = self.tls.clone();
            if let Ok(read) = spawn_blocking(move || tls.acceptor()).await {
                let was_outdated = std::mem::replace(&mut self.is_outdated, read.is_err());
                match read {
                    Ok(acceptor) => self.acceptor = acceptor,
                    Err(_) if was_outdated => {}
                    Err(error) => tracing::error!("keeping the last good HTTPS certificate: {error}"),
                }
            }
            self.read_at = Instant::now();
        }
        self.acceptor.clone()
    }
}
