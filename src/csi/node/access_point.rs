//! Where a file share is, and the options that mount it.
//!
//! We call the kernel directly, so this does what mount.nfs would: it finds the server's address.

use std::fmt;
use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use super::mount_options::MountOptions;
use crate::error::Error;

const NFS_PORT: u16 = 2049;
/// They follow the volume's own, and so win, as with VMware's driver.
const FIXED_OPTIONS: &str = "hard,sec=sys,vers=4,minorversion=1";
/// The kernel silently drops whatever does not fit into one page.
const MOST_OPTION_BYTES: usize = 4095;
const CONNECT_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AccessPoint {
    host: String,
    path: String,
}

/// The two ends of a connection to a file server.
#[derive(Clone, Copy)]
pub struct Route {
    server: IpAddr,
    client: IpAddr,
}

impl AccessPoint {
    pub fn parse(text: &str) -> Option<Self> {
        let (host, path) = text.split_once(":/")?;
        let host = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
        let is_name =
            !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        let is_valid = (is_name || host.parse::<IpAddr>().is_ok()) && !path.contains(char::is_control);
        is_valid.then(|| Self { host: host.into(), path: format!("/{path}") })
    }

    pub fn resolve(&self, options: &MountOptions) -> Result<Vec<SocketAddr>, Error> {
        let addresses = (self.host.as_str(), port(options)?).to_socket_addrs();
        addresses.map(Vec::from_iter).map_err(|error| {
            Error::Unknown(format!(
                "cannot resolve the file server {}: {error}; check the Node's DNS",
                self.host
            ))
        })
    }

    /// The first address that takes a connection. The kernel would try one alone, and for minutes.
    pub fn reach(&self, addresses: &[SocketAddr]) -> Result<Route, Error> {
        let mut failures = Vec::new();
        for address in addresses {
            match TcpStream::connect_timeout(address, CONNECT_PATIENCE).and_then(|it| it.local_addr()) {
                Ok(own) => return Ok(Route { server: address.ip(), client: own.ip() }),
                Err(error) => failures.push(format!("{address}: {error}")),
            }
        }
        Err(Error::Unknown(format!(
            "cannot reach the file server {} ({}); check vSAN's file service, and the route from this Node",
            self.host,
            failures.join("; ")
        )))
    }
}

/// As the kernel takes it.
impl fmt::Display for AccessPoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, path } = self;
        if host.contains(':') { write!(f, "[{host}]:{path}") } else { write!(f, "{host}:{path}") }
    }
}

impl Route {
    pub fn mount_data(self, options: &MountOptions) -> Result<String, Error> {
        let Self { server, client } = self;
        let given = String::from_iter(options.for_filesystem.iter().map(|word| format!("{word},")));
        let data = format!("clientaddr={client},{given}{FIXED_OPTIONS},addr={server}");
        Some(data).filter(|data| data.len() <= MOST_OPTION_BYTES).ok_or_else(|| {
            Error::Invalid(format!("the mount options take more than {MOST_OPTION_BYTES} bytes"))
        })
    }
}

fn port(options: &MountOptions) -> Result<u16, Error> {
    match options.for_filesystem.iter().rev().find_map(|word| word.strip_prefix("port=")).map(str::parse) {
        None | Some(Ok(0)) => Ok(NFS_PORT),
        Some(Ok(port)) => Ok(port),
        Some(Err(_)) => Err(Error::Invalid("the mount option port= is not a port's number".into())),
    }
}

#[cfg(test)]
mod tests {
    use std::net::{Ipv4Addr, TcpListener};

    use super::*;

    #[test]
    fn an_access_point_is_a_name_or_an_address_and_then_a_path() {
        let written = |text| AccessPoint::parse(text).map(|it| it.to_string());
        for good in ["fs-1.lab.example:/vsanfs/52a1", "192.0.2.7:/", "[2001:db8::7]:/vsanfs/52a1"] {
            assert_eq!(written(good).as_deref(), Some(good));
        }
        assert_eq!(written("2001:db8::7:/a").as_deref(), Some("[2001:db8::7]:/a"));
        for bad in ["", "fs", ":/a", "fs:a", "fs,addr=192.0.2.9:/a", "fs:2049:/a", "fs:/a\0b"] {
            assert_eq!(written(bad), None, "{bad}");
        }
    }

    #[test]
    fn the_volumes_options_come_before_the_fixed_ones_and_the_servers_address() {
        let route = Route { server: [192, 0, 2, 7].into(), client: [192, 0, 2, 1].into() };
        let data = |words: &[&str]| route.mount_data(&MountOptions::parse(words));
        assert_eq!(
            data(&["noatime,soft", "_netdev", "addr=192.0.2.9"]).unwrap(),
            "clientaddr=192.0.2.1,soft,addr=192.0.2.9,hard,sec=sys,vers=4,minorversion=1,addr=192.0.2.7"
        );
        assert!(matches!(data(&[&"a".repeat(MOST_OPTION_BYTES)]), Err(Error::Invalid(_))));
    }

    #[test]
    fn the_last_port_given_is_used() {
        let given = |words: &str| port(&MountOptions::parse(&[words])).ok();
        let ports = ["", "port=0", "port=1,mountport=3,port=2", "port=x"].map(given);
        assert_eq!(ports, [Some(NFS_PORT), Some(NFS_PORT), Some(2), None]);
    }

    #[test]
    fn an_address_that_refuses_is_passed_over() {
        let closed = testbed::ReservedPort::on(Ipv4Addr::LOCALHOST);
        let open = TcpListener::bind("127.0.0.2:0").unwrap();
        let (point, open) = (AccessPoint::parse("fs:/a").unwrap(), open.local_addr().unwrap());
        assert_eq!(point.reach(&[closed.address(), open]).map(|route| route.server), Ok(open.ip()));
        assert!(matches!(point.reach(&[closed.address()]), Err(Error::Unknown(_))));
    }
}
