//! First Class Disks: VMDKs that vCenter keeps in a catalogue, apart from any VM.

use futures::{StreamExt, TryStreamExt, stream};
use uuid::Uuid;

use super::datastore::Datastore;
use super::files::file_route;
use crate::vclib::client::Client;
use crate::vclib::wire::{Element, Error, FaultKind, MoRef, Result, Xml, unless, version};

const MANAGER: &str = "vStorageObjectManager";
const FIRST_WITH_CONTROL_FLAGS: &str = "6.7";
const DESCRIPTOR_KEY: &str = "ddb.fcd.uuid";
const READS_AT_ONCE: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FirstClassId(String);

impl FirstClassId {
    fn on(&self, datastore: &Datastore) -> Xml {
        Xml::new().nest("id", Xml::new().text("id", &self.0)).reference("datastore", &datastore.reference)
    }
}

/// An entry of the catalogue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FirstClassDisk {
    pub id: FirstClassId,
    /// What it was registered as. Unlike its file's name, this stays through a move.
    pub name: String,
    /// With its datastore, in brackets.
    pub file: String,
    pub outlives_its_vm: bool,
}

/// The name that a disk is registered under.
pub fn first_class_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path).trim_end_matches(".vmdk")
}

impl Client {
    pub fn has_first_class_disks(&self) -> bool {
        self.service.is_vcenter && version::is_at_least(&self.service.api_version, FIRST_WITH_CONTROL_FLAGS)
    }

    /// The file's entry, found without changing anything.
    pub async fn registration(&self, datastore: &Datastore, path: &str) -> Result<Option<FirstClassDisk>> {
        if !self.has_first_class_disks() {
            return Ok(None);
        }
        match id_in(&self.descriptor(datastore, path).await?) {
            Some(id) => self.entry_of_file(datastore, id, path).await,
            None => Ok(None),
        }
    }

    /// Every entry of one datastore. It takes a request for each.
    pub async fn catalogue(&self, datastore: &Datastore) -> Result<Vec<FirstClassDisk>> {
        if !self.has_first_class_disks() {
            return Ok(Vec::new());
        }
        let arguments = Xml::new().reference("datastore", &datastore.reference);
        let listing = self.call_manager("ListVStorageObject", MANAGER, arguments).await?;
        let ids = Vec::from_iter(
            listing.all("returnval").filter_map(|id| Some(FirstClassId(id.text_of("id")?.into()))),
        );
        let entries = stream::iter(ids).map(|id| self.entry(datastore, id)).buffer_unordered(READS_AT_ONCE);
        Ok(entries.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
    }

    /// A copy's descriptor may carry its original's id, and deleting by that would delete the original.
    async fn entry_of_file(
        &self,
        datastore: &Datastore,
        id: FirstClassId,
        path: &str,
    ) -> Result<Option<FirstClassDisk>> {
        Ok(self.entry(datastore, id).await?.filter(|entry| entry.file == datastore.path_of(path)))
    }

    async fn entry(&self, datastore: &Datastore, id: FirstClassId) -> Result<Option<FirstClassDisk>> {
        let reply = self.call_manager("RetrieveVStorageObject", MANAGER, id.on(datastore)).await;
        let reply = unless(FaultKind::FileNotFound, unless(FaultKind::NotFound, reply))?;
        let Some(reply) = reply.flatten() else { return Ok(None) };
        let config = config(&reply)?;
        Ok(Some(FirstClassDisk {
            id,
            name: config.text_of("name").unwrap_or_default().into(),
            file: config.required("backing")?.text_of("filePath").unwrap_or_default().into(),
            outlives_its_vm: config.child("keepAfterDeleteVm").is_some_and(Element::is_true),
        }))
    }

    /// Registers the disk unless it is registered, and returns its id. Registration cannot be undone.
    pub async fn register_disk(&self, datastore: &Datastore, path: &str) -> Result<FirstClassId> {
        let url = format!("https://{}{}", self.transport.authority(), file_route(datastore, path)?);
        let arguments = Xml::new().text("path", url).text("name", first_class_name(path));
        let fault = match self.call_manager("RegisterDisk", MANAGER, arguments).await {
            Ok(reply) => {
                return Ok(FirstClassId(config(&reply)?.required("id")?.required("id")?.text.clone()));
            }
            Err(Error::Fault(fault)) if fault.kind == FaultKind::AlreadyExists => fault,
            Err(error) => return Err(error),
        };
        let id = FirstClassId(fault.name.clone().unwrap_or_default());
        Ok(self.entry_of_file(datastore, id, path).await?.ok_or(Error::Fault(fault))?.id)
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

/// A descriptor writes the id as bytes with blanks between them.
fn id_in(descriptor: &str) -> Option<FirstClassId> {
    let value = descriptor
        .lines()
        .find_map(|line| line.trim().strip_prefix(DESCRIPTOR_KEY)?.trim().strip_prefix('='))?;
    let digits = value.replace([' ', '-', '"'], "");
    Some(FirstClassId(Uuid::try_parse(&digits).ok()?.to_string()))
}
