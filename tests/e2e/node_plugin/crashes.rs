//! A call that is cut short, by a crash or by its caller, does no harm and can be repeated.

use testbed::eventually;
use tonic::Code;

use super::bed::*;

const KILL_PLUGIN: &str = "kill -KILL $PPID";
const AWAIT_GO: &str = "touch started; while [[ -e started && ! -e go ]]; do sleep 0.05; done";
const ERASE_EXT_SUPERBLOCK: &str = r#"dd if=/dev/zero of="$disk" bs=1k seek=1 count=1 conv=fsync"#;
const MARK_XFS_UNFINISHED: &str = r#"printf '\1' | dd of="$disk" bs=1 seek=126 conv=fsync"#;

async fn crash_in_mkfs(node: &mut Node, kind: &str, script: &str) {
    node.machine.replace_once(&format!("mkfs.{kind}"), script);
    node.stage(&filesystem(kind)).await.unwrap_err();
    node.plugin.wait_for_exit().await;
    node.restart().await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_half_finished_mkfs_is_done_again() {
    for (kind, damage) in [("ext4", ERASE_EXT_SUPERBLOCK), ("xfs", MARK_XFS_UNFINISHED)] {
        let (mut node, _disk) = Node::with_disk(LARGE).await;
        crash_in_mkfs(&mut node, kind, &format!("real; {damage}; {KILL_PLUGIN}")).await;
        node.bring_up(&filesystem(kind)).await;
        node.write(POD, "books").unwrap();
        assert!(node.plugin.log().contains("undoing a mkfs"));
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn unstaging_after_a_half_finished_mkfs_leaves_a_disk_that_any_node_can_format() {
    let (mut node, _disk) = Node::with_disk(SMALL).await;
    crash_in_mkfs(&mut node, "ext4", &format!("real; {ERASE_EXT_SUPERBLOCK}; {KILL_PLUGIN}")).await;
    node.unstage().await.unwrap();
    std::fs::remove_dir(node.machine.path(STAGING)).unwrap();
    node.stage_at(UUID, "elsewhere", &filesystem("")).await.unwrap();
    assert_eq!(node.machine.mounts_at("elsewhere").len(), 1);
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_mkfs_that_outlives_the_plugin_is_waited_for_and_its_work_is_kept() {
    let (mut node, disk) = Node::with_disk(SMALL).await;
    let script = format!("exec &>/dev/null; {KILL_PLUGIN}; {AWAIT_GO}; real; e2label \"$disk\" orphan");
    crash_in_mkfs(&mut node, "ext4", &script).await;
    let usage = filesystem("");
    assert_refused(node.stage(&usage).await, Code::Aborted, "earlier mkfs");
    assert_refused(node.unstage().await, Code::Aborted, "earlier mkfs");

    node.machine.shell("touch go");
    eventually("staging", async || node.stage(&usage).await, Result::is_ok).await.unwrap();
    assert_eq!(disk.shell(r#"e2label "$1""#), "orphan\n");
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_mkfs_that_fails_fails_the_call_and_can_be_tried_again() {
    let (node, _disk) = Node::with_disk(SMALL).await;
    node.machine
        .replace_once("mkfs.ext4", &format!("real; {ERASE_EXT_SUPERBLOCK}; echo 'no room' >&2; exit 1"));
    assert_refused(node.stage(&filesystem("")).await, Code::Internal, "no room");
    node.bring_up(&filesystem("")).await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_filesystem_that_is_damaged_after_its_first_mount_is_not_formatted_again() {
    let (node, disk) = Node::with_disk(SMALL).await;
    node.stage(&filesystem("")).await.unwrap();
    node.machine.shell(&format!("umount '{STAGING}'"));
    disk.write_at(1024, &[0; 1024]);
    let before = disk.contents();
    assert_refused(node.stage(&filesystem("")).await, Code::FailedPrecondition, "unknown kind");
    assert!(disk.contents() == before);
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_volume_stays_locked_until_the_work_ends_even_if_its_caller_gave_up() {
    let (node, _disk) = Node::with_disk(SMALL).await;
    let _other = node.machine.attach(OTHER_UUID, SMALL);
    node.machine.replace_once("mkfs.ext4", &format!("{AWAIT_GO}; real"));
    let usage = filesystem("");
    tokio::select! {
        ended = node.stage(&usage) => panic!("staging ended early with {ended:?}"),
        _ = eventually("mkfs", async || node.machine.reach("started").exists(), |started| *started) => {}
    }
    node.stage_at(OTHER_UUID, "other", &usage).await.unwrap();
    assert_refused(node.unstage().await, Code::Aborted, "another operation");

    node.machine.shell("touch go");
    eventually("the mount", async || node.machine.mounts_at(STAGING).len(), |mounts| *mounts == 1).await;
    eventually("unstaging", async || node.unstage().await, Result::is_ok).await.unwrap();
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_read_only_publish_that_was_cut_short_is_finished_and_leaves_nothing_behind() {
    let (node, _disk) = Node::with_disk(SMALL).await;
    let usage =
        in_mode(testbed::csi::proto::volume_capability::Mode::SingleNodeSingleWriter, &filesystem(""));
    node.stage(&usage).await.unwrap();
    node.machine.shell(&format!("mkdir '{POD}' '{POD}.draft'; mount --bind '{STAGING}' '{POD}.draft'"));
    node.publish_read_only(POD, &usage).await.unwrap();
    assert!(node.write(POD, "books").is_err() && !node.machine.reach(&format!("{POD}.draft")).exists());
}
