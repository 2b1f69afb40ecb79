//! The secure port: who may read what, and with which certificate.

use std::net::Ipv4Addr;

use k8s_openapi::api::authentication::v1::TokenRequest;
use k8s_openapi::api::core::v1::{ConfigMap, ServiceAccount};
use k8s_openapi::api::rbac::v1::ClusterRole;
use kube::Api;
use kube::api::{Patch, PatchParams};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use reqwest::{Certificate, Client, ClientBuilder, Identity};
use serde_json::json;
use tempfile::NamedTempFile;
use testbed::*;
use tokio::net::TcpStream;

use crate::support::*;

/// One of Kubernetes' own roles, which may read `/metrics`.
const MONITORING: &str = "system:monitoring";

struct Server {
    controller: Controller,
    port: ReservedPort,
}

impl Server {
    async fn start(command: ControllerCommand) -> Self {
        let port = ReservedPort::on(Ipv4Addr::LOCALHOST);
        let command =
            command.flag("--bind-address=127.0.0.1").flag(format!("--secure-port={}", port.address().port()));
        let controller = command.start().await;
        eventually("readiness", async || controller.is_ready().await, |it| *it).await;
        Self { controller, port }
    }

    /// The status is 0 if the connection fails.
    async fn get(&self, client: ClientBuilder, path: &str, token: Option<&str>) -> (u16, String) {
        let request = client.build().unwrap().get(format!("https://{}{path}", self.port.address()));
        match token.into_iter().fold(request, |request, token| request.bearer_auth(token)).send().await {
            Ok(reply) => (reply.status().as_u16(), reply.text().await.unwrap()),
            Err(error) => (0, format!("{error:?}")),
        }
    }

    async fn wait_for_status(&self, client: impl Fn() -> ClientBuilder, token: Option<&str>, wanted: u16) {
        let scrape = async || self.get(client(), "/metrics", token).await;
        eventually(&format!("status {wanted}"), scrape, |(status, _)| *status == wanted).await;
    }
}

fn trusting_anyone() -> ClientBuilder {
    Client::builder().no_proxy().tls_danger_accept_invalid_certs(true)
}

struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    /// A certificate that is also good for 127.0.0.1, and its key, in one PEM text.
    fn issue(&self, user: &str, group: &str) -> String {
        let (mut params, key) =
            (CertificateParams::new(["127.0.0.1".into()]).unwrap(), KeyPair::generate().unwrap());
        params.distinguished_name.push(DnType::CommonName, user);
        params.distinguished_name.push(DnType::OrganizationName, group);
        params.signed_by(&key, &self.0).unwrap().pem() + &key.serialize_pem()
    }

    fn client(&self, user: &str, group: &str) -> ClientBuilder {
        trusting_anyone().identity(Identity::from_pem(self.issue(user, group).as_bytes()).unwrap())
    }

    fn trusted(&self) -> ClientBuilder {
        Client::builder().no_proxy().tls_certs_only([Certificate::from_der(self.0.der()).unwrap()])
    }
}

fn file_with(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

async fn token_of_new_account(cluster: &Cluster, name: &str) -> String {
    let accounts = Api::<ServiceAccount>::namespaced(cluster.client(), "default");
    let account = serde_json::from_value(json!({ "metadata": { "name": name } })).unwrap();
    accounts.create(&Default::default(), &account).await.unwrap();
    let granted = accounts.create_token_request(name, &Default::default(), &TokenRequest::default()).await;
    granted.unwrap().status.unwrap().token
}

#[tokio::test]
async fn strangers_get_health_without_details_and_nothing_else() {
    let (cluster, vcenter) = bed().await;
    let server = Server::start(controller(&cluster, vcenter.ini())).await;
    let _silent_client = TcpStream::connect(server.port.address()).await.unwrap();
    for path in ["/healthz", "/livez", "/readyz"] {
        assert_eq!(server.get(trusting_anyone(), path, None).await, (200, "ok".into()), "{path}");
    }
    for path in ["/metrics", "/healthz/", "/configz", "/", "/status", "/status.json", "/status/main.js"] {
        assert_eq!(server.get(trusting_anyone(), path, None).await.0, 401, "{path}");
    }
    vcenter.down().await;
    let readiness = async || server.get(trusting_anyone(), "/readyz", None).await;
    eventually("no readiness", readiness, |reply| *reply == (503, "not ready".into())).await;
    assert!(cluster.controller_calls().iter().all(|call| !call.resource.ends_with("reviews")));
}

#[tokio::test]
async fn silent_clients_fill_neither_port() {
    let (cluster, vcenter) = bed().await;
    let server = Server::start(controller(&cluster, vcenter.ini())).await;
    let addresses = [server.port.address().to_string(), server.controller.http_address().await.to_string()];
    let mut silent = Vec::new();
    for address in addresses.iter().flat_map(|address| [address; 300]) {
        silent.push(TcpStream::connect(address).await.unwrap());
    }
    assert_eq!(server.get(trusting_anyone(), "/livez", None).await.0, 200);
    assert_eq!(server.controller.get("/livez").await.0, 200);

    let is_closed = async || silent[300].try_read(&mut [0]).is_ok_and(|bytes| bytes == 0);
    eventually("the oldest connection to be closed", is_closed, |it| *it).await;
    let warnings = async || server.controller.logs().matches("closes the oldest").count();
    eventually("a warning for each port", warnings, |count| *count == 2).await;
}

#[tokio::test]
async fn a_token_needs_both_reviews_and_is_refused_when_either_cannot_be_made() {
    let (cluster, vcenter) = bed().await;
    let route = cluster.relay();
    let command = controller(&cluster, vcenter.ini()).flag("--v=9");
    let server =
        Server::start(command.flag(format!("--authorization-kubeconfig={}", route.kubeconfig().display())))
            .await;
    let token = token_of_new_account(&cluster, "scraper").await;
    let status = async |token| server.get(trusting_anyone(), "/metrics", Some(token)).await.0;

    assert_eq!(status(&token).await, 500);
    server.controller.wait_for_log("system:auth-delegator").await;
    cluster.grant("authentication.k8s.io", "tokenreviews", &["create"]).await;
    assert_eq!([status(&token).await, status("mistyped").await], [500, 401]);
    cluster.grant("authorization.k8s.io", "subjectaccessreviews", &["create"]).await;
    assert_eq!(status(&token).await, 403);
    bind_role(&cluster, MONITORING, "system:serviceaccount:default:scraper").await;
    server.wait_for_status(trusting_anyone, Some(&token), 200).await;
    assert!(server.get(trusting_anyone(), "/readyz", Some(&token)).await.1.contains(&vcenter.host()));

    route.reset().await;
    assert_eq!(status(&token).await, 500);
    assert_eq!(server.get(trusting_anyone(), "/readyz", Some(&token)).await, (200, "ok".into()));
    assert!(!server.controller.logs().contains(&token));
}

#[tokio::test]
async fn the_status_page_needs_a_right_to_its_paths_or_a_status_token_of_the_replicas_own_account() {
    let (cluster, vcenter) = bed().await;
    cluster.grant("authentication.k8s.io", "tokenreviews", &["create"]).await;
    cluster.grant("authorization.k8s.io", "subjectaccessreviews", &["create"]).await;
    let server = Server::start(controller(&cluster, vcenter.ini())).await;
    let token = token_of_new_account(&cluster, "viewer").await;
    let status = async |path| server.get(trusting_anyone(), path, Some(&token)).await.0;
    assert_eq!(status("/status.json").await, 403);

    let role = json!({
        "metadata": { "name": "status-viewer" },
        "rules": [{ "nonResourceURLs": ["/", "/status*"], "verbs": ["get"] }],
    });
    let roles = Api::<ClusterRole>::all(cluster.client());
    roles.create(&Default::default(), &serde_json::from_value(role).unwrap()).await.unwrap();
    bind_role(&cluster, "status-viewer", "system:serviceaccount:default:viewer").await;
    for path in ["/", "/status/", "/status.json", "/status/main.js"] {
        eventually(path, async || status(path).await, |status| *status == 200).await;
    }

    let (own, audience) = (("kube-system", "cloud-controller-manager"), Some("vsphere-provider/status"));
    for ((namespace, account), audience, path, expected) in [
        (own, audience, "/status.json", 200),
        (own, audience, "/metrics", 200),
        (own, audience, "/status", 401),
        (own, None, "/status.json", 401),
        (("default", "viewer"), audience, "/status.json", 403),
    ] {
        let mut request = TokenRequest::default();
        request.spec.audiences.extend(audience.map(str::to_owned));
        let accounts = Api::<ServiceAccount>::namespaced(cluster.client(), namespace);
        let granted = accounts.create_token_request(account, &Default::default(), &request).await.unwrap();
        let header =
            ("x-vsphere-provider-token".parse().unwrap(), granted.status.unwrap().token.parse().unwrap());
        let client = trusting_anyone().default_headers([header].into_iter().collect());
        assert_eq!(server.get(client, path, None).await.0, expected, "{account} {audience:?} {path}");
    }
}

#[tokio::test]
async fn a_client_certificate_counts_only_if_the_clusters_authority_signed_it() {
    let (cluster, vcenter) = bed().await;
    let (ours, other) = (Authority::new(), Authority::new());
    cluster.grant("authorization.k8s.io", "subjectaccessreviews", &["create"]).await;
    let server = Server::start(controller(&cluster, vcenter.ini())).await;
    server.wait_for_status(|| ours.client("prometheus", "none"), None, 401).await;

    let name = "extension-apiserver-authentication";
    let published = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": { "name": name },
        "data": { "client-ca-file": ours.0.pem() },
    });
    Api::<ConfigMap>::namespaced(cluster.client(), "kube-system")
        .patch(name, &PatchParams::apply("test").force(), &Patch::Apply(published))
        .await
        .unwrap();
    bind_role(&cluster, MONITORING, "prometheus").await;
    server.wait_for_status(|| ours.client("prometheus", "none"), None, 200).await;
    assert_eq!(server.get(ours.client("guest", MONITORING), "/metrics", None).await.0, 200);
    assert_eq!(server.get(ours.client("guest", "none"), "/metrics", None).await.0, 403);
    assert_eq!(server.get(other.client("prometheus", "none"), "/metrics", None).await.0, 401);
    assert_eq!(server.get(other.client("prometheus", "none"), "/healthz", None).await.0, 200);
}

#[tokio::test]
async fn the_flags_choose_the_client_authority_and_the_open_paths() {
    let (cluster, vcenter) = bed().await;
    let authority = Authority::new();
    let file = file_with(&authority.0.pem());
    let command =
        controller(&cluster, vcenter.ini()).flag(format!("--client-ca-file={}", file.path().display()));
    let server = Server::start(command.flag("--authorization-always-allow-paths=/met*")).await;
    assert_eq!(server.get(trusting_anyone(), "/metrics", None).await.0, 200);
    assert_eq!(server.get(trusting_anyone(), "/healthz", None).await.0, 401);
    assert_eq!(server.get(authority.client("admin", "system:masters"), "/healthz", None).await.0, 200);
}

#[tokio::test]
async fn a_given_certificate_is_served_and_followed_and_kept_when_its_file_breaks() {
    let (cluster, vcenter) = bed().await;
    let (first, second) = (Authority::new(), Authority::new());
    let file = file_with(&first.issue("server", "none"));
    let command = controller(&cluster, vcenter.ini())
        .flag(format!("--tls-cert-file={}", file.path().display()))
        .flag(format!("--tls-private-key-file={}", file.path().display()))
        .flag("--tls-min-version=VersionTLS13");
    let server = Server::start(command).await;
    assert_eq!(server.get(first.trusted(), "/healthz", None).await.0, 200);
    let old_client = first.trusted().tls_version_max(reqwest::tls::Version::TLS_1_2);
    assert_eq!(server.get(old_client, "/healthz", None).await.0, 0);

    std::fs::write(&file, "broken").unwrap();
    let log_after_handshake = async || {
        assert_eq!(server.get(first.trusted(), "/healthz", None).await.0, 200);
        server.controller.logs()
    };
    eventually("a complaint", log_after_handshake, |log| log.contains("last good HTTPS certificate")).await;
    std::fs::write(&file, second.issue("server", "none")).unwrap();
    server.wait_for_status(|| second.trusted(), None, 401).await;
}
