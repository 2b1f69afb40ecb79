//! The work on Nodes. It uses only what any cloud controller manager offers.

use std::path::Path;
use std::time::{Duration, Instant};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::jiff::Timestamp;
use kube::api::{WatchEvent, WatchParams};
use testbed::*;

use crate::cold_start::time_until_written;
use crate::estate::{Estate, distant_vcenter, machine};
use crate::meter::{Meter, in_words};

const MOST_TRIES: usize = 5;
/// A controller that polls gets one try, not five of many minutes each.
const TIME_FOR_TRIES: Duration = Duration::from_secs(60);
/// Above the five minutes between two polls of cloud-provider-vsphere.
const PATIENCE: Duration = Duration::from_secs(900);
const MINUTE: Duration = Duration::from_secs(60);
const MINUTES_BETWEEN_STATUS_POSTS: usize = 5;

fn command(binary: &Path, cluster: &Cluster, config: String) -> ControllerCommand {
    let command = Controller::command(binary, cluster.controller_kubeconfig(), config);
    command.without_http().flag("--cloud-provider=vsphere")
}

/// One controller on a cluster of its own.
pub struct Run<'a> {
    process: Controller,
    command: ControllerCommand,
    name: &'a str,
    cluster: Cluster,
    estate: &'a Estate,
    joined: usize,
}

impl<'a> Run<'a> {
    pub async fn start(estate: &'a Estate, name: &'a str, binary: &Path) -> (Self, Duration) {
        let cluster = estate.cluster().await;
        let command = command(binary, &cluster, estate.config());
        let (mut meter, started) = (Meter::new(&cluster, &estate.vcenter), Timestamp::now());
        let process = command.spawn();
        let time = time_until_written(&mut meter.audit, estate.vms.len(), started).await;
        meter.settle().await;
        meter.print("Cold start", name, time, &process);
        for node in cluster.nodes().await {
            let has_zone = node.label("topology.kubernetes.io/zone").is_some();
            assert!(
                node.is_initialized() && has_zone && !node.addresses("InternalIP").is_empty(),
                "{node:?}"
            );
        }
        (Self { process, command, name, cluster, estate, joined: 0 }, time)
    }

    pub async fn idle(&self) {
        let (meter, started) = (self.meter(), tokio::time::Instant::now());
        let posts = self.estate.vms.len() / MINUTES_BETWEEN_STATUS_POSTS;
        for (number, vm) in self.estate.vms.iter().take(posts).enumerate() {
            self.cluster.post_status(&vm.name).await;
            tokio::time::sleep_until(started + MINUTE.mul_f64((number + 1) as f64 / posts as f64)).await;
        }
        meter.print(&format!("Idle, {posts} status posts"), self.name, started.elapsed(), &self.process);
    }

    pub async fn change_addresses(&self) {
        self.median("Address change", async |number| {
            let (vm, meter) = (&self.estate.vms[number], self.meter());
            let change = self.estate.vcenter.set_guest(vm, Guest::with_ip(&vm.name, "192.0.2.1"));
            (self.time(vm, change, |node| node.addresses("InternalIP") == ["192.0.2.1"]).await, meter)
        })
        .await;
    }

    pub async fn power_off(&self) {
        self.median("Shutdown taint", async |number| {
            let (vm, vcenter) = (&self.estate.vms[MOST_TRIES + number], &self.estate.vcenter);
            let meter = self.meter();
            self.cluster.set_ready(&vm.name, false).await;
            let change = vcenter.set_power(vm, Power::PoweredOff);
            (self.time(vm, change, |node| node.has_taint(SHUTDOWN_TAINT)).await, meter)
        })
        .await;
    }

    pub async fn join(&mut self) {
        let mut vms = Vec::new();
        for _ in 0..MOST_TRIES {
            vms.push(self.new_vm().await);
        }
        self.meter().settle().await;
        self.median("A Node joins", async |number| {
            let meter = self.meter();
            (self.time_to_join(&vms[number]).await, meter)
        })
        .await;
    }

    pub async fn restart(&mut self) {
        let vm = self.new_vm().await;
        self.process.terminate().await;
        let mut meter = Meter::new(&self.cluster, &self.estate.vcenter);
        self.process = self.command.spawn();
        let time = self.time_to_join(&vm).await;
        meter.settle().await;
        meter.print("Restart, and a Node joins", self.name, time, &self.process);
    }

    pub async fn stop(self) {
        self.process.terminate().await;
    }

    pub async fn hand_over(&mut self) {
        self.replace_leader(Signal::SIGTERM, "Leader stopped cleanly, and a Node joins").await;
    }

    pub async fn fail_over(&mut self) {
        self.replace_leader(Signal::SIGKILL, "Leader killed, and a Node joins").await;
    }

    async fn replace_leader(&mut self, signal: Signal, work: &str) {
        let (vm, standby) = (self.new_vm().await, self.command.spawn());
        self.meter().settle().await;
        let mut meter = Meter::on(&standby, &self.cluster, &self.estate.vcenter);
        let leader = std::mem::replace(&mut self.process, standby);
        leader.signal(signal);
        let time = self.time_to_join(&vm).await;
        meter.settle().await;
        meter.print(work, self.name, time, &self.process);
    }

    fn meter(&self) -> Meter<'a> {
        Meter::on(&self.process, &self.cluster, &self.estate.vcenter)
    }

    async fn new_vm(&mut self) -> Vm {
        self.joined += 1;
        self.estate.vcenter.create_vm(machine(20_000 + self.joined)).await
    }

    async fn time_to_join(&self, vm: &Vm) -> Duration {
        let register = async { drop(self.cluster.register(self.estate.node_for(vm)).await) };
        self.time(vm, register, |node| node.is_initialized() && !node.addresses("InternalIP").is_empty())
            .await
    }

    /// From the start of `change` until a watch shows the VM's Node as `accept` wants it.
    async fn time(
        &self,
        vm: &Vm,
        change: impl Future<Output = ()>,
        accept: impl Fn(&Node) -> bool,
    ) -> Duration {
        let only = WatchParams::default().fields(&format!("metadata.name={}", vm.name));
        let watch = async || self.cluster.node_api().watch(&only, "0").await.unwrap().boxed();
        let (mut events, started) = (watch().await, Instant::now());
        change.await;
        let following = async {
            loop {
                match events.next().await {
                    Some(Ok(WatchEvent::Added(node) | WatchEvent::Modified(node))) if accept(&node) => return,
                    Some(Ok(_)) => {}
                    None | Some(Err(_)) => events = watch().await,
                }
            }
        };
        tokio::time::timeout(PATIENCE, following).await.expect("the Node follows");
        started.elapsed()
    }

    /// Prints the median time with the slowest beside it, and the cost of the last try.
    async fn median(&self, work: &str, attempt: impl AsyncFn(usize) -> (Duration, Meter<'a>)) {
        let (started, mut times) = (Instant::now(), Vec::new());
        let meter = loop {
            let (time, mut meter) = attempt(times.len()).await;
            times.push(time);
            meter.settle().await;
            if times.len() == MOST_TRIES || started.elapsed() > TIME_FOR_TRIES {
                break meter;
            }
        };
        times.sort();
        let work = format!("{work} (slowest of {}: {})", times.len(), in_words(times[times.len() - 1]));
        meter.print(&work, self.name, times[times.len() / 2], &self.process);
    }
}

pub async fn stale_password(name: &str, binary: &Path) {
    const NODES: usize = 10;
    let (cluster, vcenter) = tokio::join!(Cluster::start(), distant_vcenter(1));
    cluster.register_all(vcenter.create_vms((0..NODES).map(machine)).await.iter().map(TestNode::on)).await;
    let keys = ["username", "password"].map(|key| format!("{}.{key}", vcenter.host()));
    let store = async |password| {
        cluster.put_secret("login", &[(&keys[0], vcenter.user()), (&keys[1], password)]).await
    };
    store("stale").await;
    let secret = "datacenters = DC0\nsecret-name = login\nsecret-namespace = kube-system\n";
    let config = vcenter.ini_address() + &vcenter.ini_trust() + secret;

    let (meter, process) = (Meter::new(&cluster, &vcenter), command(binary, &cluster, config).spawn());
    tokio::time::sleep(3 * MINUTE).await;
    meter.print(&format!("Refused logins: {}", vcenter.count("Login")), name, 3 * MINUTE, &process);

    let (mut meter, started) = (Meter::on(&process, &cluster, &vcenter), Timestamp::now());
    store(vcenter.password()).await;
    let time = time_until_written(&mut meter.audit, NODES, started).await;
    meter.print("The Secret is corrected, and the Nodes initialised", name, time, &process);
    vcenter.take_violations();
}
