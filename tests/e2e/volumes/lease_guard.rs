//! No volume is changed while the controller of VMware's CSI driver runs.

use futures::future::join_all;
use testbed::*;
use tonic::Code;
use vsphere_provider::{Error, VolumeRequest};

use crate::support::*;

const SYNCER: &str = "vsphere-syncer";
const PROVISIONER: &str = "csi-vsphere-vmware-com";
const ATTACHER: &str = "external-attacher-leader-csi-vsphere-vmware-com";

async fn under_vmwares_name() -> (VolumeBed, Driver) {
    let builder = VolumeBed::builder().datastore("blue").node(storage_worker(1));
    builder.flag(format!("--csi-driver-name={VMWARES_NAME}")).start_with_driver().await
}

/// What the API server answered to each of the controller's listings of Leases.
fn lease_listings(cluster: &Cluster) -> Vec<u64> {
    let calls = cluster.controller_calls().into_iter();
    calls.filter(|call| call.resource == "leases" && call.verb == "list").map(|call| call.status).collect()
}

#[tokio::test]
async fn changes_wait_for_vmwares_lease_to_lapse_while_reads_go_on() {
    let (bed, driver) = under_vmwares_name().await;
    let (disk, vm) = (bed.disk("books").await, &bed.vms[0]);
    bed.cluster.create_csi_pv("books", VMWARES_NAME, &disk).await;
    renew_lease(&bed.cluster, VMWARES_NAMESPACE, ATTACHER, VMWARES_POD, 0).await;

    let reason = &["VMware's CSI controller is still running", ATTACHER, VMWARES_POD];
    assert_refused(driver.create(claim("pvc-1", &[])).await, Code::Unavailable, reason);
    assert_refused(driver.attach(&disk, vm).await, Code::Unavailable, reason);
    assert_refused(driver.detach(&disk, vm).await, Code::Unavailable, reason);
    assert_refused(grow(&driver, &disk, 2).await, Code::Unavailable, reason);
    assert_refused(driver.delete(&disk).await, Code::Unavailable, reason);
    assert!(driver.list().await.unwrap().contains_key(&disk));
    assert_eq!((bed.times_on(vm, &disk).await, disks_for(&bed.vcenter, "pvc-1").await.len()), (0, 0));

    // A controller that is scaled to 0 leaves its Lease to run out.
    let spec = serde_json::json!({"holderIdentity": VMWARES_POD, "leaseDurationSeconds": 2});
    let lease =
        serde_json::json!({"metadata": {"name": ATTACHER, "namespace": VMWARES_NAMESPACE}, "spec": spec});
    apply::<k8s_openapi::api::coordination::v1::Lease>(&bed.cluster, lease).await;
    eventually("the attach", async || driver.attach(&disk, vm).await, Result::is_ok).await.unwrap();
}

#[tokio::test]
async fn our_own_sidecars_and_lapsed_leases_stop_nothing_and_a_burst_shares_its_reads() {
    let (bed, driver) = under_vmwares_name().await;
    let disks = bed.disks("books", 20).await;
    for (name, holder, age) in [
        (PROVISIONER, "1790000000000-8081-csi-vsphere-vmware-com", 0),
        (ATTACHER, "control-1", 0),
        (SYNCER, VMWARES_POD, 601),
    ] {
        renew_lease(&bed.cluster, VMWARES_NAMESPACE, name, holder, age).await;
    }
    for attached in join_all(disks.iter().map(|disk| driver.attach(disk, &bed.vms[0]))).await {
        attached.unwrap();
    }
    let listings =
        eventually("a listing", async || lease_listings(&bed.cluster), |all| !all.is_empty()).await;
    assert!(listings.len() <= 2, "{listings:?}");
}

#[tokio::test]
async fn a_role_that_may_not_list_the_leases_goes_on_working_and_asks_once() {
    let (bed, driver) = under_vmwares_name().await;
    bed.cluster.revoke_leases().await;
    let disk = bed.disk("books").await;
    driver.attach(&disk, &bed.vms[0]).await.unwrap();
    driver.detach(&disk, &bed.vms[0]).await.unwrap();
    let listings =
        eventually("a listing", async || lease_listings(&bed.cluster), |all| !all.is_empty()).await;
    assert_eq!(listings, [403]);
    assert!(driver.process.logs().contains("Allow list on Leases in vmware-system-csi"));
}

#[tokio::test]
async fn under_its_own_name_the_driver_serves_paths_beside_vmwares_and_leaves_cns_alone() {
    let builder = VolumeBed::builder().datastore("blue").node(storage_worker(1));
    let (bed, driver) = builder.allow_cns().start_with_driver().await;
    renew_lease(&bed.cluster, VMWARES_NAMESPACE, SYNCER, VMWARES_POD, 0).await;
    let path = driver.create(claim("pvc-1", &[])).await.unwrap().volume_id;
    assert!(lease_listings(&bed.cluster).is_empty());
    assert_refused(driver.snapshot("nightly", &path).await, Code::Unavailable, &["still running"]);
    assert_eq!(bed.vcenter.cns_volumes().await, []);
}

#[tokio::test]
async fn commands_and_the_library_yield_only_for_cns_volumes_in_the_namespace_that_they_are_given() {
    let bed = VolumeBed::builder().datastore("blue").node(storage_worker(1)).allow_cns().start().await;
    let id = &bed.vcenter.create_cns_volume(CnsVolumeSpec::block("books", bed.datastore("blue"))).await.id;
    renew_lease(&bed.cluster, "kube-system", SYNCER, VMWARES_POD, 0).await;
    let delete = ["delete", id, "--force", "--csi-namespace=kube-system"];
    bed.volume_command(&delete).await.assert_fails_with(&["still running", "kube-system/vsphere-syncer"]);
    bed.volume_command(&[&delete[..], &["--dry-run"]].concat()).await.assert_shows(&["would delete"]);
    assert!(bed.vcenter.fcd(id).await.is_some());

    renew_lease(&bed.cluster, VMWARES_NAMESPACE, SYNCER, VMWARES_POD, 0).await;
    let library = bed.library().await;
    let refused = library.delete_volume(id).await;
    assert!(matches!(&refused, Err(Error::Unknown(why)) if why.contains("still running")), "{refused:?}");
    library.create_volume(VolumeRequest::new("pvc-1", GIB)).await.unwrap();
}
