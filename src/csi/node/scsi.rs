//! What the kernel believes of the machine's SCSI disks, and how it is made to look again.
//!
//! The kernel reads a disk's identity and size when it finds the disk. If it misses a hot-plug, as it may with LSI
//! controllers, it keeps a device for a disk that has gone, or takes a new disk at that address for the old one.

use std::fs;
use std::path::{Path, PathBuf};

use nix::sys::stat::{major, minor};

use super::system::{Cannot, unless_absent};
use super::wwn::Wwn;
use crate::error::Error;

/// The drivers of vSphere's controllers. Any other, such as iSCSI's, has disks that are not ours.
const DRIVERS: [&str; 4] = ["vmw_pvscsi", "mptspi", "mptsas", "BusLogic"];

pub struct Scsi {
    pub sysfs: PathBuf,
}

impl Scsi {
    /// The names of the block devices, such as `sdb`.
    pub fn disks(&self) -> Result<Vec<PathBuf>, Error> {
        let directory = self.sysfs.join("block");
        Ok(directory
            .read_dir()
            .or_cannot("list", &directory)?
            .flatten()
            .map(|it| it.file_name().into())
            .collect())
    }

    /// As of the last time that the kernel asked the disk.
    pub fn wwn(&self, disk: &Path) -> Option<Wwn> {
        Wwn::parse(read(&self.attribute(disk, "wwid"))?.strip_prefix("naa.")?)
    }

    /// Has the kernel read the disk's identity and size again. Returns false if another disk has taken its address.
    pub fn rescan(&self, disk: &Path) -> Result<bool, Error> {
        let before = self.wwn(disk);
        self.tell(disk, "rescan", "1")?;
        Ok(before.zip(self.wwn(disk)).is_none_or(|(before, now)| before == now))
    }

    /// Drops a stale device. It goes offline first, or the kernel would flush the old disk's data to the new one.
    pub fn forget(&self, disk: &Path) -> Result<(), Error> {
        tracing::warn!("removing the device {}, whose disk has left its address", disk.display());
        self.tell(disk, "state", "offline")?;
        self.tell(disk, "delete", "1")
    }

    /// Has vSphere's controllers look for disks at addresses that have no device.
    pub fn scan_controllers(&self) -> Result<(), Error> {
        let directory = self.sysfs.join("class/scsi_host");
        let hosts = unless_absent(directory.read_dir()).or_cannot("list", &directory)?;
        for host in hosts.into_iter().flatten().flatten().map(|host| host.path()) {
            if read(&host.join("proc_name")).is_some_and(|driver| DRIVERS.contains(&driver.trim())) {
                fs::write(host.join("scan"), "- - -").or_cannot("scan", &host)?;
            }
        }
        Ok(())
    }

    pub fn is_virtual_disk(&self, disk: &Path) -> bool {
        read(&self.attribute(disk, "vendor")).is_some_and(|vendor| vendor.trim() == "VMware")
    }

    /// Whether no write can reach a disk through the device with this number. A mount keeps the number in use.
    pub fn is_gone(&self, number: u64) -> bool {
        let size = self.sysfs.join(format!("dev/block/{}:{}/size", major(number), minor(number)));
        unless_absent(fs::read_to_string(size)).is_ok_and(|sectors| sectors.is_none_or(|it| it.trim() == "0"))
    }

    /// Other kinds of device have no such attributes.
    fn tell(&self, disk: &Path, attribute: &str, value: &str) -> Result<(), Error> {
        let file = self.attribute(disk, attribute);
        if file.exists() { fs::write(&file, value).or_cannot("write to", &file) } else { Ok(()) }
    }

    fn attribute(&self, disk: &Path, name: &str) -> PathBuf {
        self.sysfs.join("block").join(disk.file_name().unwrap_or_default()).join("device").join(name)
    }
}

fn read(file: &Path) -> Option<String> {
    fs::read_to_string(file).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_vspheres_controllers_are_scanned() {
        let root = tempfile::tempdir().unwrap();
        let host = |driver: &str| root.path().join("class/scsi_host").join(driver);
        let drivers = ["vmw_pvscsi", "mptspi", "iscsi_tcp"];
        for driver in drivers {
            fs::create_dir_all(host(driver)).unwrap();
            fs::write(host(driver).join("proc_name"), format!("{driver}\n")).unwrap();
        }
        Scsi { sysfs: root.path().into() }.scan_controllers().unwrap();
        assert_eq!(drivers.map(|driver| host(driver).join("scan").exists()), [true, true, false]);
    }
}
