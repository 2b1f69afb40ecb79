//! What the driver is sent under VMware's name: in-tree classes and PVs, and the handles of VMware's own driver.

use k8s_openapi::api::core::v1::PersistentVolume;
use k8s_openapi::api::storage::v1::StorageClass;
use serde_json::json;
use testbed::csi::proto::*;
use testbed::*;

use crate::support::*;

fn topology(segments: [(&str, &str); 2]) -> Topology {
    Topology { segments: segments.map(|(key, value)| (key.into(), value.into())).into() }
}

#[tokio::test]
async fn an_old_class_gets_its_path_and_the_topology_keys_that_migration_translates() {
    let (bed, driver) = VolumeBed::builder()
        .zone("DC0_C0", "a")
        .datastore(DatastoreSpec::named("vsan").vsan().in_cluster("Pool"))
        .node(storage_worker(1))
        .flag("--csi-driver-name=csi.vsphere.vmware.com")
        .start_with_driver()
        .await;
    let (vcenter, vm) = (&bed.vcenter, &bed.vms[0]);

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
    driver.attach(handle, vm).await.unwrap();
    let capacity_range = Some(CapacityRange { required_bytes: 2 * GIB as i64, limit_bytes: 0 });
    let growth = ControllerExpandVolumeRequest { volume_id: handle.into(), capacity_range };
    driver.client().controller_expand_volume(growth).await.unwrap();
    assert_eq!(vcenter.disk_file(&file).await.unwrap().bytes, 2 * GIB);
    driver.detach(handle, vm).await.unwrap();
    driver.delete(handle).await.unwrap();
    assert!(vcenter.disk_file(&file).await.is_none());
}

#[tokio::test]
async fn without_the_privileges_of_cns_its_handles_are_refused_and_never_reported_done() {
    let bed = VolumeBed::builder().datastore("vmfs").node(storage_worker(1)).start().await;
    let (vm, disk) = (
        &bed.vms[0],
        bed.vcenter.create_cns_volume(CnsVolumeSpec::block("a", bed.datastore("vmfs"))).await.id,
    );
    let driver = Driver::start(&bed.command().flag("--csi-driver-name=csi.vsphere.vmware.com")).await;
    for handle in [&*disk, "file:7d3c9a61-20be-4f85-a1c4-02005e10c0de"] {
        let (attach, growth) =
            (driver.attach(handle, vm).await.map(drop), grow(&driver, handle, 2).await.map(drop));
        for answer in [attach, growth, driver.delete(handle).await] {
            assert_refused(
                answer,
                tonic::Code::Internal,
                &["grant the account the privilege Cns.Searchable"],
            );
        }
    }
    driver.attach(&bed.disk("plain").await, vm).await.unwrap();
}

#[tokio::test]
async fn a_migrated_class_gives_its_policy_at_the_attach_since_its_pv_keeps_none() {
    let builder = VolumeBed::builder().datastore("vmfs").policy("gold", &["vmfs"]).node(storage_worker(1));
    let (bed, driver) = builder.flag("--csi-driver-name=csi.vsphere.vmware.com").start_with_driver().await;
    let (cluster, path) = (&bed.cluster, &bed.disk("kubernetes-dynamic-pvc-1").await);
    cluster.create_in_tree_pv("pvc-1", path).await;
    apply::<PersistentVolume>(
        cluster,
        json!({"metadata": {"name": "pvc-1"}, "spec": {"storageClassName": "old"}}),
    )
    .await;
    let parameters = json!({"storagePolicyName": "gold"});
    let class = json!({"metadata": {"name": "old"}, "provisioner": "kubernetes.io/vsphere-volume", "parameters": parameters});
    apply::<StorageClass>(cluster, class).await;
    let sends_policy = async || {
        bed.vcenter.forget_requests();
        driver.attach(path, &bed.vms[0]).await.unwrap();
        driver.detach(path, &bed.vms[0]).await.unwrap();
        bed.vcenter.requests_for(RECONFIGURE).iter().any(|request| request.body.contains("profileId"))
    };
    assert!(!sends_policy().await);
    cluster.grant("", "persistentvolumes", &["get", "list", "patch"]).await;
    cluster.grant("storage.k8s.io", "storageclasses", &["get"]).await;
    assert!(sends_policy().await);
}
