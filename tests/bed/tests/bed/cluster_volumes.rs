//! The Kubernetes objects of volumes.

use k8s_openapi::api::storage::v1::VolumeAttachment;
use kube::{Api, ResourceExt};
use testbed::{Cluster, TestAttachment, TestNode};

#[tokio::test]
async fn the_api_server_keeps_volumes_and_their_status() {
    const DRIVER: &str = "csi.example.com";
    const PATH: &str = "[ds] kubevols/a.vmdk";
    let cluster = Cluster::start().await;
    assert_eq!(
        cluster.create_csi_pv("new", DRIVER, PATH).await.spec.unwrap().csi.unwrap().volume_handle,
        PATH
    );
    assert_eq!(
        cluster.create_in_tree_pv("old", PATH).await.spec.unwrap().vsphere_volume.unwrap().volume_path,
        PATH
    );

    let wanted = TestAttachment::new(DRIVER, "new", "worker").node_id("42").metadata("diskUUID", "6000c29");
    let name = cluster.create_attachment(wanted).await;
    let attachments = Api::<VolumeAttachment>::all(cluster.client());
    let attachment = attachments.get(&name).await.unwrap();
    assert_eq!(attachment.annotations()["csi.alpha.kubernetes.io/node-id"], "42");
    assert_eq!(attachment.status.unwrap().attachment_metadata.unwrap()["diskUUID"], "6000c29");
    cluster.delete_attachment(&name).await;
    assert_eq!(attachments.get_opt(&name).await.unwrap(), None);

    cluster.register(TestNode::named("worker")).await;
    cluster.set_volumes_in_use("worker", &["a"]).await;
    assert_eq!(cluster.node("worker").await.unwrap().status.unwrap().volumes_in_use.unwrap(), ["a"]);
}
