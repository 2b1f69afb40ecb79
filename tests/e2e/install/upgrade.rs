//! A rolling upgrade from the previous release, and a rollback to it.

use std::collections::BTreeMap;
use std::path::Path;
use std::pin::pin;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use testbed::*;

use super::binaries::previous_release;
use super::replica::{Replica, TestVolume};
use crate::support::*;

const POLICY: &str = "gold";

fn this_release() -> &'static Path {
    Path::new(BINARY)
}

async fn two_nodes() -> VolumeBed {
    let storage = VolumeBed::builder().datastore("blue").datastore("red").policy(POLICY, &["red"]);
    storage.nodes([storage_worker(1), storage_worker(2)]).start().await
}

async fn cluster_id(bed: &VolumeBed) -> BTreeMap<String, String> {
    let config_maps = Api::<ConfigMap>::namespaced(bed.cluster.client(), "kube-system");
    config_maps.get("ingress-uid").await.unwrap().data.unwrap()
}

/// Makes a plain volume and one with a policy, and attaches them to the first Node.
async fn attached_volumes(bed: &VolumeBed, replica: &Replica<'_>, prefix: &str) -> Vec<TestVolume> {
    let mut volumes = Vec::new();
    for policy in [None, Some(POLICY)] {
        let mut volume = replica.provision(&format!("{prefix}-{}", policy.unwrap_or("plain")), policy).await;
        replica.attach(&mut volume, &bed.vms[0]).await;
        volumes.push(volume);
    }
    volumes
}

/// `other` is given volumes that `maker` has made and attached, and takes them to the second Node.
async fn hand_over_volumes(
    bed: &VolumeBed,
    maker: &Replica<'_>,
    other: &Replica<'_>,
    prefix: &str,
) -> Vec<TestVolume> {
    let mut volumes = attached_volumes(bed, maker, prefix).await;
    for volume in &mut volumes {
        other.repeat_calls(volume).await;
        other.assert_guards(volume, &bed.vms[1]).await;
        other.detach(volume).await;
        other.grow(volume).await;
        other.attach(volume, &bed.vms[1]).await;
        maker.assert_guards(volume, &bed.vms[0]).await;
    }
    volumes
}

/// Replaces the leader's release with `to`, and adds the volumes that are made while both run.
async fn roll<'a>(
    bed: &'a VolumeBed,
    leader: Replica<'a>,
    (from, to): (&Path, &Path),
    volumes: &mut Vec<TestVolume>,
) -> Replica<'a> {
    let successor = Replica::start_standby(bed, to).await;
    leader.initialise_node(3).await;
    volumes.extend(hand_over_volumes(bed, &leader, &successor, "by-leader").await);
    volumes.extend(hand_over_volumes(bed, &successor, &leader, "by-standby").await);
    leader.wait_until_it_lists(volumes).await;
    successor.wait_until_it_lists(volumes).await;

    // A pod that has not been replaced yet must honour the Lease of the new leader.
    leader.stop().await;
    successor.driver.process.wait_for_log("became the leader").await;
    let last_pod = Replica::start_standby(bed, from).await;
    successor.initialise_node(4).await;
    last_pod.stop().await;
    successor
}

/// The one remaining release takes every volume through the rest of its life, and leaves nothing behind.
async fn finish(bed: &VolumeBed, replica: &Replica<'_>, volumes: Vec<TestVolume>) {
    replica.wait_until_it_lists(&volumes).await;
    for mut volume in volumes {
        replica.detach(&mut volume).await;
        replica.grow(&volume).await;
        replica.attach(&mut volume, &bed.vms[1]).await;
        replica.detach(&mut volume).await;
        replica.delete(volume).await;
    }
    replica.wait_until_it_lists(&[]).await;
    assert_eq!(bed.vcenter.fcds().await, []);
    let files = bed.vcenter.disk_files().await;
    assert!(files.iter().all(|file| !file.path.contains("kubevols/")), "{files:#?}");
    assert_eq!(bed.cluster.nodes().await.len(), 4);
    assert!(bed.cluster.controller_calls().iter().all(|it| !(it.is_node_write() && it.verb == "delete")));
}

#[tokio::test]
#[ignore = "needs the previous release; `make upgrade-test` runs it"]
async fn an_upgrade_keeps_the_nodes_the_volumes_and_the_cluster_id() {
    let (bed, previous_release) = (&two_nodes().await, &previous_release());
    let previous = Replica::start_leader(bed, previous_release).await;
    let mut volumes = attached_volumes(bed, &previous, "old").await;
    volumes.push(TestVolume::unprotected(bed, "static").await);
    previous.attach(volumes.last_mut().unwrap(), &bed.vms[0]).await;
    let id = cluster_id(bed).await;

    let current = roll(bed, previous, (previous_release, this_release()), &mut volumes).await;

    // Only this release grows attached disks here. Version 0.1.0 leaves `capacityInBytes` out of that request,
    // so the simulator refuses it, whichever release has made the disk.
    for volume in &volumes {
        current.grow(volume).await;
    }
    let new = attached_volumes(bed, &current, "new").await;
    let prefix = format!("kubevols/{}-dynamic-", id["provider-uid"]);
    assert!([&volumes[0], &new[0]].iter().all(|volume| volume.handle().contains(&prefix)), "{prefix}");
    volumes.extend(new);
    finish(bed, &current, volumes).await;
    assert_eq!(cluster_id(bed).await, id);
}

#[tokio::test]
#[ignore = "needs the previous release; `make upgrade-test` runs it"]
async fn after_a_rollback_the_previous_release_serves_this_ones_path_volumes() {
    let (bed, previous_release) = (&two_nodes().await, &previous_release());
    let current = Replica::start_leader(bed, this_release()).await;
    let mut volumes = attached_volumes(bed, &current, "new").await;
    let id = cluster_id(bed).await;

    let mut protected = TestVolume::unprotected(bed, "static").await;
    current.attach(&mut protected, &bed.vms[0]).await;
    assert!(bed.is_protected(&protected.path).await);

    let mut moved = current.provision("moved", None).await;
    current.attach(&mut moved, &bed.vms[0]).await;
    moved.path = bed.vcenter.storage_vmotion(&bed.vms[0], &moved.path, "[red] wrk-1/wrk-1_1.vmdk").await;
    let note = async || bed.cluster.pv_annotation("moved", "vsphere-provider/moved-to").await;
    eventually("the note of the move", note, Option::is_some).await;
    volumes.extend([protected, moved]);

    let previous = roll(bed, current, (this_release(), previous_release), &mut volumes).await;

    finish(bed, &previous, volumes).await;
    assert_eq!(cluster_id(bed).await, id);
}

/// A release that does not know the other's locks sends its own task, and then only vSphere keeps the two apart.
#[tokio::test]
#[ignore = "needs the previous release; `make upgrade-test` runs it"]
async fn when_both_releases_attach_a_volume_at_once_one_node_gets_it() {
    let bed = &two_nodes().await;
    let VolumeBed { cluster, vcenter, vms, .. } = bed;
    let previous = Replica::start_leader(bed, &previous_release()).await;
    let current = Replica::start_standby(bed, this_release()).await;

    for (name, first, second) in [("one", &current, &previous), ("two", &previous, &current)] {
        let volume = first.provision(name, None).await;
        for vm in vms {
            cluster.create_attachment(TestAttachment::new(DRIVER, name, &vm.name).pending()).await;
        }
        vcenter.hold_tasks(TaskKind::ReconfigureVm).await;
        let meanwhile = async {
            vcenter.wait_for_held_tasks(TaskKind::ReconfigureVm, 1).await;
            let mut call = pin!(second.publish(&volume, &vms[1]));
            let early_answer = tokio::select! {
                answer = &mut call => Some(answer),
                () = vcenter.wait_for_held_tasks(TaskKind::ReconfigureVm, 2) => None,
            };
            eprintln!("{name}: the second call's answer before any task has ended: {early_answer:?}");
            vcenter.release_tasks(TaskKind::ReconfigureVm).await;
            match early_answer {
                Some(answer) => answer,
                None => call.await,
            }
        };
        let winner = match tokio::join!(first.publish(&volume, &vms[0]), meanwhile) {
            (Ok(_), Err(_)) => &vms[0],
            (Err(_), Ok(_)) => &vms[1],
            answers => panic!("exactly one attach should succeed: {answers:?}"),
        };
        volume.assert_is_on(bed, Some(winner)).await;
    }
}
