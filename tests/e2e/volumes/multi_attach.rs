//! Attaching a disk that another Node has.

use testbed::*;
use tonic::Code;
use vsphere_provider::{Error, Instance};

use crate::support::*;

#[tokio::test]
async fn a_holder_is_named_and_released_only_once_nothing_expects_the_disk_there() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1), storage_worker(2)]).await;
    let VolumeBed { cluster, vcenter, vms, .. } = bed;
    let (path, holder, wanted) = (bed.volume("a").await, &vms[0], &vms[1]);
    let refuse =
        async |path| assert_refused(driver.attach(path, wanted).await, Code::FailedPrecondition, &["wrk-1"]);
    driver.attach(&path, holder).await.unwrap();

    let attachment = cluster.create_attachment(TestAttachment::new(DRIVER, "a", "wrk-1").pending()).await;
    refuse(&path).await;
    vcenter.set_power(holder, Power::PoweredOff).await;
    refuse(&path).await;
    cluster.set_volumes_in_use("wrk-1", &[&format!("kubernetes.io/csi/{DRIVER}^{path}")]).await;
    cluster.delete_attachment(&attachment).await;
    refuse(&path).await;
    cluster.set_volumes_in_use("wrk-1", &[]).await;

    let boot_disk = vcenter.disks(holder).await.remove(0).path;
    refuse(&boot_disk).await;
    let by_library = bed.library().await.attach_disk(&path, Instance::Named("wrk-2"), None).await;
    assert!(matches!(by_library, Err(Error::Blocked(_))), "{by_library:?}");
    assert_eq!(vcenter.count(RECONFIGURE), 1);

    driver.attach(&path, wanted).await.unwrap();
    assert_eq!((bed.times_on(holder, &path).await, bed.times_on(wanted, &path).await), (0, 1));

    vcenter.attach(holder, &path, DiskMode::IndependentPersistent).await;
    driver.wait_for_holders(&path, &[&holder.uuid, &wanted.uuid]).await;
    driver.detach_everywhere(&path).await.unwrap();
    assert_eq!((bed.times_on(holder, &path).await, bed.times_on(wanted, &path).await), (0, 0));

    driver.attach(&path, holder).await.unwrap();
    vcenter.set_connection(holder, ConnectionState::Disconnected).await;
    let driver = bed.restart(driver).await;
    assert_refused(driver.attach(&path, wanted).await, Code::Unavailable, &["wrk-1"]);
    assert_eq!(bed.times_on(wanted, &path).await, 0);
}
