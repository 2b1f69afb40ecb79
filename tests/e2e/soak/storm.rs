//! One storm: the faults that it has, and the order in which they come.

use std::cell::Cell;
use std::collections::BTreeSet;

use futures::future::join_all;

use super::environment::Environment;
use super::faults::{KubernetesFault, LostReplies, VsphereFault, WireFault, etcd_restore};
use super::machines::{self, Change};
use super::random::Random;
use super::wait::wait_until;
use super::workload::Workload;

/// The faults of one list come one at a time, and the lists run side by side.
pub struct Storm {
    on_the_wire: Vec<WireFault>,
    in_kubernetes: Vec<KubernetesFault>,
    in_vsphere: Vec<VsphereFault>,
    in_storage: Vec<VsphereFault>,
    /// Little work meets a fault in vSphere while the sidecars have no leader, so these two lists may take turns.
    has_vsphere_first: bool,
    /// Failovers hold most steps up, so the faults on the wire may go on until every step has been taken among them.
    repeats_on_the_wire: bool,
    restores_etcd: bool,
}

impl Storm {
    pub fn with_every_fault() -> Self {
        Self {
            on_the_wire: WireFault::IN_TURN.into(),
            in_kubernetes: KubernetesFault::ALL.into(),
            in_vsphere: VsphereFault::IN_TURN.into(),
            in_storage: vec![VsphereFault::DatastoreOutage],
            has_vsphere_first: false,
            repeats_on_the_wire: false,
            restores_etcd: true,
        }
    }

    /// Some faults wipe out the traces of others, so later storms each go without a few.
    pub fn with_some_faults(random: &mut Random) -> Self {
        let all = Self::with_every_fault();
        Self {
            on_the_wire: random.some_of(all.on_the_wire, 70),
            in_kubernetes: random.some_of(all.in_kubernetes, 70),
            in_vsphere: random.some_of(all.in_vsphere, 70),
            in_storage: random.some_of(all.in_storage, 70),
            has_vsphere_first: random.chance(50),
            repeats_on_the_wire: random.chance(70),
            restores_etcd: random.chance(50),
        }
    }

    /// Lasts until each fault has been met, and each kind of volume and the machines have had each kind of step.
    pub async fn run(self, env: &Environment, workloads: &mut [Workload<'_>], mut random: Random) {
        let is_on = &Cell::new(true);
        env.log.make_due("machine", &Change::ALL);
        workloads.iter().for_each(Workload::make_every_step_due);
        let lost_replies = LostReplies::begin(env, &mut random);
        let [mut wire, mut kubernetes, mut vsphere, mut storage, churn] = [(); 5].map(|()| random.split());
        let in_kubernetes = in_turn(env, &self.in_kubernetes, &mut kubernetes, KubernetesFault::inject);
        let in_vsphere = in_turn(env, &self.in_vsphere, &mut vsphere, VsphereFault::inject);
        let in_both = async {
            if self.has_vsphere_first {
                in_vsphere.await;
                in_kubernetes.await;
            } else {
                tokio::join!(in_kubernetes, in_vsphere);
            }
        };
        let goes_on = || self.repeats_on_the_wire && !env.log.due().is_empty();
        let on_the_wire = async {
            in_turn(env, &self.on_the_wire, &mut wire, WireFault::inject).await;
            while let Some(fault) = wire.pick(&self.on_the_wire).filter(|_| goes_on()) {
                in_turn(env, &[*fault], &mut wire, WireFault::inject).await;
            }
        };
        let elsewhere = async {
            tokio::join!(in_both, in_turn(env, &self.in_storage, &mut storage, VsphereFault::inject));
            await_due_steps(env).await;
        };
        let faults = async {
            tokio::join!(on_the_wire, elsewhere);
            lost_replies.end(env).await;
            is_on.set(false);
        };
        let volumes = join_all(workloads.iter_mut().map(|workload| workload.churn(is_on)));
        tokio::join!(Box::pin(faults), volumes, machines::churn(env, churn, is_on));
        if self.restores_etcd {
            Box::pin(etcd_restore::inject(env, workloads, &mut random)).await;
        }
        WireFault::LostCleanUp.inject(env, &mut random).await;
    }
}

async fn in_turn<F: Copy>(
    env: &Environment,
    faults: &[F],
    random: &mut Random,
    inject: impl AsyncFn(F, &Environment, &mut Random),
) {
    for fault in random.shuffled(faults) {
        env.let_work_go_on(4).await;
        Box::pin(inject(*fault, env, random)).await;
    }
}

/// The time limit holds for each step, so that a slow machine does not count as stuck.
async fn await_due_steps(env: &Environment) {
    let mut due = env.log.due();
    while !due.is_empty() {
        let is_fewer = |now: &BTreeSet<_>| now.len() < due.len();
        due = wait_until("one of these steps", async || env.log.due(), is_fewer).await;
    }
}
