//! VMs and their Nodes come, go, fail and move.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use kube::ResourceExt;
use serde_json::json;
use testbed::*;

use super::chart::{REGION_KEY, ZONE_KEY};
use super::environment::Environment;
use super::kubernetes::{ATTACHMENTS, CSI_NODES, NODES};
use super::machine::{Health, Machine};
use super::random::Random;
use super::zone::HOSTS;
use crate::support::*;

/// Each zone has this many machines, or one more.
const FEWEST: usize = 3;
/// More would set the brake, which only a person releases.
const MOST_AWAITING_DELETION: usize = 2;
const FIRST_ADDRESS: &str = "192.0.2.1";
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub enum Change {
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
    pub const ALL: [Self; 8] = [
        Self::Join,
        Self::Destroy,
        Self::Migrate,
        Self::RegisterAnew,
        Self::Readdress,
        Self::FallSilent,
        Self::PowerOff,
        Self::Recover,
    ];

    fn suits(self, env: &Environment, machine: &Machine) -> bool {
        let neighbours = env.live_machines().iter().filter(|it| it.zone == machine.zone).count();
        let health = machine.health.get();
        match self {
            Self::Join => neighbours <= FEWEST,
            Self::Destroy => neighbours > FEWEST,
            Self::Migrate => true,
            // A Node that is not Ready would rightly be deleted meanwhile.
            Self::RegisterAnew => health == Health::Ready && machine.volumes_in_use.borrow().is_empty(),
            Self::Readdress | Self::PowerOff => health != Health::Off,
            Self::FallSilent => health == Health::Ready,
            Self::Recover => health != Health::Ready,
        }
    }

    /// Does nothing if it suits no machine at present.
    pub async fn apply(self, env: &Environment, random: &mut Random) {
        let _turn = env.machine_changes.lock().await;
        let Some(machine) = env.reserve_machine(random, |machine| self.suits(env, machine)).await else {
            return;
        };
        let (vcenter, vm, mut name) = (&env.zones[machine.zone].vcenter, machine.vm(), machine.name.clone());
        match self {
            Self::Join => name = boot(env, machine.zone).await,
            Self::Destroy if awaiting_deletion(env).await >= MOST_AWAITING_DELETION => return,
            Self::Destroy => {
                env.set_health(&machine, Health::Silent).await;
                env.machines.borrow_mut().remove(&name);
                vcenter.destroy(&vm).await;
                env.kubernetes.delete(CSI_NODES, &name).await;
            }
            Self::Migrate => {
                machine.host.set(HOSTS[usize::from(machine.host.get() == HOSTS[0])]);
                vcenter.relocate(&vm, machine.host.get()).await;
            }
            // The bed's new registration has no volumes.
            Self::RegisterAnew if has_attachments(env, &name).await => return,
            Self::RegisterAnew => {
                vcenter.unregister(&vm).await;
                let registered = vcenter.register_again(&vm).await;
                machine.vm.replace(registered);
                machine.host.set(HOSTS[0]);
                machine.address.replace(FIRST_ADDRESS.into());
            }
            Self::Readdress => {
                let address = format!("198.51.100.{}", 1 + random.below(250));
                vcenter.set_guest(&vm, Guest::with_ip(&name, &address)).await;
                machine.address.replace(address);
            }
            Self::FallSilent => env.set_health(&machine, Health::Silent).await,
            Self::PowerOff => env.set_health(&machine, Health::Off).await,
            Self::Recover => env.set_health(&machine, Health::Ready).await,
        }
        env.log.record("machine", self, name);
    }
}

pub async fn populate(env: &Environment) {
    for zone in [0, 1].into_iter().cycle().take(2 * FEWEST + 1) {
        boot(env, zone).await;
    }
}

pub async fn churn(env: &Environment, mut random: Random, is_storm_on: &Cell<bool>) {
    loop {
        // The workloads and the faults make machines fail too.
        for change in random.shuffled(Change::ALL.into_iter().chain([Change::Recover; 2])) {
            // A VM that goes makes some volume operations start again, so a fixed pace would starve them.
            tokio::join!(env.let_work_go_on(1), tokio::time::sleep(SHORTEST_PAUSE));
            if !is_storm_on.get() {
                return;
            }
            change.apply(env, &mut random).await;
        }
    }
}

/// Does what a kubelet does when it starts.
pub async fn register(env: &Environment, machine: &Machine) {
    let vm = machine.vm();
    if env.kubernetes.get(NODES, &vm.name).await.is_null() {
        env.kubernetes.cluster.read().await.register(TestNode::on(&vm)).await;
    }
    let driver = json!({"name": DRIVER, "nodeID": vm.uuid, "topologyKeys": [REGION_KEY, ZONE_KEY]});
    env.kubernetes
        .create(CSI_NODES, json!({"metadata": {"name": vm.name}, "spec": {"drivers": [driver]}}))
        .await;
    env.post_status(machine).await;
}

/// Each Node that does not say what it should, or whose VM is gone.
pub async fn wrong_nodes(env: &Environment) -> Vec<String> {
    let mut nodes = env.kubernetes.nodes().await;
    nodes.iter_mut().for_each(|node| node.metadata.managed_fields = None);
    let fault = |node| match env.machine(&ResourceExt::name_any(node)) {
        Some(machine) if machine.is_shown_by(node, &env.zones[machine.zone]) => None,
        machine => Some(format!("{} for {machine:?}", serde_json::to_string(node).unwrap())),
    };
    nodes.iter().filter_map(fault).collect()
}

async fn awaiting_deletion(env: &Environment) -> usize {
    env.kubernetes.nodes().await.iter().filter(|node| env.machine(&node.name_any()).is_none()).count()
}

async fn has_attachments(env: &Environment, node: &str) -> bool {
    env.kubernetes.list(ATTACHMENTS).await.iter().any(|attachment| attachment["spec"]["nodeName"] == node)
}

/// Returns the new machine's name.
async fn boot(env: &Environment, zone: usize) -> String {
    let name = format!("wrk-{}", env.serial());
    let spec = VmSpec::named(&name).ip(FIRST_ADDRESS).host(HOSTS[0]).boot_disk(ScsiKind::Pvscsi);
    let vm = env.zones[zone].vcenter.create_vm(spec.enable_disk_uuid()).await;
    let machine = Machine::new(vm, zone, HOSTS[0], FIRST_ADDRESS);
    register(env, &machine).await;
    env.machines.borrow_mut().insert(name.clone(), Rc::new(machine));
    name
}
