//! Mounts a volume's filesystem once for the whole Node.

use std::path::Path;

use super::device::{Device, DiskDirectory};
use super::mount_options::MountOptions;
use super::mount_table::MountTable;
use super::request::{Access, Usage};
use super::{format, grow, mounting};
use crate::csi::filesystem::Filesystem;
use crate::error::Error;

pub fn stage(device: &Device, staging: &Path, usage: &Usage) -> Result<(), Error> {
    let Access::Mount(filesystem, options) = &usage.access else { return Ok(()) };
    let locked = device.lock()?;
    if !is_staged(device, staging, *filesystem, options)? {
        mounting::create_directory(staging)?;
        format::ensure_filesystem(&locked, *filesystem, staging, options.is_read_only())?;
        if !options.is_read_only() {
            grow::before_mounting(&locked, *filesystem)?;
        }
        mounting::mount_device(&device.path, staging, *filesystem, options)?;
        tracing::info!(disk = %device.wwn, path = %staging.display(), "staged");
    }
    // A clone may be larger than its source, and no NodeExpandVolume follows for that. A filesystem that
    // cannot grow is still of use.
    if !options.is_read_only()
        && let Err(error) = grow::while_mounted(&locked, *filesystem, staging)
    {
        tracing::warn!(disk = %device.wwn, "the filesystem may not fill its disk: {error}");
    }
    Ok(())
}

pub fn unstage(disks: &DiskDirectory, staging: &Path) -> Result<(), Error> {
    mounting::unmount_all(staging)?;
    format::settle_all(disks, staging)
}

fn is_staged(
    device: &Device,
    staging: &Path,
    filesystem: Filesystem,
    options: &MountOptions,
) -> Result<bool, Error> {
    let table = MountTable::read()?;
    let difference = match table.at(staging)? {
        None => return Ok(false),
        Some(mount) if mount.device != device.number => "another disk",
        Some(mount) if mount.filesystem != filesystem.name() => "another type of filesystem",
        Some(mount) if mount.flags != options.per_mount() => "the volume with other flags",
        Some(_) => return Ok(true),
    };
    Err(Error::AlreadyExists(format!("{} already has {difference}", staging.display())))
}
