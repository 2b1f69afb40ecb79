//! The short-lived VM that carries a storage policy onto a new disk.

use jiff::Timestamp;

use super::hardware::{ScsiControllerType, Slot};
use super::reconfigure::{DeviceChange, DiskMode, disk_device, flat_backing};
use crate::vclib::client::Client;
use crate::vclib::property::Query;
use crate::vclib::storage::{Datastore, DiskFormat, Profile};
use crate::vclib::wire::{MoRef, Result, Xml, version};

const CREATION_TIME: &str = "config.createDate";
const FIRST_WITH_CREATION_TIME: &str = "6.7";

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

impl Carrier<'_> {
    fn spec(&self) -> Xml {
        let controller =
            DeviceChange::AddController { key: -1, bus: 0, kind: ScsiControllerType::Paravirtual };
        let flags = Xml::new()
            .text("thinProvisioned", self.format == DiskFormat::Thin)
            .text("eagerlyScrub", self.format == DiskFormat::EagerZeroedThick);
        let backing = flat_backing(
            &self.datastore.path_of(self.path),
            &self.datastore.reference,
            DiskMode::Independent,
            flags,
        );
        let creation = Xml::new().text("operation", "add").text("fileOperation", "create");
        let creation = creation.then(disk_device(-2, backing, Slot { controller: -1, unit: 0 }, self.bytes));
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

    /// `None` where vSphere keeps no record of it.
    pub async fn creation_time(&self, vm: &MoRef) -> Result<Option<Timestamp>> {
        if !version::is_at_least(&self.service.api_version, FIRST_WITH_CREATION_TIME) {
            return Ok(None);
        }
        let read = self.retrieve(Query::of(MoRef::VM, &[CREATION_TIME]).objects([vm])).await?;
        Ok(read.first().and_then(|vm| vm.get(CREATION_TIME)?.value()))
    }

    /// This deletes every disk that the VM still has.
    pub async fn start_destruction(&self, vm: &MoRef) -> Result<MoRef> {
        self.start("Destroy_Task", vm, Xml::new()).await
    }
}
