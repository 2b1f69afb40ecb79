//! What a user does with claims and snapshots. Each function waits for Kubernetes to say that it is done, and
//! holds that against vCenter.

use serde_json::{Value, json};
use testbed::*;

use crate::soak::chart::{SNAPSHOT_CLASS, class_name};
use crate::soak::environment::Environment;
use crate::soak::invariants::{check, check_at_rest};
use crate::soak::kubernetes::{CLAIMS, PVS, SNAPSHOT_CONTENTS, SNAPSHOTS, text};
use crate::soak::promises::{Kind, Snapshot, Volume};

/// Sizes stay below 1 GiB, so Kubernetes writes each of them in MiB.
const FIRST_MIB: u64 = 100;

pub async fn create(env: &Environment, kind: Kind, zone: usize, has_policy: bool) -> Volume {
    let class = class_name(kind, env.zones[zone].name, has_policy);
    let content = (kind != Kind::Share).then(String::new);
    let wanted = Volume { class, zone, mib: FIRST_MIB, content, ..Volume::default() };
    let volume = provision(env, wanted, kind == Kind::Share, Value::Null).await;
    assert_eq!(volume.kind(), kind, "{volume:?}");
    volume
}

pub async fn clone(env: &Environment, original: &Volume) -> Volume {
    let source = json!({"kind": "PersistentVolumeClaim", "name": original.claim});
    provision(env, original.clone(), false, source).await
}

pub async fn restore(env: &Environment, original: &Volume) -> Volume {
    let Snapshot { name, content, .. } = original.snapshot.clone().expect("it has a snapshot");
    let source = json!({"apiGroup": "snapshot.storage.k8s.io", "kind": "VolumeSnapshot", "name": name});
    provision(env, Volume { content, ..original.clone() }, false, source).await
}

/// The new volume must have the class, the size and the content of `wanted`.
async fn provision(env: &Environment, wanted: Volume, is_shared: bool, source: Value) -> Volume {
    let (kubernetes, claim) = (&env.kubernetes, format!("data-{}", env.serial()));
    let spec = json!({
        "storageClassName": wanted.class,
        "accessModes": [if is_shared { "ReadWriteMany" } else { "ReadWriteOnce" }],
        "resources": {"requests": size(&wanted)},
        "dataSource": source,
    });
    kubernetes.create(CLAIMS, json!({"metadata": {"name": claim}, "spec": spec})).await;
    let bound = kubernetes.wait_for(CLAIMS, &claim, |claim| claim["status"]["phase"] == "Bound").await;
    let pv = text(&bound["spec"]["volumeName"]);
    let handle = text(&kubernetes.get(PVS, &pv).await["spec"]["csi"]["volumeHandle"]);

    let mut uuid = String::new();
    if !is_shared {
        let mut disks = env.zones[wanted.zone].vcenter.fcds().await.into_iter();
        let disk = disks.find(|disk| disk.path == handle || disk.id == handle);
        uuid = disk
            .unwrap_or_else(|| panic!("a false \"created\": {claim}'s zone has no protected {handle}"))
            .uuid;
    }
    let mut volume = Volume { claim, pv, handle, uuid, snapshot: None, attachment: None, ..wanted };
    check_at_rest(env, &volume).await;
    write(env, &mut volume).await;
    volume
}

/// Stands for a pod's writes, so that a copy of the wrong disk or the wrong moment shows.
async fn write(env: &Environment, volume: &mut Volume) {
    if volume.content.take().is_some() {
        env.promise(volume);
        let (zone, marker) = (&env.zones[volume.zone], format!("written-{}", env.serial()));
        let _reachable = zone.datastores.read().await;
        zone.vcenter.write_content(&disk_of(env, volume).await.id, &marker).await;
        volume.content = Some(marker);
    }
    env.promise(volume);
}

pub async fn disk_of(env: &Environment, volume: &Volume) -> Fcd {
    env.storage().await.disk(volume).unwrap_or_else(|| panic!("a disk is lost: {volume:?}")).clone()
}

pub async fn delete(env: &Environment, volume: &Volume) {
    env.withdraw_promise(volume);
    env.kubernetes.delete(CLAIMS, &volume.claim).await;
    env.kubernetes.wait_for(PVS, &volume.pv, Value::is_null).await;
    check(env.storage().await.lacks(volume));
}

/// Asks for the size that `volume` has.
pub async fn grow(env: &Environment, volume: &Volume) {
    let (kubernetes, size) = (&env.kubernetes, size(volume));
    kubernetes.patch(CLAIMS, &volume.claim, json!({"spec": {"resources": {"requests": size}}})).await;
    let is_left_to_the_node = |claim: &Value| {
        let status = &claim["status"];
        status["capacity"] == size || status["allocatedResourceStatuses"]["storage"] == "NodeResizePending"
    };
    kubernetes.wait_for(CLAIMS, &volume.claim, is_left_to_the_node).await;
    // The kubelet's part.
    let status = json!({"capacity": size, "conditions": null, "allocatedResourceStatuses": null});
    kubernetes.patch(CLAIMS, &format!("{}/status", volume.claim), json!({"status": status})).await;
}

pub async fn take_snapshot(env: &Environment, volume: &mut Volume) {
    let (kubernetes, name) = (&env.kubernetes, format!("snapshot-{}", env.serial()));
    let snapshot = json!({
        "apiVersion": "snapshot.storage.k8s.io/v1",
        "kind": "VolumeSnapshot",
        "metadata": {"name": name},
        "spec": {"volumeSnapshotClassName": SNAPSHOT_CLASS, "source": {"persistentVolumeClaimName": volume.claim}},
    });
    kubernetes.create(SNAPSHOTS, snapshot).await;
    let ready = kubernetes.wait_for(SNAPSHOTS, &name, |it| it["status"]["readyToUse"] == true).await;
    let content =
        kubernetes.get(SNAPSHOT_CONTENTS, &text(&ready["status"]["boundVolumeSnapshotContentName"])).await;
    let handle = text(&content["status"]["snapshotHandle"]);
    volume.snapshot = Some(Snapshot { name, handle, content: volume.content.clone() });
    write(env, volume).await;
}

pub async fn delete_snapshot(env: &Environment, snapshot: &Snapshot) {
    let kubernetes = &env.kubernetes;
    let content =
        text(&kubernetes.get(SNAPSHOTS, &snapshot.name).await["status"]["boundVolumeSnapshotContentName"]);
    kubernetes.delete(SNAPSHOTS, &snapshot.name).await;
    kubernetes.wait_for(SNAPSHOT_CONTENTS, &content, Value::is_null).await;
    kubernetes.wait_for(SNAPSHOTS, &snapshot.name, Value::is_null).await;
}

fn size(volume: &Volume) -> Value {
    json!({"storage": format!("{}Mi", volume.mib)})
}
