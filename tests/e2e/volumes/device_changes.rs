//! What a change of a disk or a controller sends, and what it leaves as it was.

use futures::future::try_join_all;
use testbed::*;

use crate::support::*;

#[tokio::test]
async fn a_new_controller_shares_its_task_with_no_disk() {
    let (bed, driver) = &VolumeBed::with_nodes([worker(1).boot_disk(ScsiKind::LsiLogic)]).await;
    let (vm, paths) = (&bed.vms[0], bed.disks("a", 17).await);
    try_join_all(paths.iter().map(|path| driver.attach(path, vm))).await.unwrap();

    assert_eq!(bed.vcenter.controllers(vm).await.len(), 3);
    for request in bed.vcenter.requests_for(RECONFIGURE) {
        let [buses, files] = ["busNumber", "fileName"].map(|element| request.values(element));
        assert!(buses.is_empty() || files.is_empty(), "buses {buses:?} came with {files:?}");
    }
}

#[tokio::test]
async fn growth_sends_the_whole_device_back_with_its_new_size() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1)]).await;
    let path = &bed.disk("a").await;
    let uuid = driver.attach(path, &bed.vms[0]).await.unwrap();
    bed.vcenter.add_rule(Rule::on("RetrievePropertiesEx").rewrite(|_, reply| {
        let limited = "</capacityInBytes><storageIOAllocation><limit>500</limit></storageIOAllocation>";
        reply.body = reply.body.replace("</capacityInBytes>", limited);
    }));
    assert_eq!(grow(driver, path, 2).await.unwrap(), 2);

    let sent = bed.vcenter.requests_for(RECONFIGURE).pop().unwrap();
    assert_eq!(sent.values("capacityInBytes"), [(2 * GIB).to_string()]);
    assert_eq!(sent.values("capacityInKB"), [(2 * GIB / 1024).to_string()]);
    assert_eq!([sent.values("limit"), sent.values("sharing")], [["500"], ["sharingNone"]]);
    assert_eq!(sent.values("uuid")[0].replace('-', "").to_lowercase(), uuid);
}

#[tokio::test]
async fn an_eager_zeroed_disk_stays_so_when_it_grows() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1)]).await;
    let request = claim("pvc-1", &[("diskformat", "eagerzeroedthick")]);
    let handle = &driver.create(request).await.unwrap().volume_id;
    grow(driver, handle, 2).await.unwrap();
    assert_eq!(bed.vcenter.disk_file(handle).await.unwrap().disk_type, "eagerZeroedThick");
}
