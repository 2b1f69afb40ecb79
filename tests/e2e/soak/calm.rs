//! What must come about once the faults have stopped: nothing is stuck, and nothing is leaked.

use std::collections::{BTreeMap, BTreeSet};

use testbed::csi::proto::ListVolumesRequest;
use testbed::*;

use super::control_plane::Replica;
use super::environment::Environment;
use super::invariants::{check_at_rest, messages};
use super::kubernetes::{ATTACHMENTS, CLAIMS, PVS, SNAPSHOT_CONTENTS, SNAPSHOTS, text};
use super::machines::wrong_nodes;
use super::promises::{Kind, Verdict, Volume};
use super::wait::wait_until;

/// One for the watch of VMs, two for those of tasks, and those that a login may leave before it is replaced.
const MOST_VIEWS: usize = 3 + 3;
const CNS_RECORDS: [&str; 2] = [
    "/apis/cns.vmware.com/v1alpha1/cnsvolumeinfoes",
    "/apis/cns.vmware.com/v1alpha1/cnsvspherevolumemigrations",
];

pub async fn settle(env: &Environment) {
    env.vcenters().into_iter().for_each(VCenter::clear_rules);
    let volumes = &Vec::from_iter(env.promises().into_iter().map(|(_, volume)| volume));
    wait_until("the Nodes to match their VMs", async || wrong_nodes(env).await, Vec::is_empty).await;
    await_objects(env, volumes).await;
    for replica in &env.control_plane.replicas {
        await_listing(env, replica, volumes).await;
        await_idle(replica).await;
        await_tidy_logins(env, replica).await;
    }
    for volume in volumes {
        check_at_rest(env, volume).await;
    }
    wait_until("every leak to be cleared", async || has_no_leak(env, volumes).await, Verdict::is_ok)
        .await
        .unwrap();

    // vCenter lets old tasks and the sessions of dead clients expire. vcsim would grow slower with each.
    for vcenter in env.vcenters() {
        vcenter.finish_and_forget_tasks().await;
        vcenter.end_sessions().await;
    }
}

/// Kubernetes has the objects of these volumes and no others, and none of them waits to be deleted.
async fn await_objects(env: &Environment, volumes: &[Volume]) {
    let attachments = volumes.iter().filter(|volume| volume.attachment.is_some()).count();
    let snapshots = volumes.iter().filter(|volume| volume.snapshot.is_some()).count();
    for (collection, count) in [
        (CLAIMS, volumes.len()),
        (PVS, volumes.len()),
        (ATTACHMENTS, attachments),
        (SNAPSHOTS, snapshots),
        (SNAPSHOT_CONTENTS, snapshots),
    ] {
        let list = async || env.kubernetes.list(collection).await;
        wait_until(&format!("{count} objects in {collection}"), list, |objects| {
            objects.len() == count && objects.iter().all(|it| it["metadata"]["deletionTimestamp"].is_null())
        })
        .await;
    }
}

/// The attacher repeats whatever this list lacks.
async fn await_listing(env: &Environment, replica: &Replica, volumes: &[Volume]) {
    let expected = BTreeMap::from_iter(volumes.iter().map(|volume| {
        let home = volume.attachment.as_ref().and_then(|attachment| env.machine(&attachment.node));
        (volume.handle.clone(), Vec::from_iter(home.map(|machine| machine.vm().uuid)))
    }));
    let list = async || {
        let entries =
            replica.client().list_volumes(ListVolumesRequest::default()).await?.into_inner().entries;
        let pairs = entries
            .into_iter()
            .map(|it| (it.volume.unwrap().volume_id, it.status.unwrap().published_node_ids));
        Ok::<_, tonic::Status>(BTreeMap::from_iter(pairs))
    };
    // A share is listed by its VolumeAttachments, so nothing says whether a Node that is gone still has it.
    let is_on_lost_node =
        |volume: &Volume| volume.attachment.iter().any(|it| env.machine(&it.node).is_none());
    let is_expected = |listed: &BTreeMap<String, Vec<String>>| {
        let is_right = |volume: &Volume| match volume.kind() == Kind::Share && is_on_lost_node(volume) {
            true => listed.contains_key(&volume.handle),
            false => listed.get(&volume.handle) == expected.get(&volume.handle),
        };
        // A replica remembers its listing of vCenter for an hour, so it may still name what another has deleted.
        volumes.iter().all(is_right)
            && listed.iter().all(|(it, ids)| ids.is_empty() || expected.contains_key(it))
    };
    let what = format!("ListVolumes on {replica:?} to give {expected:#?}");
    wait_until(&what, list, |listed| listed.as_ref().is_ok_and(is_expected)).await.unwrap();
}

async fn await_idle(replica: &Replica) {
    let work = async || {
        let metrics = replica.metrics().await?;
        Some((messages(&metrics), metrics.value("vsphere_volume_operations_running", &[]).unwrap_or(0.0)))
    };
    let what = format!("{replica:?} to have no message and no operation");
    wait_until(&what, work, |work| *work == Some((0, 0.0))).await;
}

async fn await_tidy_logins(env: &Environment, replica: &Replica) {
    for (vcenter, route) in env.vcenters().into_iter().zip(&replica.to_vcenters) {
        let usage =
            async || Some((allowance(&replica.metrics().await?, vcenter), vcenter.usage_of(route).await));
        let is_tidy = |(most, usage): (Usage, Usage)| {
            usage.soap_sessions <= most.soap_sessions
                && usage.rest_sessions <= most.rest_sessions
                && usage.views <= most.views
        };
        let what = format!("the logins and views of {replica:?} to keep within the first of these");
        wait_until(&what, usage, |seen| seen.is_some_and(is_tidy)).await;
        let sessions = vcenter.usage_of(route).await.soap_sessions;
        env.log.update("peak", "sessions in calm", |peak| peak.max(sessions));
    }
}

/// Beside its own, a replica may leave a login whose reply it never got, since it cannot name that one.
fn allowance(metrics: &Metrics, vcenter: &VCenter) -> Usage {
    let unanswered = |method| {
        let count = |outcome| {
            let labels = [("vcenter", &*vcenter.host()), ("method", method), ("outcome", outcome)];
            metrics.value("vsphere_vcenter_requests_total", &labels)
        };
        ["network_error", "timeout", "bad_reply"].into_iter().filter_map(count).sum::<f64>() as usize
    };
    Usage {
        soap_sessions: 1 + unanswered("Login"),
        rest_sessions: 1 + unanswered("RestLogin"),
        views: MOST_VIEWS,
    }
}

async fn has_no_leak(env: &Environment, volumes: &[Volume]) -> Verdict {
    let mut files = Vec::new();
    for vcenter in env.vcenters() {
        // CNS does this by itself from time to time, and so learns of moves and of disks deleted below it.
        vcenter.sync_cns().await;
        files.extend(vcenter.disk_files().await);
        for carrier in vcenter.vms_named("vsphere-k8s").await {
            if !vcenter.disks(&carrier).await.is_empty() {
                return Err(format!("the carrier {} has kept a disk", carrier.name));
            }
        }
    }
    let storage = env.storage().await;
    storage.has_only(volumes, &files)?;

    let mut ids = BTreeSet::new();
    for collection in CNS_RECORDS {
        for record in env.kubernetes.list(collection).await {
            let spec = &record["spec"];
            ids.insert(text(spec.get("volumeID").unwrap_or(&spec["volumeid"])));
        }
    }
    let stray = ids.iter().find(|id| !storage.is_among(volumes, id));
    stray.map_or(Ok(()), |id| Err(format!("a record of the volume {id} is leaked")))
}
