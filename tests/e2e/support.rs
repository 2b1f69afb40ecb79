//! What many tests set up in the same way.

use testbed::*;
use vsphere_provider::{Config, Provider};

pub const BINARY: &str = env!("CARGO_BIN_EXE_vsphere-provider");
pub const VM_ANNOTATION: &str = "vsphere-provider/vm";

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

pub async fn wait_for_ip(cluster: &Cluster, node: &str, ip: &str) {
    cluster.wait_for_node(node, |node| node.is_initialized() && node.addresses("InternalIP") == [ip]).await;
}

/// Waits for a Warning event whose message contains `text`, and returns the message.
pub async fn wait_for_warning(cluster: &Cluster, node: &str, text: &str) -> String {
    wait_for_warning_with_all(cluster, node, &[text]).await
}

/// For a cause that several warnings may name, in either order.
pub async fn wait_for_warning_with_all(cluster: &Cluster, node: &str, texts: &[&str]) -> String {
    let warnings = async || {
        let events = cluster.events(node).await.into_iter();
        events
            .filter(|event| event.type_.as_deref() == Some("Warning"))
            .filter_map(|event| event.message)
            .collect()
    };
    let has_text = |message: &String| texts.iter().all(|text| message.contains(text));
    let seen: Vec<String> =
        eventually(&format!("{texts:?}"), warnings, |seen: &Vec<String>| seen.iter().any(has_text)).await;
    seen.into_iter().find(has_text).unwrap()
}

pub async fn wait_for_metric(controller: &Controller, name: &str, labels: &[(&str, &str)], value: f64) {
    let read = async || controller.metrics().await.value(name, labels);
    eventually(&format!("{name}{labels:?} to be {value}"), read, |seen| *seen == Some(value)).await;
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
