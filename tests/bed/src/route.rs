//! One client's way to a server, which a test can cut without touching any other client.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use tokio::io::copy_bidirectional;
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::watch;

use crate::net::{Connection, ReservedPort, TcpServer};

/// A TCP relay on another port of the server's own address, so that the server's certificate still fits.
pub struct Route {
    flowing: watch::Sender<bool>,
    client: Arc<AtomicU32>,
    server: TcpServer,
}

impl Route {
    pub(crate) fn to(target: SocketAddr) -> Self {
        let IpAddr::V4(host) = target.ip() else { panic!("the bed's servers listen on IPv4") };
        let (flowing, gate) = watch::channel(true);
        let client = Arc::new(AtomicU32::new(unused_address()));
        let source = client.clone();
        let server = TcpServer::start(ReservedPort::on(host), move |connection| {
            carry(connection, source.load(Ordering::Relaxed).into(), target, gate.clone())
        });
        Self { flowing, client, server }
    }

    /// Where its client connects.
    pub fn address(&self) -> SocketAddr {
        self.server.address()
    }

    /// Makes later connections reach the server from another address, as those of a new process.
    pub fn change_client(&self) {
        self.client.store(unused_address(), Ordering::Relaxed);
    }

    /// Stops all bytes without a sign, as a partition does. They arrive after [`Route::restore`].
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

    /// The address that the server sees.
    pub(crate) fn client(&self) -> IpAddr {
        Ipv4Addr::from(self.client.load(Ordering::Relaxed)).into()
    }
}

fn unused_address() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(Ipv4Addr::new(127, 128, 0, 1).to_bits());
    NEXT.fetch_add(1, Ordering::Relaxed)
}

async fn connect(source: Ipv4Addr, target: SocketAddr) -> io::Result<TcpStream> {
    let socket = TcpSocket::new_v4()?;
    socket.bind((source, 0).into())?;
    socket.set_nodelay(true)?;
    socket.connect(target).await
}

async fn carry(
    mut client: Connection,
    source: Ipv4Addr,
    target: SocketAddr,
    mut gate: watch::Receiver<bool>,
) {
    let Ok(mut server) = connect(source, target).await else { return };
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
