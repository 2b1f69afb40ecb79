//! First Class Disks: VMDKs that vCenter keeps in a catalogue, apart from any VM.

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use uuid::Uuid;

use super::datastore::Datastore;
use super::files::file_route;
use super::volume_id::VolumeId;
use crate::vclib::client::Client;
use crate::vclib::wire::{Element, Error, FaultKind, MoRef, Result, Xml, unless, version};

pub const MANAGER: &str = "vStorageObjectManager";
const FIRST_WITH_CONTROL_FLAGS: &str = "6.7";
const DESCRIPTOR_KEY: &str = "ddb.fcd.uuid";
const READS_AT_ONCE: usize = 8;

/// An entry of the catalogue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FirstClassDisk {
    pub id: VolumeId,
    /// What it was registered as. Unlike its file's name, this stays through a move.
    pub name: String,
    /// With its datastore, in brackets.
    pub file: String,
    /// The files below `file`, down to the base. Each snapshot adds one.
    pub parents: Vec<String>,
    pub datastore: MoRef,
    pub bytes: u64,
    pub outlives_its_vm: bool,
    pub tracks_changes: bool,
    /// It is encrypted, or has another I/O filter.
    pub has_filters: bool,
    /// vCenter has on record that some VM has it.
    pub is_consumed: bool,
    /// For a file that was registered later, this is when that was.
    pub created_at: Option<Timestamp>,
}

impl FirstClassDisk {
    /// Reads a `VStorageObject`.
    pub(super) fn read(object: &Element) -> Result<Self> {
        let config = object.required("config")?;
        let backing = config.required("backing")?;
        let parents = std::iter::successors(backing.child("parent"), |backing| backing.child("parent"));
        let is_set = |flag| config.child(flag).is_some_and(Element::is_true);
        let mib: Option<u64> = config.child("capacityInMB").and_then(Element::value);
        Ok(Self {
            id: VolumeId::read(config, "id")?,
            name: config.text_of("name").unwrap_or_default().into(),
            file: backing.text_of("filePath").unwrap_or_default().into(),
            parents: parents.filter_map(|it| it.text_of("filePath")).map(str::to_owned).collect(),
            datastore: MoRef::read_child(backing, "datastore")?,
            bytes: mib.unwrap_or_default().saturating_mul(1 << 20),
            outlives_its_vm: is_set("keepAfterDeleteVm"),
            tracks_changes: is_set("changedBlockTrackingEnabled"),
            has_filters: config.child("iofilter").or(backing.child("keyId")).is_some(),
            is_consumed: config.child("consumerId").is_some(),
            created_at: config.child("createTime").and_then(Element::value),
        })
    }

    /// vCenter 7.0 is reported to register a file copy as its original, which a deletion by that id would destroy.
    fn id_if_at(self, datastore: &Datastore, path: &str) -> Result<VolumeId> {
        let file = datastore.path_of(path);
        // A folder on vSAN or vVols has a second spelling, its UUID.
        let has_uuid_folder = |file: &str| file.split([' ', '/']).any(|part| Uuid::try_parse(part).is_ok());
        let is_respelt = self.datastore == datastore.reference
            && first_class_name(&self.file) == first_class_name(&file)
            && has_uuid_folder(&self.file) != has_uuid_folder(&file);
        if self.file == file || is_respelt {
            return Ok(self.id);
        }
        Err(Error::CopyOfFirstClassDisk { file, original: self.file })
    }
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
        self.entries(datastore, self.catalogue_ids(datastore).await?).await
    }

    pub async fn catalogue_ids(&self, datastore: &Datastore) -> Result<Vec<VolumeId>> {
        let arguments = Xml::new().reference("datastore", &datastore.reference);
        let listing = self.call_manager("ListVStorageObject", MANAGER, arguments).await?;
        Ok(listing.all("returnval").filter_map(|id| Some(VolumeId::new(id.text_of("id")?))).collect())
    }

    /// Those of the disks that are on the datastore. It takes a request for each.
    pub async fn entries(&self, datastore: &Datastore, ids: Vec<VolumeId>) -> Result<Vec<FirstClassDisk>> {
        let entries = stream::iter(ids)
            .map(|id| async move { self.entry(datastore, &id).await })
            .buffer_unordered(READS_AT_ONCE);
        Ok(entries.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
    }

    /// A copy's descriptor may carry its original's id, and deleting by that would delete the original.
    async fn entry_of_file(
        &self,
        datastore: &Datastore,
        id: VolumeId,
        path: &str,
    ) -> Result<Option<FirstClassDisk>> {
        let file = datastore.path_of(path);
        match self.entry(datastore, &id).await? {
            Some(entry) if entry.parents.contains(&file) => {
                Err(Error::SnapshotBase { file, id: id.to_string() })
            }
            entry => Ok(entry.filter(|entry| entry.file == file)),
        }
    }

    /// `None` if the disk is not on that datastore.
    pub async fn entry(&self, datastore: &Datastore, id: &VolumeId) -> Result<Option<FirstClassDisk>> {
        let reply = self.call_manager("RetrieveVStorageObject", MANAGER, id.on(datastore)).await;
        let reply = unless(FaultKind::FileNotFound, unless(FaultKind::NotFound, reply))?;
        reply.flatten().map(|reply| FirstClassDisk::read(reply.required("returnval")?)).transpose()
    }

    /// Registers the disk unless it is registered, and returns its id. Registration cannot be undone.
    pub async fn register_disk(&self, datastore: &Datastore, path: &str) -> Result<VolumeId> {
        let url = format!("https://{}{}", self.transport.authority(), file_route(datastore, path)?);
        let arguments = Xml::new().text("path", url).text("name", first_class_name(path));
        let fault = match self.call_manager("RegisterDisk", MANAGER, arguments).await {
            Ok(reply) => {
                return FirstClassDisk::read(reply.required("returnval")?)?.id_if_at(datastore, path);
            }
            Err(Error::Fault(fault)) if fault.kind == FaultKind::AlreadyExists => fault,
            Err(error) => return Err(error),
        };
        let id = VolumeId::new(fault.name.as_deref().unwrap_or_default());
        Ok(self.entry_of_file(datastore, id, path).await?.ok_or(Error::Fault(fault))?.id)
    }

    /// Registration alone protects nothing.
    pub async fn keep_after_vm_deletion(&self, datastore: &Datastore, id: &VolumeId) -> Result<()> {
        let arguments = id.on(datastore).text("controlFlags", "keepAfterDeleteVm");
        self.call_manager("SetVStorageObjectControlFlags", MANAGER, arguments).await.map(drop)
    }
}

/// A descriptor writes the id as bytes with blanks between them.
fn id_in(descriptor: &str) -> Option<VolumeId> {
    let value = descriptor
        .lines()
        .find_map(|line| line.trim().strip_prefix(DESCRIPTOR_KEY)?.trim().strip_prefix('='))?;
    let digits = value.replace([' ', '-', '"'], "");
    Some(VolumeId::new(&Uuid::try_parse(&digits).ok()?.to_string()))
}
