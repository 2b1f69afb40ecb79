//! A simulated vCenter: vcsim behind the relay.

mod boot;
mod cns;
mod datastores;
mod defects;
mod devices;
mod disk_files;
mod first_class;
mod inventory;
mod logins;
mod options;
mod privileges;
mod replay;
mod simulator;
mod tasks;
mod traffic;
mod vm;
mod vm_listing;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256};

pub use boot::Bus;
pub use cns::{AbsentDetach, CLUSTER_ID, CnsEntity, CnsOwner, CnsVolume, CnsVolumeSpec, NetPermission};
pub use datastores::{Datastore, DatastoreSpec, GIB, MIB, Mount};
pub use defects::Defect;
pub use devices::{AttachedDisk, DiskMode, ScsiController, ScsiKind};
pub use disk_files::{DiskFile, FirstClassDisk};
pub use first_class::{Fcd, FcdSnapshot};
pub use inventory::ObjectRef;
pub use logins::Usage;
pub use options::VCenterOptions;
pub use privileges::AccountRole;
pub use tasks::{FaultPlace, TaskKind};
pub use vm::{ConnectionState, Guest, Nic, Power, Role, Vm, VmSpec};

use crate::net::{ReservedPort, TcpServer};
use crate::pki::ServerIdentity;
use crate::relay::Relay;
use crate::scratch::Scratch;
use simulator::Simulator;

/// A vCenter to test against. Dropping it fails the test if any request broke VMware's schema.
pub struct VCenter {
    options: VCenterOptions,
    identity: ServerIdentity,
    ca_path: PathBuf,
    server: TcpServer,
    relay: Arc<Relay>,
    simulator: Simulator,
    _scratch: Scratch,
}

impl VCenter {
    /// Starts a vCenter with the default options.
    pub async fn start() -> Self {
        Self::start_with(VCenterOptions::default()).await
    }

    /// Starts a vCenter or an ESXi host.
    pub async fn start_with(options: VCenterOptions) -> Self {
        let scratch = Scratch::new();
        let simulator = Simulator::start(&options, &scratch).await;
        let port = ReservedPort::on(next_loopback_address());
        let identity = ServerIdentity::generate(port.address().ip());
        let own_url = format!("https://{}", port.address());
        let relay =
            Relay::new(identity.acceptor(), own_url, simulator.url.clone(), options.api_version.clone());
        let serving = relay.clone();
        let server = TcpServer::start(port, move |connection| serving.clone().serve(connection));
        let ca_path = scratch.write("ca.pem", &identity.ca_pem);
        Self { options, identity, ca_path, server, relay, simulator, _scratch: scratch }
    }

    /// Where clients connect.
    pub fn address(&self) -> SocketAddr {
        self.server.address()
    }

    /// The `server` of a cloud config: a loopback address of this vCenter's own.
    pub fn host(&self) -> String {
        self.address().ip().to_string()
    }

    /// The `port` of a cloud config.
    pub fn port(&self) -> u16 {
        self.address().port()
    }

    /// The process id of vcsim.
    pub fn pid(&self) -> u32 {
        self.simulator.process.id()
    }

    /// The newest API version that it offers.
    pub fn api_version(&self) -> &str {
        &self.options.api_version
    }

    /// The user that it accepts.
    pub fn user(&self) -> &str {
        &self.options.user
    }

    /// The password that it started with.
    pub fn password(&self) -> &str {
        &self.options.password
    }

    /// A PEM file with the authority that signed its certificate.
    pub fn ca_path(&self) -> &Path {
        &self.ca_path
    }

    /// The SHA-1 digest of its certificate, in upper case with colons.
    pub fn sha1_thumbprint(&self) -> String {
        self.identity.thumbprint(&SHA1_FOR_LEGACY_USE_ONLY)
    }

    /// The SHA-256 digest of its certificate, in upper case with colons.
    pub fn sha256_thumbprint(&self) -> String {
        self.identity.thumbprint(&SHA256)
    }

    /// A whole INI section, to which more keys can be appended: address, trust and login.
    pub fn ini(&self) -> String {
        self.ini_address() + &self.ini_trust() + &self.ini_login()
    }

    /// The section header and `port`.
    pub fn ini_address(&self) -> String {
        format!("[VirtualCenter \"{}\"]\nport = \"{}\"\n", self.host(), self.port())
    }

    /// The `ca-file` key.
    pub fn ini_trust(&self) -> String {
        format!("ca-file = {:?}\n", self.ca_path)
    }

    /// The `user` and `password` keys.
    pub fn ini_login(&self) -> String {
        format!("user = {:?}\npassword = {:?}\n", self.user(), self.password())
    }
}

/// Config sections and Secret keys name a vCenter by host alone, so each needs its own.
fn next_loopback_address() -> Ipv4Addr {
    static STARTED: AtomicU8 = AtomicU8::new(0);
    Ipv4Addr::new(127, 0, STARTED.fetch_add(1, Ordering::Relaxed), 2)
}

impl Drop for VCenter {
    fn drop(&mut self) {
        let violations = self.take_violations();
        let report = violations
            .first()
            .map(|first| format!("{} requests broke VMware's schema. The first: {first}", violations.len()));
        if std::thread::panicking() {
            eprintln!("--- vCenter {}: {:?}\n{}", self.host(), self.counts(), report.unwrap_or_default());
        } else if let Some(report) = report {
            panic!("{report}");
        }
    }
}
