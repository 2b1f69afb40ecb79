//! A route to the API server that a test can cut.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::atomic::Ordering;

use tokio::io::copy_bidirectional;
use tokio::net::TcpStream;
use tokio::sync::watch;

use super::{Cluster, write_kubeconfig};
use crate::net::{Connection, ReservedPort, TcpServer};

/// The API server reads its token file once, so the relays' logins are made in advance.
pub const MAX_RELAYS: usize = 8;

pub fn login(relay: usize) -> String {
    format!("relay-{relay}")
}

/// A TCP relay in front of the API server.
pub struct ApiRelay {
    pub(super) login: String,
    kubeconfig: PathBuf,
    flowing: watch::Sender<bool>,
    server: TcpServer,
}

impl Cluster {
    /// Opens another route to the API server.
    pub fn relay(&self) -> ApiRelay {
        let number = self.relays_started.fetch_add(1, Ordering::Relaxed);
        assert!(number < MAX_RELAYS, "a cluster has at most {MAX_RELAYS} relays");
        let (flowing, gate) = watch::channel(true);
        let api_server = self.port.address();
        let server = TcpServer::start(ReservedPort::on(Ipv4Addr::LOCALHOST), move |client| {
            carry(client, api_server, gate.clone())
        });
        let login = login(number);
        ApiRelay {
            kubeconfig: write_kubeconfig(&self.scratch, server.address(), &login),
            login,
            flowing,
            server,
        }
    }
}

impl ApiRelay {
    /// The controller's identity, by this route.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Stops all bytes without a sign, as a partition does. They arrive after [`ApiRelay::restore`].
    pub fn hang(&self) {
        self.flowing.send_replace(false);
    }

    /// Resets open connections and refuses new ones.
    pub async fn reset(&self) {
        self.server.down().await;
    }

    /// Undoes either cut.
    pub fn restore(&self) {
        self.flowing.send_replace(true);
        self.server.up();
    }
}

async fn carry(mut client: Connection, api_server: SocketAddr, mut gate: watch::Receiver<bool>) {
    let Ok(mut server) = TcpStream::connect(api_server).await else { return };
    let _ = server.set_nodelay(true);
    let ended_cleanly = {
        let mut copying = pin!(copy_bidirectional(&mut client.stream, &mut server));
        loop {
            if gate.wait_for(|flowing| *flowing).await.is_err() {
                break false;
            }
            tokio::select! {
                biased;
                _ = gate.changed() => {}
                copied = &mut copying => break copied.is_ok(),
            }
        }
    };
    if ended_cleanly {
        client.close();
    }
}
