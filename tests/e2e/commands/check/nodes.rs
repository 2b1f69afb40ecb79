//! The Nodes and their VMs.

use testbed::*;

use super::{Report, hardware_version, join_initialized};
use crate::support::*;

fn gone(number: u8) -> TestNode {
    let id = format!("vsphere://4217a9c3-5be1-7d40-9f26-0c81d3e5b7{number:02}");
    TestNode::named(&format!("gone-{number}")).provider_id(&id).initialized().ready(false)
}

#[tokio::test]
async fn each_troubled_node_gets_its_cause_and_its_remedy() {
    let (cluster, vcenter) = bed().await;
    join_initialized(&cluster, &vcenter, worker(1)).await;
    join(&cluster, &vcenter, worker(2)).await;
    join(&cluster, &vcenter, VmSpec::named("silent")).await;
    join_initialized(&cluster, &vcenter, worker(3).power(Power::PoweredOff)).await;
    let twin = join(&cluster, &vcenter, worker(4)).await;
    vcenter.create_vm(worker(5).uuid(&twin.uuid)).await;
    join(&cluster, &vcenter, worker(6).role(Role::Template)).await;
    let unmanaged = vcenter.create_vm(worker(7)).await;
    let others = [
        TestNode::on(&unmanaged).initialized(),
        TestNode::named("stray"),
        TestNode::named("metal").initialized(),
        TestNode::named("cloud").provider_id("metal://shelf-4").initialized(),
        gone(1),
    ];
    cluster.register_all(others).await;

    let report = Report::on(&cluster, vcenter.ini(), "").await;
    for (node, outcome, text) in [
        ("wrk-2", "warning", "nothing is in the way"),
        ("silent", "failed", "check that VMware Tools is running"),
        ("wrk-3", "warning", "is not powered on"),
        ("wrk-4", "failed", "match equally; power off the copies"),
        ("wrk-6", "failed", "is a template"),
        ("wrk-7", "warning", "--cloud-provider=external"),
        ("stray", "failed", "no VM has guest host name stray"),
        ("metal", "warning", "no-vm and without a providerID"),
        ("cloud", "passed", "left alone"),
        ("gone-1", "failed", "deletes the Node once this has held for 30s"),
    ] {
        report.assert_says("nodes", node, outcome, text);
    }
    report.assert_says("vms", "silent", "warning", "VMware Tools is not running");
    report.assert_has("datastores", "unchecked", "the host of Node wrk-4 is not known");
    report.assert_says("vms", "wrk-3", "unchecked", "the VM is not running");
    let about_nodes = report.findings.iter().filter(|finding| finding.check == "nodes");
    assert!(about_nodes.flat_map(|finding| &finding.subjects).all(|subject| subject.name != "wrk-1"));

    cluster.register_all((2..6).map(gone)).await;
    vcenter.add_rule(Rule::when(|request| request.body.contains("toolsVersionStatus2")).rewrite(
        |_, reply| {
            let absent =
                "<propSet><name>guest.toolsVersionStatus2</name><val>guestToolsNotInstalled</val></propSet>";
            reply.body = reply.body.replace("</obj>", &format!("</obj>{absent}"));
        },
    ));
    let report = Report::on(&cluster, vcenter.ini(), "").await;
    report.assert_has("nodes", "warning", "so no Node is deleted");
    assert_eq!(report.subjects("vms", "warning", "install open-vm-tools"), ["silent"]);
}

#[tokio::test]
async fn hidden_disk_uuids_fail_only_with_volumes_and_old_hardware_only_warns() {
    let VolumeBed { cluster, vcenter, .. } = VolumeBed::builder().datastore("red").start().await;
    join_initialized(&cluster, &vcenter, storage_worker(1)).await;
    join_initialized(&cluster, &vcenter, worker(2)).await;

    vcenter.add_rule(hardware_version(14));
    let report = Report::on(&cluster, vcenter.ini(), "").await;
    assert_eq!(report.subjects("vms", "warning", "disk.EnableUUID is not set"), ["wrk-2"]);
    assert_eq!(report.subjects("vms", "warning", "the hardware is vmx-14"), ["wrk-1", "wrk-2"]);
    assert!(report.passed);

    vcenter.add_rule(hardware_version(15));
    let report = Report::on(&cluster, vcenter.ini(), "--volumes=required").await;
    assert_eq!(report.subjects("vms", "failed", "disk.EnableUUID is not set"), ["wrk-2"]);
    report.assert_has("vms", "passed", "1 VM with");
    assert!(report.topics("failed") == ["vms"] && !report.topics("warning").contains(&"vms"));
}
