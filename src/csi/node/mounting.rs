//! Mounts and unmounts. These are system calls, not programs, so none can outlive the plugin.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use nix::errno::Errno;
use nix::mount::{MntFlags, MsFlags, mount, umount2};

use super::mount_options::MountOptions;
use super::mount_table::MountTable;
use super::system::Cannot;
use crate::csi::filesystem::Filesystem;
use crate::error::Error;

const DIRECTORY_MODE: u32 = 0o750;
const NOTHING: Option<&str> = None;

pub fn create_directory(path: &Path) -> Result<(), Error> {
    DirBuilder::new().recursive(true).mode(DIRECTORY_MODE).create(path).or_cannot("create", path)
}

pub fn mount_device(
    device: &Path,
    point: &Path,
    filesystem: Filesystem,
    options: &MountOptions,
) -> Result<(), Error> {
    // A clone has the filesystem UUID of its source, and xfs refuses to mount both.
    let own = (filesystem == Filesystem::Xfs).then_some("nouuid");
    let data = Vec::from_iter(options.for_filesystem.iter().map(String::as_str).chain(own)).join(",");
    match mount(Some(device), point, Some(filesystem.name()), options.flags, Some(data.as_str())) {
        Err(Errno::EINVAL) => {
            Err("a mount option is wrong or the filesystem is damaged; the kernel's log says which")
                .or_cannot("mount", device)
        }
        other => other.or_cannot("mount", device),
    }
}

pub fn bind(source: &Path, point: &Path) -> Result<(), Error> {
    mount(Some(source), point, NOTHING, MsFlags::MS_BIND, NOTHING).or_cannot("mount at", point)
}

pub fn set_flags(point: &Path, flags: MsFlags) -> Result<(), Error> {
    mount(NOTHING, point, NOTHING, MsFlags::MS_REMOUNT | MsFlags::MS_BIND | flags, NOTHING)
        .or_cannot("set the flags of", point)
}

/// Never lazy: success lets the disk be detached, so by then everything must be written.
pub fn unmount_all(point: &Path) -> Result<(), Error> {
    unmount_each(point, MntFlags::empty())
}

/// For a mount whose disk is gone, and for a share, which a call that hangs on its server keeps busy. It is never
/// forced, since that would fail
/// the writes of every other pod on this Node that has the share.
pub fn detach_all(point: &Path) -> Result<(), Error> {
    unmount_each(point, MntFlags::MNT_DETACH)
}

fn unmount_each(point: &Path, flags: MntFlags) -> Result<(), Error> {
    while MountTable::read()?.at(point)?.is_some() {
        umount2(point, flags | MntFlags::UMOUNT_NOFOLLOW).or_cannot("unmount", point)?;
    }
    Ok(())
}
