//! What an operation says when the account lacks a privilege of the documented role.

use testbed::csi::proto::ControllerPublishVolumeRequest;
use testbed::*;
use tonic::{Code, Status};

use crate::support::*;

/// The call must fail and name the privilege while that is revoked, and then succeed once it is back.
async fn assert_takes<T: std::fmt::Debug>(
    vcenter: &VCenter,
    object: &ObjectRef,
    privileges: &[&str],
    call: impl AsyncFn() -> Result<T, Status>,
) -> T {
    for privilege in privileges {
        vcenter.revoke(object, privilege).await;
        let refusal = call().await.expect_err(privilege);
        assert!(refusal.message().contains(privilege), "{privilege}: {refusal}");
        vcenter.grant(object, privilege).await;
    }
    call().await.unwrap()
}

#[tokio::test]
async fn each_change_of_a_vm_names_the_privilege_that_it_lacks() {
    let (bed, driver) = &VolumeBed::builder()
        .datastore("blue")
        .policy("gold", &["blue"])
        .node(worker(1).boot_disk(ScsiKind::LsiLogic).enable_disk_uuid())
        .start_with_driver()
        .await;
    let (vcenter, vm, blue) = (&bed.vcenter, &bed.vms[0], &bed.datastore("blue").reference);
    let (plain, golden) = (&bed.disk("plain").await, &bed.disk("golden").await);

    let adding = ["VirtualMachine.Config.AddRemoveDevice", "VirtualMachine.Config.AddExistingDisk"];
    assert_takes(vcenter, &vm.reference, &adding, async || driver.attach(plain, vm).await).await;
    let growing = ["VirtualMachine.Config.DiskExtend", "VirtualMachine.Config.EditDevice"];
    assert_takes(vcenter, &vm.reference, &growing, async || grow(driver, plain, 2).await).await;
    let removing = ["VirtualMachine.Config.RemoveDisk"];
    assert_takes(vcenter, &vm.reference, &removing, async || driver.detach(plain, vm).await).await;
    assert_takes(vcenter, blue, &["Datastore.FileManagement"], async || driver.attach(plain, vm).await).await;

    let under_policy = ControllerPublishVolumeRequest {
        volume_id: golden.clone(),
        node_id: vm.uuid.clone(),
        volume_capability: Some(filesystem("")),
        volume_context: [("storagepolicyname".into(), "gold".into())].into(),
        readonly: false,
    };
    let attach = async || driver.client().controller_publish_volume(under_policy.clone()).await;
    assert_takes(vcenter, &vm.reference, &["VirtualMachine.Config.Settings"], attach).await;
}

#[tokio::test]
async fn a_task_that_may_not_be_read_names_the_privilege_and_the_object() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1)]).await;
    let (vcenter, root) = (&bed.vcenter, &bed.vcenter.root_folder());
    vcenter.remove_access(root).await;
    let texts = ["may not read task-", "System.Read", "Folder group-d1"];
    assert_refused(driver.create(claim("pvc-1", &[])).await, Code::Unavailable, &texts);

    vcenter.make_read_only(root).await;
    let handle = driver.create(claim("pvc-1", &[])).await.unwrap().volume_id;
    assert_eq!(disks_for(vcenter, "pvc-1").await, [handle]);
}
