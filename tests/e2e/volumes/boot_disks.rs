//! Telling the disk that a VM boots from, whatever it hangs on, from the volumes beside it.

use testbed::*;
use tonic::Code;

use crate::support::*;

async fn assert_left_alone(bed: &VolumeBed, driver: &Driver, vm: &Vm, path: &str) {
    let before = bed.vcenter.count(RECONFIGURE);
    assert_refused(driver.attach(path, vm).await, Code::FailedPrecondition, &["boot"]);
    assert_refused(grow(driver, path, 20).await, Code::FailedPrecondition, &["boot"]);
    assert_refused(driver.detach(path, vm).await, Code::FailedPrecondition, &["boot"]);
    assert_eq!(bed.vcenter.count(RECONFIGURE), before);
}

async fn assert_served(bed: &VolumeBed, driver: &Driver, vm: &Vm, path: &str) {
    driver.attach(path, vm).await.unwrap();
    assert_eq!(grow(driver, path, 2).await.unwrap(), 2);
    driver.detach(path, vm).await.unwrap();
    assert_eq!(bed.times_on(vm, path).await, 0);
}

#[tokio::test]
async fn a_vm_that_boots_from_sata_or_nvme_keeps_that_disk_and_gives_up_a_dependent_volume() {
    let (bed, driver) = &VolumeBed::with_nodes([1, 2].map(storage_worker)).await;
    for (vm, bus) in bed.vms.iter().zip([Bus::Sata, Bus::Nvme]) {
        let (boot, volume) = (bed.vcenter.disks(vm).await.remove(0).path, bed.disk(&vm.uuid).await);
        bed.vcenter.rewire(vm, &boot, bus).await;
        bed.vcenter.attach(vm, &volume, DiskMode::Persistent).await;

        assert_left_alone(bed, driver, vm, &boot).await;
        assert_served(bed, driver, vm, &volume).await;
    }
}

#[tokio::test]
async fn a_disk_in_the_boot_order_is_no_volume_even_if_it_is_independent_and_not_the_first() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1)]).await;
    let (vm, system, volume) = (&bed.vms[0], &bed.disk("system").await, &bed.disk("volume").await);
    bed.vcenter.attach(vm, system, DiskMode::IndependentPersistent).await;
    bed.vcenter.attach(vm, volume, DiskMode::Persistent).await;
    bed.vcenter.boot_from(vm, system).await;

    assert_left_alone(bed, driver, vm, system).await;
    assert_served(bed, driver, vm, volume).await;
}
