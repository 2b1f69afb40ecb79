//! ListVolumes, which the attacher compares with its own records every minute.

use k8s_openapi::api::storage::v1::VolumeAttachment;
use testbed::csi::proto::ListVolumesRequest;
use testbed::*;
use tonic::Code;

use crate::support::*;

const MIGRATION_DRIVER: &str = "csi.vsphere.vmware.com";

async fn attach_inline(cluster: &Cluster, handle: &str, node: &str) {
    let volume = serde_json::json!({
        "accessModes": ["ReadWriteOnce"],
        "csi": { "driver": MIGRATION_DRIVER, "volumeHandle": handle },
    });
    let attachment = serde_json::json!({
        "metadata": { "name": "inline" },
        "spec": { "attacher": MIGRATION_DRIVER, "nodeName": node, "source": { "inlineVolumeSpec": volume } },
    });
    let attachments = kube::Api::<VolumeAttachment>::all(cluster.client());
    attachments.create(&Default::default(), &serde_json::from_value(attachment).unwrap()).await.unwrap();
}

#[tokio::test]
async fn volumes_are_listed_as_kubernetes_spells_them_in_full_and_at_no_cost() {
    let bed = VolumeBed::builder()
        .datastore(DatastoreSpec::named("vsan").vsan().in_cluster("Pool"))
        .nodes([1, 2].map(storage_worker))
        .flag(format!("--csi-driver-name={MIGRATION_DRIVER}"))
        .start()
        .await;
    let VolumeBed { cluster, vcenter, vms, .. } = &bed;
    let (vm, other) = (&vms[0], &vms[1]);
    let (old, inline, spare) =
        ("[Pool/vsan] ledger/old books", "[vsan] ledger/inline.vmdk", "[vsan] ledger/spare.vmdk");
    let file = vcenter.create_disk("[vsan] ledger/old books.vmdk", GIB).await;
    vcenter.create_disk(inline, GIB).await;
    vcenter.create_disk(spare, GIB).await;
    cluster.create_in_tree_pv("old", old).await;
    cluster.create_csi_pv("spare", MIGRATION_DRIVER, spare).await;
    cluster.create_csi_pv("foreign", "other.example.com", "[vsan] ledger/foreign.vmdk").await;
    cluster.create_attachment(TestAttachment::new(MIGRATION_DRIVER, "old", "wrk-1").node_id("wrk-1")).await;
    attach_inline(cluster, inline, "wrk-2").await;
    let driver = bed.start_driver().await;
    driver.attach(old, vm).await.unwrap();
    driver.attach(inline, other).await.unwrap();
    driver.wait_for_holders(old, &["wrk-1"]).await;
    driver.wait_for_holders(inline, &[&other.uuid]).await;
    driver.wait_for_holders(spare, &[]).await;

    let page = async |max_entries, token: &str| {
        let request = ListVolumesRequest { max_entries, starting_token: token.into() };
        driver.client().list_volumes(request).await.map(tonic::Response::into_inner)
    };
    let first = page(2, "").await.unwrap();
    let last = page(2, &first.next_token).await.unwrap();
    assert_eq!((first.entries.len(), last.next_token.as_str()), (2, ""));
    let handles = first.entries.into_iter().chain(last.entries).map(|it| it.volume.unwrap().volume_id);
    assert_eq!(Vec::from_iter(handles), [old, inline, spare]);
    assert_refused(page(2, "7").await, Code::Aborted, &["token"]);
    assert_refused(page(-1, "").await, Code::InvalidArgument, &["negative"]);

    let cost = async || {
        vcenter.forget_requests();
        for _ in 0..5 {
            driver.list().await.unwrap();
        }
        vcenter.counts()
    };
    eventually("listings that cost nothing", cost, |counts| counts.is_empty()).await;

    vcenter.detach(vm, &file.path).await;
    driver.wait_for_holders(old, &[]).await;
    driver.attach(old, vm).await.unwrap();
    driver.wait_for_holders(old, &["wrk-1"]).await;

    vcenter.set_connection(other, ConnectionState::Disconnected).await;
    let conditions = eventually("a condition", async || driver.conditions().await, |it| !it.is_empty()).await;
    assert!(conditions.len() == 1 && conditions[inline].contains("wrk-2"), "{conditions:?}");
    assert_eq!(driver.list().await.unwrap()[inline], [other.uuid.as_str()]);
    vcenter.set_connection(other, ConnectionState::Connected).await;
    driver.wait_for_holders(inline, &[&other.uuid]).await;
    vcenter.down().await;
    let refusal = eventually("a refusal", async || driver.list().await, Result::is_err).await;
    assert_refused(refusal, Code::Unavailable, &[""]);
}

#[tokio::test]
async fn a_listing_shows_what_this_process_has_finished_however_late_the_watch_is() {
    let (bed, driver) = &VolumeBed::with_nodes([storage_worker(1)]).await;
    let (vm, handle) = (&bed.vms[0], &bed.volume("data").await);
    driver.wait_for_holders(handle, &[]).await;
    let hide_disks = |_: &Request, reply: &mut Reply| {
        reply.body = reply.body.replace("config.hardware.device", "config.annotation")
    };
    bed.vcenter.add_rule(Rule::on("WaitForUpdatesEx").rewrite(hide_disks));
    for _ in 0..2 {
        driver.attach(handle, vm).await.unwrap();
        assert_eq!(driver.list().await.unwrap()[handle], [vm.uuid.as_str()]);
        driver.detach(handle, vm).await.unwrap();
        assert_eq!(driver.list().await.unwrap()[handle], [""; 0]);
    }
}
