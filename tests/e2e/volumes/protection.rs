//! Protecting a disk from its VM's deletion, by registering it as a First Class Disk.

use testbed::csi::proto::ControllerPublishVolumeRequest;
use testbed::*;
use tonic::Code;

use crate::support::*;

const ON_VMFS: (&str, &str) = ("datastore", "vmfs");

#[tokio::test]
async fn a_protected_disk_outlives_its_vm_and_is_deleted_through_the_catalogue() {
    let bed = VolumeBed::builder().datastore("vmfs").node(storage_worker(1)).start().await;
    let (vcenter, vm) = (&bed.vcenter, &bed.vms[0]);
    let driver = bed.start_driver().await;
    let kept = driver.create(claim("pvc-1", &[ON_VMFS])).await.unwrap().volume_id;
    let opted_out =
        driver.create(claim("pvc-2", &[ON_VMFS, ("keepAfterDeleteVm", "false")])).await.unwrap().volume_id;
    let old = vcenter.create_disk("[vmfs] old disks/a&b.vmdk", GIB).await.path;
    for handle in [&kept, &opted_out, &old] {
        driver.attach(handle, vm).await.unwrap();
    }
    for _ in 0..2 {
        let ran = bed.operator().run_with(&["volume", "protect", &old]).await;
        assert_eq!(ran.output, format!("{old} is protected\n"), "{ran:?}");
    }

    vcenter.destroy(vm).await;
    assert!(vcenter.disk_file(&opted_out).await.is_none() && vcenter.disk_file(&old).await.is_some());
    assert!(vcenter.disk_file(&kept).await.unwrap().first_class.unwrap().keep_after_delete_vm);
    driver.detach(&kept, vm).await.unwrap();
    eventually("the deletion", async || driver.delete(&kept).await, Result::is_ok).await.unwrap();
    assert!(vcenter.disk_file(&kept).await.is_none());
    assert_eq!([vcenter.count("DeleteVStorageObject_Task"), vcenter.count("DeleteVirtualDisk_Task")], [1, 0]);
}

#[tokio::test]
async fn a_disk_that_cannot_be_protected_works_and_its_claim_is_warned() {
    let bed = VolumeBed::builder().datastore("vmfs").node(storage_worker(1)).start().await;
    let (cluster, vcenter, vm) = (&bed.cluster, &bed.vcenter, &bed.vms[0]);
    let driver = bed.start_driver().await;
    vcenter.add_rule(Rule::on("RegisterDisk").fault("NoPermission"));
    let names =
        [("csi.storage.k8s.io/pvc/name", "ledger"), ("csi.storage.k8s.io/pvc/namespace", "default"), ON_VMFS];
    let handle = &driver.create(claim("pvc-1", &names)).await.unwrap().volume_id;
    let events = kube::Api::<k8s_openapi::api::core::v1::Event>::namespaced(cluster.client(), "default");
    let about_claim = kube::api::ListParams::default().fields("involvedObject.name=ledger");
    let seen = eventually(
        "the warning",
        async || events.list(&about_claim).await.unwrap().items,
        |it| !it.is_empty(),
    )
    .await;
    assert!(seen[0].message.as_ref().unwrap().contains("deletes it too"), "{seen:?}");

    driver.attach(handle, vm).await.unwrap();
    driver.detach(handle, vm).await.unwrap();
    driver.delete(handle).await.unwrap();
    assert!(vcenter.disk_file(handle).await.is_none());
}

#[tokio::test]
async fn a_copy_that_carries_its_originals_id_is_deleted_as_a_file() {
    let bed = VolumeBed::builder().datastore("vmfs").node(storage_worker(1)).start().await;
    let vcenter = &bed.vcenter;
    let driver = bed.start_driver().await;
    let original = driver.create(claim("pvc-1", &[ON_VMFS])).await.unwrap().volume_id;
    let id = vcenter.disk_file(&original).await.unwrap().first_class.unwrap().id;
    let copy = vcenter.create_disk("[vmfs] old/copy.vmdk", GIB).await.path;
    let carry_id = move |_: &Request, reply: &mut Reply| reply.body += &format!("ddb.fcd.uuid = \"{id}\"\n");
    let rule =
        vcenter.add_rule(Rule::when(|request| request.target.starts_with("/folder/")).rewrite(carry_id));
    driver.delete(&copy).await.unwrap();
    assert_eq!((vcenter.rule_hits(rule), vcenter.count("RetrieveVStorageObject")), (1, 1));
    assert!(vcenter.disk_file(&copy).await.is_none() && vcenter.disk_file(&original).await.is_some());
}

#[tokio::test]
async fn an_old_disk_is_protected_before_its_first_attach_and_check_names_those_at_risk() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1)]).await;
    let (vcenter, vm) = (&bed.vcenter, &bed.vms[0]);
    let (old, exposed) = (&bed.volume("old").await, &bed.volume("exposed").await);
    vcenter.attach(vm, exposed, DiskMode::IndependentPersistent).await;

    vcenter.hold_tasks(TaskKind::ReconfigureVm).await;
    let meanwhile = async {
        vcenter.wait_for_held_tasks(TaskKind::ReconfigureVm, 1).await;
        assert!(bed.is_protected(old).await);
        vcenter.release_tasks(TaskKind::ReconfigureVm).await;
    };
    tokio::join!(driver.attach(old, vm), meanwhile).0.unwrap();

    let at_risk = async || {
        let report = bed.operator().run("check -o json").await.json();
        let is_risk = |it: &&serde_json::Value| it["message"].as_str().unwrap().contains("would delete them");
        report["findings"].as_array().unwrap().iter().find(is_risk).map(ToString::to_string)
    };
    let finding = at_risk().await.unwrap();
    assert!(
        finding.contains("exposed") && finding.contains("wrk-1") && !finding.contains("\"old\""),
        "{finding}"
    );
    driver.attach(exposed, vm).await.unwrap();
    assert_eq!(at_risk().await, None);
}

#[tokio::test]
async fn a_class_a_flag_or_a_command_can_opt_out_of_protection() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1)]).await;
    let volume = driver.create(claim("pvc-1", &[("keepAfterDeleteVm", "false")])).await.unwrap();
    let request = ControllerPublishVolumeRequest {
        volume_id: volume.volume_id.clone(),
        node_id: bed.vms[0].uuid.clone(),
        volume_capability: Some(filesystem("")),
        volume_context: volume.volume_context,
        ..Default::default()
    };
    bed.restart(driver).await.client().controller_publish_volume(request).await.unwrap();

    let (by_flag, by_hand) = (bed.disk("by-flag").await, bed.disk("by-hand").await);
    Driver::start(&bed.command().flag("--no-protect-on-attach"))
        .await
        .attach(&by_flag, &bed.vms[0])
        .await
        .unwrap();
    assert_eq!(bed.volume_command(&["attach", &by_hand, "--node=wrk-1", "--no-protect"]).await.status, 0);
    assert_eq!((bed.vcenter.disks(&bed.vms[0]).await.len(), bed.vcenter.count("RegisterDisk")), (4, 0));
}

#[tokio::test]
async fn only_a_lasting_refusal_skips_protection_and_the_next_attach_makes_up_for_it() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1)]).await;
    let (vcenter, vm) = (&bed.vcenter, &bed.vms[0]);
    for method in ["RegisterDisk", "SetVStorageObjectControlFlags"] {
        vcenter.add_rule(Rule::on(method).times(1).fault("SystemError"));
        assert_refused(driver.create(claim(method, &[])).await, Code::Unavailable, &["SystemError"]);
        assert!(bed.is_protected(&driver.create(claim(method, &[])).await.unwrap().volume_id).await);

        vcenter.add_rule(Rule::on(method).times(1).fault("NoPermission"));
        let handle = driver.create(claim(&format!("refused-{method}"), &[])).await.unwrap().volume_id;
        assert!(!bed.is_protected(&handle).await);
        vcenter.add_rule(Rule::on(method).times(1).fault("SystemError"));
        assert_refused(driver.attach(&handle, vm).await, Code::Unavailable, &["SystemError"]);
        assert_eq!(bed.times_on(vm, &handle).await, 0);
        driver.attach(&handle, vm).await.unwrap();
        assert!(bed.is_protected(&handle).await);
    }
}

#[tokio::test]
async fn protecting_waits_for_the_volumes_lock() {
    let bed = VolumeBed::builder().datastore("vmfs").node(storage_worker(1)).start().await;
    let (provider, disk) = (bed.library().await, bed.disk("data").await);
    bed.vcenter.hold_tasks(TaskKind::ExtendDisk).await;
    let meanwhile = async {
        bed.vcenter.wait_for_held_tasks(TaskKind::ExtendDisk, 1).await;
        let refusal = provider.protect_volume(&disk).await;
        bed.vcenter.release_tasks(TaskKind::ExtendDisk).await;
        refusal
    };
    let (_, refusal) = tokio::join!(provider.grow_volume(&disk, 2 * GIB), meanwhile);
    assert!(matches!(refusal, Err(vsphere_provider::Error::Busy(_))), "{refusal:?}");
}

#[tokio::test]
async fn a_disk_that_the_catalogue_has_lost_is_deleted_as_a_file() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1)]).await;
    for method in ["RetrieveVStorageObject", "DeleteVStorageObject_Task"] {
        let handle = driver.create(claim(method, &[])).await.unwrap().volume_id;
        let rule = bed.vcenter.add_rule(Rule::on(method).times(1).fault("NotFound"));
        driver.delete(&handle).await.unwrap();
        assert_eq!((bed.vcenter.rule_hits(rule), bed.vcenter.disk_file(&handle).await), (1, None));
    }
}

#[tokio::test]
async fn a_role_that_may_not_read_descriptors_still_deletes_through_the_catalogue() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1)]).await;
    let vcenter = &bed.vcenter;
    vcenter.revoke(&vcenter.find("DC0").await, "Datastore.FileManagement").await;
    driver.delete(&bed.disk("plain").await).await.unwrap();
    assert_eq!([vcenter.count("RegisterDisk"), vcenter.count("DeleteVirtualDisk_Task")], [0, 1]);
    driver.delete(&driver.create(claim("pvc-1", &[])).await.unwrap().volume_id).await.unwrap();
    let old = &bed.disk("old").await;
    driver.attach(old, &bed.vms[0]).await.unwrap();
    driver.detach(old, &bed.vms[0]).await.unwrap();
    driver.delete(old).await.unwrap();
    assert_eq!([vcenter.count("DeleteVStorageObject_Task"), vcenter.count("DeleteVirtualDisk_Task")], [2, 1]);
}

#[tokio::test]
async fn a_copy_that_vcenter_registers_as_its_original_does_not_pass_for_protected() {
    let bed = VolumeBed::builder().datastore("blue").start().await;
    let copy = &bed.disk("copy").await;
    let as_original =
        |_: &Request, reply: &mut Reply| reply.body = reply.body.replace("copy.vmdk", "original.vmdk");
    bed.vcenter.add_rule(Rule::on("RegisterDisk").rewrite(as_original));
    bed.volume_command(&["protect", copy]).await.assert_fails_with(&["original.vmdk, of which it is a copy"]);
    assert_eq!(bed.vcenter.count("SetVStorageObjectControlFlags"), 0);
}
