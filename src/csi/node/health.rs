//! Tells whether a mounted disk still serves its pods.

use std::path::Path;

use super::device::require_readable;
use super::disk_directory::DiskDirectory;
use super::mount_table::MountTable;
use crate::csi::proto::volume_health::Entry;
use crate::csi::proto::{Condition, HealthStatus};
use crate::error::Error;

/// `None` if all is well, or if no disk is mounted there.
pub fn examine(disks: &DiskDirectory, path: &Path) -> Result<Option<Entry>, Error> {
    let table = MountTable::read()?;
    let Some((mount, number)) = table.at(path)?.and_then(|it| Some((it, it.disk_number()?))) else {
        return Ok(None);
    };
    let fault = |status: HealthStatus, reason: &str, message: String| {
        Ok(Some(Entry { status: status.into(), reason: reason.into(), message }))
    };
    let Some(device) = disks.find_by_number(number)? else {
        let message = "the volume's disk has left this Node while it was mounted; once it is attached again, \
                       delete the pods that use it";
        return fault(HealthStatus::Inaccessible, "DiskRemoved", message.into());
    };
    if let Err(why) = require_readable(&device.path) {
        let message =
            format!("{why}; check the datastore, and that the VM still has the disk {}", device.wwn);
        return fault(HealthStatus::Inaccessible, "DiskUnreadable", message);
    }
    if mount.has_turned_read_only {
        let message =
            "the filesystem has turned read-only after an error; stop its pods, so that it is checked";
        return fault(HealthStatus::Degraded, "FilesystemReadOnly", message.into());
    }
    Ok(None)
}

/// The same, as kubelets that were built before CSI 1.13 read it.
pub fn as_condition(fault: Option<Entry>) -> Condition {
    Condition { abnormal: fault.is_some(), message: fault.map(|fault| fault.message).unwrap_or_default() }
}
