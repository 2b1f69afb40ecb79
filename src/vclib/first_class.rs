//! First Class Disks: VMDKs that vCenter keeps in a catalogue, apart from any VM.

use super::disk::file_route;
use super::request::Xml;
use super::{Client, Datastore, Error, FaultKind, MoRef, Result, version};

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
        let id = match self
            .call_manager("RegisterDisk", MANAGER, Xml::new().text("path", url).text("name", name))
            .await
        {
            Ok(reply) => reply
                .required("returnval")?
                .required("config")?
                .required("id")?
                .text_of("id")
                .map(str::to_owned),
            Err(Error::Fault(fault)) if fault.kind == FaultKind::AlreadyExists && fault.name.is_some() => {
                fault.name
            }
            Err(error) => return Err(error),
        };
        id.map(FirstClassId).ok_or_else(|| Error::malformed("it gives the disk no id"))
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
