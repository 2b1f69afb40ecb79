//! First Class Disks: VMDKs that vCenter keeps in a catalogue, apart from any VM.

use super::datastore::Datastore;
use super::files::file_route;
use crate::vclib::client::Client;
use crate::vclib::wire::{Element, Error, FaultKind, MoRef, Result, Xml, version};

const MANAGER: &str = "vStorageObjectManager";
const FIRST_WITH_CONTROL_FLAGS: &str = "6.7";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FirstClassId(String);

impl FirstClassId {
    fn on(&self, datastore: &Datastore) -> Xml {
        Xml::new().nest("id", Xml::new().text("id", &self.0)).reference("datastore", &datastore.reference)
    }
}

impl Client {
    pub fn has_first_class_disks(&self) -> bool {
        self.service.is_vcenter && version::is_at_least(&self.service.api_version, FIRST_WITH_CONTROL_FLAGS)
    }

    /// Registers the disk, which cannot be undone. For one that is registered, this is the way to its id.
    pub async fn register_disk(&self, datastore: &Datastore, path: &str) -> Result<FirstClassId> {
        let url = format!("https://{}{}", self.transport.authority(), file_route(datastore, path)?);
        let name = path.rsplit('/').next().unwrap_or(path).trim_end_matches(".vmdk");
        let arguments = Xml::new().text("path", url).text("name", name);
        let fault = match self.call_manager("RegisterDisk", MANAGER, arguments).await {
            Ok(reply) => {
                return Ok(FirstClassId(config(&reply)?.required("id")?.required("id")?.text.clone()));
            }
            Err(Error::Fault(fault)) if fault.kind == FaultKind::AlreadyExists => fault,
            Err(error) => return Err(error),
        };
        // A copy's descriptor may carry its original's id, and deleting by that would delete the original.
        let id = FirstClassId(fault.name.clone().unwrap_or_default());
        let entry = self.call_manager("RetrieveVStorageObject", MANAGER, id.on(datastore)).await?;
        let is_this_file =
            config(&entry)?.required("backing")?.text_of("filePath") == Some(&datastore.path_of(path));
        if is_this_file { Ok(id) } else { Err(Error::Fault(fault)) }
    }

    /// Registration alone protects nothing.
    pub async fn keep_after_vm_deletion(&self, datastore: &Datastore, id: &FirstClassId) -> Result<()> {
        let arguments = id.on(datastore).text("controlFlags", "keepAfterDeleteVm");
        self.call_manager("SetVStorageObjectControlFlags", MANAGER, arguments).await.map(drop)
    }

    pub async fn start_first_class_deletion(
        &self,
        datastore: &Datastore,
        id: &FirstClassId,
    ) -> Result<MoRef> {
        self.start("DeleteVStorageObject_Task", &self.service.manager(MANAGER)?, id.on(datastore)).await
    }
}

fn config(reply: &Element) -> Result<&Element> {
    reply.required("returnval")?.required("config")
}
