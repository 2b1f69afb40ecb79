//! Checks an ext filesystem before it is mounted. xfs replays its log at the mount, and has no such check.

use super::device::{Device, LockedDevice};
use super::mount_table::MountTable;
use super::system::Cannot;
use crate::csi::filesystem::Filesystem;
use crate::error::Error;

pub const E2FSCK_REPAIRED: i32 = 1;
const E2FSCK_NEEDS_A_PERSON: i32 = 4;

/// It takes moments unless the filesystem has errors on record, and makes only the repairs that lose nothing.
pub fn check(device: &Device, locked: &LockedDevice, filesystem: Filesystem) -> Result<(), Error> {
    if filesystem == Filesystem::Xfs || MountTable::read()?.iter().any(|mount| mount.device == device.number)
    {
        return Ok(());
    }
    let output =
        locked.command("e2fsck")?.arg("-p").arg(&device.path).output().or_cannot("check", &device.path)?;
    match output.status.code() {
        Some(0) => {}
        Some(E2FSCK_REPAIRED) => tracing::warn!(disk = %device.wwn, "e2fsck has repaired the filesystem"),
        Some(E2FSCK_NEEDS_A_PERSON) => {
            return Err(Error::Blocked(format!(
                "the filesystem on the disk {0} is damaged beyond what is safe to repair unattended, so it is not \
                 mounted; copy the volume, and then run `e2fsck -f /dev/disk/by-id/wwn-0x{0}` on this Node",
                device.wwn
            )));
        }
        // The filesystem may be newer than this e2fsck, and the kernel makes its own checks.
        _ => {
            tracing::warn!(disk = %device.wwn, "mounting unchecked, because e2fsck ended with {}", output.status)
        }
    }
    Ok(())
}
