//! Datastores and PersistentVolumes.

use k8s_openapi::api::core::v1::PersistentVolume;
use kube::api::Patch;
use serde_json::json;
use testbed::*;

use super::{Report, join_initialized};
use crate::support::*;

const VMWARES: &str = "csi.vsphere.vmware.com";

#[tokio::test]
async fn each_vsphere_volume_is_servable_or_says_why_not() {
    let bed = VolumeBed::builder()
        .datastore("red")
        .datastore(DatastoreSpec::named("blue").vsan())
        .datastore(DatastoreSpec::named("far").hosts(&["DC0_C0_H1"]))
        .datastore("down")
        .start()
        .await;
    bed.vcenter.set_accessible(bed.datastore("down"), false).await;
    let VolumeBed { cluster, vcenter, .. } = bed;
    let vm = join_initialized(&cluster, &vcenter, storage_worker(1).host("DC0_C0_H0")).await;
    for (name, path) in [
        ("plain", "[red] kubevols/plain.vmdk"),
        ("aliased", "[blue] ledger/aliased.vmdk"),
        ("shared", "[red] kubevols/shared.vmdk"),
        ("moved", "[red] kubevols/moved.vmdk"),
        ("far", "[far] kubevols/far.vmdk"),
    ] {
        vcenter.create_disk(path, GIB).await;
        cluster.create_csi_pv(name, DRIVER, path).await;
    }
    for (name, driver, handle) in [
        ("missing", DRIVER, "[red] kubevols/missing.vmdk"),
        ("noted", DRIVER, "[retired] kubevols/noted.vmdk"),
        ("nowhere", DRIVER, "[green] kubevols/a.vmdk"),
        ("down", DRIVER, "[down] kubevols/a.vmdk"),
        ("garbled", DRIVER, "books"),
        ("first-class", VMWARES, "7d3c9a61-20be-4f85-a1c4-02005e10c0de"),
        ("share", VMWARES, "file:7d3c9a61-20be-4f85-a1c4-02005e10c0de"),
        ("other", "nfs.csi.k8s.io", "export"),
    ] {
        cluster.create_csi_pv(name, driver, handle).await;
    }
    cluster.create_in_tree_pv("old", &vcenter.create_disk("[red] old.vmdk", GIB).await.path).await;
    let new_home = vcenter.create_disk("[red] kubevols/noted.vmdk", GIB).await;
    let note = json!({"vsphere-provider/moved-to": format!("{} {}", new_home.uuid, new_home.path)});
    let volumes = kube::Api::<PersistentVolume>::all(cluster.client());
    for (name, patch) in [
        ("shared", json!({"spec": {"accessModes": ["ReadWriteMany"]}})),
        ("noted", json!({"metadata": {"annotations": note}})),
    ] {
        volumes.patch(name, &Default::default(), &Patch::Merge(patch)).await.unwrap();
    }
    vcenter.attach(&vm, "[red] kubevols/moved.vmdk", DiskMode::IndependentPersistent).await;
    vcenter.storage_vmotion(&vm, "[red] kubevols/moved.vmdk", "[red] wrk-1/wrk-1_1.vmdk").await;
    let uuid = &vcenter.disks(&vm).await[1].uuid;
    cluster.create_attachment(TestAttachment::new(DRIVER, "moved", "wrk-1").metadata("diskUUID", uuid)).await;

    vcenter.grant(&vcenter.root_folder(), "Cns.Searchable").await;
    let report = Report::on(&cluster, vcenter.ini(), "").await;
    assert_eq!(report.subjects("volumes", "passed", "can be served"), ["aliased", "moved", "noted", "plain"]);
    for (volume, outcome, text) in [
        ("moved", "passed", "has moved to [red] wrk-1/wrk-1_1.vmdk"),
        ("shared", "failed", "one Node at a time"),
        ("far", "failed", "no Node's host can write to far"),
        ("missing", "failed", "files are missing"),
        ("nowhere", "failed", "no datastore \"green\""),
        ("down", "failed", "is inaccessible"),
        ("garbled", "failed", "no volume's path"),
        ("first-class", "warning", "no vCenter has them"),
        ("share", "warning", "no vCenter has them"),
        ("old", "warning", "only with --csi-driver-name csi.vsphere.vmware.com"),
    ] {
        report.assert_says("volumes", volume, outcome, text);
    }
    assert!(report.findings.iter().flat_map(|it| &it.subjects).all(|subject| subject.name != "other"));

    let report = Report::on(&cluster, vcenter.ini(), &format!("--csi-driver-name={VMWARES}")).await;
    assert_eq!(report.subjects("volumes", "passed", "can be served"), ["old"]);
    assert_eq!(report.subjects("volumes", "failed", ""), ["first-class", "share"]);

    vcenter.add_rule(Rule::on("SearchDatastore_Task").fault("NoPermission"));
    let report = Report::on(&cluster, vcenter.ini(), "").await;
    ["plain", "missing"]
        .iter()
        .for_each(|volume| report.assert_says("volumes", volume, "unchecked", "NoPermission"));
}

#[tokio::test]
async fn a_zone_or_a_default_datastore_without_room_is_told_by_the_rules_of_placement() {
    let VolumeBed { cluster, vcenter, .. } = VolumeBed::builder()
        .zone("DC0_C0_H0", "a")
        .zone("DC0_C0_H1", "b")
        .datastore(DatastoreSpec::named("red").hosts(&["DC0_C0_H0"]))
        .start()
        .await;
    for (number, host) in [(1, "DC0_C0_H0"), (2, "DC0_C0_H1")] {
        join_initialized(&cluster, &vcenter, storage_worker(number).host(host)).await;
    }

    let report = Report::on(&cluster, vcenter.ini() + LABELS, "--volumes=required").await;
    report.assert_has("datastores", "passed", "zone \"a\" would go to red");
    report.assert_has("datastores", "failed", "zone \"b\" has no place");

    let report = Report::on(&cluster, with_workspace(&vcenter, "default-datastore = red"), "").await;
    report.assert_has("datastores", "warning", "is not mounted on the host of Node wrk-2");
    assert!(report.passed);
}
