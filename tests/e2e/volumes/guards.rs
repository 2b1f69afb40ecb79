//! Nothing destroys a disk that is in use or is not ours, and nothing reports work that it did not do.

use testbed::*;
use tonic::Code;
use vsphere_provider::{Error, Instance};

use crate::support::*;

#[tokio::test]
async fn the_disk_of_a_bound_claim_is_detached_and_deleted_only_by_force() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1)]).await;
    let (cluster, vm, path) = (&bed.cluster, &bed.vms[0], &bed.volume("books").await);
    let provider = bed.library().await;
    cluster.set_claim("books", "shop/ledger", "Bound").await;
    driver.attach(path, vm).await.unwrap();
    cluster.create_attachment(TestAttachment::new(DRIVER, "books", "wrk-1")).await;

    bed.volume_command(&["detach", path, "--node=wrk-1"])
        .await
        .assert_fails_with(&["shop/ledger", "--force"]);
    assert!(matches!(provider.detach_disk(path, Instance::Named("wrk-1")).await, Err(Error::Blocked(_))));
    assert_eq!(bed.times_on(vm, path).await, 1);
    bed.volume_command(&["delete", path]).await.assert_fails_with(&["shop/ledger"]);
    bed.volume_command(&["delete", path, "--force"]).await.assert_fails_with(&["attached to Node wrk-1"]);
    assert_eq!(bed.volume_command(&["detach", path, "--node=wrk-1", "--force"]).await.status, 0);

    bed.volume_command(&["delete", path]).await.assert_fails_with(&["shop/ledger", "--force"]);
    assert!(matches!(provider.delete_volume(path).await, Err(Error::Blocked(_))));
    assert_refused(driver.delete(path).await, Code::FailedPrecondition, &["shop/ledger"]);
    assert_eq!(bed.volume_command(&["delete", path, "--force"]).await.status, 0);
    assert_eq!(bed.vcenter.disk_file(path).await, None);

    let released = &bed.volume("released").await;
    cluster.set_claim("released", "shop/gone", "Released").await;
    driver.delete(released).await.unwrap();
}

#[tokio::test]
async fn another_clusters_disk_is_detached_and_deleted_only_by_force() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1)]).await;
    let (theirs, path) =
        (bed.vcenter.create_vm(storage_worker(9)).await, &bed.disk("orchard-dynamic-pvc-1").await);
    bed.vcenter.attach(&theirs, path, DiskMode::IndependentPersistent).await;

    bed.volume_command(&["detach", path, "--node=wrk-9"])
        .await
        .assert_fails_with(&["\"orchard\"", "--force"]);
    assert_eq!(bed.volume_command(&["detach", path, "--node=wrk-9", "--force"]).await.status, 0);
    bed.volume_command(&["delete", path]).await.assert_fails_with(&["\"orchard\"", "--force"]);
    assert_refused(driver.delete(path).await, Code::FailedPrecondition, &["\"orchard\""]);

    bed.cluster.create_in_tree_pv("imported", path).await;
    driver.delete(path).await.unwrap();

    let path = &bed.disk("orchard-dynamic-pvc-2").await;
    assert_eq!(bed.volume_command(&["protect", path]).await.status, 0);
    bed.vcenter.attach(&theirs, path, DiskMode::IndependentPersistent).await;
    let moved = &bed.vcenter.storage_vmotion(&theirs, path, "[red] wrk-9/wrk-9_1.vmdk").await;
    bed.vcenter.detach(&theirs, moved).await;
    bed.volume_command(&["delete", moved]).await.assert_fails_with(&["\"orchard\""]);
}

#[tokio::test]
async fn a_disk_that_any_vm_has_is_no_orphan_and_a_refusal_leaves_it_as_it_was() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1)]).await;
    let vcenter = &bed.vcenter;
    for (number, power) in [(8, Power::PoweredOn), (9, Power::PoweredOff)] {
        // The cluster that this one was restored from has the same id.
        let request = claim(&format!("pvc-{number}"), &[("keepAfterDeleteVm", "false")]);
        let path = &driver.create(request).await.unwrap().volume_id;
        let theirs = vcenter.create_vm(storage_worker(number).power(power)).await;
        vcenter.attach(&theirs, path, DiskMode::IndependentPersistent).await;
        let before = vcenter.disk_file(path).await;

        assert_refused(driver.delete(path).await, Code::FailedPrecondition, &[&theirs.name, "no Node"]);
        assert_refused(grow(driver, path, 2).await, Code::FailedPrecondition, &[&theirs.name]);
        bed.volume_command(&["delete", path, "--force"]).await.assert_fails_with(&[&theirs.name]);
        assert_eq!(vcenter.disk_file(path).await, before);
        let listed = bed.volume_command(&["list"]).await;
        listed.assert_shows(&[
            &format!("{path} 1Gi <none> -"),
            &format!("{path} is attached to VM \"{}\"", theirs.name),
        ]);
    }

    let (locked, theirs) = (&bed.disk("locked").await, &vcenter.vms_named("wrk-8").await[0]);
    vcenter.attach(theirs, locked, DiskMode::IndependentPersistent).await;
    assert_refused(driver.attach(locked, &bed.vms[0]).await, Code::FailedPrecondition, &[]);
    assert_eq!(vcenter.count("RegisterDisk"), 0);
}

#[tokio::test]
async fn a_vm_that_is_back_counts_although_its_node_is_still_thought_to_have_none() {
    let (bed, driver) = &VolumeBed::with_nodes([1, 2].map(storage_worker)).await;
    let (vcenter, path) = (&bed.vcenter, &bed.disk("data").await);
    vcenter.unregister(&bed.vms[1]).await;
    wait_for_metric(&driver.process, "vsphere_nodes", &[("vm", "absent")], 1.0).await;
    let back = vcenter.register_again(&bed.vms[1]).await;
    vcenter.set_power(&back, Power::PoweredOff).await;
    vcenter.attach(&back, path, DiskMode::IndependentPersistent).await;
    assert_refused(driver.delete(path).await, Code::FailedPrecondition, &["wrk-2"]);
}

#[tokio::test]
async fn a_person_hears_when_there_was_nothing_to_do_and_csi_stays_idempotent() {
    let (bed, driver) = &VolumeBed::with_nodes([1, 2].map(storage_worker)).await;
    let (path, mistyped) = (&bed.disk("data").await, "[blue] kubevols/dtaa.vmdk");
    driver.attach(path, &bed.vms[0]).await.unwrap();

    bed.volume_command(&["detach", path, "--node=wrk-2"]).await.assert_fails_with(&["not attached to wrk-2"]);
    bed.volume_command(&["delete", mistyped]).await.assert_fails_with(&["there is no disk"]);
    driver.detach(path, &bed.vms[1]).await.unwrap();
    driver.delete(mistyped).await.unwrap();

    bed.volume_command(&["create", "small", "--size=20"]).await.assert_fails_with(&["counts bytes", "20Gi"]);
    assert_eq!(
        bed.volume_command(&["create", "exact", "--size=2097152", "-o", "json"]).await.json()["bytes"],
        2 * MIB
    );
}

#[tokio::test]
async fn a_failed_read_is_no_sign_that_a_disk_has_moved_or_that_its_vm_is_gone() {
    let (bed, driver) = &VolumeBed::with_nodes([1, 2].map(storage_worker)).await;
    let (vcenter, vm) = (&bed.vcenter, &bed.vms[0]);
    let (detached, other) = (&bed.disk("detached").await, &bed.disk("other").await);
    driver.attach(other, vm).await.unwrap();

    let outage = vcenter.add_rule(Rule::on("QueryVirtualDiskUuid").unavailable());
    let status = driver.detach(detached, vm).await.unwrap_err();
    assert!(status.code() == Code::Unavailable && !status.message().contains(other), "{status:?}");
    vcenter.remove_rule(outage);

    bed.cluster.node_api().delete("wrk-1", &Default::default()).await.unwrap();
    wait_for_metric(&driver.process, "vsphere_nodes", &[("vm", "found")], 1.0).await;
    vcenter.set_connection(vm, ConnectionState::Inaccessible).await;
    vcenter.add_rule(Rule::strip_config(&[vm]));
    vcenter.add_rule(Rule::hide(&[vm]));
    assert_refused(driver.detach(other, vm).await, Code::Unavailable, &["inaccessible"]);
}

#[tokio::test]
async fn a_hidden_vm_does_not_pass_for_gone_while_the_watch_of_nodes_has_stalled() {
    let bed = VolumeBed::builder().datastore("blue").node(storage_worker(1)).start().await;
    let (cluster, vcenter, path) = (&bed.cluster, &bed.vcenter, &bed.volume("books").await);
    cluster.revoke("", "nodes").await;
    cluster.grant("", "nodes", &["get", "list", "patch"]).await;
    let driver = bed.start_driver().await;
    wait_for_metric(&driver.process, "vsphere_nodes", &[("vm", "found")], 1.0).await;

    let vm = &vcenter.create_vm(storage_worker(2)).await;
    let node = TestNode::on(vm).initialized().provider_id(&vm.provider_id());
    cluster.register(node.annotation(VM_ANNOTATION, &binding(vcenter, vm))).await;
    driver.attach(path, vm).await.unwrap();
    cluster.create_attachment(TestAttachment::new(DRIVER, "books", &vm.name)).await;

    let withheld = vcenter.add_rule(Rule::fail_properties(&[vm], "NoPermission"));
    vcenter.add_rule(Rule::hide(&[vm]));
    assert_refused(driver.detach(path, vm).await, Code::Unavailable, &["NoPermission"]);
    vcenter.remove_rule(withheld);
    driver.detach(path, vm).await.unwrap();
    assert_eq!(bed.times_on(vm, path).await, 0);
}

#[tokio::test]
async fn a_hidden_vm_does_not_pass_for_gone_while_the_watch_still_shows_its_node_uninitialised() {
    let bed = VolumeBed::builder().datastore("blue").node(storage_worker(1)).start().await;
    let (cluster, vcenter, vm, path) = (&bed.cluster, &bed.vcenter, &bed.vms[0], &bed.volume("books").await);
    cluster.revoke("", "nodes/status").await;
    cluster.revoke("", "nodes").await;
    cluster.grant("", "nodes", &["get", "list"]).await;
    let driver = bed.start_driver().await;
    driver.attach(path, vm).await.unwrap();

    // Another replica initialises the Node.
    let initialised = serde_json::json!({
        "metadata": {"annotations": {VM_ANNOTATION: binding(vcenter, vm)}},
        "spec": {"providerID": vm.provider_id(), "taints": null},
    });
    let patch = kube::api::Patch::Merge(initialised);
    cluster.node_api().patch(&vm.name, &Default::default(), &patch).await.unwrap();

    vcenter.add_rule(Rule::fail_properties(&[vm], "NoPermission"));
    vcenter.add_rule(Rule::hide(&[vm]));
    assert_refused(driver.detach(path, vm).await, Code::Unavailable, &["NoPermission"]);
    assert_eq!(bed.times_on(vm, path).await, 1);
}
