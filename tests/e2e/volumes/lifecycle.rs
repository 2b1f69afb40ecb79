//! A volume's whole life over CSI.

use testbed::*;

use crate::support::*;

#[tokio::test]
async fn a_volume_is_created_attached_detached_and_deleted_and_each_step_can_be_repeated() {
    let bed = VolumeBed::builder()
        .datastore("vmfs")
        .datastore(DatastoreSpec::named("vsan").vsan())
        .policy("gold", &["vsan"])
        .node(storage_worker(1))
        .start()
        .await;
    let (vcenter, vm) = (&bed.vcenter, &bed.vms[0]);
    let driver = bed.start_driver().await;

    for (name, parameter) in [("pvc-1", ("datastore", "vmfs")), ("pvc-2", ("storagepolicyname", "gold"))] {
        let volume = driver.create(claim(name, &[parameter])).await.unwrap();
        assert_eq!(driver.create(claim(name, &[parameter])).await.unwrap(), volume);
        let (handle, file) = (&volume.volume_id, vcenter.disk_file(&volume.volume_id).await.unwrap());
        assert_eq!((&file.path, file.bytes), (handle, GIB));
        assert_eq!(vcenter.vms_named("vsphere-k8s").await.len(), 0);

        let uuid = driver.attach(handle, vm).await.unwrap();
        assert_eq!(driver.attach(handle, vm).await.unwrap(), uuid);
        assert_eq!(vcenter.disks(vm).await.iter().filter(|disk| disk.path == *handle).count(), 1);
        let published = [(handle.clone(), vec![vm.uuid.clone()])].into();
        eventually("the listing", async || driver.list().await.unwrap(), |listed| *listed == published).await;
        assert_eq!(driver.delete(handle).await.unwrap_err().code(), tonic::Code::FailedPrecondition);

        for _ in 0..2 {
            driver.detach(handle, vm).await.unwrap();
            assert!(vcenter.disks(vm).await.len() == 1 && vcenter.disk_file(handle).await.is_some());
        }
        for _ in 0..2 {
            driver.delete(handle).await.unwrap();
            assert!(vcenter.disk_file(handle).await.is_none());
        }
    }
}
