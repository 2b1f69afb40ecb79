//! What goes wrong with the replicas and the API server.

use std::time::Duration;

use super::held_tasks::HeldTasks;
use crate::soak::control_plane::Replica;
use crate::soak::environment::Environment;
use crate::soak::kubernetes::LEASES;
use crate::soak::random::Random;
use crate::soak::wait::{wait_at_most, wait_for, wait_until};
use crate::support::DRIVER;

#[derive(Clone, Copy, Debug)]
pub enum KubernetesFault {
    Kill,
    PausedLeader,
    CutOffFromApiServer,
    ApiServerRestart,
}

impl KubernetesFault {
    pub const ALL: [Self; 4] =
        [Self::Kill, Self::PausedLeader, Self::CutOffFromApiServer, Self::ApiServerRestart];

    pub async fn inject(self, env: &Environment, random: &mut Random) {
        env.log.note(format!("injecting {self:?}"));
        match self {
            Self::Kill => kill(env, random).await,
            Self::PausedLeader => pause_leaders(env).await,
            Self::CutOffFromApiServer => cut_off_leader(env, random).await,
            Self::ApiServerRestart => restart_api_server(env).await,
        }
        env.log.record("fault", self, "is over");
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Lease {
    Nodes,
    Attacher,
}

impl Lease {
    /// A replica that holds it, or believes so, and is none of `others`.
    pub async fn await_holder<'a>(self, env: &'a Environment, others: &[&Replica]) -> &'a Replica {
        let find = async || {
            let holders = match self {
                Self::Nodes => node_leaders(env).await,
                Self::Attacher => {
                    let name = format!("external-attacher-leader-{}", DRIVER.replace('.', "-"));
                    let holder = &env.kubernetes.get(LEASES, &name).await["spec"]["holderIdentity"];
                    env.control_plane.replicas.iter().filter(|replica| holder == replica.name).collect()
                }
            };
            holders.into_iter().find(|holder| others.iter().all(|other| other.name != holder.name))
        };
        wait_for(&format!("a replica but {others:?} to hold the Lease of {self:?}"), find).await
    }
}

async fn node_leaders(env: &Environment) -> Vec<&Replica> {
    env.control_plane.reporting("leader_election_master_status", &[]).await
}

async fn busy_replicas(env: &Environment) -> Vec<&Replica> {
    env.control_plane.reporting("vsphere_volume_operations_running", &[]).await
}

/// Each controller that is at work dies in mid-task, and the task goes on while the sidecars ask again.
async fn kill(env: &Environment, random: &mut Random) {
    let held = HeldTasks::catch(env, random).await;
    let busy = wait_until("a replica at work", async || busy_replicas(env).await, |it| !it.is_empty()).await;
    env.log.note(format!("killing {busy:?}"));
    busy.into_iter().for_each(Replica::kill_controller);
    wait_at_most(Duration::from_secs(15), async || !busy_replicas(env).await.is_empty()).await;
    env.let_work_go_on(1).await;
    held.release().await;
}

/// The leaders of the Nodes and of the attachments wake when others have taken over, and go on where they were.
async fn pause_leaders(env: &Environment) {
    let leaders = [Lease::Nodes.await_holder(env, &[]).await, Lease::Attacher.await_holder(env, &[]).await];
    let is_busy = async || busy_replicas(env).await.iter().any(|busy| busy.name == leaders[1].name);
    wait_at_most(Duration::from_secs(4), is_busy).await;
    env.log.note(format!("pausing {leaders:?}"));
    leaders.iter().for_each(|leader| leader.set_paused(true));
    for lease in [Lease::Nodes, Lease::Attacher] {
        lease.await_holder(env, &leaders).await;
    }
    env.let_work_go_on(3).await;
    env.log.note(format!("waking {leaders:?}"));
    leaders.iter().for_each(|leader| leader.set_paused(false));
    wait_until("one leader", async || node_leaders(env).await, |leaders| leaders.len() == 1).await;
}

/// It still reaches both vCenters. What it sends into a partition arrives afterwards.
async fn cut_off_leader(env: &Environment, random: &mut Random) {
    let (lease, is_silent) = (random.one_of(&[Lease::Nodes, Lease::Attacher]), random.chance(50));
    let leader = lease.await_holder(env, &[]).await;
    env.log.note(format!("cutting {leader:?} off from the API server; silently: {is_silent}"));
    if is_silent {
        leader.to_api_server.hang();
    } else {
        leader.to_api_server.reset().await;
    }
    lease.await_holder(env, &[leader]).await;
    env.let_work_go_on(2).await;
    leader.to_api_server.restore();
}

async fn restart_api_server(env: &Environment) {
    env.kubernetes.cluster.write().await.restart_api_server().await;
    await_node_lease_renewal(env).await;
}

/// Shows that a replica has found its way to the new API server.
pub async fn await_node_lease_renewal(env: &Environment) {
    let renewal =
        async || env.kubernetes.get(LEASES, "cloud-controller-manager").await["spec"]["renewTime"].clone();
    let before = renewal().await;
    wait_until("the Lease to be renewed", renewal, |now| *now != before).await;
}
