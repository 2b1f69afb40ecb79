//! The bed that the run's parts share, and what they have made of it so far.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use kube::ResourceExt;
use serde_json::json;
use testbed::*;
use tokio::sync::Mutex;

use super::control_plane::ControlPlane;
use super::kubernetes::{Kubernetes, NODES};
use super::machine::{Health, Machine, Reserved};
use super::promises::{Kind, Storage, Volume};
use super::random::Random;
use super::run_log::RunLog;
use super::wait::{wait_at_most, wait_until};
use super::zone::{self, ZONES, Zone};
use crate::support::Operator;

pub struct Environment {
    pub control_plane: ControlPlane,
    pub kubernetes: Kubernetes,
    pub zones: [Zone; 2],
    /// Those whose VMs and Nodes exist, by name.
    pub machines: RefCell<BTreeMap<String, Rc<Machine>>>,
    /// Held for each change of a machine, and by the faults that must keep such changes out.
    pub machine_changes: Mutex<()>,
    /// Held by the fault that is holding vCenter's tasks.
    pub task_holds: Mutex<()>,
    /// By claim, each with a serial number that tells it from an earlier and a later promise.
    promises: RefCell<BTreeMap<String, (usize, Volume)>>,
    status_posts: Mutex<()>,
    operator: Operator,
    serial: Cell<usize>,
    /// It comes last, so that a failure's output ends with the last steps.
    pub log: Rc<RunLog>,
}

impl Environment {
    pub async fn start(seed: u64) -> Self {
        let log = Rc::new(RunLog::start(seed));
        let (cluster, east, west) =
            tokio::join!(Cluster::start(), Zone::start(ZONES[0]), Zone::start(ZONES[1]));
        let zones = [east, west];
        let config = zone::config(&zones, zones.each_ref().map(|zone| zone.vcenter.port()));
        Self {
            control_plane: ControlPlane::start(&cluster, &zones, log.clone()).await,
            operator: Operator::new(cluster.admin_kubeconfig(), config),
            kubernetes: Kubernetes { cluster: cluster.into() },
            zones,
            machines: RefCell::default(),
            machine_changes: Mutex::default(),
            task_holds: Mutex::default(),
            promises: RefCell::default(),
            status_posts: Mutex::default(),
            serial: Cell::new(0),
            log,
        }
    }

    /// A number that no other call gives.
    pub fn serial(&self) -> usize {
        self.serial.replace(self.serial.get() + 1)
    }

    pub fn vcenters(&self) -> [&VCenter; 2] {
        self.zones.each_ref().map(|zone| &zone.vcenter)
    }

    pub async fn storage(&self) -> Storage {
        Storage::read(&self.vcenters()).await
    }

    /// From now on, the volume must be as described. A promise is weakened before the request that may undo it.
    pub fn promise(&self, volume: &Volume) {
        self.promises.borrow_mut().insert(volume.claim.clone(), (self.serial(), volume.clone()));
    }

    pub fn withdraw_promise(&self, volume: &Volume) {
        self.promises.borrow_mut().remove(&volume.claim);
    }

    pub fn promises(&self) -> Vec<(usize, Volume)> {
        self.promises.borrow().values().cloned().collect()
    }

    pub fn machine(&self, name: &str) -> Option<Rc<Machine>> {
        self.machines.borrow().get(name).cloned()
    }

    pub fn live_machines(&self) -> Vec<Rc<Machine>> {
        self.machines.borrow().values().cloned().collect()
    }

    pub fn live_names(&self) -> BTreeSet<String> {
        self.machines.borrow().keys().cloned().collect()
    }

    /// One of the machines that suit, and whose Nodes are initialised and name their VMs.
    pub async fn reserve_machine(
        &self,
        random: &mut Random,
        suits: impl Fn(&Machine) -> bool,
    ) -> Option<Reserved> {
        let nodes = self.kubernetes.nodes().await;
        let bound = nodes.iter().filter_map(|node| {
            self.machine(&node.name_any()).filter(|it| suits(it) && it.is_bound(node, &self.zones[it.zone]))
        });
        random.shuffled(bound).into_iter().find_map(Machine::reserve)
    }

    /// Posts take turns, so that an older status never lands on a newer one.
    pub async fn post_status(&self, machine: &Machine) {
        let _turn = self.status_posts.lock().await;
        let patch = json!({"status": machine.status()});
        self.kubernetes.patch(NODES, &format!("{}/status", machine.name), patch).await;
    }

    pub async fn set_health(&self, machine: &Machine, health: Health) {
        let power = if health == Health::Off { Power::PoweredOff } else { Power::PoweredOn };
        self.zones[machine.zone].vcenter.set_power(&machine.vm(), power).await;
        machine.health.set(health);
        self.post_status(machine).await;
    }

    /// Runs an operator's command until it succeeds, and returns its output. After a failure it asks `gives_up`.
    pub async fn run_command(&self, line: &str, gives_up: impl Fn() -> bool) -> Option<String> {
        let run = async || {
            let ran = self.operator.command(line).arg("--vcenter-timeout=5s").output().await.unwrap();
            let [output, errors] = [ran.stdout, ran.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
            self.log.save("commands", &format!("$ {line}\n{output}{errors}"));
            match ran.status.code() {
                Some(0) => Ok(output),
                Some(1) => {
                    // Each try costs two logins and a reading of both vCenters.
                    tokio::time::sleep(Duration::from_secs(1)).await;
                    Err(errors)
                }
                _ => panic!("`{line}` has ended with {}: {errors}", ran.status),
            }
        };
        wait_until(&format!("`{line}` to succeed"), run, |ran| ran.is_ok() || gives_up()).await.ok()
    }

    /// Gives the workloads a chance to take some steps with disks, which the faults may prevent.
    pub async fn let_work_go_on(&self, steps: usize) {
        let taken = || self.log.total(Kind::Path.name()) + self.log.total(Kind::Disk.name());
        let goal = taken() + steps;
        wait_at_most(Duration::from_secs(4), async || taken() >= goal).await;
    }
}
