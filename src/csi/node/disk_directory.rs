//! Finds disks by their WWNs, also when udev or the kernel is behind.

use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::device::{Device, require_readable};
use super::scsi::Scsi;
use super::system::{Cannot, poll, unless_absent};
use super::wwn::Wwn;
use crate::error::Error;

const LINK_PREFIX: &str = "wwn-0x";
/// A hot-plug that the kernel has noticed shows within this time.
const FIRST_SCAN_AFTER: Duration = Duration::from_secs(1);
const SCAN_INTERVAL: Duration = Duration::from_secs(4);

pub struct DiskDirectory {
    links: PathBuf,
    scsi: Scsi,
    pub(super) patience: Duration,
}

impl DiskDirectory {
    pub fn new(links: PathBuf, patience: Duration) -> Self {
        Self { links, scsi: Scsi { sysfs: "/sys".into() }, patience }
    }

    /// Waits for the disk, and has the kernel search for it meanwhile.
    pub(super) fn find(&self, wwn: &Wwn) -> Result<Device, Error> {
        let (mut next_scan, mut has_scanned) = (Instant::now() + FIRST_SCAN_AFTER, false);
        let search = || {
            let found = self.find_now(wwn)?;
            if found.is_none() && Instant::now() >= next_scan {
                // This asks every other disk, which may be slow to answer, so a plain scan gets its chance first.
                if has_scanned {
                    self.forget_stale_devices()?;
                }
                self.scsi.scan_controllers()?;
                (next_scan, has_scanned) = (Instant::now() + SCAN_INTERVAL, true);
            }
            Ok(found)
        };
        poll(self.patience, search)?.ok_or_else(|| {
            Error::NotFound(format!(
                "no disk appeared at {} within {:?}. A guest sees its disks' UUIDs only if the VM was \
                 powered on with disk.EnableUUID set to TRUE",
                self.link(wwn).display(),
                self.patience
            ))
        })
    }

    /// The disk is asked for its identity, which also gives the kernel its present size.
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
        let link = self
            .all_links()?
            .into_iter()
            .find(|(_, link)| link.metadata().is_ok_and(|it| it.rdev() == number));
        link.map_or(Ok(None), |(wwn, _)| self.find_now(&wwn))
    }

    /// Whether the disk of the device with this number has left the machine.
    pub(super) fn is_gone(&self, number: u64) -> bool {
        self.scsi.is_gone(number)
    }

    /// udev's link lags behind the kernel, and shows only one of two devices that share a WWN.
    fn kernel_agrees(&self, device: &Path, wwn: &Wwn) -> Result<bool, Error> {
        let mut bearers = Vec::new();
        for disk in self.scsi.disks()?.into_iter().filter(|disk| self.scsi.wwn(disk) == Some(*wwn)) {
            if self.scsi.rescan(&disk)? { bearers.push(disk) } else { self.scsi.forget(&disk)? }
        }
        if bearers.len() > 1 {
            self.keep_the_readable_one(&bearers, wwn)?;
            // udev has yet to move its link.
            return Ok(false);
        }
        Ok(device.exists() && self.scsi.wwn(device).is_none_or(|own| own == *wwn))
    }

    /// A disk that came back at another address may have left a device behind. A copy, unlike that, can be read.
    fn keep_the_readable_one(&self, bearers: &[PathBuf], wwn: &Wwn) -> Result<(), Error> {
        let (live, dead): (Vec<_>, Vec<_>) =
            bearers.iter().partition(|disk| require_readable(&Path::new("/dev").join(disk)).is_ok());
        if live.len() != 1 {
            return Err(Error::Ambiguous(format!(
                "{} disks of this machine have the UUID {wwn}; detach the copy, or give it a new UUID",
                bearers.len()
            )));
        }
        dead.into_iter().try_for_each(|disk| self.scsi.forget(disk))
    }

    /// A scan passes over an address that has a device, even if that is of an earlier disk.
    fn forget_stale_devices(&self) -> Result<(), Error> {
        for (wwn, link) in self.all_links()? {
            let Some(disk) = link.canonicalize().ok().filter(|it| self.scsi.is_virtual_disk(it)) else {
                continue;
            };
            if !self.scsi.rescan(&disk)? || self.scsi.wwn(&disk).is_some_and(|own| own != wwn) {
                self.scsi.forget(&disk)?;
            }
        }
        Ok(())
    }

    /// Those of whole disks, and not of partitions.
    fn all_links(&self) -> Result<Vec<(Wwn, PathBuf)>, Error> {
        let links = unless_absent(self.links.read_dir()).or_cannot("list", &self.links)?;
        let with_wwn = |link: std::fs::DirEntry| {
            Some((Wwn::parse(link.file_name().to_str()?.strip_prefix(LINK_PREFIX)?)?, link.path()))
        };
        Ok(links.into_iter().flatten().flatten().filter_map(with_wwn).collect())
    }

    fn link(&self, wwn: &Wwn) -> PathBuf {
        self.links.join(format!("{LINK_PREFIX}{wwn}"))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    const FIRST: &str = "6000c29a1b2c3d4e5f60718293a4b5c6";
    const SECOND: &str = "6000c29f00112233445566778899aabb";

    struct Machine {
        root: tempfile::TempDir,
        disks: DiskDirectory,
    }

    impl Machine {
        fn with(devices: &[(&str, &str)]) -> Self {
            let root = tempfile::tempdir().unwrap();
            for (name, wwn) in devices {
                let attributes = root.path().join("block").join(name).join("device");
                fs::create_dir_all(&attributes).unwrap();
                let wwid = &*format!("naa.{wwn}\n");
                for (file, text) in
                    [("wwid", wwid), ("vendor", "VMware  \n"), ("rescan", ""), ("state", ""), ("delete", "")]
                {
                    fs::write(attributes.join(file), text).unwrap();
                }
            }
            let (links, scsi) = (root.path().to_owned(), Scsi { sysfs: root.path().into() });
            Self { root, disks: DiskDirectory { links, scsi, patience: Duration::ZERO } }
        }

        fn device(&self, name: &str) -> PathBuf {
            self.root.path().join("block").join(name)
        }

        fn written(&self, name: &str, attribute: &str) -> String {
            fs::read_to_string(self.device(name).join("device").join(attribute)).unwrap()
        }

        fn agrees(&self, name: &str) -> Result<bool, Error> {
            self.disks.kernel_agrees(&self.device(name), &Wwn::parse(FIRST).unwrap())
        }
    }

    #[test]
    fn a_link_to_a_name_that_another_disk_has_taken_is_not_believed_and_only_the_wanted_disk_is_asked() {
        let machine = Machine::with(&[("fake1", SECOND), ("fake2", FIRST)]);
        assert_eq!(["fake1", "fake2"].map(|name| machine.agrees(name)), [Ok(false), Ok(true)]);
        assert_eq!(["fake1", "fake2"].map(|name| machine.written(name, "rescan")), ["", "1"]);
    }

    #[test]
    fn a_wwn_that_two_disks_share_is_refused() {
        let machine = Machine::with(&[("fake1", FIRST), ("fake2", FIRST)]);
        assert!(matches!(machine.agrees("fake1"), Err(Error::Ambiguous(_))));
        assert_eq!(["fake1", "fake2"].map(|name| machine.written(name, "delete")), ["", ""]);
    }

    #[test]
    fn a_device_that_udev_knows_as_another_disk_goes_offline_and_is_removed() {
        let machine = Machine::with(&[("fake1", SECOND), ("fake2", SECOND)]);
        for (name, wwn) in [("fake1", FIRST), ("fake2", SECOND)] {
            symlink(machine.device(name), machine.disks.link(&Wwn::parse(wwn).unwrap())).unwrap();
        }
        machine.disks.forget_stale_devices().unwrap();
        let fate = |name| ["state", "delete"].map(|attribute| machine.written(name, attribute));
        assert_eq!(["fake1", "fake2"].map(fate), [["offline", "1"], ["", ""]]);
    }
}
