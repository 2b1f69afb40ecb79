//! Gives one pod its view of a staged volume.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use nix::mount::MsFlags;

use super::device::Device;
use super::disk_directory::DiskDirectory;
use super::mount_table::{Mount, MountTable};
use super::request::{Access, Usage};
use super::system::{Cannot, unless_absent};
use super::{mounting, stage};
use crate::error::Error;

/// For a disk that has left and come back. The kubelet stages it no second time while any pod still uses it.
pub fn renew_dead_mounts(
    disks: &DiskDirectory,
    device: &Device,
    staging: &Path,
    target: &Path,
    staged_for: &Usage,
) -> Result<(), Error> {
    if stage::has_lost_its_disk(disks, staging)? {
        stage::stage(disks, device, staging, staged_for)?;
    }
    if stage::has_lost_its_disk(disks, target)? {
        mounting::detach_all(target)?;
    }
    Ok(())
}

pub fn publish(device: &Device, staging: &Path, target: &Path, usage: &Usage) -> Result<(), Error> {
    remove(&draft_of(target))?;
    let table = MountTable::read()?;
    let source = match &usage.access {
        Access::Block => Source::Device,
        Access::Mount(_, options) => {
            let staged = table.at(staging)?.filter(|mount| mount.device == device.number);
            let staged = staged.ok_or_else(|| {
                Error::Blocked(format!("the volume is not staged at {}", staging.display()))
            })?;
            Source::Filesystem { staged, flags: staged.flags | options.per_mount() }
        }
    };
    if let Some(existing) = table.at(target)? {
        return source.check_alike(device, existing);
    }
    if usage.allows_one_target
        && let Some(other) = table.iter().find(|mount| source.is_published_by(device, &table, mount))
    {
        return Err(Error::Blocked(format!(
            "the volume allows one writer, and is already published at {}",
            other.point.display()
        )));
    }
    match source {
        Source::Device => bind_device(device, target),
        Source::Filesystem { staged, flags } => bind_filesystem(staged, target, flags),
    }
}

pub fn unpublish(target: &Path) -> Result<(), Error> {
    remove(&draft_of(target))?;
    remove(target)
}

enum Source<'a> {
    Device,
    Filesystem { staged: &'a Mount, flags: MsFlags },
}

impl Source<'_> {
    fn check_alike(&self, device: &Device, existing: &Mount) -> Result<(), Error> {
        let is_alike = match self {
            Self::Device => existing.bound_device() == Some(device.number),
            Self::Filesystem { flags, .. } => existing.device == device.number && existing.flags == *flags,
        };
        is_alike.then_some(()).ok_or_else(|| {
            Error::AlreadyExists(format!(
                "{} already has another volume, or other flags",
                existing.point.display()
            ))
        })
    }

    fn is_published_by(&self, device: &Device, table: &MountTable, mount: &Mount) -> bool {
        match self {
            // The name comes first, so that a stranger's hung mount is never touched.
            Self::Device => {
                mount.root.file_name() == device.path.file_name()
                    && mount.bound_device() == Some(device.number)
            }
            Self::Filesystem { staged, .. } => {
                mount.device == device.number && !table.is_same_place(mount, staged)
            }
        }
    }
}

fn bind_device(device: &Device, target: &Path) -> Result<(), Error> {
    if !target.try_exists().or_cannot("inspect", target)? {
        File::create_new(target).or_cannot("create", target)?;
    }
    mounting::bind(&device.path, target)
}

/// A bind mount starts with its source's flags, and a later change does not propagate to the host. So
/// the flags are set on a draft, and the target is never writable by mistake, even after a crash.
fn bind_filesystem(staged: &Mount, target: &Path, flags: MsFlags) -> Result<(), Error> {
    mounting::create_directory(target)?;
    if flags == staged.flags {
        return mounting::bind(&staged.point, target);
    }
    let draft = draft_of(target);
    mounting::create_directory(&draft)?;
    let bound = mounting::bind(&staged.point, &draft)
        .and_then(|()| mounting::set_flags(&draft, flags))
        .and_then(|()| mounting::bind(&draft, target));
    bound.and(remove(&draft))
}

fn draft_of(target: &Path) -> PathBuf {
    target.with_added_extension("draft")
}

/// Removes only the empty directory or file that we made. Anything more is somebody's data.
fn remove(path: &Path) -> Result<(), Error> {
    mounting::unmount_all(path)?;
    match unless_absent(path.symlink_metadata()).or_cannot("inspect", path)? {
        None => Ok(()),
        Some(found) if found.is_dir() => fs::remove_dir(path).or_cannot("remove", path),
        Some(found) if found.is_file() && found.len() == 0 => fs::remove_file(path).or_cannot("remove", path),
        Some(_) => Err("it is not the empty file that this driver makes").or_cannot("remove", path),
    }
}
