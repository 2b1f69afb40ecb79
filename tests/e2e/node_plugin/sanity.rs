//! Kubernetes' conformance suite for CSI drivers, against the controller and the node plugin together.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use testbed::*;

use crate::support::*;

/// The suite's reasons for skipping that name something which the driver does not offer.
const NOT_OFFERED: [&str; 9] = [
    "Modify",
    "ControllerGetVolumeHealth",
    "ControllerListVolumeHealth",
    "NodeGetStorageHealth",
    "GroupController",
    "readonly field",
    "SnapshotMetadata",
    "GetSnapshot",
    "SNAPSHOT_ACCESSIBILITY_CONSTRAINTS",
];

/// Does what the guest's kernel and udev would.
async fn mirror_disks(vcenter: &VCenter, vm: &Vm, machine: &NodeMachine) -> Infallible {
    let mut devices = HashMap::new();
    loop {
        let mut attached = vcenter.disks(vm).await;
        attached.retain(|disk| disk.mode == DiskMode::IndependentPersistent || disk.id.is_some());
        devices.retain(|uuid, _| attached.iter().any(|disk| disk.uuid == *uuid));
        for disk in attached {
            let device =
                devices.entry(disk.uuid.clone()).or_insert_with(|| machine.attach(&disk.uuid, disk.bytes));
            if device.bytes() != disk.bytes {
                device.resize(disk.bytes);
            }
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

async fn csi_sanity_passes(new_volumes: &str, access_type: &str) {
    // The suite takes more snapshots of one volume than the default allows.
    let limit = "[Snapshot]\nglobal-max-snapshots-per-block-volume = 32\n";
    let builder = VolumeBed::builder().datastore("vmfs").node(storage_worker(1)).allow_cns().config(limit);
    let (bed, driver) = builder.flag(format!("--new-volumes={new_volumes}")).start_with_driver().await;
    let (cluster, vcenter, vm) = (&bed.cluster, &bed.vcenter, &bed.vms[0]);
    let machine = NodeMachine::start().await;
    let flags = [
        format!("--kubeconfig={}", cluster.controller_kubeconfig().display()),
        format!("--node-name={}", vm.name),
        format!("--node-id={}", vm.uuid),
    ];
    let plugin = machine.plugin(BINARY, &flags).await;
    std::fs::write(machine.path("parameters"), "datastore: vmfs").unwrap();

    // That takes most of the run, and a CNS disk that finds no slot has a test of its own.
    let fills_the_vm = (new_volumes, access_type) == ("vmdk", "mount");
    let arguments = [
        format!("--csi.endpoint=unix://{}", plugin.socket.path().display()),
        format!("--csi.controllerendpoint=unix://{}", driver.socket.path().display()),
        format!("--csi.mountdir={}", machine.path("pods")),
        format!("--csi.stagingdir={}", machine.path("staging")),
        format!("--csi.testvolumeparameters={}", machine.path("parameters")),
        format!("--csi.testvolumeaccesstype={access_type}"),
        format!("--csi.testvolumesize={}", 64 * MIB),
        format!("--csi.testvolumeexpandsize={}", 128 * MIB),
        format!("--ginkgo.json-report={}", machine.path("report")),
        format!("--csi.testnodevolumeattachlimit={fills_the_vm}"),
        "--ginkgo.no-color".into(),
    ];
    let program = tool("csi-sanity");
    let (exit, log) = tokio::select! {
        ended = machine.run(&program, &arguments) => ended,
        never = mirror_disks(vcenter, vm, &machine) => match never {},
    };
    println!("{log}");
    assert!(exit.success());

    let report: serde_json::Value =
        serde_json::from_slice(&std::fs::read(machine.path("report")).unwrap()).unwrap();
    let skipped =
        report[0]["SpecReports"].as_array().unwrap().iter().filter(|spec| spec["State"] == "skipped");
    let mut reasons =
        std::collections::BTreeSet::from_iter(skipped.map(|spec| spec["Failure"]["Message"].to_string()));
    reasons.retain(|reason| !NOT_OFFERED.iter().any(|feature| reason.contains(feature)));
    reasons.retain(|reason| fills_the_vm || !reason.contains("testnodevolumeattachlimit"));
    assert!(reasons.is_empty(), "skipped for {reasons:#?}");
}

#[tokio::test]
#[ignore = "needs root"]
async fn csi_sanity_passes_for_filesystems() {
    csi_sanity_passes("vmdk", "mount").await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn csi_sanity_passes_for_raw_block() {
    csi_sanity_passes("vmdk", "block").await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn csi_sanity_passes_for_filesystems_in_cns() {
    csi_sanity_passes("cns", "mount").await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn csi_sanity_passes_for_raw_block_in_cns() {
    csi_sanity_passes("cns", "block").await;
}
