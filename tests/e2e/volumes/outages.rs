//! A fault in one host, datastore or vCenter stops only the volumes that need it.

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
use kube::Api;
use testbed::*;
use tonic::Code;

use crate::support::*;

const LEFT_ON: &str = "vsphere-provider/left-on";

async fn use_a_volume(bed: &VolumeBed, driver: &Driver, name: &str, parameters: &[(&str, &str)]) {
    let (vm, handle) = (&bed.vms[0], &driver.create(claim(name, parameters)).await.unwrap().volume_id);
    assert_eq!(datastore_of(handle), "blue");
    bed.cluster.create_csi_pv(name, DRIVER, handle).await;
    assert_eq!(grow(driver, handle, 2).await.unwrap(), 2);
    driver.attach(handle, vm).await.unwrap();
    assert_eq!(grow(driver, handle, 3).await.unwrap(), 3);
    assert_eq!(driver.list().await.unwrap()[handle], [vm.uuid.as_str()]);
    bed.volume_command(&["list"]).await.assert_shows(&[&format!("{handle} 3Gi {name} wrk-1")]);
    driver.detach(handle, vm).await.unwrap();
    driver.delete(handle).await.unwrap();
    assert_eq!(bed.vcenter.disk_file(handle).await, None);
}

#[tokio::test]
async fn volumes_elsewhere_work_while_a_host_a_datastore_and_a_second_vcenter_are_down() {
    let (bed, driver) = VolumeBed::builder()
        .vcenter(VCenterOptions { hosts: 2, ..Default::default() })
        .datastore("blue")
        .datastore(DatastoreSpec::named("dead").free_bytes(900 * GIB))
        .datastore(DatastoreSpec::named("local").free_bytes(800 * GIB).hosts(&["DC0_C0_H0"]))
        .policy("gold", &["blue", "dead"])
        .node(storage_worker(1).host("DC0_C0_H0"))
        .node(storage_worker(2).host("DC0_C0_H1"))
        .another_vcenter(VCenterOptions::default())
        .datastore("far")
        .start_with_driver()
        .await;
    let (vcenter, lost) = (&bed.vcenter, &bed.vms[1]);
    let (stranded, plain) = (&bed.volume("stranded").await, &bed.disk("plain").await);
    driver.attach(stranded, lost).await.unwrap();

    vcenter.set_connection(lost, ConnectionState::Disconnected).await;
    for datastore in ["blue", "dead"] {
        vcenter.set_mount(bed.datastore(datastore), "DC0_C0_H1", Mount::Unreachable).await;
    }
    vcenter.set_accessible(bed.datastore("dead"), false).await;
    bed.other_vcenters[0].down().await;
    let conditions = eventually("a condition", async || driver.conditions().await, |it| !it.is_empty()).await;
    assert_eq!(Vec::from_iter(conditions.keys()), [stranded]);

    use_a_volume(&bed, &driver, "unguided", &[]).await;
    use_a_volume(&bed, &driver, "golden", &[("storagepolicyname", "gold")]).await;
    driver.delete(plain).await.unwrap();
    assert_refused(driver.delete(stranded).await, Code::Unavailable, &["wrk-2"]);
    assert_refused(grow(&driver, stranded, 2).await, Code::Unavailable, &["wrk-2"]);
    assert_refused(driver.delete("[far] kubevols/a.vmdk").await, Code::Unavailable, &["vCenter"]);
    assert_refused(
        driver.create(claim("far", &[("datastore", "far")])).await,
        Code::Unavailable,
        &["vCenter"],
    );
    bed.volume_command(&["list"]).await.assert_shows(&[&format!("{stranded} is shown as last seen")]);

    use_a_volume(&bed, &bed.restart(&driver).await, "after-a-restart", &[]).await;
}

#[tokio::test]
async fn a_volume_leaves_a_node_that_is_out_of_service_and_its_vm_is_cleared_when_it_is_back() {
    let (bed, driver) = &VolumeBed::with_nodes([1, 2].map(storage_worker)).await;
    let VolumeBed { cluster, vcenter, vms, .. } = bed;
    let (dead, alive, path) = (&vms[0], &vms[1], &bed.volume("data").await);
    driver.attach(path, dead).await.unwrap();
    let attachment = cluster.create_attachment(TestAttachment::new(DRIVER, "data", "wrk-1")).await;
    cluster.set_volumes_in_use("wrk-1", &[&format!("kubernetes.io/csi/{DRIVER}^{path}")]).await;
    vcenter.set_connection(dead, ConnectionState::Disconnected).await;
    assert_refused(driver.detach(path, dead).await, Code::Unavailable, &["disconnected"]);

    cluster.set_out_of_service("wrk-1", true).await;
    eventually("the detachment", async || driver.detach(path, dead).await, Result::is_ok).await.unwrap();
    cluster.delete_attachment(&attachment).await;
    assert_refused(driver.attach(path, alive).await, Code::FailedPrecondition, &["FileLocked"]);

    vcenter.set_power(dead, Power::PoweredOff).await;
    cluster.set_out_of_service("wrk-1", false).await;
    let driver = bed.restart(driver).await;
    driver.attach(path, alive).await.unwrap();
    assert!(cluster.pv_annotation("data", LEFT_ON).await.unwrap().ends_with(&dead.reference.id));

    vcenter.set_connection(dead, ConnectionState::Connected).await;
    eventually("the clearing", async || cluster.pv_annotation("data", LEFT_ON).await, Option::is_none).await;
    assert_eq!((bed.times_on(dead, path).await, bed.times_on(alive, path).await), (0, 1));
}

#[tokio::test]
async fn a_datastore_that_refuses_the_account_is_passed_over() {
    let denied = DatastoreSpec::named("denied").free_bytes(900 * GIB);
    let builder = VolumeBed::builder().datastore("blue").datastore(denied).node(storage_worker(1));
    let (bed, driver) = builder.start_with_driver().await;
    let refusal = Reply::fault("NoPermission", "<privilegeId>Datastore.FileManagement</privilegeId>");
    bed.vcenter.add_rule(Rule::when(|request| request.body.contains("[denied]")).reply(refusal));

    use_a_volume(&bed, &driver, "unguided", &[]).await;
    let pinned = driver.create(claim("pinned", &[("datastore", "denied")])).await;
    assert_refused(pinned, Code::Unavailable, &["denied", "Datastore.FileManagement"]);
    let errors = bed.volume_command(&["list"]).await.errors;
    assert!(errors.contains("denied") && errors.contains("Datastore.FileManagement"), "{errors}");
}

#[tokio::test]
async fn a_datastore_that_fails_while_it_still_counts_as_accessible_is_passed_over() {
    let sick = DatastoreSpec::named("sick").free_bytes(900 * GIB);
    let (bed, driver) = VolumeBed::builder()
        .datastore("blue")
        .datastore(sick)
        .node(storage_worker(1))
        .start_with_driver()
        .await;
    let rule = bed
        .vcenter
        .add_rule(Rule::when(|request| request.body.contains("[sick]")).fault("HostCommunication"));
    use_a_volume(&bed, &driver, "beside-its-files", &[]).await;
    bed.vcenter.remove_rule(rule);

    let object = format!(">{}</obj>", bed.datastore("sick").reference.id);
    let missing = r#"<missingSet><path>summary</path><fault><fault xsi:type="SystemError"><reason>x</reason></fault></fault></missingSet>"#;
    let spoil = move |_: &Request, reply: &mut Reply| {
        reply.body = reply.body.replace(&object, &format!("{object}{missing}"))
    };
    bed.vcenter.add_rule(
        Rule::when(|request| request.body.contains("topLevelDirectoryCreateSupported")).rewrite(spoil),
    );
    use_a_volume(&bed, &driver, "beside-its-properties", &[]).await;
}

/// A kube-apiserver that has just started knows no role, and refuses everyone.
#[tokio::test]
async fn refusals_by_an_api_server_without_its_roles_are_not_taken_for_missing_permissions() {
    let (bed, driver) = VolumeBed::with_nodes([storage_worker(1)]).await;
    let (admin, own) = (bed.cluster.client(), Cluster::client_for(bed.cluster.controller_kubeconfig()).await);
    let (bindings, all) = (Api::<ClusterRoleBinding>::all(admin.clone()), Default::default());
    let leases = Api::<Lease>::namespaced(own.clone(), "kube-system");
    let answers = async || [own.apiserver_version().await.is_ok(), leases.list(&all).await.is_ok()];

    let loaded = bindings.list(&all).await.unwrap();
    bindings.delete_collection(&Default::default(), &all).await.unwrap();
    eventually("refusals", answers, |answers| *answers == [false; 2]).await;
    assert_refused(driver.create(claim("pvc-1", &[])).await, Code::Unavailable, &["not ready"]);

    for mut binding in loaded {
        binding.metadata.resource_version = None;
        bindings.create(&Default::default(), &binding).await.unwrap();
    }
    eventually("the roles", answers, |answers| *answers == [true; 2]).await;
    eventually("a volume", async || driver.create(claim("pvc-1", &[])).await, Result::is_ok).await.unwrap();
    let shared_record = leases.get("vsphere-provider-creations").await.unwrap().metadata.annotations;
    assert!(format!("{shared_record:?}").contains("pvc-1"), "{shared_record:?}");
}
