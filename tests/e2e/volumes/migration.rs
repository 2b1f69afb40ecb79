//! What Kubernetes and its sidecars send for old classes and PVs, and estates of several vCenters and regions.

use testbed::csi::proto::*;
use testbed::*;
use vsphere_provider::Provider;

use crate::support::*;

const LABELS: &str = "[Labels]\nzone = k8s-zone\nregion = k8s-region\n";

fn topology(segments: [(&str, &str); 2]) -> Topology {
    Topology { segments: segments.map(|(key, value)| (key.into(), value.into())).into() }
}

#[tokio::test]
async fn an_old_class_gets_its_path_and_the_topology_keys_that_migration_translates() {
    let (cluster, vcenter) = storage_bed().await;
    for (object, category, tag) in [("DC0", "k8s-region", "north"), ("DC0_C0", "k8s-zone", "a")] {
        vcenter.tag(&vcenter.find(object).await, category, tag).await;
    }
    vcenter.create_datastore(DatastoreSpec::named("vsan").vsan().in_cluster("Pool")).await;
    let vm = join(&cluster, &vcenter, storage_worker(1)).await;
    let command =
        controller(&cluster, vcenter.ini() + LABELS).flag("--csi-driver-name=csi.vsphere.vmware.com");
    let driver = Driver::start(&command).await;
    cluster.wait_until_all_initialized().await;

    // In a class, migration renames the zone's key and leaves the region's.
    let zone = ("topology.csi.vmware.com/zone", "a");
    let requisite = vec![topology([zone, ("failure-domain.beta.kubernetes.io/region", "north")])];
    let request = CreateVolumeRequest {
        accessibility_requirements: Some(TopologyRequirement { requisite, preferred: Vec::new() }),
        ..claim("pvc-1", &[("csimigration", "true"), ("datastore-migrationparam", "Pool/vsan")])
    };
    let volume = driver.create(request).await.unwrap();
    assert_eq!(volume.accessible_topology, [topology([zone, ("topology.csi.vmware.com/region", "north")])]);
    assert_eq!(volume.volume_context["initialvolumefilepath"], volume.volume_id);

    let file = vcenter.create_disk("[vsan] old disks/legacy.vmdk", GIB).await.path;
    let handle = "[Pool/vsan] old disks/legacy";
    driver.attach(handle, &vm).await.unwrap();
    let capacity_range = Some(CapacityRange { required_bytes: 2 * GIB as i64, limit_bytes: 0 });
    let growth = ControllerExpandVolumeRequest { volume_id: handle.into(), capacity_range };
    driver.client().controller_expand_volume(growth).await.unwrap();
    assert_eq!(vcenter.disk_file(&file).await.unwrap().bytes, 2 * GIB);
    driver.detach(handle, &vm).await.unwrap();
    driver.delete(handle).await.unwrap();
    assert!(vcenter.disk_file(&file).await.is_none());
}

#[tokio::test]
async fn a_disk_on_shared_storage_has_one_holder_across_vcenters_and_a_dead_one_blocks_no_other() {
    let ((cluster, east), west) = (storage_bed().await, VCenter::start().await);
    let shared = east.create_datastore(DatastoreSpec::named("shared")).await;
    west.create_datastore(DatastoreSpec::named("shared").same_storage_as(&shared)).await;
    let vms =
        [join(&cluster, &east, storage_worker(1)).await, join(&cluster, &west, storage_worker(2)).await];
    let driver = Driver::start(&controller(&cluster, east.ini() + &west.ini())).await;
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
async fn labels_take_the_first_region_in_order_and_count_tags_on_folders() {
    let (cluster, vcenter) = storage_bed().await;
    for (object, category, tag) in [
        ("DC0/host", "k8s-region", "south"),
        ("DC0_C0", "k8s-zone", "z"),
        ("DC0_C0_H1", "k8s-region", "west"),
    ] {
        vcenter.tag(&vcenter.find(object).await, category, tag).await;
    }
    vcenter.create_datastore(DatastoreSpec::named("blue")).await;
    let path = vcenter.create_disk("[blue] old/data.vmdk", GIB).await.path;
    let config = (vcenter.ini() + LABELS).parse().unwrap();
    let provider = Provider::connect_to_cluster(config, Some(cluster.admin_kubeconfig())).await.unwrap();
    assert_eq!(provider.volume_zones(&path).await.unwrap().len(), 2);
    assert_eq!(provider.volume_labels(&path).await.unwrap()["topology.kubernetes.io/region"], "south");
}

#[tokio::test]
async fn a_verdict_on_a_datastore_that_was_not_asked_about_is_ignored() {
    let (cluster, vcenter) = storage_bed().await;
    join(&cluster, &vcenter, storage_worker(1)).await;
    let blue = vcenter.create_datastore(DatastoreSpec::named("blue").in_folder("Racks")).await;
    vcenter.create_policy("gold", &[&blue]).await;
    let extra = "<returnval><hub><hubType>Datastore</hubType><hubId>datastore-999</hubId></hub></returnval><returnval";
    let rule = Rule::on("PbmCheckRequirements")
        .rewrite(move |_, reply| reply.body = reply.body.replacen("<returnval", extra, 1));
    vcenter.add_rule(rule);
    let driver = Driver::start(&controller(&cluster, vcenter.ini())).await;
    let volume = driver
        .create(claim("pvc-1", &[("storagepolicyname", "gold"), ("datastore", "Racks/blue")]))
        .await
        .unwrap();
    assert!(volume.volume_id.starts_with("[Racks/blue] kubevols/"), "{volume:?}");
}
