//! Mounts a volume's filesystem once for the whole Node.

use std::path::Path;

use super::device::Device;
use super::disk_directory::DiskDirectory;
use super::mount_options::MountOptions;
use super::mount_table::{Mount, MountTable};
use super::request::{Access, Usage};
use super::{format, grow, mounting, repair};
use crate::csi::filesystem::Filesystem;
use crate::error::Error;

pub fn stage(disks: &DiskDirectory, device: &Device, staging: &Path, usage: &Usage) -> Result<(), Error> {
    let Access::Mount(filesystem, options) = &usage.access else { return Ok(()) };
    let locked = device.lock()?;
    if has_lost_its_disk(disks, staging)? {
        tracing::warn!(disk = %device.wwn, "staging anew, because the disk has left and come back");
        mounting::detach_all(staging)?;
    }
    if !is_staged(device, staging, *filesystem, options)? {
        mounting::create_directory(staging)?;
        format::ensure_filesystem(&locked, *filesystem, staging, options.is_read_only())?;
        if !options.is_read_only() {
            repair::check(device, &locked, *filesystem)?;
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

/// A disk that is put back gets a new device, while its old mounts stay on one that leads nowhere.
pub fn has_lost_its_disk(disks: &DiskDirectory, point: &Path) -> Result<bool, Error> {
    Ok(MountTable::read()?
        .at(point)?
        .and_then(Mount::disk_number)
        .is_some_and(|number| disks.is_gone(number)))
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
