//! What the self-test does to VMs of its own. The driver does none of this to a Node.

use super::hardware::ScsiControllerType;
use super::reconfigure::DeviceChange;
use crate::vclib::client::Client;
use crate::vclib::inventory::unescape;
use crate::vclib::property::{Object, Query};
use crate::vclib::storage::Datastore;
use crate::vclib::wire::{MoRef, Result, Xml};

const CONNECTION: &str = "runtime.connectionState";
const MAINTENANCE: &str = "runtime.inMaintenanceMode";

/// A VM with one SCSI controller, and neither a disk nor a network.
pub struct EmptyVm<'a> {
    pub name: &'a str,
    pub annotation: &'a str,
    pub datastore: &'a Datastore,
    pub controller: ScsiControllerType,
    pub folder: &'a MoRef,
    pub pool: &'a MoRef,
    pub host: &'a MoRef,
}

impl EmptyVm<'_> {
    pub const MEMORY_MIB: u32 = 128;
}

impl Client {
    /// Those of the hosts that can run a new VM, with their names.
    pub async fn hosts_in_service(&self, hosts: &[MoRef]) -> Result<Vec<(MoRef, String)>> {
        if hosts.is_empty() {
            return Ok(Vec::new());
        }
        let hosts =
            self.retrieve(Query::of(MoRef::HOST, &["name", CONNECTION, MAINTENANCE]).objects(hosts)).await?;
        let serves = |host: &&Object| {
            host.text(CONNECTION) == Some("connected") && host.text(MAINTENANCE) != Some("true")
        };
        let named = |host: &Object| (host.reference.clone(), unescape(host.text("name").unwrap_or_default()));
        Ok(hosts.iter().filter(serves).map(named).collect())
    }

    pub async fn start_empty_vm(&self, vm: &EmptyVm<'_>) -> Result<MoRef> {
        let config = Xml::new()
            .text("name", vm.name)
            .text("guestId", "otherGuest64")
            .text("annotation", vm.annotation)
            .nest("files", Xml::new().text("vmPathName", format!("[{}]", vm.datastore.name)))
            .text("numCPUs", 1)
            .text("memoryMB", EmptyVm::MEMORY_MIB)
            .then(DeviceChange::AddController { key: -1, bus: 0, kind: vm.controller }.spec());
        let arguments =
            Xml::new().nest("config", config).reference("pool", vm.pool).reference("host", vm.host);
        self.start("CreateVM_Task", vm.folder, arguments).await
    }

    pub async fn start_power_on(&self, vm: &MoRef) -> Result<MoRef> {
        self.start("PowerOnVM_Task", vm, Xml::new()).await
    }

    pub async fn start_power_off(&self, vm: &MoRef) -> Result<MoRef> {
        self.start("PowerOffVM_Task", vm, Xml::new()).await
    }

    pub async fn start_vm_snapshot(&self, vm: &MoRef, name: &str) -> Result<MoRef> {
        let arguments = Xml::new().text("name", name).text("memory", false).text("quiesce", false);
        self.start("CreateSnapshot_Task", vm, arguments).await
    }

    pub async fn start_vm_snapshots_removal(&self, vm: &MoRef) -> Result<MoRef> {
        self.start("RemoveAllSnapshots_Task", vm, Xml::new()).await
    }

    /// Moves the VM with all of its disks. While it runs, that is Storage vMotion.
    pub async fn start_vm_relocation(&self, vm: &MoRef, datastore: &MoRef) -> Result<MoRef> {
        self.start(
            "RelocateVM_Task",
            vm,
            Xml::new().nest("spec", Xml::new().reference("datastore", datastore)),
        )
        .await
    }
}
