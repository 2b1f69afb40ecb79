//! Measures the controller on the test bed, and prints a table. `docs/performance.md` has the method.

mod common;

use std::time::{Duration, Instant};

use common::report;
use testbed::*;

const BINARY: &str = env!("CARGO_BIN_EXE_vsphere-provider");
const SAMPLES: usize = 10;

#[tokio::main]
async fn main() {
    small_cluster().await;
    large_zoned_cluster().await;
    stale_password().await;
}

async fn small_cluster() {
    let (cluster, vcenter, vms) = estate(100).await;
    let _controller = cold_start(&cluster, &vcenter, "", "100 Nodes").await;
    address_change(&cluster, &vcenter, &vms).await;
    idle(&cluster, &vcenter).await;
    shutdown(&cluster, &vcenter, &vms).await;
}

async fn large_zoned_cluster() {
    let (cluster, vcenter, _) = estate(1000).await;
    for datacenter in ["DC0", "DC1", "DC2", "DC3"] {
        vcenter.tag(&vcenter.find(datacenter).await, "region", datacenter).await;
        let compute = format!("{datacenter}_C0");
        vcenter.tag(&vcenter.find(&compute).await, "zone", &compute).await;
    }
    cold_start(&cluster, &vcenter, "[Labels]\nzone = zone\nregion = region\n", "1,000 zoned Nodes").await;
}

async fn stale_password() {
    let (cluster, vcenter, _) = estate(10).await;
    let keys = ["username", "password"].map(|key| format!("{}.{key}", vcenter.host()));
    let store = async |password| {
        cluster.put_secret("login", &[(&keys[0], vcenter.user()), (&keys[1], password)]).await
    };
    store("stale").await;
    let config = vcenter.ini_address()
        + &vcenter.ini_trust()
        + "secret-name = login\nsecret-namespace = kube-system\n";
    let _controller = Controller::command(BINARY, cluster.controller_kubeconfig(), config).start().await;
    tokio::time::sleep(Duration::from_secs(180)).await;
    report("A stale password for 3 minutes, 10 Nodes waiting", format!("{} login", vcenter.count("Login")));
    let started = Instant::now();
    store(vcenter.password()).await;
    cluster.wait_until_all_initialized().await;
    report(
        "From the corrected Secret to those Nodes being initialised",
        format!("{:.0?}", started.elapsed()),
    );
}

/// Four datacenters, with an uninitialised Node on each VM.
async fn estate(nodes: usize) -> (Cluster, VCenter, Vec<Vm>) {
    common::estate(nodes, 4, |spec| spec).await
}

async fn cold_start(cluster: &Cluster, vcenter: &VCenter, more_config: &str, what: &str) -> Controller {
    let config = format!("{}datacenters = DC0,DC1,DC2,DC3\n{more_config}", vcenter.ini());
    let (nodes, started) = (cluster.nodes().await.len() as f64, Instant::now());
    let controller = Controller::command(BINARY, cluster.controller_kubeconfig(), config).start().await;
    let done = async || {
        controller.metrics().await.value("node_controller_initial_node_sync_delay_seconds_count", &[])
    };
    eventually("every Node", done, |done| *done == Some(nodes)).await;
    let elapsed = started.elapsed();
    cluster.wait_until_all_initialized().await;
    // The watch's first full read belongs to the start.
    tokio::time::sleep(Duration::from_secs(5)).await;
    report(
        &format!("Initialise {what}"),
        format!("{elapsed:.1?}, {} vCenter requests", vcenter.total_requests()),
    );
    controller
}

/// Reports the slowest of several tries, each on another VM.
async fn slowest(work: &str, vms: &[Vm], change_and_wait: impl AsyncFn(&Vm)) {
    let mut slowest = Duration::ZERO;
    for vm in &vms[..SAMPLES] {
        let started = Instant::now();
        change_and_wait(vm).await;
        slowest = slowest.max(started.elapsed());
    }
    report(work, format!("{slowest:.0?}, the slowest of {SAMPLES}"));
}

async fn address_change(cluster: &Cluster, vcenter: &VCenter, vms: &[Vm]) {
    slowest("A new address reaches its Node", vms, async |vm| {
        vcenter.set_guest(vm, Guest::with_ip(&vm.name, "192.0.2.1")).await;
        cluster.wait_for_node(&vm.name, |node| node.addresses("InternalIP") == ["192.0.2.1"]).await;
    })
    .await;
}

async fn shutdown(cluster: &Cluster, vcenter: &VCenter, vms: &[Vm]) {
    for vm in &vms[..SAMPLES] {
        cluster.set_ready(&vm.name, false).await;
    }
    slowest("The shutdown taint follows a power-off", vms, async |vm| {
        vcenter.set_power(vm, Power::PoweredOff).await;
        cluster.wait_for_node(&vm.name, |node| node.has_taint(SHUTDOWN_TAINT)).await;
    })
    .await;
}

async fn idle(cluster: &Cluster, vcenter: &VCenter) {
    let writes = cluster.node_writes();
    vcenter.forget_requests();
    tokio::time::sleep(Duration::from_secs(120)).await;
    let (requests, writes) = (vcenter.total_requests(), cluster.node_writes() - writes);
    report("Idle for 2 minutes", format!("{requests} vCenter requests, {writes} Node writes"));
}
