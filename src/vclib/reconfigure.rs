//! Changes to a VM's devices, and the short-lived VM that carries a storage policy onto a new disk.
//!
//! A `fileOperation` on a removal erases the file. The only one that can be written here is `create`.

use super::inventory::ENTITY_PATHS;
use super::property::{Query, step};
use super::request::Xml;
use super::{
    Client, Datacenter, Datastore, Disk, DiskFormat, Entity, Error, MoRef, Result, ScsiControllerType, Slot,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Profile {
    Id(String),
    /// vSAN capabilities, as an S-expression.
    Inline(String),
}

/// New devices have negative keys, distinct within one task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DeviceChange {
    AddController { key: i32, bus: i32, kind: ScsiControllerType },
    Attach { key: i32, slot: Slot, file: String, datastore: MoRef, profile: Option<Profile> },
    Detach(Disk),
    Grow(Disk, u64),
}

/// A VM that exists only to have one disk made under a policy. It is never powered on.
pub struct Carrier<'a> {
    pub name: &'a str,
    pub annotation: &'a str,
    pub datastore: &'a Datastore,
    pub path: &'a str,
    pub bytes: u64,
    pub format: DiskFormat,
    pub profile: &'a Profile,
}

impl DeviceChange {
    fn spec(&self) -> Xml {
        let operation = |name| Xml::new().text("operation", name);
        let spec = match self {
            Self::AddController { key, bus, kind } => {
                let device = Xml::new().text("key", key).text("busNumber", bus).text("hotAddRemove", true);
                operation("add").typed("device", kind.type_name(), device.text("sharedBus", "noSharing"))
            }
            Self::Attach { key, slot, file, datastore, profile } => operation("add")
                .then(disk(*key, flat_backing(file, datastore, Xml::new()), *slot, 0))
                .each(profile, |xml, profile| xml.then(profile.spec())),
            Self::Grow(it, bytes) => {
                let backing = Xml::new().optional("fileName", it.files.first()).text("diskMode", &it.mode);
                let backing = backing.optional("thinProvisioned", it.is_thin);
                let backing = Xml::new().typed("backing", "VirtualDiskFlatVer2BackingInfo", backing);
                operation("edit").then(disk(it.key, backing, it.slot, *bytes))
            }
            Self::Detach(it) => operation("remove").then(disk(it.key, Xml::new(), it.slot, it.bytes)),
        };
        Xml::new().nest("deviceChange", spec)
    }
}

/// Independent, so that a snapshot of the VM neither forks the disk nor rolls it back.
fn flat_backing(file: &str, datastore: &MoRef, flags: Xml) -> Xml {
    let fields = Xml::new()
        .text("fileName", file)
        .reference("datastore", datastore)
        .text("diskMode", "independent_persistent");
    Xml::new().typed("backing", "VirtualDiskFlatVer2BackingInfo", fields.then(flags))
}

fn disk(key: i32, backing: Xml, slot: Slot, bytes: u64) -> Xml {
    let fields = Xml::new()
        .text("key", key)
        .then(backing)
        .text("controllerKey", slot.controller)
        .text("unitNumber", slot.unit);
    Xml::new().typed("device", "VirtualDisk", fields.text("capacityInKB", bytes / 1024))
}

impl Profile {
    pub(super) fn spec(&self) -> Xml {
        let fields = match self {
            Self::Id(id) => Xml::new().text("profileId", id),
            Self::Inline(capabilities) => {
                let data =
                    Xml::new().text("extensionKey", "com.vmware.vim.sps").text("objectData", capabilities);
                Xml::new().text("profileId", "").nest("profileData", data)
            }
        };
        Xml::new().typed("profile", "VirtualMachineDefinedProfileSpec", fields)
    }
}

impl Carrier<'_> {
    fn spec(&self) -> Xml {
        let controller =
            DeviceChange::AddController { key: -1, bus: 0, kind: ScsiControllerType::Paravirtual };
        let flags = Xml::new()
            .text("thinProvisioned", self.format == DiskFormat::Thin)
            .text("eagerlyScrub", self.format == DiskFormat::EagerZeroedThick);
        let backing = flat_backing(&self.datastore.path_of(self.path), &self.datastore.reference, flags);
        let creation = Xml::new().text("operation", "add").text("fileOperation", "create");
        let creation = creation.then(disk(-2, backing, Slot { controller: -1, unit: 0 }, self.bytes));
        Xml::new()
            .text("name", self.name)
            .text("guestId", "otherGuest64")
            .text("annotation", self.annotation)
            .nest("files", Xml::new().text("vmPathName", format!("[{}]", self.datastore.name)))
            .text("numCPUs", 1)
            .text("memoryMB", 4)
            .then(controller.spec())
            .nest("deviceChange", creation.then(self.profile.spec()))
    }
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

    pub async fn start_carrier(
        &self,
        carrier: &Carrier<'_>,
        folder: &MoRef,
        pool: &MoRef,
        host: &MoRef,
    ) -> Result<MoRef> {
        let arguments =
            Xml::new().nest("config", carrier.spec()).reference("pool", pool).reference("host", host);
        self.start("CreateVM_Task", folder, arguments).await
    }

    /// This deletes every disk that the VM still has.
    pub async fn start_destruction(&self, vm: &MoRef) -> Result<MoRef> {
        self.start("Destroy_Task", vm, Xml::new()).await
    }

    /// The VMs directly in a folder, with their names.
    pub async fn vms_in(&self, folder: &MoRef) -> Result<Vec<(MoRef, String)>> {
        let query =
            Query::of(MoRef::VM, ENTITY_PATHS).reaching([folder], &step("Folder", "childEntity")).strict();
        Ok(self
            .retrieve(query)
            .await?
            .into_iter()
            .map(|vm| (vm.reference.clone(), Entity::read(&vm).name))
            .collect())
    }

    pub async fn vm_folder(&self, datacenter: &Datacenter) -> Result<MoRef> {
        self.link(&datacenter.reference, "vmFolder").await
    }

    /// The object that one property refers to.
    pub async fn link(&self, object: &MoRef, path: &str) -> Result<MoRef> {
        let read = self.retrieve(Query::of(object.kind(), &[path]).objects([object]).strict()).await?;
        match read.first().map(|read| (read.link(path), &read.fault)) {
            Some((Some(link), _)) => Ok(link),
            Some((None, Some(fault))) => Err(fault.clone().into()),
            _ => Err(Error::Inventory(format!("{} {object} has no {path}", object.kind()))),
        }
    }
}
