//! What staging and publishing mount, and what they refuse.

use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use testbed::csi::proto::volume_capability::Mode;
use tonic::Code;

use super::bed::*;

#[tokio::test]
#[ignore = "needs root"]
async fn a_path_that_is_mounted_in_another_way_already_exists() {
    let (node, _disk) = Node::with_disk(SMALL).await;
    let _other = node.machine.attach(OTHER_UUID, SMALL);
    let usage = filesystem("");
    node.bring_up(&usage).await;
    assert_refused(node.stage(&with_flags(&["ro"])).await, Code::AlreadyExists, "other flags");
    assert_refused(node.stage(&filesystem("xfs")).await, Code::AlreadyExists, "another type");
    assert_refused(node.stage_at(OTHER_UUID, STAGING, &usage).await, Code::AlreadyExists, "another disk");
    assert_refused(node.publish_read_only(POD, &usage).await, Code::AlreadyExists, "other flags");
}

#[tokio::test]
#[ignore = "needs root"]
async fn only_a_staged_volume_is_published() {
    let (node, _disk) = Node::with_disk(SMALL).await;
    let _other = node.machine.attach(OTHER_UUID, SMALL);
    assert_refused(node.publish(POD, &filesystem("")).await, Code::FailedPrecondition, "not staged");
    node.stage_at(OTHER_UUID, STAGING, &filesystem("")).await.unwrap();
    assert_refused(node.publish(POD, &filesystem("")).await, Code::FailedPrecondition, "not staged");
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_read_only_pod_keeps_the_mount_flags_and_cannot_write_while_another_can() {
    let (node, _disk) = Node::with_disk(SMALL).await;
    let usage = with_flags(&["noexec,noatime", "commit=17"]);
    node.bring_up(&usage).await;
    for _ in 0..2 {
        node.publish_read_only(OTHER_POD, &usage).await.unwrap();
    }
    node.write(POD, "books").unwrap();
    assert_eq!(node.read(OTHER_POD), b"books");
    assert_eq!(node.write(OTHER_POD, "lies").unwrap_err().kind(), ErrorKind::ReadOnlyFilesystem);
    let mounts = node.machine.mounts_at(OTHER_POD);
    assert!(mounts.len() == 1 && mounts[0].contains("ext4 ro,noexec,noatime,commit=17"), "{mounts:?}");
    let beneath = std::fs::metadata(node.machine.path(POD)).unwrap();
    assert_eq!(beneath.permissions().mode() & 0o027, 0);
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_volume_staged_read_only_is_not_written_to() {
    let (node, disk) = Node::with_disk(SMALL).await;
    disk.shell(r#"mkfs.ext4 -q "$1""#);
    disk.resize(2 * SMALL);
    let before = disk.contents();
    node.bring_up(&in_mode(Mode::SingleNodeReaderOnly, &filesystem(""))).await;
    assert_eq!(node.write(POD, "lies").unwrap_err().kind(), ErrorKind::ReadOnlyFilesystem);
    node.take_down().await;
    assert!(disk.contents() == before);
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_mount_flag_is_only_text_for_the_filesystem_and_is_never_shown() {
    let (node, _disk) = Node::with_disk(SMALL).await;
    for flag in ["password=hunter2", "bind", "--source=hunter2"] {
        let refusal = node.stage(&with_flags(&[flag])).await.unwrap_err();
        assert!(refusal.message().contains("a mount option") && !refusal.message().contains("hunter2"));
    }
    assert!(node.machine.mounts_at(STAGING).is_empty() && !node.plugin.log().contains("hunter2"));
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_raw_block_volume_cannot_be_read_only() {
    let (node, _disk) = Node::with_disk(SMALL).await;
    assert_refused(node.publish_read_only(POD, &raw_block()).await, Code::InvalidArgument, "read-only");
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_second_pod_is_refused_only_under_single_writer() {
    for usage in [filesystem(""), raw_block()] {
        let (node, _disk) = Node::with_disk(SMALL).await;
        let single = in_mode(Mode::SingleNodeSingleWriter, &usage);
        node.bring_up(&single).await;
        node.publish(POD, &single).await.unwrap();
        assert_refused(node.publish(OTHER_POD, &single).await, Code::FailedPrecondition, POD);
        node.unpublish(POD).await.unwrap();
        node.publish(OTHER_POD, &single).await.unwrap();
        node.publish(POD, &in_mode(Mode::SingleNodeMultiWriter, &usage)).await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_target_that_is_not_mounted_is_removed_but_never_with_files_in_it() {
    let node = Node::start().await;
    node.machine.shell("mkdir empty full; touch file; echo books >full/data; echo books >written");
    for target in ["empty", "file", "missing/parent"] {
        node.unpublish(target).await.unwrap();
        assert!(!node.machine.reach(target).exists());
    }
    for target in ["full", "written"] {
        assert_refused(node.unpublish(target).await, Code::Internal, "cannot remove");
    }
    assert_eq!(node.machine.shell("cat full/data written"), "books\nbooks\n");
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_volume_with_an_open_file_is_not_reported_unstaged() {
    let (node, _disk) = Node::with_disk(SMALL).await;
    node.stage(&filesystem("")).await.unwrap();
    let open = std::fs::File::create(node.machine.reach(STAGING).join("data")).unwrap();
    assert_refused(node.unstage().await, Code::Internal, "busy");
    drop(open);
    testbed::eventually("unstaging", async || node.unstage().await, Result::is_ok).await.unwrap();
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_dead_mount_holds_up_one_measurement_and_no_other_work() {
    let (node, _disk) = Node::with_disk(SMALL).await;
    let dead = node.machine.mount_dead(OTHER_POD);
    let measure = async || tokio::time::timeout(Duration::from_millis(500), node.usage(OTHER_POD)).await.ok();
    let answer = testbed::eventually("an answer", measure, Option::is_some).await.unwrap();
    assert_refused(answer, Code::Aborted, "still running");

    node.bring_up(&filesystem("")).await;
    assert!(node.total_bytes(POD).await > 0);
    drop(dead);
    let code = async || node.usage(OTHER_POD).await.unwrap_err().code();
    testbed::eventually("a new measurement", code, |code| *code != Code::Aborted).await;
}
