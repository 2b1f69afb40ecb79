//! Tells what a disk holds, from the disk itself and never from udev's records.

use super::device::{LockedDevice, read_start};
use super::system::{Cannot, run};
use crate::error::Error;

/// How much of a disk's start must be zero. No VMDK is smaller.
pub const START_BYTES: usize = 1 << 20;
/// blkid also exits with this when it cannot read the device, so it proves nothing.
const BLKID_FOUND_NOTHING: i32 = 2;
const XFS_MAGIC: &[u8] = b"XFSB";
const XFS_IN_PROGRESS_OFFSET: usize = 126;

#[derive(Debug, PartialEq, Eq)]
pub enum Contents {
    Blank,
    /// A filesystem, or the like of LVM or LUKS, by blkid's name for it.
    Signature(String),
    PartitionTable,
    /// mkfs.xfs writes its signature first, and clears a flag in it last. mke2fs writes its own last.
    UnfinishedXfs,
    Unrecognised,
}

impl Contents {
    pub fn probe(device: &LockedDevice) -> Result<Self, Error> {
        let start = read_start(device.path, START_BYTES)?;
        let mut blkid = device.command("blkid")?;
        let found = run(blkid.args(["-p", "-o", "export"]).arg(device.path), &[0, BLKID_FOUND_NOTHING])?;
        if !found.status.success() && !found.stderr.is_empty() {
            return Err(String::from_utf8_lossy(&found.stderr).trim()).or_cannot("probe", device.path);
        }
        let report = String::from_utf8_lossy(&found.stdout);
        Ok(Self::judge(found.status.success().then_some(&report), &start))
    }

    fn judge(blkid_report: Option<&str>, start: &[u8]) -> Self {
        let field = |prefix| blkid_report?.lines().find_map(|line| line.strip_prefix(prefix));
        if field("PTTYPE=").is_some() {
            Self::PartitionTable
        } else if start.starts_with(XFS_MAGIC) && start.get(XFS_IN_PROGRESS_OFFSET) == Some(&1) {
            Self::UnfinishedXfs
        } else if let Some(kind) = field("TYPE=") {
            Self::Signature(kind.to_owned())
        } else if blkid_report.is_none() && start.iter().all(|byte| *byte == 0) {
            Self::Blank
        } else {
            Self::Unrecognised
        }
    }

    pub fn describe(&self) -> &str {
        match self {
            Self::Blank => "nothing",
            Self::Signature(kind) => kind,
            Self::PartitionTable => "a partition table",
            Self::UnfinishedXfs => "an xfs whose mkfs did not finish",
            Self::Unrecognised => "data of an unknown kind",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_disk_is_blank_only_if_blkid_finds_nothing_and_its_start_is_zero() {
        assert_eq!(Contents::judge(None, &[0; 512]), Contents::Blank);
        assert_eq!(Contents::judge(None, &[0, 0, 1]), Contents::Unrecognised);
        assert_eq!(Contents::judge(Some("DEVNAME=x\n"), &[0; 512]), Contents::Unrecognised);
        let raid = Contents::judge(Some("TYPE=linux_raid_member\n"), &[0; 512]);
        assert_eq!(raid, Contents::Signature("linux_raid_member".into()));
    }

    #[test]
    fn a_partition_table_outranks_a_filesystem_beside_it() {
        assert_eq!(Contents::judge(Some("TYPE=ext4\nPTTYPE=dos\n"), &[1]), Contents::PartitionTable);
    }
}
