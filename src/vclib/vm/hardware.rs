//! A VM's disks and SCSI controllers, as read.

use std::collections::HashMap;

use super::description::DiskDescription;
use crate::vclib::client::Client;
use crate::vclib::property::{Object, Query};
use crate::vclib::storage::{DiskUuid, VolumeId};
use crate::vclib::wire::{Element, Error, Fault, FaultKind, MoRef, Result};

pub const DEVICES: &str = "config.hardware.device";
pub const UUID_FLAG: &str = "config.flags.diskUuidEnabled";
pub const ENABLE_UUID: &str = r#"config.extraConfig["disk.EnableUUID"]"#;
const BOOT_OPTIONS: &str = "config.bootOptions";
const VMX_FILE: &str = "config.files.vmPathName";
const TRACKS_CHANGES: &str = "config.changeTrackingEnabled";
const KEY: &str = "config.keyId";
const PATHS: &[&str] = &[
    DEVICES,
    "config.changeVersion",
    "config.annotation",
    BOOT_OPTIONS,
    VMX_FILE,
    TRACKS_CHANGES,
    KEY,
    UUID_FLAG,
    ENABLE_UUID,
    "runtime.connectionState",
    "runtime.powerState",
    "snapshot",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ScsiControllerType {
    #[default]
    Paravirtual,
    LsiLogic,
    LsiLogicSas,
}

impl ScsiControllerType {
    pub(super) fn type_name(self) -> &'static str {
        match self {
            Self::Paravirtual => "ParaVirtualSCSIController",
            Self::LsiLogic => "VirtualLsiLogicController",
            Self::LsiLogicSas => "VirtualLsiLogicSASController",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    pub controller: i32,
    pub unit: i32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Disk {
    pub key: i32,
    pub slot: Slot,
    /// The file that is written to, then its parents. There are parents under a snapshot.
    pub files: Vec<String>,
    pub uuid: Option<DiskUuid>,
    /// Its id as a First Class Disk. vCenter may leave that out for one that was attached by its path.
    pub first_class_id: Option<VolumeId>,
    pub bytes: u64,
    pub mode: String,
}

impl Disk {
    pub fn is_independent(&self) -> bool {
        self.mode.starts_with("independent")
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScsiController {
    pub key: i32,
    pub bus: i32,
    /// `None` for a kind that we never use, and for one whose bus is shared with other VMs.
    pub kind: Option<ScsiControllerType>,
}

/// What hints at the disks that a VM boots from. vSphere does not say which one it did boot from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BootFacts {
    /// The keys of the disks that its boot order names. Most VMs have no boot order.
    pub in_boot_order: Vec<i32>,
    /// The keys of its disks on IDE, SATA and NVMe.
    pub outside_scsi: Vec<i32>,
    /// The path of its configuration file.
    pub vmx_file: Option<String>,
}

impl BootFacts {
    fn read(vm: &Object, disks: &[Disk], controllers: &[ScsiController]) -> Self {
        let entries = vm.get(BOOT_OPTIONS).into_iter().flat_map(|options| options.all("bootOrder"));
        let is_on_scsi = |disk: &Disk| controllers.iter().any(|it| it.key == disk.slot.controller);
        let is_disk = |key: &i32| disks.iter().any(|disk| disk.key == *key);
        Self {
            in_boot_order: entries.filter_map(|entry| number(entry, "deviceKey")).filter(is_disk).collect(),
            outside_scsi: disks.iter().filter(|disk| !is_on_scsi(disk)).map(|disk| disk.key).collect(),
            vmx_file: vm.text(VMX_FILE).map(str::to_owned),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hardware {
    pub disks: Vec<Disk>,
    /// Of each of the disks, by its key.
    pub descriptions: HashMap<i32, DiskDescription>,
    pub boot: BootFacts,
    pub controllers: Vec<ScsiController>,
    /// Of every device, since CD drives and pass-through devices take units too.
    pub taken: Vec<Slot>,
    pub change_version: Option<String>,
    pub annotation: String,
    pub shows_disk_uuids: bool,
    pub is_powered_off: bool,
    pub tracks_changes: bool,
    pub is_encrypted: bool,
    /// The name of the snapshot that it runs on.
    pub snapshot: Option<String>,
}

impl Hardware {
    /// A VM that vCenter has lost touch with shows old devices or none, which proves nothing.
    fn read(vm: &Object) -> Result<Self> {
        if let Some(fault) = &vm.fault {
            return Err(fault.clone().into());
        }
        let state = vm.text("runtime.connectionState").unwrap_or("withheld");
        let devices = vm.get(DEVICES).filter(|_| state == "connected");
        let unreadable =
            || Error::Inventory(format!("the devices of VM {} cannot be read; it is {state}", vm.reference));
        let devices = devices.ok_or_else(unreadable)?;
        let disks = disks(devices);
        let controllers = Vec::from_iter(devices.children.iter().filter_map(scsi_controller));
        let description = |device| Some((number(device, "key")?, DiskDescription::of(device)));
        Ok(Self {
            descriptions: disk_devices(devices).filter_map(description).collect(),
            boot: BootFacts::read(vm, &disks, &controllers),
            disks,
            controllers,
            taken: devices.children.iter().filter_map(slot).collect(),
            change_version: vm.text("config.changeVersion").map(str::to_owned),
            annotation: vm.text("config.annotation").unwrap_or_default().to_owned(),
            shows_disk_uuids: shows_disk_uuids(vm),
            is_powered_off: vm.text("runtime.powerState") == Some("poweredOff"),
            tracks_changes: vm.get(TRACKS_CHANGES).is_some_and(Element::is_true),
            is_encrypted: vm.get(KEY).is_some_and(|key| key.text_of("keyId").is_some()),
            snapshot: vm
                .get("snapshot")
                .and_then(|info| snapshot_name(info, "rootSnapshotList", info.text_of("currentSnapshot")?)),
        })
    }
}

pub fn shows_disk_uuids(vm: &Object) -> bool {
    let option = vm.get(ENABLE_UUID).and_then(|option| option.text_of("value"));
    vm.get(UUID_FLAG).is_some_and(Element::is_true)
        || option.is_some_and(|value| value.eq_ignore_ascii_case("true") || value == "1")
}

pub fn disks(devices: &Element) -> Vec<Disk> {
    let disk = |device: &Element| {
        let backing = device.child("backing");
        let chain = std::iter::successors(backing, |backing| backing.child("parent"));
        let kib = || number::<u64>(device, "capacityInKB").unwrap_or_default().saturating_mul(1024);
        Disk {
            key: number(device, "key").unwrap_or_default(),
            slot: slot(device).unwrap_or(Slot { controller: 0, unit: 0 }),
            files: chain.filter_map(|backing| backing.text_of("fileName")).map(str::to_owned).collect(),
            uuid: backing.and_then(|backing| DiskUuid::parse(backing.text_of("uuid")?)),
            first_class_id: device.child("vDiskId").and_then(|id| id.text_of("id")).map(VolumeId::new),
            bytes: number(device, "capacityInBytes").unwrap_or_else(kib),
            mode: backing.and_then(|it| it.text_of("diskMode")).unwrap_or_default().to_owned(),
        }
    };
    disk_devices(devices).map(disk).collect()
}

fn disk_devices(devices: &Element) -> impl Iterator<Item = &Element> {
    devices.children.iter().filter(|device| device.xsi_type.as_deref() == Some("VirtualDisk"))
}

fn scsi_controller(device: &Element) -> Option<ScsiController> {
    use ScsiControllerType::{LsiLogic, LsiLogicSas, Paravirtual};
    // Only SCSI controllers have this field. A newer NVMe controller's has another type.
    let type_name = device.xsi_type.as_deref().filter(|name| !name.contains("NVME"))?;
    let is_private = device.child("sharedBus")?.text == "noSharing";
    let kind = [Paravirtual, LsiLogic, LsiLogicSas]
        .into_iter()
        .find(|kind| is_private && kind.type_name() == type_name);
    Some(ScsiController { key: number(device, "key")?, bus: number(device, "busNumber")?, kind })
}

fn slot(device: &Element) -> Option<Slot> {
    Some(Slot { controller: number(device, "controllerKey")?, unit: number(device, "unitNumber")? })
}

fn number<T: std::str::FromStr>(device: &Element, field: &str) -> Option<T> {
    device.child(field)?.value()
}

fn snapshot_name(parent: &Element, list: &str, wanted: &str) -> Option<String> {
    parent.all(list).find_map(|tree| match tree.text_of("snapshot") == Some(wanted) {
        true => tree.text_of("name").map(str::to_owned),
        false => snapshot_name(tree, "childSnapshotList", wanted),
    })
}

impl Client {
    /// Fails with `ManagedObjectNotFound` if the VM is gone.
    pub async fn hardware(&self, vm: &MoRef) -> Result<Hardware> {
        match self.retrieve(Query::of(MoRef::VM, PATHS).objects([vm]).strict()).await?.first() {
            Some(object) => Hardware::read(object),
            None => Err(Fault::of_kind(FaultKind::NoPermission).into()),
        }
    }
}
