//! Makes a filesystem, and only ever on a disk proven blank.
//!
//! A mkfs that is cut short leaves a disk that is neither blank nor usable. So a note in the staging
//! directory says, for as long as mkfs runs, that this disk was blank. With that note, and no finished
//! signature on the disk, its start is zeroed again. The note is gone before the first mount.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;

use super::contents::{Contents, START_BYTES};
use super::device::LockedDevice;
use super::disk_directory::DiskDirectory;
use super::system::{Cannot, run, unless_absent};
use super::wwn::Wwn;
use crate::csi::filesystem::Filesystem;
use crate::error::Error;

const NOTE_PREFIX: &str = ".formatting-";
const KERNEL_RELEASE: &str = "/proc/sys/kernel/osrelease";

pub fn ensure_filesystem(
    device: &LockedDevice,
    wanted: Filesystem,
    staging: &Path,
    is_read_only: bool,
) -> Result<(), Error> {
    settle(device, staging)?;
    let (wwn, name) = (device.wwn, wanted.name());
    match Contents::probe(device)? {
        Contents::Signature(kind) if kind == name => Ok(()),
        Contents::Signature(kind) if wanted.also_mounts(&kind) => {
            tracing::warn!(disk = %wwn, "the disk holds {kind}, which is mounted as {name}");
            Ok(())
        }
        Contents::Blank if is_read_only => {
            Err(Error::Blocked(format!("the disk {wwn} is blank, and a read-only volume is never formatted")))
        }
        Contents::Blank => format(device, wanted, staging),
        other => Err(Error::Blocked(format!(
            "the disk {wwn} holds {}, not {name}, and is left untouched; check the volume's fsType",
            other.describe()
        ))),
    }
}

/// Leaves no note behind: the kubelet cannot remove a directory that holds one, and once the disk has
/// been to another Node a note proves nothing.
pub fn settle_all(disks: &DiskDirectory, staging: &Path) -> Result<(), Error> {
    let entries = unless_absent(staging.read_dir()).or_cannot("list", staging)?;
    let noted = (entries.into_iter().flatten().flatten())
        .filter_map(|entry| Wwn::parse(entry.file_name().to_str()?.strip_prefix(NOTE_PREFIX)?));
    for wwn in noted {
        match disks.find_now(&wwn)? {
            Some(device) => settle(&device.lock()?, staging)?,
            None => remove_note(staging, wwn)?,
        }
    }
    Ok(())
}

fn format(device: &LockedDevice, filesystem: Filesystem, staging: &Path) -> Result<(), Error> {
    tracing::info!(disk = %device.wwn, filesystem = filesystem.name(), "formatting a blank disk");
    let kernel = fs::read_to_string(KERNEL_RELEASE).unwrap_or_default();
    let mut mkfs = device.command(&format!("mkfs.{}", filesystem.name()))?;
    mkfs.args(filesystem.mkfs_options(&kernel)).arg(device.path);
    File::create(note(staging, device.wwn)).and_then(|_| sync(staging)).or_cannot("write in", staging)?;
    if let Err(failure) = run(&mut mkfs, &[0]) {
        settle(device, staging)?;
        return Err(failure);
    }
    remove_note(staging, device.wwn)
}

/// Undoes a mkfs of ours that did not finish, if there was one.
fn settle(device: &LockedDevice, staging: &Path) -> Result<(), Error> {
    if !note(staging, device.wwn).try_exists().or_cannot("look in", staging)? {
        return Ok(());
    }
    if matches!(Contents::probe(device)?, Contents::Unrecognised | Contents::UnfinishedXfs) {
        tracing::warn!(disk = %device.wwn, "undoing a mkfs that did not finish");
        zero_start(device.path).or_cannot("undo mkfs on", device.path)?;
    }
    remove_note(staging, device.wwn)
}

fn zero_start(device: &Path) -> io::Result<()> {
    // On a block device, O_EXCL fails while it is mounted anywhere.
    let mut file = File::options().write(true).custom_flags(OFlag::O_EXCL.bits()).open(device)?;
    file.write_all(&vec![0; START_BYTES])?;
    file.sync_all()
}

fn note(staging: &Path, wwn: Wwn) -> PathBuf {
    staging.join(format!("{NOTE_PREFIX}{wwn}"))
}

fn remove_note(staging: &Path, wwn: Wwn) -> Result<(), Error> {
    let note = note(staging, wwn);
    fs::remove_file(&note).and_then(|()| sync(staging)).or_cannot("remove", &note)
}

fn sync(directory: &Path) -> io::Result<()> {
    File::open(directory)?.sync_all()
}
