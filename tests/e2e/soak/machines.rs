//! VMs and their Nodes come, go, fail and move.

use std::cell::Cell;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use testbed::*;

use super::environment::Environment;
use super::random::Random;
use super::run_log::RunLog;
use crate::support::*;

const FEWEST: usize = 4;
const MOST: usize = 7;
/// More would set the brake, which only a person releases.
const MOST_AWAITING_DELETION: usize = 2;
const HOSTS: [&str; 2] = ["DC0_C0_H0", "DC0_C0_H1"];
const FIRST_ADDRESS: &str = "192.0.2.1";
const SHORTEST_PAUSE: Duration = Duration::from_millis(400);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub struct Machine {
    pub vm: Vm,
    pub health: Health,
    address: String,
    host: &'static str,
    /// Another part of the run is using it, so nothing else happens to it.
    pub is_reserved: bool,
    /// The volumes that are on it, or may be.
    pub volumes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Health {
    Ready,
    /// The VM runs, and its kubelet does not.
    Silent,
    Off,
}

#[derive(Clone, Copy, Debug)]
enum Change {
    Join,
    Destroy,
    Migrate,
    RegisterAnew,
    Readdress,
    FallSilent,
    PowerOff,
    Recover,
}

impl Change {
    const ALL: [Self; 8] = [
        Self::Join,
        Self::Destroy,
        Self::Migrate,
        Self::RegisterAnew,
        Self::Readdress,
        Self::FallSilent,
        Self::PowerOff,
        Self::Recover,
    ];

    fn suits(self, machine: &Machine) -> bool {
        match self {
            Self::Join | Self::Migrate | Self::Destroy => true,
            // The bed's new registration has no volumes, and a Node that is not Ready is rightly deleted meanwhile.
            Self::RegisterAnew => machine.volumes == 0 && machine.health == Health::Ready,
            Self::Readdress | Self::PowerOff => machine.health != Health::Off,
            Self::FallSilent => machine.health == Health::Ready,
            Self::Recover => machine.health != Health::Ready,
        }
    }
}

impl Machine {
    pub async fn power_off(&mut self, cluster: &Cluster, vcenter: &VCenter) {
        vcenter.set_power(&self.vm, Power::PoweredOff).await;
        cluster.set_ready(&self.vm.name, false).await;
        self.health = Health::Off;
    }

    pub fn is_bound(&self, node: &Node, vcenter: &VCenter) -> bool {
        node.is_initialized() && node.annotation(VM_ANNOTATION) == Some(&binding(vcenter, &self.vm))
    }

    /// Whether the Node says all that it should.
    pub fn is_shown_by(&self, node: &Node, vcenter: &VCenter) -> bool {
        let is_tainted = node.has_taint(SHUTDOWN_TAINT);
        let has_address = node.addresses("InternalIP") == [&self.address];
        self.is_bound(node, vcenter)
            && node.label("vsphere-provider/host") == Some(self.host)
            && match self.health {
                Health::Ready => has_address && !is_tainted,
                Health::Silent => has_address,
                Health::Off => is_tainted,
            }
    }
}

pub fn undone(log: &RunLog) -> Vec<String> {
    log.lacking("machine", &Change::ALL)
}

pub async fn populate(env: &Environment) {
    let cluster = env.cluster.read().await;
    for _ in 0..=FEWEST {
        let machine = boot(env, &cluster).await;
        env.machines.write().await.insert(machine.vm.name.clone(), machine);
    }
    cluster.wait_until_all_initialized().await;
}

pub async fn churn(env: &Environment, mut random: Random, is_storm_on: &Cell<bool>) {
    loop {
        for change in random.shuffled(Change::ALL) {
            keep_pace(&env.log).await;
            if !is_storm_on.get() {
                return;
            }
            if let Some(name) = apply(change, env, &mut random).await {
                env.log.record("machine", format!("{change:?}"), name);
            }
        }
    }
}

/// A VM that goes makes some volume operations start again, so on a busy machine a fixed pace would starve them.
async fn keep_pace(log: &RunLog) {
    let (started, steps) = (Instant::now(), log.total("volume"));
    while log.total("volume") == steps && started.elapsed() < LONGEST_PAUSE {
        tokio::time::sleep(SHORTEST_PAUSE).await;
    }
}

/// Returns the machine's name, unless the change suits none at present.
async fn apply(change: Change, env: &Environment, random: &mut Random) -> Option<String> {
    let (cluster, vcenter) = (env.cluster.read().await, &env.vcenter);
    let nodes = cluster.nodes().await;
    let mut machines = env.machines.write().await;
    let (count, awaiting_deletion) = (machines.len(), nodes.len().saturating_sub(machines.len()));
    let is_initialized =
        |name: &str| nodes.iter().any(|node| node.name_any() == name && node.is_initialized());
    let candidates =
        machines.values_mut().filter(|it| !it.is_reserved && is_initialized(&it.vm.name) && change.suits(it));
    let machine = random.pick(candidates)?;
    let (vm, mut name) = (&machine.vm, machine.vm.name.clone());
    match change {
        Change::Join if count < MOST => {
            let machine = boot(env, &cluster).await;
            name.clone_from(&machine.vm.name);
            machines.insert(name.clone(), machine);
        }
        Change::Destroy if count > FEWEST && awaiting_deletion < MOST_AWAITING_DELETION => {
            // In this order, because the Node may be deleted as soon as both have happened.
            cluster.set_ready(&name, false).await;
            vcenter.add_rule(report_vm_removal(vm));
            vcenter.destroy(vm).await;
            machines.remove(&name);
        }
        Change::Join | Change::Destroy => return None,
        Change::Migrate => {
            machine.host = HOSTS[usize::from(machine.host == HOSTS[0])];
            vcenter.relocate(vm, machine.host).await;
        }
        Change::RegisterAnew => {
            vcenter.add_rule(report_vm_removal(vm));
            vcenter.unregister(vm).await;
            machine.vm = vcenter.register_again(vm).await;
            (machine.host, machine.address) = (HOSTS[0], FIRST_ADDRESS.into());
        }
        Change::Readdress => {
            machine.address = format!("198.51.100.{}", 1 + random.below(250));
            vcenter.set_guest(vm, Guest::with_ip(&name, &machine.address)).await;
        }
        Change::FallSilent => {
            cluster.set_ready(&name, false).await;
            machine.health = Health::Silent;
        }
        Change::PowerOff => machine.power_off(&cluster, vcenter).await,
        Change::Recover => {
            vcenter.set_power(vm, Power::PoweredOn).await;
            cluster.set_ready(&name, true).await;
            machine.health = Health::Ready;
        }
    }
    Some(name)
}

/// When a view changes, vcsim reports its members anew and drops any `leave` that is pending. vCenter does not.
fn report_vm_removal(vm: &Vm) -> Rule {
    const A_VM: &str = r#"<obj type="VirtualMachine">"#;
    let leave =
        format!("<objectSet><kind>leave</kind>{A_VM}{}</obj></objectSet></filterSet>", vm.reference.id);
    Rule::on("WaitForUpdatesEx").times(50).rewrite(move |_, reply| {
        if reply.body.contains(&format!("<kind>enter</kind>{A_VM}")) {
            reply.body = reply.body.replacen("</filterSet>", &leave, 1);
        }
    })
}

async fn boot(env: &Environment, cluster: &Cluster) -> Machine {
    let spec = VmSpec::named(&format!("wrk-{}", env.serial())).ip(FIRST_ADDRESS).host(HOSTS[0]);
    Machine {
        vm: join(cluster, &env.vcenter, spec.boot_disk(ScsiKind::Pvscsi).enable_disk_uuid()).await,
        health: Health::Ready,
        address: FIRST_ADDRESS.into(),
        host: HOSTS[0],
        is_reserved: false,
        volumes: 0,
    }
}
