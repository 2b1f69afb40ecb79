//! A real kube-apiserver on its own etcd. No kubelet and no other controller runs.

mod audit;
mod backup;
mod kubelet_report;
mod nodes;
mod rbac;
mod relay;
mod secrets;
mod servers;
mod test_node;
mod volumes;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;

use k8s_openapi::api::core::v1::Namespace;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::json;

pub use audit::{ApiCall, AuditTail};
pub use backup::EtcdBackup;
pub use nodes::{NodeFacts, SHUTDOWN_TAINT, UNINITIALIZED_TAINT};
pub use relay::ApiRelay;
pub use test_node::TestNode;
pub use volumes::TestAttachment;

use crate::net::ReservedPort;
use crate::process::Process;
use crate::scratch::Scratch;
use crate::wait::eventually;

const CONTROLLER_USER: &str = "system:serviceaccount:kube-system:cloud-controller-manager";

/// The API server and etcd, killed when dropped.
pub struct Cluster {
    admin: kube::Client,
    admin_kubeconfig: PathBuf,
    controller_kubeconfig: PathBuf,
    relays_started: AtomicUsize,
    api_server: Process,
    etcd: Process,
    port: ReservedPort,
    scratch: Scratch,
}

impl Cluster {
    /// Starts an empty cluster in which the controller's identity has upstream's RBAC.
    pub async fn start() -> Self {
        let scratch = Scratch::new();
        let port = ReservedPort::on(Ipv4Addr::LOCALHOST);
        let etcd = servers::start_etcd(&scratch, 0).await;
        servers::configure_api_server(&scratch, port.address());
        let api_server = servers::spawn_api_server(&scratch, port.address());
        let admin_kubeconfig = write_kubeconfig(&scratch, port.address(), servers::ADMIN_LOGIN);
        let cluster = Self {
            admin: Self::client_for(&admin_kubeconfig).await,
            admin_kubeconfig,
            controller_kubeconfig: write_kubeconfig(&scratch, port.address(), servers::CONTROLLER_LOGIN),
            relays_started: AtomicUsize::new(0),
            api_server,
            etcd,
            port,
            scratch,
        };
        cluster.wait_until_ready().await;
        cluster.install_upstream_rbac().await;
        cluster
    }

    /// Kills the API server, and waits for another on the same port and the same etcd.
    pub async fn restart_api_server(&mut self) {
        self.api_server.kill().await;
        self.api_server = servers::spawn_api_server(&self.scratch, self.port.address());
        self.wait_until_ready().await;
    }

    /// A client that may do anything.
    pub fn client(&self) -> kube::Client {
        self.admin.clone()
    }

    /// A client with the identity and route of one of this cluster's kubeconfigs.
    pub async fn client_for(kubeconfig: &Path) -> kube::Client {
        crate::net::install_crypto_provider();
        let file = Kubeconfig::read_from(kubeconfig).expect("the kubeconfig can be read");
        let config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
        let mut config = config.expect("the kubeconfig is complete");
        config.proxy_url = None;
        config.default_retry = false;
        config.try_into().expect("the kubeconfig makes a client")
    }

    /// The process id of the API server.
    pub fn pid(&self) -> u32 {
        self.api_server.id()
    }

    /// A kubeconfig that may do anything.
    pub fn admin_kubeconfig(&self) -> &Path {
        &self.admin_kubeconfig
    }

    /// A kubeconfig with upstream's permissions and whatever [`Cluster::grant`] added.
    pub fn controller_kubeconfig(&self) -> &Path {
        &self.controller_kubeconfig
    }

    async fn wait_until_ready(&self) {
        let probe = async || {
            self.api_server.assert_running();
            let request = hyper::Request::get("/readyz").body(Vec::new()).expect("the request is valid");
            self.admin.request_text(request).await
        };
        eventually("the API server to be ready", probe, Result::is_ok).await.unwrap();
        let namespaces = kube::Api::<Namespace>::all(self.client());
        // The API server creates this one last, and is ready before it has.
        eventually("the system namespaces", async || namespaces.get("default").await, Result::is_ok)
            .await
            .unwrap();
    }
}

fn write_kubeconfig(scratch: &Scratch, server: SocketAddr, login: &str) -> PathBuf {
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "bed",
        "contexts": [{ "name": "bed", "context": { "cluster": "bed", "user": login } }],
        "users": [{ "name": login, "user": { "token": servers::token_of(login) } }],
        "clusters": [{ "name": "bed", "cluster": {
            "server": format!("https://{server}"),
            "certificate-authority": scratch.path().join(servers::CA_FILE),
        } }],
    });
    scratch.write(&format!("{login}.kubeconfig"), format!("{kubeconfig:#}"))
}

/// Builds a Kubernetes object from the JSON that its manifest would hold.
fn manifest<K: serde::de::DeserializeOwned>(json: serde_json::Value) -> K {
    serde_json::from_value(json).expect("the manifest fits its type")
}
