//! What goes wrong in vSphere, and on the way to it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use testbed::csi::proto::DeleteVolumeRequest;
use testbed::*;

use super::held_tasks::HeldTasks;
use super::in_kubernetes::Lease;
use crate::soak::environment::Environment;
use crate::soak::machine::{Health, Machine};
use crate::soak::promises::Kind;
use crate::soak::random::Random;
use crate::soak::wait::{wait_for, wait_until};
use crate::soak::workload::claims;
use crate::soak::zone::{FREE_BYTES, role};

#[derive(Clone, Copy, Debug)]
pub enum VsphereFault {
    HiddenVm,
    HostDisconnect,
    LostPrivileges,
    CutOffFromVCenter,
    VCenterRestart,
    DatastoreOutage,
}

impl VsphereFault {
    /// Without `DatastoreOutage`, which waits long for a volume of its own, and so runs beside these.
    pub const IN_TURN: [Self; 5] = [
        Self::HiddenVm,
        Self::HostDisconnect,
        Self::LostPrivileges,
        Self::CutOffFromVCenter,
        Self::VCenterRestart,
    ];

    pub async fn inject(self, env: &Environment, random: &mut Random) {
        env.log.note(format!("injecting {self:?}"));
        match self {
            Self::HiddenVm => hide_vm(env, random).await,
            Self::HostDisconnect => disconnect_host(env, random).await,
            Self::LostPrivileges => withhold_privileges(env, random).await,
            Self::CutOffFromVCenter => cut_off_replica(env, random).await,
            Self::VCenterRestart => restart_vcenter(env, random).await,
            Self::DatastoreOutage => cut_off_datastore(env, random).await,
        }
        env.log.record("fault", self, "is over");
    }
}

/// The account loses its role on a VM whose Node then fails. One that the controller has never found could not be
/// told from one that is gone, so the Node is a bound one.
async fn hide_vm(env: &Environment, random: &mut Random) {
    let reserve = async || env.reserve_machine(random, |machine| machine.health.get() != Health::Off).await;
    let machine = wait_for("a running machine", reserve).await;
    let (vcenter, vm) = (&env.zones[machine.zone].vcenter, machine.vm());
    env.log.note(format!("hiding {}", vm.name));
    let rules =
        [Rule::hide(&[&vm]), Rule::fail_properties(&[&vm], "NoPermission")].map(|it| vcenter.add_rule(it));
    // A watch shows the loss only with the VM's next change.
    env.set_health(&machine, Health::Off).await;
    await_metric(env, "vsphere_nodes", &[("vm", "hidden")]).await;
    env.let_work_go_on(2).await;
    rules.into_iter().for_each(|rule| vcenter.remove_rule(rule));
    env.set_health(&machine, Health::Ready).await;
}

/// The host's Nodes fail too, as when it has lost its network.
async fn disconnect_host(env: &Environment, random: &mut Random) {
    let _no_changes = env.machine_changes.lock().await;
    let reserve =
        async || env.reserve_machine(random, |machine| !machine.volumes_in_use.borrow().is_empty()).await;
    let (zone, host) = {
        let machine = wait_for("a machine with a volume", reserve).await;
        (machine.zone, machine.host.get())
    };
    let is_on_host = |machine: &Machine| machine.zone == zone && machine.host.get() == host;
    let set_lost = async |is_lost: bool| {
        env.zones[zone].vcenter.set_host_connected(host, !is_lost).await;
        for machine in env.live_machines().iter().filter(|machine| is_on_host(machine)) {
            machine.is_host_lost.set(is_lost);
            env.post_status(machine).await;
        }
    };
    env.log.note(format!("disconnecting {host} in {}", env.zones[zone].name));
    set_lost(true).await;
    await_metric(env, "vsphere_nodes_disconnected", &[]).await;
    env.let_work_go_on(6).await;
    set_lost(false).await;
}

/// The account is left with Read-only on the VMs, and on some other kinds of object. It keeps the privilege that
/// protects a disk, without which the driver hands out unprotected disks by design.
async fn withhold_privileges(env: &Environment, random: &mut Random) {
    let mut reduced = AccountRole { vms: Vec::new(), ..role() };
    let AccountRole { root, datacenters, datastores, vm_folders, pools, clusters, .. } = &mut reduced;
    random.some_of([root, datacenters, vm_folders, pools, clusters], 50).into_iter().for_each(Vec::clear);
    datastores.retain(|privilege| privilege == "Datastore.FileManagement" || random.chance(50));
    env.log.note(format!("leaving the account {reduced:?}"));

    let refusal = Sighting::of(&env.vcenters(), "NoPermissionFault");
    for vcenter in env.vcenters() {
        vcenter.restrict_account(&reduced).await;
    }
    refusal.wait().await;
    env.let_work_go_on(3).await;
    for vcenter in env.vcenters() {
        vcenter.restrict_account(&role()).await;
    }
}

/// The replica that attaches loses one vCenter, which the others still reach.
async fn cut_off_replica(env: &Environment, random: &mut Random) {
    let (replica, zone) = (Lease::Attacher.await_holder(env, &[]).await, random.below(env.zones.len()));
    let (route, host, is_silent) =
        (&replica.to_vcenters[zone], env.zones[zone].vcenter.host(), random.chance(50));
    env.log.note(format!("cutting {replica:?} off from {}; silently: {is_silent}", env.zones[zone].name));
    if is_silent {
        route.hang();
    } else {
        route.reset().await;
    }
    // An id names no vCenter, so only both together can tell that there is no such disk.
    let delete = async || {
        let request = DeleteVolumeRequest { volume_id: "7d3c9a61-20be-4f85-a1c4-02005e10c0de".into() };
        replica
            .client()
            .delete_volume(request)
            .await
            .expect_err("a false \"deleted\", without asking a vCenter")
    };
    wait_until(&format!("{replica:?} to miss {host}"), delete, |status| status.message().contains(&host))
        .await;
    env.let_work_go_on(2).await;
    route.restore();
}

/// The hosts finish their work while vCenter is down. It comes back without sessions, and without the tasks that
/// would tell how that work ended.
async fn restart_vcenter(env: &Environment, random: &mut Random) {
    let held = HeldTasks::catch(env, random).await;
    let vcenter = &env.zones[held.zone].vcenter;
    let no_changes = env.machine_changes.lock().await;
    vcenter.down().await;
    held.release().await;
    env.let_work_go_on(2).await;
    vcenter.finish_and_forget_tasks().await;
    vcenter.end_sessions().await;
    let login = Sighting::of(&[vcenter], "LoginResponse");
    vcenter.up();
    drop((held, no_changes));
    login.wait().await;
}

/// The datastore that new disks go to drops out, just when one is made but not yet handed over.
async fn cut_off_datastore(env: &Environment, random: &mut Random) {
    let (index, has_policy) = (random.below(env.zones.len()), random.chance(50));
    let (zone, vcenter) = (&env.zones[index], &env.zones[index].vcenter);
    let last_step = vcenter.add_rule(Rule::on("SetVStorageObjectControlFlags").unavailable());
    let outage = async {
        wait_until("a creation's last step", async || vcenter.rule_hits(last_step), |hits| *hits > 0).await;
        let mut datastores = zone.datastores.write().await;
        env.log.note(format!("cutting off {}", datastores[0].name));
        let loss = Sighting::of(&[vcenter], "<accessible>false</accessible>");
        vcenter.set_accessible(&datastores[0], false).await;
        vcenter.remove_rule(last_step);
        loss.wait().await;
        env.let_work_go_on(6).await;
        vcenter.set_accessible(&datastores[0], true).await;

        datastores.reverse();
        for (datastore, bytes) in datastores.iter().zip(FREE_BYTES) {
            vcenter.set_free_bytes(datastore, bytes).await;
        }
    };
    let (volume, ()) = tokio::join!(claims::create(env, Kind::Path, index, has_policy), outage);
    claims::delete(env, &volume).await;
}

async fn await_metric(env: &Environment, name: &str, labels: &[(&str, &str)]) {
    let reporting = async || env.control_plane.reporting(name, labels).await;
    wait_until(&format!("a replica to report {name}{labels:?}"), reporting, |it| !it.is_empty()).await;
}

/// Looks out for a text in the replies that the product gets.
struct Sighting<'a> {
    text: &'static str,
    is_seen: Arc<AtomicBool>,
    rules: Vec<(&'a VCenter, RuleId)>,
}

impl<'a> Sighting<'a> {
    fn of(vcenters: &[&'a VCenter], text: &'static str) -> Self {
        let is_seen = Arc::<AtomicBool>::default();
        let watch = |vcenter: &&'a VCenter| {
            let is_seen = is_seen.clone();
            let note = move |_: &Request, reply: &mut Reply| {
                is_seen.fetch_or(reply.body.contains(text), Ordering::Relaxed);
            };
            (*vcenter, vcenter.add_rule(Rule::always().rewrite(note)))
        };
        Self { text, rules: vcenters.iter().map(watch).collect(), is_seen }
    }

    async fn wait(self) {
        let what = format!("a reply with {}", self.text);
        wait_until(&what, async || self.is_seen.load(Ordering::Relaxed), |is_seen| *is_seen).await;
        self.rules.into_iter().for_each(|(vcenter, rule)| vcenter.remove_rule(rule));
    }
}
