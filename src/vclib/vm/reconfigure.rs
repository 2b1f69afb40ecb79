//! Changes to a VM's devices.
//!
//! A `fileOperation` on a removal erases the disk's file, so no change here can have one.

use super::description::DiskDescription;
use super::hardware::{Disk, ScsiControllerType, Slot};
use crate::vclib::client::Client;
use crate::vclib::storage::Profile;
use crate::vclib::wire::{MoRef, Result, Xml};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiskMode {
    /// A snapshot of the VM neither forks the disk nor rolls it back.
    Independent,
    /// As CNS attaches disks. Only such a disk can have a snapshot of its own taken while it is attached.
    Dependent,
}

/// New devices have negative keys, distinct within one task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DeviceChange {
    AddController { key: i32, bus: i32, kind: ScsiControllerType },
    Attach { key: i32, slot: Slot, file: String, datastore: MoRef, mode: DiskMode, profile: Option<Profile> },
    Detach(Disk),
    Grow(DiskDescription, u64),
}

impl DeviceChange {
    pub(super) fn spec(&self) -> Xml {
        let operation = |name| Xml::new().text("operation", name);
        let spec = match self {
            Self::AddController { key, bus, kind } => {
                let device = Xml::new().text("key", key).text("busNumber", bus).text("hotAddRemove", true);
                operation("add").typed("device", kind.type_name(), device.text("sharedBus", "noSharing"))
            }
            Self::Attach { key, slot, file, datastore, mode, profile } => operation("add")
                .then(disk_device(*key, flat_backing(file, datastore, *mode, Xml::new()), *slot, 0))
                .each(profile, |xml, profile| xml.then(profile.spec())),
            Self::Grow(description, bytes) => operation("edit").then(description.with_size(*bytes)),
            Self::Detach(disk) => {
                operation("remove").then(disk_device(disk.key, Xml::new(), disk.slot, disk.bytes))
            }
        };
        Xml::new().nest("deviceChange", spec)
    }
}

pub(super) fn flat_backing(file: &str, datastore: &MoRef, mode: DiskMode, flags: Xml) -> Xml {
    let mode = match mode {
        DiskMode::Independent => "independent_persistent",
        DiskMode::Dependent => "persistent",
    };
    let fields = Xml::new().text("fileName", file).reference("datastore", datastore).text("diskMode", mode);
    Xml::new().typed("backing", "VirtualDiskFlatVer2BackingInfo", fields.then(flags))
}

pub(super) fn disk_device(key: i32, backing: Xml, slot: Slot, bytes: u64) -> Xml {
    let fields = Xml::new()
        .text("key", key)
        .then(backing)
        .text("controllerKey", slot.controller)
        .text("unitNumber", slot.unit);
    Xml::new().typed("device", "VirtualDisk", fields.text("capacityInKB", bytes / 1024))
}

impl Client {
    /// All of the changes happen or none does, and none if the VM has changed since `change_version`.
    pub async fn start_reconfigure(
        &self,
        vm: &MoRef,
        change_version: Option<&str>,
        changes: &[DeviceChange],
    ) -> Result<MoRef> {
        let spec = Xml::new()
            .optional("changeVersion", change_version)
            .each(changes, |xml, change| xml.then(change.spec()));
        self.start("ReconfigVM_Task", vm, Xml::new().nest("spec", spec)).await
    }
}
