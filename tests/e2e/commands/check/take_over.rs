//! `check --take-over`, and what `check` says of CNS volumes.

use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{Node, PersistentVolume};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use serde_json::json;
use testbed::*;

use super::vmware_cluster::{FEATURE_STATES, VmwareCluster};
use super::{Report, join_initialized};
use crate::support::*;

const TAKE_OVER: &str = "--take-over";
const NO_FINDINGS: [&str; 0] = [];

#[tokio::test]
async fn a_cluster_with_vmwares_role_passes_and_nothing_is_changed() {
    let builder = VolumeBed::builder().datastore("blue").datastore(DatastoreSpec::named("red").vsan());
    let vmware = VmwareCluster::of(builder).await;
    let VolumeBed { vcenter, cluster, .. } = &vmware.bed;
    let all = |names: &[&str]| Vec::from_iter(names.iter().map(ToString::to_string));
    let role = AccountRole {
        root: all(&["Cns.Searchable", "StorageProfile.View"]),
        datastores: all(&["Datastore.FileManagement"]),
        vms: all(&["VirtualMachine.Config.AddExistingDisk", "VirtualMachine.Config.AddRemoveDevice"]),
        clusters: all(&["Host.Config.Storage"]),
        ..documented_role()
    };
    vcenter.restrict_account(&role).await;
    vcenter.enable_file_service("DC0_C0", vmware.bed.datastore("red")).await;
    vmware.volume(CnsVolumeSpec::share("shared", vmware.bed.datastore("red"))).await;
    let forgotten = vcenter.create_fcd("forgotten", vmware.bed.datastore("blue"), GIB).await;
    cluster.create_csi_pv("forgotten", VMWARES_NAME, &forgotten.id).await;
    vmware.class("gold", json!({"csi.storage.k8s.io/fstype": "xfs"})).await;
    let before = vcenter.cns_volumes().await;

    let report = vmware.check(TAKE_OVER).await;
    assert_eq!(report.topics("failed"), NO_FINDINGS);
    assert!(!report.topics("warning").contains(&"switch"));
    assert_eq!(report.subjects("volumes", "passed", "can be served"), ["books", "forgotten", "shared"]);
    report.assert_says("volumes", "forgotten", "passed", "CNS does not have");
    report.assert_says("privileges", "wrk-1", "warning", "RemoveDisk");
    report.assert_has("switch", "passed", "csi.topologyLabels: []");
    assert_eq!(vcenter.cns_volumes().await, before);

    vcenter.revoke(&vcenter.find("DC0_C0").await, "Host.Config.Storage").await;
    vcenter.revoke(&vcenter.find("wrk-1").await, "VirtualMachine.Config.AddExistingDisk").await;
    vcenter.fence_datastore(vmware.bed.datastore("blue")).await;
    let report = vmware.check(TAKE_OVER).await;
    report.assert_says("privileges", "DC0_C0", "failed", "Host.Config.Storage");
    report.assert_says("privileges", "wrk-1", "failed", "AddExistingDisk");
    report.assert_says("privileges", "blue", "failed", "Datastore.FileManagement");
    report.assert_has("datastores", "passed", "would go to red");
}

#[tokio::test]
async fn the_cluster_id_must_be_the_one_that_the_volumes_have() {
    let vmware = VmwareCluster::start().await;
    let VolumeBed { cluster, config, .. } = &vmware.bed;
    let with_another_id = Report::on(cluster, vmware.config.replace(CLUSTER_ID, "another"), TAKE_OVER).await;
    with_another_id.assert_says("switch", "books", "failed", CLUSTER_ID);
    Report::on(cluster, config, TAKE_OVER).await.assert_has("switch", "failed", "a new one would be made");

    vmware.config_map("vsphere-csi-cluster-id", json!({"clusterID": CLUSTER_ID})).await;
    vmware.volume(CnsVolumeSpec::block("imported", &vmware.bed.datastores[0]).cluster_id("another")).await;
    let report = Report::on(cluster, config, TAKE_OVER).await;
    assert!(report.passed);
    assert_eq!(report.subjects("switch", "warning", "under the cluster id"), ["imported"]);
    vmware.check(TAKE_OVER).await.assert_has("switch", "failed", "does not start with both");
}

#[tokio::test]
async fn each_node_must_keep_the_topology_that_it_registered_with() {
    const KEY: &str = "topology.csi.vmware.com/k8s-zone";
    let mut vmware = VmwareCluster::start().await;
    vmware.config += "[Labels]\ntopology-categories = k8s-zone\n";
    let VolumeBed { cluster, vcenter, .. } = &vmware.bed;
    vcenter.tag(&vcenter.find("DC0").await, "k8s-zone", "a").await;
    for (number, zone) in [(2, "a"), (3, "b")] {
        let vm = join_initialized(cluster, vcenter, storage_worker(number)).await;
        apply::<Node>(cluster, json!({"metadata": {"name": vm.name, "labels": {KEY: zone}}})).await;
        vmware.register_plugin(&vm.name, &[KEY]).await;
    }

    let report = vmware.check(TAKE_OVER).await;
    assert_eq!(report.subjects("switch", "failed", "topology"), ["wrk-1", "wrk-3"]);
    report.assert_says("switch", "wrk-1", "failed", "it has the keys []");
    report.assert_says("switch", "wrk-3", "failed", r#"is "b", and its tag is "a""#);
    report.assert_has("switch", "passed", &format!("csi.topologyLabels: [{KEY}]"));
    report.assert_has("datastores", "passed", &format!("{KEY}=a"));
    report.assert_has("tags", "passed", "k8s-zone");
}

#[tokio::test]
async fn windows_lost_volumes_and_what_vmwares_installation_leaves_are_each_named() {
    let vmware = VmwareCluster::start().await;
    let cluster = &vmware.bed.cluster;
    apply::<Node>(cluster, json!({"metadata": {"name": "wrk-1", "labels": {"kubernetes.io/os": "windows"}}}))
        .await;
    vmware.class("windows", json!({"csi.storage.k8s.io/fstype": "NTFS"})).await;
    let source = json!({"driver": VMWARES_NAME, "volumeHandle": vmware.books, "fsType": "ntfs"});
    let spec = json!({"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "csi": source});
    apply::<PersistentVolume>(cluster, json!({"metadata": {"name": "letters"}, "spec": spec})).await;
    cluster.create_csi_pv("lost", VMWARES_NAME, "7d3c9a61-20be-4f85-a1c4-02005e10c0de").await;

    renew_lease(cluster, VMWARES_NAMESPACE, "vsphere-syncer", VMWARES_POD, 0).await;
    vmware.config_map(FEATURE_STATES, json!({"high-pv-node-density": "true"})).await;
    let labels = json!({"app": "vsphere-csi-node"});
    let container =
        json!({"name": "a", "image": "a", "env": [{"name": "MAX_VOLUMES_PER_NODE", "value": "45"}]});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    let plugin = json!({
        "metadata": {"name": "vsphere-csi-node", "namespace": VMWARES_NAMESPACE},
        "spec": {"selector": {"matchLabels": labels}, "template": template},
    });
    apply::<DaemonSet>(cluster, plugin).await;
    // It has no rules, so the API server never calls it.
    let name = "validation.csi.vsphere.vmware.com";
    let webhook = json!({
        "name": name, "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {"name": "vsphere-webhook-svc", "namespace": VMWARES_NAMESPACE}},
    });
    apply::<ValidatingWebhookConfiguration>(
        cluster,
        json!({"metadata": {"name": name}, "webhooks": [webhook]}),
    )
    .await;

    let report = vmware.check(TAKE_OVER).await;
    let unserved = report.subjects("switch", "failed", "neither Windows nor ntfs");
    assert_eq!(unserved, ["Node wrk-1", "PersistentVolume letters", "StorageClass windows"]);
    report.assert_says("volumes", "lost", "failed", "no vCenter has them");
    report.assert_says("switch", "vsphere-syncer", "warning", VMWARES_POD);
    report.assert_has("switch", "warning", "turns on high-pv-node-density");
    report.assert_says("switch", "vsphere-csi-node", "warning", "it is 45");
    report.assert_has("switch", "failed", "webhook has no pods");

    let labels = json!({"kubernetes.io/service-name": "vsphere-webhook-svc"});
    let slice = json!({
        "metadata": {"name": "webhook", "namespace": VMWARES_NAMESPACE, "labels": labels},
        "addressType": "IPv4", "endpoints": [{"addresses": ["192.0.2.9"]}],
    });
    apply::<EndpointSlice>(cluster, slice).await;
    vmware.check(TAKE_OVER).await.assert_has("switch", "warning", "once its pods are gone");
}

#[tokio::test]
async fn what_cannot_be_read_fails_a_switch() {
    let vmware = VmwareCluster::start().await;
    let operator = Operator::new(vmware.bed.cluster.controller_kubeconfig(), &vmware.config);
    Report::of(&operator, TAKE_OVER).await.assert_has("switch", "failed", "cannot read the CSINodes");
    operator.run("check --take-over --hand-back").await.assert_fails_with(&["cannot be used with"]);

    vmware.bed.vcenter.add_rule(Rule::when(|request| request.body.contains("CnsQuery")).unavailable());
    let report = vmware.check(TAKE_OVER).await;
    report.assert_has("switch", "failed", "cannot read the CNS volumes");
    report.assert_says("volumes", "books", "unchecked", "whether they can be served");
}

#[tokio::test]
async fn cns_and_its_privileges_are_asked_for_only_when_new_volumes_need_them() {
    for (options, check, text) in [
        (VCenterOptions::default(), "privileges", "Cns.Searchable"),
        (VCenterOptions::without_cns(), "volumes", "only volumes whose handle is a path"),
        (VCenterOptions::release("7.0.2.0"), "volumes", "7.0 Update 3"),
    ] {
        let bed = VolumeBed::builder().vcenter(options).datastore("blue").start().await;
        join_initialized(&bed.cluster, &bed.vcenter, storage_worker(1)).await;
        bed.vcenter.restrict_account(&documented_role()).await;
        bed.volume("books").await;
        let for_paths = Report::on(&bed.cluster, &bed.config, "--service-account=self").await;
        assert_eq!(for_paths.topics("failed"), NO_FINDINGS);

        let report = Report::on(&bed.cluster, &bed.config, "--new-volumes=cns").await;
        report.assert_has(check, "failed", text);
        report.assert_says("rbac", "list cnsvspherevolumemigrations.cns.vmware.com", "failed", "CNS volumes");
        report.assert_says("volumes", "books", "passed", "can be served");
    }
}
