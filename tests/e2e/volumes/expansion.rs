//! Growing a disk.

use testbed::*;
use tonic::Code;

use crate::support::*;

const ON_VMFS: (&str, &str) = ("datastore", "vmfs");

#[tokio::test]
async fn a_disk_grows_attached_or_not_and_never_shrinks() {
    let bed = VolumeBed::builder().datastore("vmfs").node(storage_worker(1)).start().await;
    let (vcenter, vm) = (&bed.vcenter, &bed.vms[0]);
    let driver = bed.start_driver().await;
    let handle = &driver.create(claim("pvc-1", &[ON_VMFS])).await.unwrap().volume_id;
    assert_eq!([grow(&driver, handle, 2).await.unwrap(), grow(&driver, handle, 1).await.unwrap()], [2, 2]);

    driver.attach(handle, vm).await.unwrap();
    let before = vcenter.disks(vm).await.remove(1);
    assert_eq!([grow(&driver, handle, 3).await.unwrap(), grow(&driver, handle, 2).await.unwrap()], [3, 3]);
    assert_eq!(vcenter.disks(vm).await[1], AttachedDisk { bytes: 3 * GIB, ..before });
    assert_eq!(vcenter.disk_file(handle).await.unwrap().bytes, 3 * GIB);

    assert_eq!(grow(&driver, "[vmfs] none.vmdk", 1).await.unwrap_err().code(), Code::NotFound);
    assert_eq!(grow(&driver, handle, 1 << 20).await.unwrap_err().code(), Code::OutOfRange);
}

#[tokio::test]
async fn a_disk_under_the_snapshot_of_a_stopped_vm_is_not_grown() {
    let bed = VolumeBed::builder().datastore("vmfs").node(storage_worker(1)).start().await;
    let (vcenter, vm) = (&bed.vcenter, &bed.vms[0]);
    let handle = &vcenter.create_disk("[vmfs] old/data.vmdk", GIB).await.path;
    vcenter.attach(vm, handle, DiskMode::Persistent).await;
    vcenter.snapshot(vm, "nightly").await;
    vcenter.set_power(vm, Power::PoweredOff).await;
    let refusal = grow(&bed.start_driver().await, handle, 2).await.unwrap_err();
    assert!(refusal.code() == Code::FailedPrecondition && refusal.message().contains("nightly"), "{refusal}");
    assert_eq!(vcenter.disk_file(handle).await.unwrap().bytes, GIB);
}
