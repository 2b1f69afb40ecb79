//! Clusters whose Nodes or datastores are spread over several vCenters.

use testbed::*;

use crate::support::*;

const GOLD: (&str, &str) = ("storagepolicyname", "gold");

#[tokio::test]
async fn a_disk_is_made_and_deleted_in_the_vcenter_and_datacenter_of_its_datastore() {
    let bed = VolumeBed::builder()
        .datastore(DatastoreSpec::named("twin").free_bytes(900 * GIB))
        .workspace("folder = kubernetes")
        .another_vcenter(VCenterOptions { datacenters: 2, ..Default::default() })
        .keep_stock_datastores()
        .datastore(DatastoreSpec::named("twin").free_bytes(10 * GIB).datacenter("DC1"))
        .policy("gold", &["twin"])
        .node(storage_worker(1).datacenter("DC1"))
        .start()
        .await;
    let (first, second) = (&bed.vcenter, &bed.other_vcenters[0]);
    let driver = bed.start_driver().await;

    for (name, parameter) in [("named", ("datastore", "twin")), ("policy", GOLD)] {
        let handle = driver.create(claim(name, &[parameter])).await.unwrap().volume_id;
        assert_eq!((disks_for(first, name).await.len(), disks_for(second, name).await.len()), (0, 1));
        driver.delete(&handle).await.unwrap();
        assert_eq!(disks_for(second, name).await, [""; 0]);
    }
}

#[tokio::test]
async fn a_disk_on_shared_storage_has_one_holder_across_vcenters_and_a_dead_one_blocks_no_other() {
    let bed = VolumeBed::builder()
        .datastore("shared")
        .node(storage_worker(1))
        .another_vcenter(VCenterOptions::default())
        .keep_stock_datastores()
        .node(storage_worker(2))
        .start()
        .await;
    let VolumeBed { cluster, vcenter: east, vms, .. } = &bed;
    let west = &bed.other_vcenters[0];
    west.create_datastore(DatastoreSpec::named("shared").same_storage_as(bed.datastore("shared"))).await;
    let driver = bed.start_driver().await;
    let handle = &driver.create(claim("pvc-1", &[("datastore", "shared")])).await.unwrap().volume_id;

    driver.attach(handle, &vms[1]).await.unwrap();
    cluster.set_volumes_in_use("wrk-2", &[&format!("kubernetes.io/csi/{DRIVER}^{handle}")]).await;
    assert_refused(driver.attach(handle, &vms[0]).await, tonic::Code::FailedPrecondition, &["wrk-2"]);
    driver.detach(handle, &vms[1]).await.unwrap();
    eventually("the watch", async || driver.list().await.unwrap(), |listed| listed[handle].is_empty()).await;

    west.down().await;
    driver.attach(handle, &vms[0]).await.unwrap();
    assert_eq!([east.disks(&vms[0]).await.len(), west.disks(&vms[1]).await.len()], [2, 1]);
    let metrics = driver.process.metrics().await;
    let attaches = [("operation", "AttachVolumeOperation")];
    assert_eq!(metrics.value("cloudprovider_vsphere_operation_duration_seconds_count", &attaches), Some(2.0));
    assert_eq!(metrics.value("cloudprovider_vsphere_operation_errors", &attaches), Some(1.0));
}

#[tokio::test]
async fn a_retry_takes_the_disk_off_a_carrier_in_another_vcenter_that_shows_the_storage() {
    let bed = VolumeBed::builder()
        .datastore("shared")
        .policy("gold", &["shared"])
        .node(storage_worker(1))
        .another_vcenter(VCenterOptions::default())
        .node(storage_worker(2))
        .start()
        .await;
    let (east, west) = (&bed.vcenter, &bed.other_vcenters[0]);
    let view =
        west.create_datastore(DatastoreSpec::named("shared").same_storage_as(bed.datastore("shared"))).await;
    west.create_policy("gold", &[&view]).await;
    let (driver, request) = (bed.start_driver().await, claim("pvc-1", &[GOLD]));
    driver.create(claim("first", &[GOLD])).await.unwrap();
    let (usual, other) = if east.count("CreateVM_Task") > 0 { (east, west) } else { (west, east) };

    let lists_datastores = |request: &Request| request.values("pathSet").iter().any(|it| it == "browser");
    usual.add_rule(Rule::when(lists_datastores).unavailable());
    other.add_rule(Rule::on(RECONFIGURE).fault("SystemError"));
    assert_refused(driver.create(request.clone()).await, tonic::Code::Unavailable, &["SystemError"]);
    assert_eq!(other.vms_named("vsphere-k8s").await.len(), 1);

    [usual, other].iter().for_each(|vcenter| vcenter.clear_rules());
    let handle = driver.create(request).await.unwrap().volume_id;
    assert_eq!(other.vms_named("vsphere-k8s").await.len(), 0);
    driver.delete(&handle).await.unwrap();
}
