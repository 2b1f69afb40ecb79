//! Starting etcd and kube-apiserver as cheaply as they allow.

use std::net::SocketAddr;
use std::sync::LazyLock;

use uuid::Uuid;

use super::{CONTROLLER_USER, audit, relay};
use crate::pki::ServerIdentity;
use crate::process::Process;
use crate::scratch::Scratch;
use crate::tools::tool;

pub const CA_FILE: &str = "ca.pem";
pub const ADMIN_LOGIN: &str = "admin";
pub const CONTROLLER_LOGIN: &str = "controller";

/// Each group costs start-up time. These are the ones that we or the API server itself need.
const API_GROUPS: [&str; 14] = [
    "admissionregistration.k8s.io",
    "api",
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "apps",
    "authentication.k8s.io",
    "authorization.k8s.io",
    "coordination.k8s.io",
    "discovery.k8s.io",
    "events.k8s.io",
    "networking.k8s.io",
    "policy",
    "rbac.authorization.k8s.io",
    "storage.k8s.io",
];

/// The first adds a taint that only kube-controller-manager removes; the rest cost start-up time, or need groups left out above.
const DISABLED_ADMISSION: [&str; 7] = [
    "TaintNodesByCondition",
    "MutatingAdmissionPolicy",
    "MutatingAdmissionWebhook",
    "Priority",
    "RuntimeClass",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionWebhook",
];

pub fn token_of(login: &str) -> String {
    static SECRET: LazyLock<Uuid> = LazyLock::new(Uuid::new_v4);
    format!("{login}-{}", *SECRET)
}

pub async fn start_etcd(scratch: &Scratch, least_revision: u64) -> Process {
    let etcd = Process::spawn(&tool("etcd"), scratch, |command| {
        command.env("GOGC", "400").arg(format!("-revision={least_revision}"));
    });
    etcd.wait_for_line("that it is ready", |line| line.trim_end() == "ready").await;
    etcd
}

pub fn configure_api_server(scratch: &Scratch, address: SocketAddr) {
    let identity = ServerIdentity::generate(address.ip());
    scratch.write(CA_FILE, &identity.ca_pem);
    scratch.write("certificate.pem", identity.certificate.pem());
    scratch.write("key.pem", identity.key.serialize_pem());
    scratch.write("public-key.pem", identity.key.public_key_pem());
    scratch.write("tokens.csv", token_file());
    scratch.write("audit-policy.json", audit::policy());
}

pub fn spawn_api_server(scratch: &Scratch, address: SocketAddr) -> Process {
    let groups = API_GROUPS.map(|group| format!("{group}/v1=true")).join(",");
    Process::spawn(&tool("kube-apiserver"), scratch, |command| {
        command.env("GOGC", "400").args([
            "--etcd-servers=unix://etcd:0",
            &format!("--bind-address={}", address.ip()),
            &format!("--advertise-address={}", address.ip()),
            &format!("--secure-port={}", address.port()),
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--tls-cert-file=certificate.pem",
            "--tls-private-key-file=key.pem",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=public-key.pem",
            "--service-account-signing-key-file=key.pem",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--audit-policy-file=audit-policy.json",
            &format!("--audit-log-path={}", audit::LOG_FILE),
            "--enable-priority-and-fairness=false",
            "--profiling=false",
            "--allow-privileged",
            &format!("--runtime-config=api/all=false,{groups}"),
            &format!("--disable-admission-plugins={}", DISABLED_ADMISSION.join(",")),
        ]);
    })
}

/// The controller's logins are one user with different uids, which tell them apart in the audit log.
fn token_file() -> String {
    let admin = format!("{},{ADMIN_LOGIN},{ADMIN_LOGIN},system:masters\n", token_of(ADMIN_LOGIN));
    let logins = (0..relay::MAX_RELAYS).map(relay::login).chain([CONTROLLER_LOGIN.to_owned()]);
    logins.map(|login| format!("{},{CONTROLLER_USER},{login}\n", token_of(&login))).chain([admin]).collect()
}
