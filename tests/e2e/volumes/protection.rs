//! Protecting a disk from its VM's deletion, by registering it as a First Class Disk.

use testbed::*;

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
    vcenter.add_rule(
        Rule::on("RegisterDisk").reply(Reply::fault("AlreadyExists", &format!("<name>{id}</name>"))),
    );
    driver.delete(&copy).await.unwrap();
    assert!(vcenter.disk_file(&copy).await.is_none() && vcenter.disk_file(&original).await.is_some());
}
