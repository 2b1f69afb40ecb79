//! A cluster, vCenters, Nodes and a controller, as most tests need them.

use testbed::*;
use vsphere_provider::{Config, Provider};

pub const BINARY: &str = env!("CARGO_BIN_EXE_vsphere-provider");
pub const VM_ANNOTATION: &str = "vsphere-provider/vm";
/// The config section that turns zones on.
pub const LABELS: &str = "[Labels]\nzone = k8s-zone\nregion = k8s-region\n";

pub async fn bed() -> (Cluster, VCenter) {
    tokio::join!(Cluster::start(), VCenter::start())
}

pub async fn two_vcenters() -> (Cluster, VCenter, VCenter) {
    tokio::join!(Cluster::start(), VCenter::start(), VCenter::start())
}

/// A lone replica.
pub fn controller(cluster: &Cluster, config: impl AsRef<[u8]>) -> ControllerCommand {
    Controller::command(BINARY, cluster.controller_kubeconfig(), config).flag("--leader-elect=false")
}

pub async fn provider(config: &str) -> Provider {
    Provider::connect(config.parse::<Config>().unwrap()).await.unwrap()
}

/// A running VM called `wrk-<number>` whose guest reports `192.0.2.<number>`.
pub fn worker(number: u8) -> VmSpec {
    VmSpec::named(&format!("wrk-{number}")).ip(&format!("192.0.2.{number}"))
}

/// Creates that VM, and registers its Node.
pub async fn join(cluster: &Cluster, vcenter: &VCenter, spec: VmSpec) -> Vm {
    let vm = vcenter.create_vm(spec).await;
    cluster.register(TestNode::on(&vm)).await;
    vm
}

pub fn binding(vcenter: &VCenter, vm: &Vm) -> String {
    format!("{}/{}", vcenter.host(), vm.reference.id)
}

/// A config whose credentials are in a Secret, which this creates.
pub async fn config_with_secret(cluster: &Cluster, vcenter: &VCenter) -> String {
    let (user, password) = (format!("{}.username", vcenter.host()), format!("{}.password", vcenter.host()));
    cluster.put_secret("login", &[(&user, vcenter.user()), (&password, vcenter.password())]).await;
    vcenter.ini_address() + &vcenter.ini_trust() + "secret-name = login\nsecret-namespace = kube-system\n"
}

/// Binds a ClusterRole to a user, who may be a service account.
pub async fn bind_role(cluster: &Cluster, role: &str, user: &str) {
    let binding = serde_json::json!({
        "metadata": { "generateName": "test-" },
        "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role },
        "subjects": [{ "kind": "User", "name": user }],
    });
    let bindings = kube::Api::<k8s_openapi::api::rbac::v1::ClusterRoleBinding>::all(cluster.client());
    bindings.create(&Default::default(), &serde_json::from_value(binding).unwrap()).await.unwrap();
}
