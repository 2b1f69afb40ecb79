//! The faults. Each injection returns only once the product has met it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use kube::ResourceExt;
use testbed::csi::proto::ControllerUnpublishVolumeRequest;
use testbed::*;

use super::environment::{Environment, wait_until};
use super::machines::Health;
use super::random::Random;
use crate::support::Driver;

const WAIT: &str = "WaitForUpdatesEx";
const CREATIONS: &[&str] =
    &["CreateVirtualDisk_Task", "CreateVM_Task", "CopyVirtualDisk_Task", "MoveVirtualDisk_Task"];
const CLEAN_UPS: &[&str] = &["DestroyView", "DestroyPropertyCollector", "Logout"];
const REMOVALS: &[&str] = &["DeleteVStorageObject_Task", "DeleteVirtualDisk_Task", "Destroy_Task"];

/// What the relay does to requests. One at a time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WireFault {
    Reset,
    Unavailable,
    Hang,
    LateUpdates,
    CutOff,
    LostCreation,
    LostReconfigure,
    LostRemoval,
    LostLogin,
    LostCleanUp,
    ExpiredLogin,
}

impl WireFault {
    /// Without `LostCleanUp`, which ends every storm: a later expiry or kill would excuse what it leaves.
    pub const SHUFFLED: [Self; 10] = [
        Self::Reset,
        Self::Unavailable,
        Self::Hang,
        Self::LateUpdates,
        Self::CutOff,
        Self::LostCreation,
        Self::LostReconfigure,
        Self::LostRemoval,
        Self::LostLogin,
        Self::ExpiredLogin,
    ];

    pub async fn inject(self, env: &Environment, random: &mut Random) {
        let vcenter = &env.vcenter;
        env.log.note(format!("injecting {self:?}"));
        let (count, percent) = (2 + random.below(4), 1 + random.below(99));
        let (rule, hits) = match self {
            Self::Reset => (scattered(random).times(count).reset(), count),
            Self::Unavailable => (scattered(random).times(count).unavailable(), count),
            // A wait that hangs is not given up for most of a minute, so those are only made late.
            Self::Hang => (Rule::when(|request| request.method != WAIT).times(2).hang(), 2),
            Self::LateUpdates => (Rule::on(WAIT).times(2).delay(Duration::from_secs(2)), 1),
            Self::CutOff => {
                (scattered(random).times(count).rewrite(move |_, reply| cut(reply, percent)), count)
            }
            Self::LostCreation => (any_of(CREATIONS).times(2).lose_reply(), 2),
            Self::LostReconfigure => (Rule::on("ReconfigVM_Task").times(2).lose_reply(), 2),
            Self::LostRemoval => (any_of(REMOVALS).times(1).lose_reply(), 1),
            Self::LostLogin => (Rule::on("Login").times(1).lose_reply(), 1),
            Self::LostCleanUp => (any_of(CLEAN_UPS).times(8).reset(), 8),
            Self::ExpiredLogin => (Rule::on("Login").times(1).rewrite(|_, _| {}), 1),
        };
        let rule = vcenter.add_rule(rule);
        if matches!(self, Self::LostLogin | Self::ExpiredLogin) {
            env.orphaned.take();
            vcenter.end_sessions().await;
        }
        let met = async || {
            if self == Self::LostCleanUp {
                cause_a_view(env).await;
            }
            vcenter.rule_hits(rule)
        };
        wait_until(&format!("{self:?} to be met"), met, |met| *met >= hits).await;
        env.log.update("fault", format!("{self:?}"), |total| total + hits);
    }
}

/// To prove that there is no such VM, the controller reads them all through a view.
async fn cause_a_view(env: &Environment) {
    let request = ControllerUnpublishVolumeRequest {
        volume_id: "[red] kubevols/none.vmdk".into(),
        node_id: "42000000-0000-4000-8000-000000000001".into(),
    };
    let mut client = env.driver.read().await.client();
    _ = client.controller_unpublish_volume(request).await;
}

/// Every few requests, whatever they are.
fn scattered(random: &mut Random) -> Trigger {
    let (stride, seen) = (1 + random.below(8), AtomicUsize::new(1));
    Rule::when(move |_| seen.fetch_add(1, Ordering::Relaxed).is_multiple_of(stride))
}

fn any_of(methods: &'static [&str]) -> Trigger {
    Rule::when(|request| methods.contains(&request.method.as_str()))
}

fn cut(reply: &mut Reply, percent: usize) {
    reply.body.truncate(reply.body.floor_char_boundary(reply.body.len() * percent / 100));
}

/// What goes wrong in the other components. One at a time, beside the faults on the wire.
#[derive(Clone, Copy, Debug)]
pub enum ComponentFault {
    HiddenVm,
    DatastoreOutage,
    ApiServerRestart,
    ControllerKill,
}

impl ComponentFault {
    pub const ALL: [Self; 4] =
        [Self::HiddenVm, Self::DatastoreOutage, Self::ApiServerRestart, Self::ControllerKill];

    pub async fn inject(self, env: &Environment, random: &mut Random) {
        env.log.note(format!("injecting {self:?}"));
        match self {
            Self::HiddenVm => hide_vm(env, random).await,
            Self::DatastoreOutage => cut_off_datastore(env).await,
            Self::ApiServerRestart => restart_api_server(env).await,
            Self::ControllerKill => kill_controller(env, random).await,
        }
        env.log.record("fault", format!("{self:?}"), "is over");
    }
}

/// The account loses its role on a VM whose Node then fails.
async fn hide_vm(env: &Environment, random: &mut Random) {
    let vcenter = &env.vcenter;
    // One that the controller has never found could not be told from one that is gone.
    let reserve = async || {
        let nodes = env.cluster.read().await.nodes().await;
        let mut machines = env.machines.write().await;
        let node = random.pick(nodes)?;
        let machine = machines.get_mut(&node.name_any()).filter(|machine| !machine.is_reserved)?;
        machine.is_reserved = machine.health == Health::Ready && machine.is_bound(&node, vcenter);
        machine.is_reserved.then(|| machine.vm.clone())
    };
    let vm = wait_until("a Ready Node that is bound", reserve, Option::is_some).await.unwrap();
    env.log.note(format!("hiding {}", vm.name));
    let rules =
        [Rule::hide(&[&vm]), Rule::fail_properties(&[&vm], "NoPermission")].map(|it| vcenter.add_rule(it));
    env.cluster.read().await.set_ready(&vm.name, false).await;
    let hidden = async || env.metrics().await.value("vsphere_nodes", &[("vm", "hidden")]);
    wait_until("the controller to miss the VM", hidden, |count| *count >= Some(1.0)).await;
    rules.into_iter().for_each(|rule| vcenter.remove_rule(rule));

    let mut machines = env.machines.write().await;
    let machine = machines.get_mut(&vm.name).expect("it was reserved");
    (machine.health, machine.is_reserved) = (Health::Silent, false);
}

/// The datastore that new disks go to drops out, just when one is made but not yet handed over.
async fn cut_off_datastore(env: &Environment) {
    let vcenter = &env.vcenter;
    let last_step = vcenter.add_rule(Rule::on("SetVStorageObjectControlFlags").unavailable());
    wait_until("a creation's last step", async || vcenter.rule_hits(last_step), |hits| *hits > 0).await;
    let mut datastores = env.datastores.write().await;
    vcenter.set_accessible(&datastores[0], false).await;
    vcenter.remove_rule(last_step);
    await_answers(env, 15).await;
    vcenter.set_accessible(&datastores[0], true).await;

    datastores.reverse();
    for (datastore, gib) in datastores.iter().zip([900, 100]) {
        vcenter.set_free_bytes(datastore, gib * GIB).await;
    }
}

async fn restart_api_server(env: &Environment) {
    let node_watches = |cluster: &Cluster| {
        cluster
            .controller_calls()
            .iter()
            .filter(|call| call.verb == "watch" && call.resource == "nodes")
            .count()
    };
    let before = {
        let mut cluster = env.cluster.write().await;
        let before = node_watches(&cluster);
        cluster.restart_api_server().await;
        before
    };
    let watches = async || node_watches(&*env.cluster.read().await);
    wait_until("the controller to watch the Nodes again", watches, |now| *now > before).await;
}

/// In mid-task, and the task goes on until the next controller has been asked again.
async fn kill_controller(env: &Environment, random: &mut Random) {
    let vcenter = &env.vcenter;
    let task = random.one_of(&[TaskKind::CreateDisk, TaskKind::CreateVm, TaskKind::ReconfigureVm]);
    vcenter.hold_tasks(task).await;
    wait_until(&format!("a {task:?} task"), async || vcenter.held_tasks(task).await, |held| *held > 0).await;
    {
        let mut driver = env.driver.write().await;
        driver.process.signal(Signal::SIGKILL);
        driver.process.wait_for_exit().await;
        env.orphaned.set(vcenter.usage().await);
        *driver = Driver::start(&env.command).await.into();
    }
    await_answers(env, 3).await;
    vcenter.release_tasks(task).await;
}

async fn await_answers(env: &Environment, count: usize) {
    let (answers, before) = (async || env.log.total("CSI answer"), env.log.total("CSI answer"));
    wait_until("further CSI calls", answers, |now| *now >= before + count).await;
}
