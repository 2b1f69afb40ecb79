//! `check --hand-back`.

use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim};
use serde_json::json;
use testbed::*;

use super::vmware_cluster::{FEATURE_STATES, VmwareCluster};
use crate::support::*;

const HAND_BACK: &str = "--hand-back";
const MIGRATION: [&str; 4] =
    ["cns.vmware.com", "v1alpha1", "CnsVSphereVolumeMigration", "cnsvspherevolumemigrations"];
const VOLUME_INFO: [&str; 4] = ["cns.vmware.com", "v1alpha1", "CNSVolumeInfo", "cnsvolumeinfoes"];
const SNAPSHOT: [&str; 4] =
    ["snapshot.storage.k8s.io", "v1", "VolumeSnapshotContent", "volumesnapshotcontents"];

async fn claim(vmware: &VmwareCluster, name: &str, provisioner: Option<&str>, volume: Option<&str>) {
    let annotations =
        provisioner.map_or(json!({}), |it| json!({"volume.kubernetes.io/storage-provisioner": it}));
    let resources = json!({"requests": {"storage": "1Gi"}});
    let claim = json!({
        "metadata": {"name": name, "namespace": "default", "annotations": annotations},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": resources, "volumeName": volume.unwrap_or_default()},
    });
    apply::<PersistentVolumeClaim>(&vmware.bed.cluster, claim).await;
}

async fn snapshot(vmware: &VmwareCluster, name: &str, driver: &str, volume: &str, is_ready: bool) {
    let status = json!({"snapshotHandle": format!("{volume}+{}", vmware.books), "readyToUse": is_ready});
    vmware
        .record(SNAPSHOT, json!({"metadata": {"name": name}, "spec": {"driver": driver}, "status": status}))
        .await;
}

#[tokio::test]
async fn a_cluster_passes_until_it_has_what_vmwares_driver_cannot_take_back() {
    let vmware = VmwareCluster::start().await;
    let VolumeBed { cluster, vcenter, datastores, .. } = &vmware.bed;
    let old = vmware.bed.disk("old").await;
    let id = vcenter.register_fcd(&old).await.id;
    vcenter.register_with_cns(&id, "old", CLUSTER_ID).await;
    cluster.create_in_tree_pv("old", &old).await;
    vmware
        .record(MIGRATION, json!({"metadata": {"name": id}, "spec": {"volumeid": id, "volumepath": old}}))
        .await;
    vmware
        .class("plain", json!({"datastoreURL": datastores[0].url(), "csi.storage.k8s.io/fstype": "xfs"}))
        .await;
    claim(&vmware, "bound", Some(VMWARES_NAME), Some("books")).await;
    claim(&vmware, "without-a-pod", None, None).await;
    snapshot(&vmware, "ready", VMWARES_NAME, &vmware.books, true).await;
    snapshot(&vmware, "anothers", "nfs.csi.k8s.io", "export", false).await;
    let report = vmware.check(HAND_BACK).await;
    assert!(report.passed && !report.topics("warning").contains(&"switch"), "{report:?}");
    assert_eq!(report.subjects("switch", "passed", "take these back"), ["books", "old"]);

    let path = vmware.bed.disk("path").await;
    cluster.create_csi_pv("path", VMWARES_NAME, &path).await;
    cluster.create_in_tree_pv("unrecorded", &vmware.bed.disk("unrecorded").await).await;
    vcenter.cns_forget(&vmware.volume(CnsVolumeSpec::block("forgotten", &datastores[0])).await).await;
    vmware.volume(CnsVolumeSpec::block("imported", &datastores[0]).cluster_id("another")).await;
    vmware.bed.volume("own-name").await;
    vmware.class("thick", json!({"diskformat": "zeroedthick"})).await;
    claim(&vmware, "waiting", Some(VMWARES_NAME), None).await;
    snapshot(&vmware, "unready", VMWARES_NAME, &vmware.books, false).await;
    snapshot(&vmware, "of-a-path", VMWARES_NAME, &path, true).await;
    let config_maps = kube::Api::<ConfigMap>::namespaced(cluster.client(), VMWARES_NAMESPACE);
    config_maps.delete(FEATURE_STATES, &Default::default()).await.unwrap();

    let report = vmware.check(HAND_BACK).await;
    for (name, outcome, text) in [
        ("path", "failed", "whose handle is a path"),
        ("unrecorded", "failed", "no CnsVSphereVolumeMigration"),
        ("forgotten", "failed", "CNS does not have them"),
        ("imported", "failed", "under the cluster id"),
        ("own-name", "warning", DRIVER),
        ("thick", "failed", "diskformat"),
        ("of-a-path", "failed", "delete these first"),
    ] {
        report.assert_says("switch", name, outcome, text);
    }
    let pending = report.subjects("switch", "failed", "are pending");
    assert_eq!(pending, ["claim default/waiting", "VolumeSnapshotContent unready"]);
    report.assert_has("switch", "warning", FEATURE_STATES);
}

#[tokio::test]
async fn with_several_vcenters_each_volume_needs_its_record_and_none_may_be_a_path() {
    let builder = VolumeBed::builder().datastore("blue").another_vcenter(VCenterOptions::default());
    let vmware = VmwareCluster::of(builder).await;
    let VolumeBed { cluster, vcenter, datastores, .. } = &vmware.bed;
    vmware.volume(CnsVolumeSpec::block("unrecorded", &datastores[0])).await;
    cluster.create_in_tree_pv("old", &vmware.bed.disk("old").await).await;
    let metadata = json!({"name": vmware.books, "namespace": VMWARES_NAMESPACE});
    let spec = json!({"volumeID": vmware.books, "vCenterServer": vcenter.host()});
    vmware.record(VOLUME_INFO, json!({"metadata": metadata, "spec": spec})).await;

    let report = vmware.check(HAND_BACK).await;
    assert_eq!(report.subjects("switch", "passed", "take these back"), ["books"]);
    report.assert_says("switch", "unrecorded", "failed", "CNSVolumeInfo");
    report.assert_says("switch", "old", "failed", "serves no volume whose handle is a path");
    report.assert_has("switch", "failed", "needs topology-categories");
}
