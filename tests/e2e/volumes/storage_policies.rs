//! How a storage policy is checked, and how it is applied when a disk is attached.

use testbed::csi::proto::ControllerPublishVolumeRequest;
use testbed::*;

use crate::support::*;

#[tokio::test]
async fn a_disk_is_attached_under_its_policy_and_without_one_that_is_gone() {
    let bed = VolumeBed::builder().datastore("vmfs").node(storage_worker(1)).start().await;
    let (vcenter, vm) = (&bed.vcenter, &bed.vms[0]);
    let gold = vcenter.create_policy("gold", &[]).await;
    let driver = bed.start_driver().await;
    for (policy, sent) in [("gold", vec![gold]), ("renamed", vec![])] {
        let request = ControllerPublishVolumeRequest {
            volume_id: vcenter.create_disk(&format!("[vmfs] old/{policy}.vmdk"), GIB).await.path,
            node_id: vm.uuid.clone(),
            volume_capability: Some(filesystem("")),
            volume_context: [("storagepolicyname".into(), policy.into())].into(),
            readonly: false,
        };
        driver.client().controller_publish_volume(request).await.unwrap();
        assert_eq!(vcenter.requests_for("ReconfigVM_Task").pop().unwrap().values("profileId"), sent);
    }
}

#[tokio::test]
async fn a_verdict_on_a_datastore_that_was_not_asked_about_is_ignored() {
    let bed = VolumeBed::builder()
        .datastore(DatastoreSpec::named("blue").in_folder("Racks"))
        .policy("gold", &["blue"])
        .node(storage_worker(1))
        .start()
        .await;
    let extra = "<returnval><hub><hubType>Datastore</hubType><hubId>datastore-999</hubId></hub></returnval><returnval";
    let rule = Rule::on("PbmCheckRequirements")
        .rewrite(move |_, reply| reply.body = reply.body.replacen("<returnval", extra, 1));
    bed.vcenter.add_rule(rule);
    let driver = bed.start_driver().await;
    let volume = driver
        .create(claim("pvc-1", &[("storagepolicyname", "gold"), ("datastore", "Racks/blue")]))
        .await
        .unwrap();
    assert!(volume.volume_id.starts_with("[Racks/blue] kubevols/"), "{volume:?}");
}
