//! Which VMs use a datastore, and which disks they have.

use std::collections::HashMap;

use super::hardware::{DEVICES, Disk, disks};
use crate::vclib::client::Client;
use crate::vclib::property::{Object, Query};
use crate::vclib::wire::{Error, Fault, MoRef, Result};

const UUID: &str = "summary.config.uuid";
const HOST_NAME: &str = "guest.hostName";
const CONNECTION: &str = "runtime.connectionState";

#[derive(Clone, Debug)]
pub struct DiskListing {
    pub name: String,
    pub uuid: Option<String>,
    pub has_host_name: bool,
    /// Unless this is `connected`, the disks are those that vCenter last saw.
    pub connection: String,
    pub disks: Option<Vec<Disk>>,
    pub fault: Option<Fault>,
}

impl DiskListing {
    fn read(vm: &Object) -> Self {
        Self {
            name: vm.text("name").unwrap_or_default().into(),
            uuid: vm.text(UUID).map(str::to_owned),
            has_host_name: vm.text(HOST_NAME).is_some(),
            connection: vm.text(CONNECTION).unwrap_or("withheld").into(),
            disks: vm.get(DEVICES).map(disks),
            fault: vm.fault.clone(),
        }
    }

    pub fn is_connected(&self) -> bool {
        self.connection == "connected"
    }
}

impl Client {
    /// A VM that is gone or hidden is left out, and spoils nothing for the rest.
    pub async fn disks_of(&self, vms: &[MoRef]) -> Result<HashMap<MoRef, DiskListing>> {
        let mut all = HashMap::new();
        if !vms.is_empty() {
            let query = Query::of(MoRef::VM, &[DEVICES, CONNECTION, "name", UUID, HOST_NAME]).objects(vms);
            self.retrieve_each(query, |vm| _ = all.insert(vm.reference.clone(), DiskListing::read(&vm)))
                .await?;
        }
        Ok(all)
    }

    /// Every VM and template that has a file on the datastore, whether it is on or not.
    pub async fn vms_on(&self, datastore: &MoRef) -> Result<Vec<MoRef>> {
        let objects = self.retrieve(Query::of("Datastore", &["vm"]).objects([datastore]).strict()).await?;
        let object =
            objects.first().ok_or_else(|| Error::Inventory(format!("datastore {datastore} is not shown")))?;
        match &object.fault {
            Some(fault) => Err(fault.clone().into()),
            None => object.get("vm").iter().flat_map(|vms| &vms.children).map(MoRef::read).collect(),
        }
    }
}
