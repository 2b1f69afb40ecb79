//! Finds disks by WWN. Kernel names such as `sdb` are reused, so none outlives the call that found it.

use std::fmt;
use std::fs::{self, File, TryLockError};
use std::io::{Seek, SeekFrom};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use uuid::Uuid;

use super::system::{Cannot, poll, unless_absent};
use crate::error::Error;

const LINK_PREFIX: &str = "wwn-0x";
/// udev takes the same lock for a moment whenever a disk changes.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

/// A VMDK's UUID, as the guest sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wwn(Uuid);

impl Wwn {
    pub fn parse(text: &str) -> Option<Self> {
        Uuid::try_parse(&text.trim().replace([' ', '-'], "")).ok().filter(|uuid| !uuid.is_nil()).map(Self)
    }
}

impl fmt::Display for Wwn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.simple().fmt(f)
    }
}

pub struct DiskDirectory {
    links: PathBuf,
    sysfs: PathBuf,
    pub(super) patience: Duration,
}

impl DiskDirectory {
    pub fn new(links: PathBuf, patience: Duration) -> Self {
        Self { links, sysfs: "/sys/block".into(), patience }
    }

    pub(super) fn find(&self, wwn: &Wwn) -> Result<Device, Error> {
        poll(self.patience, || self.find_now(wwn))?.ok_or_else(|| {
            Error::NotFound(format!(
                "no disk appeared at {} within {:?}. A guest sees its disks' UUIDs only if the VM was \
                 powered on with disk.EnableUUID set to TRUE",
                self.link(wwn).display(),
                self.patience
            ))
        })
    }

    pub(super) fn find_now(&self, wwn: &Wwn) -> Result<Option<Device>, Error> {
        let link = self.link(wwn);
        let Some(path) = unless_absent(link.canonicalize()).or_cannot("follow", &link)? else {
            return Ok(None);
        };
        if !self.kernel_agrees(&path, wwn)? {
            return Ok(None);
        }
        let metadata = path.metadata().or_cannot("inspect", &path)?;
        if !metadata.file_type().is_block_device() {
            return Err(Error::Blocked(format!("{} is not a block device", link.display())));
        }
        Ok(Some(Device { path, wwn: *wwn, number: metadata.rdev() }))
    }

    pub(super) fn find_by_number(&self, number: u64) -> Result<Option<Device>, Error> {
        let links = unless_absent(self.links.read_dir()).or_cannot("list", &self.links)?;
        let wwn = (links.into_iter().flatten().flatten())
            .filter(|link| link.path().metadata().is_ok_and(|device| device.rdev() == number))
            .find_map(|link| Wwn::parse(link.file_name().to_str()?.strip_prefix(LINK_PREFIX)?));
        wwn.map_or(Ok(None), |wwn| self.find_now(&wwn))
    }

    /// A SCSI disk keeps its old size until it is asked. Other kinds of device have no such file.
    pub(super) fn rescan(&self, device: &Path) -> Result<(), Error> {
        let trigger = self.attribute(device, "rescan");
        if trigger.exists() { fs::write(&trigger, "1").or_cannot("write to", &trigger) } else { Ok(()) }
    }

    /// udev's link lags behind the kernel, and shows only one of two disks that share a WWN.
    fn kernel_agrees(&self, device: &Path, wwn: &Wwn) -> Result<bool, Error> {
        let disks = self.sysfs.read_dir().or_cannot("list", &self.sysfs)?.flatten();
        let bearers = disks.filter(|disk| self.kernel_wwn(&disk.path()).as_ref() == Some(wwn)).count();
        if bearers > 1 {
            return Err(Error::Ambiguous(format!(
                "{bearers} disks of this machine have the UUID {wwn}; detach the copy, or give it a new UUID"
            )));
        }
        Ok(self.kernel_wwn(device).is_none_or(|own| own == *wwn))
    }

    fn kernel_wwn(&self, device: &Path) -> Option<Wwn> {
        Wwn::parse(fs::read_to_string(self.attribute(device, "wwid")).ok()?.strip_prefix("naa.")?)
    }

    fn attribute(&self, device: &Path, name: &str) -> PathBuf {
        self.sysfs.join(device.file_name().unwrap_or_default()).join("device").join(name)
    }

    fn link(&self, wwn: &Wwn) -> PathBuf {
        self.links.join(format!("{LINK_PREFIX}{wwn}"))
    }
}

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

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &str = "6000c29a1b2c3d4e5f60718293a4b5c6";
    const SECOND: &str = "6000c29f00112233445566778899aabb";

    fn with_disks(disks: &[(&str, &str)]) -> (tempfile::TempDir, DiskDirectory) {
        let root = tempfile::tempdir().unwrap();
        for (name, wwn) in disks {
            let attributes = root.path().join(name).join("device");
            fs::create_dir_all(&attributes).unwrap();
            fs::write(attributes.join("wwid"), format!("naa.{wwn}\n")).unwrap();
            fs::write(attributes.join("rescan"), "").unwrap();
        }
        let (links, sysfs) = (root.path().join("links"), root.path().to_owned());
        (root, DiskDirectory { links, sysfs, patience: Duration::ZERO })
    }

    #[test]
    fn a_wwn_is_32_hex_digits_in_any_spelling_and_nothing_else() {
        assert_eq!(Wwn::parse("6000C29A-1b2c-3d4e-5f60-718293a4b5c6").unwrap().to_string(), FIRST);
        for bad in ["", "6000c29", "../../sda", &"0".repeat(32), &format!("{FIRST}-part1")] {
            assert_eq!(Wwn::parse(bad), None, "{bad}");
        }
    }

    #[test]
    fn a_link_to_a_name_that_another_disk_has_taken_is_not_believed() {
        let (_root, disks) = with_disks(&[("sdb", SECOND), ("sdc", FIRST)]);
        let wwn = Wwn::parse(FIRST).unwrap();
        assert_eq!(disks.kernel_agrees(Path::new("sdb"), &wwn), Ok(false));
        assert_eq!(disks.kernel_agrees(Path::new("sdc"), &wwn), Ok(true));
    }

    #[test]
    fn a_wwn_that_two_disks_share_is_refused() {
        let (_root, disks) = with_disks(&[("sdb", FIRST), ("sdc", FIRST)]);
        let verdict = disks.kernel_agrees(Path::new("sdb"), &Wwn::parse(FIRST).unwrap());
        assert!(matches!(verdict, Err(Error::Ambiguous(_))));
    }

    #[test]
    fn a_rescan_reaches_only_its_own_disk() {
        let (root, disks) = with_disks(&[("sdb", FIRST), ("sdc", SECOND)]);
        disks.rescan(Path::new("sdb")).unwrap();
        let written = |name| fs::read_to_string(root.path().join(name).join("device/rescan")).unwrap();
        assert_eq!(["sdb", "sdc"].map(written), ["1", ""]);
    }
}
