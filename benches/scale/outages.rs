//! The same work on volumes twice: while all is well, and while a host, a datastore and a vCenter are down.

use std::time::{Duration, Instant};

use testbed::*;

use crate::estate::{latency, machine};
use crate::meter::Meter;
use crate::support::{DRIVER, Driver, VolumeBed, claim, grow};

const NODES: usize = 100;
const VOLUMES: usize = 10;
const LOST_HOST: &str = "DC0_C0_H1";

pub async fn measure() {
    let host = |number| if number % 10 == 9 { LOST_HOST } else { "DC0_C0_H0" };
    let equipped = |number| machine(number).host(host(number)).boot_disk(ScsiKind::Pvscsi).enable_disk_uuid();
    let (bed, driver) = &VolumeBed::builder()
        .vcenter(VCenterOptions { hosts: 2, ..Default::default() })
        .datastore(DatastoreSpec::named("blue").free_bytes(1000 * GIB))
        .datastore("dead")
        .nodes((0..NODES).map(equipped))
        .another_vcenter(VCenterOptions::default())
        .start_with_driver()
        .await;
    bed.vcenter.add_rule(latency());
    use_volumes(bed, driver, "All is well").await;

    for (_, vm) in bed.vms.iter().enumerate().filter(|(number, _)| host(*number) == LOST_HOST) {
        bed.vcenter.set_connection(vm, ConnectionState::Disconnected).await;
    }
    bed.vcenter.set_mount(bed.datastore("blue"), LOST_HOST, Mount::Unreachable).await;
    bed.vcenter.set_accessible(bed.datastore("dead"), false).await;
    bed.other_vcenters[0].down().await;
    use_volumes(bed, driver, "Three faults").await;
}

/// Creates, attaches, grows, lists, detaches and deletes one volume after another.
async fn use_volumes(bed: &VolumeBed, driver: &Driver, title: &str) {
    Meter::on(&driver.process, &bed.cluster, &bed.vcenter).settle().await;
    let (mut meter, mut time) = (Meter::on(&driver.process, &bed.cluster, &bed.vcenter), Duration::ZERO);
    for number in 0..VOLUMES {
        let (name, vm, started) = (format!("pvc-{number}"), &bed.vms[0], Instant::now());
        let handle = &driver.create(claim(&name, &[])).await.unwrap().volume_id;
        bed.cluster.create_csi_pv(&name, DRIVER, handle).await;
        driver.attach(handle, vm).await.unwrap();
        grow(driver, handle, 2).await.unwrap();
        driver.list().await.unwrap();
        driver.detach(handle, vm).await.unwrap();
        driver.delete(handle).await.unwrap();
        time += started.elapsed();
        bed.cluster.delete_pv(&name).await;
    }
    meter.settle().await;
    meter.print(title, "vsphere-provider", time, &driver.process);
}
