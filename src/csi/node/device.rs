//! One block device, for the length of one call. Kernel names such as `sdb` are reused, so none is kept longer.

use std::fs::{File, TryLockError};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use nix::fcntl::OFlag;

use super::system::{Cannot, poll};
use super::wwn::Wwn;
use crate::error::Error;

/// udev takes the same lock for a moment whenever a disk changes.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);
const DIRECT_IO_ALIGNMENT: usize = 4096;

pub struct Device {
    pub path: PathBuf,
    pub wwn: Wwn,
    pub number: u64,
}

impl Device {
    pub fn lock(&self) -> Result<LockedDevice<'_>, Error> {
        let file = File::open(&self.path).or_cannot("open", &self.path)?;
        let try_lock = || match file.try_lock() {
            Err(TryLockError::WouldBlock) => Ok(None),
            other => other.map(Some).or_cannot("lock", &self.path),
        };
        poll(LOCK_PATIENCE, try_lock)?.ok_or_else(|| {
            Error::Busy(format!(
                "another program, such as an earlier mkfs, still works on {}",
                self.path.display()
            ))
        })?;
        Ok(LockedDevice { path: &self.path, wwn: self.wwn, file })
    }
}

/// Unlike a claim, this lock is the kernel's, and holds across a restart of the plugin.
pub struct LockedDevice<'a> {
    pub path: &'a Path,
    pub wwn: Wwn,
    file: File,
}

impl LockedDevice<'_> {
    /// The program gets the locked file as its input, and so keeps the lock if it outlives us.
    pub fn command(&self, program: &str) -> Result<Command, Error> {
        let mut command = Command::new(program);
        command.stdin(self.file.try_clone().or_cannot("share", self.path)?);
        Ok(command)
    }
}

pub fn size_of(device: &Path) -> Result<u64, Error> {
    File::open(device).and_then(|mut file| file.seek(SeekFrom::End(0))).or_cannot("measure", device)
}

/// Reads past the page cache, which may remember what the disk no longer gives. `bytes` must be whole pages.
pub fn read_start(device: &Path, bytes: usize) -> Result<Vec<u8>, Error> {
    let mut buffer = vec![0; bytes + DIRECT_IO_ALIGNMENT];
    let address = buffer.as_ptr().addr();
    let aligned = &mut buffer[address.next_multiple_of(DIRECT_IO_ALIGNMENT) - address..][..bytes];
    let file = File::options().read(true).custom_flags(OFlag::O_DIRECT.bits()).open(device);
    file.and_then(|mut file| file.read_exact(aligned)).or_cannot("read the start of", device)?;
    Ok(aligned.to_vec())
}

pub fn require_readable(device: &Path) -> Result<(), Error> {
    read_start(device, DIRECT_IO_ALIGNMENT).map(drop)
}
