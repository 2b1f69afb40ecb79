//! etcd is restored from a backup, so Kubernetes forgets what has happened since, and vSphere does not.
//!
//! Between the backup and the restore, each workload takes one step and the machines change. So it is known exactly
//! what each volume has lost, and nothing else is excused.

use futures::future::join_all;
use testbed::csi::proto::{DeleteSnapshotRequest, DeleteVolumeRequest};

use super::in_kubernetes::await_node_lease_renewal;
use crate::soak::environment::Environment;
use crate::soak::invariants::{check, check_at_rest};
use crate::soak::kubernetes::{CSI_NODES, PVS};
use crate::soak::machine::Health;
use crate::soak::machines::{self, Change, wrong_nodes};
use crate::soak::promises::{Kind, Volume};
use crate::soak::random::Random;
use crate::soak::wait::{wait_for, wait_until};
use crate::soak::workload::{Step, Workload, attachments, claims};

/// Every restore undoes these two, and as many of the others as there are further workloads.
const GRAVEST: [Step; 2] = [Step::Create, Step::Delete];
const OTHERS: [Step; 7] = [
    Step::Attach,
    Step::Detach,
    Step::Grow,
    Step::Snapshot,
    Step::DeleteSnapshot,
    Step::Move,
    Step::StorageVmotion,
];

pub async fn inject(env: &Environment, workloads: &mut [Workload<'_>], random: &mut Random) {
    env.log.note("injecting EtcdRestore".into());
    let steps = choose_steps(workloads, random);
    join_all(workloads.iter_mut().zip(&steps).map(|(workload, step)| workload.prepare_for(*step))).await;
    // A Node that came back uninitialised and without its VM would rightly stay for ever.
    wait_until("the Nodes to match their VMs", async || wrong_nodes(env).await, Vec::is_empty).await;
    let backup = env.kubernetes.cluster.read().await.back_up_etcd().await;
    let (backed_up, old_machines) =
        (Vec::from_iter(workloads.iter().map(|it| it.volume.clone())), env.live_machines());
    env.log.note(format!("etcd is backed up, before {steps:?}"));

    join_all(workloads.iter_mut().zip(&steps).map(|(workload, step)| workload.take(*step))).await;
    for change in random.shuffled(Change::ALL) {
        change.apply(env, random).await;
    }
    wait_until("the Nodes to match their VMs", async || wrong_nodes(env).await, Vec::is_empty).await;

    // The restore itself takes the Nodes that have joined since, until their kubelets register them again.
    let is_new = |name: &String| old_machines.iter().all(|old| old.name != *name);
    let joined = Vec::from_iter(env.machines.borrow_mut().extract_if(.., |name, _| is_new(name)));
    // Kubernetes' manual asks for its components to be restarted. The product has to cope as it is.
    env.control_plane.stop_kubernetes();
    env.kubernetes.cluster.write().await.restore_etcd(backup).await;
    env.control_plane.start_kubernetes();
    env.log.note("etcd is restored".into());
    for (name, machine) in joined {
        machines::register(env, &machine).await;
        env.machines.borrow_mut().insert(name, machine);
    }
    for machine in old_machines {
        if env.machine(&machine.name).is_none() {
            machine.health.set(Health::Silent);
            env.kubernetes.delete(CSI_NODES, &machine.name).await;
        }
        env.post_status(&machine).await;
    }
    await_node_lease_renewal(env).await;

    let losses = workloads.iter_mut().zip(steps).zip(backed_up);
    join_all(losses.map(|((workload, step), then)| Box::pin(recover(env, workload, step, then)))).await;
    env.log.update("fault", "EtcdRestore", |total| total + 1);
}

fn choose_steps(workloads: &[Workload<'_>], random: &mut Random) -> Vec<Step> {
    let places = random.shuffled(0..workloads.len());
    let choose = |(place, workload): (usize, &Workload)| {
        let possible = Step::all_for(workload.kind).into_iter().filter(|step| OTHERS.contains(step));
        GRAVEST.get(place).copied().or(random.pick(possible)).unwrap()
    };
    places.into_iter().zip(workloads).map(choose).collect()
}

/// Checks what the loss of `step` must have led to, and then does what an administrator would. `then` is the volume
/// as the backup has it.
async fn recover(env: &Environment, workload: &mut Workload<'_>, step: Step, then: Option<Volume>) {
    let Workload { volume: now, random, .. } = workload;
    match (step, then, now.as_mut()) {
        // The disk has no PV any more. The driver must leave it alone, and show it as an orphan.
        (Step::Create, None, Some(orphan)) => {
            assert!(env.kubernetes.get(PVS, &orphan.pv).await.is_null(), "the restore has kept {orphan:?}");
            let listing = env.run_command("volume list --orphans", || false).await.unwrap();
            assert!(listing.contains(&orphan.handle), "{orphan:?} is not among the orphans:\n{listing}");
            check_at_rest(env, orphan).await;
            env.withdraw_promise(orphan);
            let request = DeleteVolumeRequest { volume_id: orphan.handle.clone() };
            let delete = async || env.control_plane.replicas[0].client().delete_volume(request.clone()).await;
            wait_until("an orphan's deletion", delete, Result::is_ok).await.unwrap();
            check(env.storage().await.lacks(orphan));
            *now = None;
        }
        // The PV is back, and its disk is rightly gone. No pod may be given it, and it must be possible to delete it.
        (Step::Delete, Some(deleted), None) => {
            let machine =
                wait_for("a Node", async || attachments::reserve_for(env, random, &deleted).await).await;
            attachments::attach_in_vain(env, &deleted, &machine, "NotFound").await;
            claims::delete(env, &deleted).await;
        }
        // The disk is on a VM without a VolumeAttachment. Its next pod must get it, on whichever Node.
        (Step::Attach, _, Some(volume)) => {
            let forgotten = volume.attachment.take().expect("no machine was destroyed during the step");
            env.promise(volume);
            attachments::set_in_use(env, volume, &forgotten.node, false).await;
            attachments::attach(env, random, volume).await;
        }
        // The VolumeAttachment is back without its disk. ListVolumes must make the attacher put that back.
        (Step::Detach, Some(Volume { attachment: Some(attachment), .. }), Some(volume)) => {
            let node = &attachment.node;
            attachments::set_in_use(env, volume, node, true).await;
            if volume.kind() != Kind::Share && env.machine(node).is_some() {
                let holders = async || env.storage().await.holders(volume).to_vec();
                wait_until(&format!("{volume:?} to return to {node}"), holders, |it| it.contains(node)).await;
            }
            volume.attachment = Some(attachment);
        }
        // The disk is larger than its PV says.
        (Step::Grow, _, Some(volume)) => claims::grow(env, volume).await,
        // The snapshot has no VolumeSnapshot any more, and stays until someone removes it.
        (Step::Snapshot, _, Some(volume)) => {
            check_at_rest(env, volume).await;
            let request = DeleteSnapshotRequest { snapshot_id: volume.snapshot.take().unwrap().handle };
            env.promise(volume);
            let delete =
                async || env.control_plane.replicas[0].client().delete_snapshot(request.clone()).await;
            wait_until("an orphaned snapshot's deletion", delete, Result::is_ok).await.unwrap();
        }
        // The VolumeSnapshot is back, and its snapshot is rightly gone.
        (Step::DeleteSnapshot, Some(Volume { snapshot: Some(snapshot), .. }), _) => {
            claims::delete_snapshot(env, &snapshot).await;
        }
        // A path volume's PV has lost the note of its new path, and the disk must be found all the same.
        (Step::Move | Step::StorageVmotion, _, Some(volume)) => {
            if volume.attachment.is_some() {
                attachments::detach(env, volume).await;
            }
            attachments::attach(env, random, volume).await;
        }
        unknown => panic!("the run has no model of losing {unknown:?}"),
    }
    if let Some(volume) = now {
        check_at_rest(env, volume).await;
    }
    env.log.record("etcd has lost", step, format!("of a {:?} volume, which has recovered", workload.kind));
}
