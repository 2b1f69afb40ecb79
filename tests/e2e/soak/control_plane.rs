//! The three replicas with their sidecars, and Kubernetes' own controllers. What ends is started again, as a
//! kubelet would.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use testbed::csi::proto::controller_client::ControllerClient;
use testbed::*;
use tonic::transport::{Channel, Endpoint};

use super::chart::{self, QUICK_RETRIES};
use super::run_log::RunLog;
use super::zone::{self, Zone};
use crate::support::BINARY;

const REPLICAS: [&str; 3] = ["replica-a", "replica-b", "replica-c"];
const SUPERVISION_INTERVAL: Duration = Duration::from_millis(500);
/// Keeps a crash loop from taking the machine.
const SHORTEST_LIFE: Duration = Duration::from_secs(3);
/// Other threads may log a few lines after the reason for an exit.
const LAST_WORDS: usize = 5;
const SCRAPE_DEADLINE: Duration = Duration::from_secs(10);
const CALL_DEADLINE: Duration = Duration::from_secs(60);

pub struct ControlPlane {
    pub replicas: [Replica; 3],
    /// The binder of claims, and the snapshot controller.
    kubernetes: [Container; 2],
    is_kubernetes_stopped: Cell<bool>,
    log: Rc<RunLog>,
}

/// One pod of the chart. It has routes of its own, so that it can be cut off alone.
pub struct Replica {
    pub name: &'static str,
    pub to_api_server: ApiRelay,
    /// One for each zone.
    pub to_vcenters: [Route; 2],
    controller: RefCell<Rc<Controller>>,
    sidecars: Vec<Container>,
    command: ControllerCommand,
    socket: CsiSocket,
    is_paused: Cell<bool>,
    was_killed: Cell<bool>,
}

/// A program of Kubernetes.
struct Container {
    host: &'static str,
    name: String,
    program: PathBuf,
    arguments: Vec<String>,
    running: RefCell<Option<(Program, Instant)>>,
}

impl ControlPlane {
    /// Kubernetes' programs start with [`Self::supervise`].
    pub async fn start(cluster: &Cluster, zones: &[Zone; 2], log: Rc<RunLog>) -> Self {
        let containers = chart::install(cluster).await;
        let access = format!("--kubeconfig={}", cluster.admin_kubeconfig().display());
        let container = |program: &str, flags: &[&str]| {
            let common = [&*access, "--kube-api-qps=100", "--kube-api-burst=100"];
            Container::new("kubernetes", program, [&common, flags].concat().into_iter().map(String::from))
        };
        let binder = [
            "--controllers=persistentvolume-binder,pv-protection,pvc-protection",
            "--leader-elect=false",
            "--secure-port=0",
            "--pvclaimbinder-sync-period=3s",
        ];
        let snapshots = [&QUICK_RETRIES[..], &["--resync-period=15s"]].concat();
        Self {
            replicas: REPLICAS.map(|name| Replica::start(name, cluster, zones, &containers)),
            kubernetes: [
                container("kubernetes/bin/kube-controller-manager", &binder),
                container("sidecars/snapshot-controller", &snapshots),
            ],
            is_kubernetes_stopped: Cell::new(false),
            log,
        }
    }

    pub async fn supervise(&self) -> ! {
        loop {
            for replica in self.awake() {
                replica.restart_controller_if_ended(&self.log);
            }
            if !self.is_kubernetes_stopped.get() {
                let sidecars = self.awake().flat_map(|replica| &replica.sidecars);
                sidecars.chain(&self.kubernetes).for_each(|it| it.start_unless_running(&self.log));
            }
            tokio::time::sleep(SUPERVISION_INTERVAL).await;
        }
    }

    /// Ends every program but the product.
    pub fn stop_kubernetes(&self) {
        self.is_kubernetes_stopped.set(true);
        self.containers().for_each(|container| container.stop(&self.log));
    }

    pub fn start_kubernetes(&self) {
        self.is_kubernetes_stopped.set(false);
    }

    /// The replicas that report more than 0 for this metric.
    pub async fn reporting(&self, metric: &str, labels: &[(&str, &str)]) -> Vec<&Replica> {
        let scrapes = join_all(self.replicas.iter().map(Replica::metrics)).await;
        let values = scrapes.into_iter().map(|metrics| metrics?.value(metric, labels));
        self.replicas.iter().zip(values).filter(|(_, value)| *value > Some(0.0)).map(|(it, _)| it).collect()
    }

    fn awake(&self) -> impl Iterator<Item = &Replica> {
        self.replicas.iter().filter(|replica| !replica.is_paused.get())
    }

    fn containers(&self) -> impl Iterator<Item = &Container> {
        self.replicas.iter().flat_map(|replica| &replica.sidecars).chain(&self.kubernetes)
    }
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        self.stop_kubernetes();
        self.replicas.iter().for_each(|replica| self.log.save(replica.name, &replica.controller().logs()));
    }
}

impl Replica {
    fn start(
        name: &'static str,
        cluster: &Cluster,
        zones: &[Zone; 2],
        pod: &[(String, Vec<String>)],
    ) -> Self {
        let (to_api_server, socket) = (cluster.relay(), CsiSocket::default());
        let to_vcenters = zones.each_ref().map(|zone| zone.vcenter.route());
        let config = zone::config(zones, to_vcenters.each_ref().map(|route| route.address().port()));
        let ((_, flags), sidecars) = pod.split_first().expect("the controller is the first container");

        let command = Controller::command(BINARY, to_api_server.kubeconfig(), config).flag(socket.flag());
        let command = outside_a_pod(flags).fold(command, ControllerCommand::flag);
        let own = [("--csi-address", &*socket.path()), ("--kubeconfig", to_api_server.kubeconfig())]
            .map(|(flag, path)| format!("{flag}={}", path.display()));
        let sidecar = |(program, flags): &(String, Vec<String>)| {
            Container::new(name, &format!("sidecars/{program}"), outside_a_pod(flags).chain(own.clone()))
        };
        Self {
            name,
            controller: Rc::new(command.spawn()).into(),
            sidecars: sidecars.iter().map(sidecar).collect(),
            to_api_server,
            to_vcenters,
            command,
            socket,
            is_paused: Cell::new(false),
            was_killed: Cell::new(false),
        }
    }

    pub fn controller(&self) -> Rc<Controller> {
        self.controller.borrow().clone()
    }

    /// `None` while the controller is paused or restarts.
    pub async fn metrics(&self) -> Option<Metrics> {
        if self.is_paused.get() { None } else { self.controller().metrics_within(SCRAPE_DEADLINE).await }
    }

    pub fn client(&self) -> ControllerClient<Channel> {
        let endpoint = Endpoint::from_shared(format!("unix://{}", self.socket.path().display())).unwrap();
        ControllerClient::new(endpoint.timeout(CALL_DEADLINE).connect_lazy())
    }

    /// The sidecars then end by themselves.
    pub fn kill_controller(&self) {
        self.was_killed.set(true);
        self.controller().signal_if_running(Signal::SIGKILL);
    }

    /// Stops or wakes all of its processes, as when its machine is stunned.
    pub fn set_paused(&self, is_paused: bool) {
        let signal = if is_paused { Signal::SIGSTOP } else { Signal::SIGCONT };
        self.is_paused.set(is_paused);
        self.controller().signal_if_running(signal);
        for sidecar in &self.sidecars {
            sidecar.running.borrow().iter().for_each(|(program, _)| program.signal_if_running(signal));
        }
    }

    fn restart_controller_if_ended(&self, log: &RunLog) {
        let ended = self.controller();
        let Some(status) = ended.exit_status() else { return };
        let (name, logs) = (self.name, ended.logs());
        let has_lost_lease = logs.lines().rev().take(LAST_WORDS).any(|line| line.contains("lost the Lease"));
        assert!(self.was_killed.take() || has_lost_lease, "{name} has ended by itself, with {status}");
        log.save(name, &logs);
        log.note(format!("restarting {name} after {status}"));
        log.update("restart", "controller", |total| total + 1);
        // The sessions that it had no chance to close are not held against its successor.
        self.to_vcenters.iter().for_each(Route::change_client);
        self.controller.replace(self.command.spawn().into());
    }
}

impl fmt::Debug for Replica {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// Leaves out the flags that name a pod's files and its port.
fn outside_a_pod(flags: &[String]) -> impl Iterator<Item = String> {
    let left_out = ["--cloud-config=", "--csi-address=", "--csi-endpoint=", "--secure-port="];
    flags.iter().filter(move |flag| !left_out.iter().any(|name| flag.starts_with(name))).cloned()
}

impl Container {
    fn new(host: &'static str, program: &str, arguments: impl Iterator<Item = String>) -> Self {
        let name = program.rsplit('/').next().unwrap().into();
        Self { host, name, program: installed(program), arguments: arguments.collect(), running: None.into() }
    }

    fn start_unless_running(&self, log: &RunLog) {
        match &*self.running.borrow() {
            Some((program, since)) if program.exit_status().is_none() || since.elapsed() < SHORTEST_LIFE => {
                return;
            }
            Some(_) => log.update("restart", &self.name, |total| total + 1),
            None => {}
        }
        self.stop(log);
        self.running
            .replace(Some((Program::start(self.host, &self.program, &self.arguments), Instant::now())));
    }

    fn stop(&self, log: &RunLog) {
        if let Some((program, _)) = self.running.take() {
            log.save(&format!("{}-{}", self.host, self.name), &program.logs());
        }
    }
}
