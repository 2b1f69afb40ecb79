//! Makes the kernel see a disk's new size, and a filesystem fill its disk.

use std::path::Path;

use nix::mount::MsFlags;

use super::contents::START_BYTES;
use super::device::{LockedDevice, read_start, size_of};
use super::disk_directory::DiskDirectory;
use super::mount_table::{Mount, MountTable};
use super::repair::E2FSCK_REPAIRED;
use super::system::{poll, run};
use crate::csi::filesystem::Filesystem;
use crate::error::Error;

const CAP_SYS_RESOURCE: u64 = 1 << 24;

/// Returns the disk's size.
pub fn expand(disks: &DiskDirectory, path: &Path, least_bytes: u64) -> Result<u64, Error> {
    let mount = Mount::of_volume(path)?;
    let device = mount.disk_number().map_or(Ok(None), |number| disks.find_by_number(number))?;
    let device = device
        .ok_or_else(|| Error::NotFound(format!("what is mounted at {} is no volume", path.display())))?;
    // Each look-up has the kernel ask the disk for its size.
    let grown = || {
        let bytes = disks.find_now(&device.wwn)?.map(|found| size_of(&found.path)).transpose()?;
        Ok(bytes.filter(|bytes| *bytes >= least_bytes))
    };
    let bytes = poll(disks.patience, grown)?.ok_or_else(|| {
        Error::Unknown(format!("the disk {} is still smaller than {least_bytes} bytes", device.wwn))
    })?;
    if mount.bound_device().is_none() {
        // The pod's own view may be read-only.
        let table = MountTable::read()?;
        let writable = (table.iter())
            .find(|it| it.device == device.number && !it.flags.contains(MsFlags::MS_RDONLY))
            .ok_or_else(|| Error::Blocked("a filesystem that is staged read-only cannot grow".into()))?;
        while_mounted(&device.lock()?, Filesystem::parse(&mount.filesystem)?, &writable.point)?;
    }
    Ok(bytes)
}

pub fn while_mounted(device: &LockedDevice, filesystem: Filesystem, point: &Path) -> Result<(), Error> {
    match filesystem {
        Filesystem::Xfs => run(device.command("xfs_growfs")?.arg("-d").arg(point), &[0]).map(drop),
        _ if may_grow_mounted_ext() => resize_ext(device),
        _ if ext_has_room(device)? => Err(Error::Blocked(format!(
            "a mounted {} cannot grow without CAP_SYS_RESOURCE, which the node plugin lacks; it grows when \
             the volume is next staged",
            filesystem.name()
        ))),
        _ => Ok(()),
    }
}

/// The second choice, since only growth while mounted goes through the journal.
pub fn before_mounting(device: &LockedDevice, filesystem: Filesystem) -> Result<(), Error> {
    if filesystem == Filesystem::Xfs || may_grow_mounted_ext() || !ext_has_room(device)? {
        return Ok(());
    }
    // resize2fs refuses a filesystem that has been mounted since its last check.
    run(device.command("e2fsck")?.args(["-f", "-p"]).arg(device.path), &[0, E2FSCK_REPAIRED])?;
    resize_ext(device)
}

fn resize_ext(device: &LockedDevice) -> Result<(), Error> {
    run(device.command("resize2fs")?.arg(device.path), &[0]).map(drop)
}

fn may_grow_mounted_ext() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let effective = status.lines().find_map(|line| line.strip_prefix("CapEff:"));
    let effective = effective.and_then(|digits| u64::from_str_radix(digits.trim(), 16).ok());
    effective.is_none_or(|capabilities| capabilities & CAP_SYS_RESOURCE != 0)
}

fn ext_has_room(device: &LockedDevice) -> Result<bool, Error> {
    /// ext leaves out a last block group that is too small for its own tables.
    const UNUSABLE_TAIL: u64 = 8 << 20;
    let disk_bytes = size_of(device.path)?;
    Ok(ext_size(&read_start(device.path, START_BYTES)?)
        .is_some_and(|bytes| disk_bytes.saturating_sub(bytes) > UNUSABLE_TAIL))
}

fn ext_size(start: &[u8]) -> Option<u64> {
    const SUPERBLOCK: usize = 1024;
    const BLOCKS_LOW: usize = 0x4;
    const LOG_BLOCK_KIB: usize = 0x18;
    const BLOCKS_HIGH: usize = 0x150;
    let field = |offset| Some(u32::from_le_bytes(*start.get(SUPERBLOCK + offset..)?.first_chunk()?));
    let blocks = u64::from(field(BLOCKS_HIGH)?) << 32 | u64::from(field(BLOCKS_LOW)?);
    blocks.checked_mul(1024_u64.checked_shl(field(LOG_BLOCK_KIB)?)?)
}
