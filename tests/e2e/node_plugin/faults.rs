//! Filesystems that are old, dirty or damaged, and disks that leave while they are mounted.

use testbed::LoopDisk;
use tonic::Code;

use super::bed::*;

async fn with_books() -> (Node, LoopDisk) {
    let (node, disk) = Node::with_disk(SMALL).await;
    node.bring_up(&filesystem("")).await;
    node.write(POD, "books").unwrap();
    node.take_down().await;
    (node, disk)
}

/// Damages the filesystem, and marks it as the kernel does when it has met an error.
fn damage(disk: &LoopDisk, request: &str) {
    disk.shell(&format!(r#"printf '%s\n' '{request}' 'ssv state 2' | debugfs -w -f - "$1""#));
}

#[tokio::test]
#[ignore = "needs root"]
async fn ext2_and_ext3_are_mounted_under_the_name_ext4() {
    let node = Node::start().await;
    for kind in ["ext2", "ext3"] {
        let disk = node.machine.attach(UUID, SMALL);
        disk.shell(&format!(r#"mkfs.{kind} -q "$1""#));
        assert_refused(node.stage(&filesystem("xfs")).await, Code::FailedPrecondition, kind);
        node.bring_up(&filesystem("ext4")).await;
        node.write(POD, "books").unwrap();
        node.take_down().await;
        assert_eq!(disk.shell(r#"blkid -p -o value -s TYPE "$1""#).trim(), kind);
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_small_fault_is_repaired_before_the_mount() {
    let (node, disk) = with_books().await;
    damage(&disk, "sif data links_count 5");
    node.bring_up(&filesystem("")).await;
    assert_eq!(node.read(POD), b"books");
    node.take_down().await;
    disk.shell(r#"e2fsck -f -n "$1""#);
    assert!(node.plugin.log().contains("has repaired"));
}

#[tokio::test]
#[ignore = "needs root"]
async fn grave_damage_is_left_to_a_person_and_never_formatted_away() {
    let (node, disk) = with_books().await;
    damage(&disk, "unlink data");
    assert_refused(node.stage(&filesystem("")).await, Code::FailedPrecondition, "e2fsck -f /dev/disk/by-id/");
    assert!(node.machine.mounts_at(STAGING).is_empty());

    disk.shell(r#"e2fsck -f -y "$1" || [ $? = 1 ]"#);
    node.bring_up(&filesystem("")).await;
    assert_eq!(node.machine.shell(&format!("cat '{POD}'/lost+found/*")), "books");
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_disk_that_leaves_is_reported_and_serves_new_pods_once_it_is_back() {
    let (node, old) = with_books().await;
    let (usage, contents) = (filesystem(""), old.contents());
    node.bring_up(&usage).await;
    assert_eq!(node.faults(POD).await, [""; 0]);
    old.resize(0);
    assert_eq!(node.faults(POD).await, ["DiskUnreadable"]);
    drop(old);
    assert_eq!(node.faults(POD).await, ["DiskRemoved"]);

    let new = node.machine.attach(UUID, SMALL);
    new.write_at(0, &contents);
    node.publish_read_only(OTHER_POD, &usage).await.unwrap();
    assert_eq!((node.read(OTHER_POD), node.faults(OTHER_POD).await.len()), (b"books".into(), 0));
    node.bring_up(&usage).await;
    node.write(POD, "more books").unwrap();
    assert_eq!(node.read(OTHER_POD), b"more books");
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_filesystem_that_has_turned_read_only_is_reported() {
    let (node, _disk) = with_books().await;
    node.bring_up(&filesystem("")).await;
    node.machine.shell(&format!("mount -o remount,ro '{STAGING}'"));
    assert_eq!(node.faults(POD).await, ["FilesystemReadOnly"]);
}
