//! Data outlives unstaging, restarts and growth.

use std::os::unix::fs::FileExt;

use testbed::MIB;
use testbed::csi::proto::volume_usage::Unit;
use tonic::Code;

use super::bed::*;

fn payload() -> Vec<u8> {
    (0..MIB).map(|index| (index % 251) as u8).collect()
}

/// Linux grows a mounted ext filesystem only for `CAP_SYS_RESOURCE`, which root lacks in some sandboxes.
fn may_grow_mounted(kind: &str) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let effective = status.lines().find_map(|line| line.strip_prefix("CapEff:")).unwrap();
    kind == "xfs" || u64::from_str_radix(effective.trim(), 16).unwrap() & (1 << 24) != 0
}

async fn files_survive_restaging_and_growth(kind: &str) {
    let (mut node, disk) = Node::with_disk(LARGE).await;
    let usage = filesystem(kind);
    node.bring_up(&usage).await;
    assert!(node.machine.mounts_at(POD)[0].contains(&format!(" {kind} rw")));
    node.write(POD, payload()).unwrap();
    node.restart().await;
    node.take_down().await;
    node.bring_up(&usage).await;
    assert!(node.read(POD) == payload() && node.total_bytes(POD).await <= LARGE);

    disk.resize(2 * LARGE);
    if may_grow_mounted(kind) {
        for _ in 0..2 {
            assert_eq!(node.expand(POD, 2 * LARGE).await.unwrap(), 2 * LARGE);
        }
        assert!(node.read(POD) == payload() && node.total_bytes(POD).await > LARGE);
    } else {
        assert_refused(node.expand(POD, 2 * LARGE).await, Code::FailedPrecondition, "CAP_SYS_RESOURCE");
    }

    node.take_down().await;
    disk.resize(3 * LARGE);
    node.bring_up(&usage).await;
    assert!(node.read(POD) == payload() && node.total_bytes(POD).await > 2 * LARGE);
    assert_eq!(node.expand(POD, 3 * LARGE).await.unwrap(), 3 * LARGE);
}

#[tokio::test]
#[ignore = "needs root"]
async fn files_on_ext4_survive_restaging_and_growth() {
    files_survive_restaging_and_growth("ext4").await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn files_on_ext3_survive_restaging_and_growth() {
    files_survive_restaging_and_growth("ext3").await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn files_on_xfs_survive_restaging_and_growth() {
    files_survive_restaging_and_growth("xfs").await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_raw_block_volume_holds_only_what_its_pod_wrote_through_restaging_and_growth() {
    let (node, disk) = Node::with_disk(SMALL).await;
    node.bring_up(&raw_block()).await;
    let device = std::fs::File::options().write(true).open(node.machine.reach(POD)).unwrap();
    device.write_all_at(&payload(), 0).and_then(|()| device.sync_all()).unwrap();
    drop(device);
    node.take_down().await;
    node.bring_up(&raw_block()).await;
    assert_eq!(node.total_bytes(POD).await, SMALL);

    disk.resize(2 * SMALL);
    assert_eq!(node.expand(POD, 2 * SMALL).await.unwrap(), 2 * SMALL);
    assert_eq!(node.total_bytes(POD).await, 2 * SMALL);
    let mut expected = payload();
    expected.resize(2 * SMALL as usize, 0);
    assert!(std::fs::read(node.machine.reach(POD)).unwrap() == expected);
}

#[tokio::test]
#[ignore = "needs root"]
async fn growth_is_not_reported_while_the_disk_is_smaller_than_asked() {
    let (node, _disk) = Node::with_disk(SMALL).await;
    node.bring_up(&raw_block()).await;
    assert_refused(node.expand(POD, 2 * SMALL).await, Code::Unavailable, "still smaller");
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_volume_grows_even_if_its_pod_may_only_read() {
    let (node, disk) = Node::with_disk(LARGE).await;
    node.stage(&filesystem("xfs")).await.unwrap();
    node.publish_read_only(POD, &filesystem("xfs")).await.unwrap();
    disk.resize(2 * LARGE);
    node.expand(POD, 2 * LARGE).await.unwrap();
    assert!(node.total_bytes(POD).await > LARGE);
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_larger_xfs_clone_mounts_beside_its_source_and_fills_its_disk() {
    let (node, _source) = Node::with_disk(LARGE).await;
    let usage = filesystem("xfs");
    node.bring_up(&usage).await;
    node.write(POD, "books").unwrap();
    node.take_down().await;
    let _clone = node.machine.attach(OTHER_UUID, 2 * LARGE);
    node.machine
        .shell(&format!("dd if=by-id/wwn-0x{UUID} of=by-id/wwn-0x{OTHER_UUID} bs=1M conv=sparse,fsync"));

    node.stage(&usage).await.unwrap();
    node.stage_at(OTHER_UUID, "clone", &usage).await.unwrap();
    assert_eq!(node.read("clone"), b"books");
    assert!(node.total_bytes("clone").await > LARGE);
}

#[tokio::test]
#[ignore = "needs root"]
async fn statistics_follow_what_is_written_and_exist_only_where_a_volume_is_mounted() {
    let (node, _disk) = Node::with_disk(SMALL).await;
    node.bring_up(&filesystem("")).await;
    let before = node.usage(POD).await.unwrap();
    node.write(POD, payload()).unwrap();
    let after = node.usage(POD).await.unwrap();
    assert_eq!([after[0].unit(), after[1].unit()], [Unit::Bytes, Unit::Inodes]);
    assert!(after[0].used - before[0].used >= MIB as i64 && after[0].available < before[0].available);
    assert_eq!((after[1].used - before[1].used, after[1].total), (1, after[1].used + after[1].available));

    node.take_down().await;
    assert_refused(node.usage(STAGING).await, Code::NotFound, "no volume");
    assert_refused(node.expand(STAGING, SMALL).await, Code::NotFound, "no volume");
}
