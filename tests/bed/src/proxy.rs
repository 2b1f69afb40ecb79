//! An HTTP proxy for tests of `HTTPS_PROXY`.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::TcpStream;

use crate::net::{Connection, ReservedPort, TcpServer};

/// Serves CONNECT to loopback addresses only, and records each tunnel.
pub struct ConnectProxy {
    server: TcpServer,
    tunnels: Arc<Mutex<Vec<SocketAddr>>>,
}

impl ConnectProxy {
    /// Starts the proxy on a free port.
    pub fn start() -> Self {
        let tunnels = Arc::new(Mutex::new(Vec::new()));
        let record = tunnels.clone();
        let server =
            TcpServer::start(ReservedPort::on(Ipv4Addr::LOCALHOST), move |mut client: Connection| {
                let record = record.clone();
                async move {
                    if tunnel(&mut client.stream, &record).await.is_ok() {
                        client.close();
                    }
                }
            });
        Self { server, tunnels }
    }

    /// The value for `HTTPS_PROXY`.
    pub fn url(&self) -> String {
        format!("http://{}", self.server.address())
    }

    /// The target of every tunnel so far.
    pub fn tunnels(&self) -> Vec<SocketAddr> {
        self.tunnels.lock().unwrap().clone()
    }
}

async fn tunnel(client: &mut TcpStream, record: &Mutex<Vec<SocketAddr>>) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}

    let Some(target) = loopback_target(&head) else {
        return client.write_all(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n").await;
    };
    record.lock().unwrap().push(target);
    let mut server = TcpStream::connect(target).await?;
    client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}

fn loopback_target(head: &str) -> Option<SocketAddr> {
    let target: SocketAddr = head.strip_prefix("CONNECT ")?.split(' ').next()?.parse().ok()?;
    target.ip().is_loopback().then_some(target)
}
