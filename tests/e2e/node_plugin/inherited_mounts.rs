//! Mounts that VMware's node plugin made before ours took its place. It makes them with mount(8), as these do.

use super::bed::*;

const DISK_ID: &str = "7d3c9a61-20be-4f85-a1c4-02005e10c0de";
/// The kubelet's staging path today, and before Kubernetes 1.24.
const STAGING_PATHS: [&str; 2] = [
    "plugins/kubernetes.io/csi/csi.vsphere.vmware.com/5c1f0b7e9a/globalmount",
    "plugins/kubernetes.io/csi/pv/pvc-1/globalmount",
];
const TARGET: &str = "pods/one/volumes/kubernetes.io~csi/pvc-1/mount";

#[tokio::test]
#[ignore = "needs root"]
async fn a_filesystem_is_published_again_grown_and_taken_down_under_either_staging_path() {
    for staging in STAGING_PATHS {
        let (mut node, disk) = Node::with_disk(LARGE).await;
        node.volume_id = Some(DISK_ID.into());
        node.machine.shell(&format!(
            "mkdir -p {staging} {TARGET}; mkfs.xfs -q by-id/wwn-0x{UUID}
             mount -t xfs -o defaults by-id/wwn-0x{UUID} {staging}
             mount -o bind {staging} {TARGET}; mount -o bind,remount {staging} {TARGET}
             echo books >{TARGET}/data"
        ));

        // A kubelet that restarts repeats both calls.
        let usage = filesystem("xfs");
        node.stage_at(UUID, staging, &usage).await.unwrap();
        for target in [TARGET, OTHER_POD] {
            node.publish_from(staging, target, &usage, false).await.unwrap();
            assert_eq!((node.read(target), node.machine.mounts_at(target).len()), (b"books\n".into(), 1));
        }

        disk.resize(2 * LARGE);
        assert_eq!(node.expand(TARGET, 2 * LARGE).await.unwrap(), 2 * LARGE);
        assert!(node.total_bytes(TARGET).await > LARGE);

        for target in [TARGET, OTHER_POD] {
            node.unpublish(target).await.unwrap();
            assert!(!node.machine.reach(target).exists());
        }
        node.unstage_at(staging).await.unwrap();
        assert!(node.machine.mounts_at(staging).is_empty());
        node.bring_up(&usage).await;
        assert_eq!(node.read(POD), b"books\n");
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_raw_block_volume_is_published_again_grown_and_taken_down() {
    let (mut node, disk) = Node::with_disk(SMALL).await;
    node.volume_id = Some(DISK_ID.into());
    let target = "plugins/kubernetes.io/csi/volumeDevices/publish/pvc-1/one";
    node.machine.shell(&format!(
        "mkdir -p $(dirname {target}); touch {target}; mount -o bind by-id/wwn-0x{UUID} {target}"
    ));

    node.publish(target, &raw_block()).await.unwrap();
    assert_eq!(node.machine.mounts_at(target).len(), 1);
    disk.resize(2 * SMALL);
    assert_eq!(node.expand(target, 2 * SMALL).await.unwrap(), 2 * SMALL);
    assert_eq!(node.total_bytes(target).await, 2 * SMALL);

    node.unpublish(target).await.unwrap();
    node.unstage().await.unwrap();
    assert!(!node.machine.reach(target).exists());
}
