//! Virtual disks as files on a datastore. Every `path` here is relative to the datastore's root.

use jiff::Timestamp;
use reqwest::Method;

use super::datastore::Datastore;
use super::disk_uuid::DiskUuid;
use super::files::file_route;
use super::profile::Profile;
use crate::vclib::client::Client;
use crate::vclib::property::TaskResult;
use crate::vclib::wire::{Element, Error, FaultKind, MoRef, Reply, Result, Xml, unless};

const SECTOR_BYTES: u64 = 512;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DiskFormat {
    #[default]
    Thin,
    ZeroedThick,
    EagerZeroedThick,
}

#[derive(Clone, Copy, Debug)]
pub struct DiskSpec<'a> {
    pub bytes: u64,
    pub format: DiskFormat,
    pub profile: Option<&'a Profile>,
}

impl DiskSpec<'_> {
    fn named(self, element: &'static str) -> Xml {
        let disk_type = match self.format {
            DiskFormat::Thin => "thin",
            DiskFormat::ZeroedThick => "preallocated",
            DiskFormat::EagerZeroedThick => "eagerZeroedThick",
        };
        let fields = Xml::new()
            .text("diskType", disk_type)
            .text("adapterType", "lsiLogic")
            .text("capacityKb", self.bytes / 1024);
        Xml::new().typed(
            element,
            "FileBackedVirtualDiskSpec",
            fields.each(self.profile, |xml, it| xml.then(it.spec())),
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DiskFile {
    pub name: String,
    pub bytes: Option<u64>,
    pub changed_at: Option<Timestamp>,
}

impl TaskResult {
    /// The result of [`Client::start_disk_search`].
    pub fn disk_files(&self) -> Vec<DiskFile> {
        let file = |info: &Element| {
            let kib: Option<u64> = info.child("capacityKb").and_then(Element::value);
            Some(DiskFile {
                name: info.text_of("path")?.to_owned(),
                bytes: kib.map(|kib| kib.saturating_mul(1024)),
                changed_at: info.child("modification").and_then(Element::value),
            })
        };
        self.0.all("file").filter_map(file).collect()
    }
}

impl Client {
    /// `None` if there is no such file, which makes this the cheapest test of existence.
    pub async fn disk_uuid(&self, datastore: &Datastore, path: &str) -> Result<Option<DiskUuid>> {
        let reply =
            self.call_manager("QueryVirtualDiskUuid", "virtualDiskManager", datastore.file(path)).await;
        let uuid = |reply: Element| reply.text_of("returnval").and_then(DiskUuid::parse);
        let reply = unless(FaultKind::FileNotFound, reply)?;
        reply.map(|reply| uuid(reply).ok_or_else(|| Error::malformed("the disk has no UUID"))).transpose()
    }

    pub async fn set_disk_uuid(&self, datastore: &Datastore, path: &str, uuid: &DiskUuid) -> Result<()> {
        let arguments = datastore.file(path).text("uuid", uuid.spaced());
        self.call_manager("SetVirtualDiskUuid", "virtualDiskManager", arguments).await.map(drop)
    }

    async fn start_on_disk(&self, method: &'static str, arguments: Xml) -> Result<MoRef> {
        self.start(method, &self.service.manager("virtualDiskManager")?, arguments).await
    }

    pub async fn start_disk_creation(
        &self,
        datastore: &Datastore,
        path: &str,
        spec: DiskSpec<'_>,
    ) -> Result<MoRef> {
        self.start_on_disk("CreateVirtualDisk_Task", datastore.file(path).then(spec.named("spec"))).await
    }

    /// For a disk that is on no VM.
    pub async fn start_disk_growth(&self, datastore: &Datastore, path: &str, bytes: u64) -> Result<MoRef> {
        self.start_on_disk("ExtendVirtualDisk_Task", datastore.file(path).text("newCapacityKb", bytes / 1024))
            .await
    }

    /// Never overwrites. Without a spec the copy is thick.
    pub async fn start_disk_copy(
        &self,
        from: (&Datastore, &str),
        to: (&Datastore, &str),
        spec: Option<DiskSpec<'_>>,
    ) -> Result<MoRef> {
        let arguments = transfer(from, to).each(spec, |xml, spec| xml.then(spec.named("destSpec")));
        self.start_on_disk("CopyVirtualDisk_Task", arguments).await
    }

    /// Never overwrites.
    pub async fn start_disk_renaming(&self, datastore: &Datastore, from: &str, to: &str) -> Result<MoRef> {
        self.start_on_disk("MoveVirtualDisk_Task", transfer((datastore, from), (datastore, to))).await
    }

    pub async fn start_disk_deletion(&self, datastore: &Datastore, path: &str) -> Result<MoRef> {
        self.start_on_disk("DeleteVirtualDisk_Task", datastore.file(path)).await
    }

    /// Lists the disks in one folder whose names fit `pattern`.
    pub async fn start_disk_search(
        &self,
        datastore: &Datastore,
        folder: &str,
        pattern: &str,
    ) -> Result<MoRef> {
        let browser =
            datastore.browser.as_ref().ok_or_else(|| Error::malformed("a datastore has no browser"))?;
        let disk_details =
            Xml::new().text("diskType", false).text("capacityKb", true).text("hardwareVersion", false);
        let details = Xml::new()
            .text("fileType", true)
            .text("fileSize", false)
            .text("modification", true)
            .text("fileOwner", false);
        let spec = Xml::new()
            .typed("query", "VmDiskFileQuery", Xml::new().nest("details", disk_details))
            .nest("details", details)
            .text("matchPattern", pattern);
        let arguments = Xml::new().text("datastorePath", datastore.path_of(folder)).nest("searchSpec", spec);
        self.start("SearchDatastore_Task", browser, arguments).await
    }

    /// A disk's size from its descriptor, for when a search leaves it out.
    pub async fn descriptor_bytes(&self, datastore: &Datastore, path: &str) -> Result<u64> {
        extent_bytes(&self.descriptor(datastore, path).await?)
            .ok_or_else(|| Error::malformed("it is no disk descriptor"))
    }

    /// The small text file that describes a disk.
    pub(super) async fn descriptor(&self, datastore: &Datastore, path: &str) -> Result<String> {
        let request = self.authenticated(self.transport.request(Method::GET, &file_route(datastore, path)?));
        let decode = |reply: Reply| match reply.status {
            200 => Ok(String::from_utf8_lossy(&reply.body).into_owned()),
            status => Err(Error::Http(status)),
        };
        self.transport.exchange("GetDescriptor", request, decode).await
    }
}

fn transfer((source, from): (&Datastore, &str), (destination, to): (&Datastore, &str)) -> Xml {
    Xml::new()
        .text("sourceName", source.path_of(from))
        .reference("sourceDatacenter", &source.datacenter.reference)
        .text("destName", destination.path_of(to))
        .reference("destDatacenter", &destination.datacenter.reference)
}

fn extent_bytes(descriptor: &str) -> Option<u64> {
    let sectors = descriptor
        .lines()
        .filter_map(|line| line.trim().strip_prefix("RW ")?.split_whitespace().next()?.parse().ok());
    sectors.reduce(u64::saturating_add)?.checked_mul(SECTOR_BYTES)
}
