//! Only the right disk is formatted, and only if it is proven blank.

use testbed::MIB;
use testbed::csi::proto::volume_capability::Mode;
use tonic::Code;

use super::bed::*;

#[tokio::test]
#[ignore = "needs root"]
async fn a_disk_that_holds_anything_else_comes_through_byte_for_byte() {
    let node = Node::start().await;
    for (script, found) in [
        (r#"mkfs.minix "$1""#, "minix"),
        (r#"mkswap "$1""#, "swap"),
        (r#"printf 'label: dos\n,\n' | sfdisk --no-reread --no-tell-kernel "$1""#, "a partition table"),
        (r#"printf 'label: gpt\n,\n' | sfdisk --no-reread --no-tell-kernel "$1""#, "a partition table"),
        (r#"printf x | dd of="$1" bs=1 seek=1048575 conv=fsync"#, "data of an unknown kind"),
    ] {
        let disk = node.machine.attach(UUID, 8 * MIB);
        disk.shell(script);
        let before = disk.contents();
        for kind in ["ext4", "xfs"] {
            assert_refused(node.stage(&filesystem(kind)).await, Code::FailedPrecondition, found);
            node.unstage().await.unwrap();
        }
        assert!(disk.contents() == before, "{script}");
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_disk_that_cannot_be_read_or_probed_is_not_taken_for_blank() {
    let (node, disk) = Node::with_disk(SMALL).await;
    for failure in ["echo 'Input/output error' >&2; exit 2", "exit 8"] {
        node.machine.replace_once("blkid", failure);
        assert_eq!(node.stage(&filesystem("")).await.unwrap_err().code(), Code::Internal);
    }
    disk.resize(0);
    assert_refused(node.stage(&filesystem("")).await, Code::Internal, "cannot read the start");
    assert!(!node.plugin.log().contains("formatting"));
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_read_only_volume_is_never_formatted() {
    let (node, disk) = Node::with_disk(8 * MIB).await;
    for usage in [with_flags(&["ro"]), in_mode(Mode::SingleNodeReaderOnly, &filesystem(""))] {
        assert_refused(node.stage(&usage).await, Code::FailedPrecondition, "never formatted");
    }
    assert!(disk.contents() == vec![0; 8 * MIB as usize]);
}

#[tokio::test]
#[ignore = "needs root"]
async fn the_wait_for_a_disk_ends_and_names_the_setting_that_hides_disks() {
    let node = Node::start().await;
    assert_refused(node.stage(&raw_block()).await, Code::NotFound, "disk.EnableUUID");
    assert_refused(node.stage_at("", STAGING, &raw_block()).await, Code::InvalidArgument, "diskUUID");
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_disk_that_appears_during_the_wait_is_staged() {
    let (node, _disk) = Node::with_disk(SMALL).await;
    let (link, hidden) = (node.machine.path(&format!("by-id/wwn-0x{UUID}")), node.machine.path("hidden"));
    std::fs::rename(&link, &hidden).unwrap();
    let usage = filesystem("");
    let mut staging = std::pin::pin!(node.stage(&usage));
    assert!(tokio::time::timeout(std::time::Duration::from_millis(200), &mut staging).await.is_err());
    std::fs::rename(&hidden, &link).unwrap();
    staging.await.unwrap();
    assert_eq!(node.machine.mounts_at(STAGING).len(), 1);
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_disk_is_looked_up_anew_by_each_call() {
    let (node, first) = Node::with_disk(SMALL).await;
    node.bring_up(&raw_block()).await;
    node.take_down().await;
    std::fs::remove_file(node.machine.path(&format!("by-id/wwn-0x{UUID}"))).unwrap();
    let second = node.machine.attach(UUID, 2 * SMALL);
    node.bring_up(&raw_block()).await;
    assert_eq!([first.bytes(), node.total_bytes(POD).await], [SMALL, second.bytes()]);
}
