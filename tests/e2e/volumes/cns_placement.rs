//! Which datastore a new CNS volume goes to.

use testbed::csi::proto::{CreateVolumeRequest, Topology};
use testbed::*;
use tonic::{Code, Status};

use super::vmware_topology::{CATEGORIES, VMWARE_KEYS, in_segments, tag_zones, wait_for_zone, zone};
use crate::support::*;

const PRIVILEGES: &str = "HasPrivilegeOnEntities";
const FILE_MANAGEMENT: &str = "Datastore.FileManagement";

fn sized(name: &str, gib: u64) -> DatastoreSpec {
    DatastoreSpec::named(name).free_bytes(gib * GIB)
}

/// Starts everything but a driver, for a cluster that makes CNS volumes under VMware's name.
pub async fn start_cns(builder: VolumeBedBuilder) -> VolumeBed {
    let builder = builder.config(&format!("[Global]\ncluster-id = {CLUSTER_ID}\n"));
    let bed =
        builder.flag("--new-volumes=cns").flag(format!("--csi-driver-name={VMWARES_NAME}")).start().await;
    bed.vcenter.restrict_account(&documented_cns_role()).await;
    for records in ["cnsvspherevolumemigrations", "cnsvolumeoperationrequests", "cnsvolumeinfoes"] {
        bed.cluster.grant("cns.vmware.com", records, &["get", "list", "create", "update", "delete"]).await;
    }
    bed
}

/// The name of the new volume's datastore, and its affinity.
async fn place(
    bed: &VolumeBed,
    driver: &Driver,
    request: CreateVolumeRequest,
) -> Result<(String, Vec<Topology>), Status> {
    let volume = driver.create(request).await?;
    let url = bed.vcenter.cns_volume(&volume.volume_id).await.unwrap().datastore_url;
    let datastore = bed.datastores.iter().find(|datastore| datastore.url() == url).unwrap();
    Ok((datastore.name.clone(), volume.accessible_topology))
}

fn is_tag_request(request: &Request) -> bool {
    request.method.contains("/cis/tagging/")
}

/// Zone `a` has the hosts `H0` and `H2`, and zone `b` has `H1`. Only `H2` runs no Node.
async fn zoned_bed() -> (VolumeBed, Driver) {
    let builder = VolumeBed::builder()
        .vcenter(VCenterOptions { hosts: 3, ..VCenterOptions::default() })
        .datastore(sized("near-b", 30))
        .datastore(sized("roomy", 60))
        .datastore(sized("local", 900).hosts(&["DC0_C0_H0"]))
        .nodes([storage_worker(1).host("DC0_C0_H0"), storage_worker(2).host("DC0_C0_H1")]);
    let bed = start_cns(builder.config(CATEGORIES).flag(VMWARE_KEYS)).await;
    tag_zones(&bed.vcenter, &[("DC0_C0_H0", "a"), ("DC0_C0_H1", "b"), ("DC0_C0_H2", "a")]).await;
    bed.vcenter.prefer_datastore(bed.datastore("near-b"), "b").await;
    let driver = bed.start_driver().await;
    wait_for_zone(&bed.cluster, "wrk-1", "a").await;
    wait_for_zone(&bed.cluster, "wrk-2", "b").await;
    (bed, driver)
}

#[tokio::test]
async fn suspended_and_fenced_datastores_are_left_out_until_they_are_opened_again() {
    let builder = VolumeBed::builder().node(storage_worker(1));
    let builder = builder.datastore(sized("suspended", 90)).datastore(sized("fenced", 60));
    let bed = start_cns(builder.datastore(sized("open", 30))).await;
    let (suspended, fenced) = (bed.datastore("suspended"), bed.datastore("fenced"));
    bed.vcenter.suspend_datastore(suspended, true).await;
    bed.vcenter.fence_datastore(fenced).await;
    let driver = bed.start_driver().await;
    assert_eq!(place(&bed, &driver, claim("any", &[])).await.unwrap(), ("open".into(), vec![]));

    let pinned = |datastore: &Datastore| claim(&datastore.name, &[("datastoreurl", datastore.url())]);
    assert_refused(driver.create(pinned(suspended)).await, Code::ResourceExhausted, &["is suspended"]);
    assert_refused(
        driver.create(pinned(fenced)).await,
        Code::ResourceExhausted,
        &["fenced off", FILE_MANAGEMENT],
    );
    assert_eq!(bed.vcenter.cns_volumes().await.len(), 1);

    bed.vcenter.suspend_datastore(suspended, false).await;
    bed.vcenter.grant(&fenced.reference, FILE_MANAGEMENT).await;
    for datastore in [suspended, fenced] {
        assert_eq!(place(&bed, &driver, pinned(datastore)).await.unwrap().0, datastore.name);
    }
    // A retry finds its volume, although the datastore takes no new one.
    bed.vcenter.suspend_datastore(suspended, true).await;
    assert_eq!(place(&bed, &driver, pinned(suspended)).await.unwrap().0, "suspended");
}

#[tokio::test]
async fn a_zone_gets_its_preferred_datastore_or_one_that_all_its_hosts_mount_and_volumes_share_the_look_ups()
{
    let (bed, driver) = zoned_bed().await;
    let in_zone = async |name: &str, segment| {
        place(&bed, &driver, in_segments(claim(name, &[]), &[zone(segment)])).await
    };
    assert_eq!(in_zone("first-b", "b").await.unwrap(), ("near-b".into(), vec![zone("b")]));
    assert!(bed.vcenter.count(PRIVILEGES) == 1 && bed.vcenter.requests().iter().any(is_tag_request));

    bed.vcenter.forget_requests();
    assert_eq!(in_zone("first-a", "a").await.unwrap(), ("roomy".into(), vec![zone("a"), zone("b")]));
    assert_eq!(in_zone("second-b", "b").await.unwrap().0, "near-b");
    assert!(bed.vcenter.count(PRIVILEGES) == 0 && !bed.vcenter.requests().iter().any(is_tag_request));
}

#[tokio::test]
async fn a_failed_look_up_of_privileges_or_tags_is_named_and_leaves_no_volume() {
    let (bed, driver) = zoned_bed().await;
    let request = || in_segments(claim("pvc-1", &[]), &[zone("b")]);
    for (trigger, what) in
        [(Rule::on(PRIVILEGES), "fenced off by privilege"), (Rule::when(is_tag_request), "the tags")]
    {
        // A look-up that has succeeded is remembered, so each fault meets a process that has made none.
        let fresh = bed.start_driver().await;
        let rule = bed.vcenter.add_rule(trigger.unavailable());
        assert_refused(fresh.create(request()).await, Code::Unavailable, &["cannot tell", what, "503"]);
        bed.vcenter.remove_rule(rule);
    }
    assert_eq!(bed.vcenter.cns_volumes().await, []);
    assert_eq!(place(&bed, &driver, request()).await.unwrap().0, "near-b");
}

#[tokio::test]
async fn one_deleted_node_vm_does_not_stop_provisioning() {
    let builder = VolumeBed::builder()
        .datastore(sized("both", 30))
        .datastore(sized("first", 60).hosts(&["DC0_C0_H0"]))
        .nodes([storage_worker(1).host("DC0_C0_H0"), storage_worker(2).host("DC0_C0_H1")]);
    let bed = start_cns(builder.flag("--controllers=*,-cloud-node-lifecycle")).await;
    let driver = bed.start_driver().await;
    bed.cluster.wait_until_all_initialized().await;
    assert_eq!(place(&bed, &driver, claim("before", &[])).await.unwrap().0, "both");

    bed.vcenter.destroy(&bed.vms[1]).await;
    driver.create(claim("meanwhile", &[])).await.unwrap();
    wait_for_metric(&driver.process, "vsphere_nodes", &[("vm", "absent")], 1.0).await;
    assert_eq!(place(&bed, &driver, claim("after", &[])).await.unwrap().0, "first");
    assert!(bed.cluster.node("wrk-2").await.is_some());
}

#[tokio::test]
async fn a_csi_node_whose_vm_cannot_be_found_is_reported_and_the_others_are_served() {
    const LOST: &str = "42000000-0000-4000-8000-00000000dead";
    let builder = VolumeBed::builder().datastore("blue").node(storage_worker(1));
    let bed = start_cns(builder.flag("--controllers=*,-cloud-node-lifecycle")).await;
    bed.cluster
        .register(TestNode::named("lost").provider_id(&format!("vsphere://{LOST}")).initialized())
        .await;
    let drivers = serde_json::json!([{"name": VMWARES_NAME, "nodeID": LOST}]);
    let csi_node = serde_json::json!({"metadata": {"name": "lost"}, "spec": {"drivers": drivers}});
    apply::<k8s_openapi::api::storage::v1::CSINode>(&bed.cluster, csi_node).await;

    let driver = bed.start_driver().await;
    wait_for_metric(&driver.process, "vsphere_nodes", &[("vm", "absent")], 1.0).await;
    let handle = driver.create(claim("pvc-1", &[])).await.unwrap().volume_id;
    let mut lost = bed.vms[0].clone();
    lost.uuid = LOST.into();
    assert_refused(driver.attach(&handle, &lost).await, Code::NotFound, &[LOST]);
    driver.attach(&handle, &bed.vms[0]).await.unwrap();
    assert!(driver.process.is_ready().await);
}
