//! Virtual disks as files on a datastore. Every `path` here is relative to the datastore's root.

use reqwest::{Method, Url};

use super::request::Xml;
use super::task::TaskResult;
use super::xml::Element;
use super::{Client, Datastore, Error, FaultKind, MoRef, Profile, Result};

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

/// A disk's UUID as a guest sees it: 32 hex digits in lower case.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DiskUuid(String);

impl DiskUuid {
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.trim().replace([' ', '-'], "").to_ascii_lowercase();
        (digits.len() == 32 && digits.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(Self(digits))
    }

    /// With VMware's prefix, which makes it a valid WWN.
    pub fn random() -> Self {
        Self(format!("6000c29{}", &uuid::Uuid::new_v4().simple().to_string()[7..]))
    }

    /// As the disk manager writes it: bytes apart, and a hyphen in the middle.
    fn spaced(&self) -> String {
        let half = |start: usize| {
            Vec::from_iter((start..start + 16).step_by(2).map(|at| &self.0[at..at + 2])).join(" ")
        };
        format!("{}-{}", half(0), half(16))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DiskFile {
    pub name: String,
    pub bytes: Option<u64>,
}

impl Datastore {
    pub fn path_of(&self, path: &str) -> String {
        format!("[{}] {path}", self.name)
    }

    /// The two arguments by which most calls name a file.
    pub(super) fn file(&self, path: &str) -> Xml {
        Xml::new().text("name", self.path_of(path)).reference("datacenter", &self.datacenter.reference)
    }
}

impl TaskResult {
    /// The result of [`Client::start_disk_search`].
    pub fn disk_files(&self) -> Vec<DiskFile> {
        let file = |info: &Element| {
            let kib: Option<u64> = info.child("capacityKb").and_then(Element::value);
            Some(DiskFile {
                name: info.text_of("path")?.to_owned(),
                bytes: kib.map(|kib| kib.saturating_mul(1024)),
            })
        };
        self.0.all("file").filter_map(file).collect()
    }
}

/// Turns one kind of fault into `None`.
pub fn unless<T>(kind: FaultKind, result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is(kind) => Ok(None),
        other => other.map(Some),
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

    /// Makes a top-level folder unless it exists, and returns the name by which VMs refer to it.
    pub async fn make_folder(&self, datastore: &Datastore, name: &str) -> Result<String> {
        if !datastore.has_namespaces {
            let made = self.call_manager("MakeDirectory", "fileManager", datastore.file(name)).await;
            return unless(FaultKind::FileAlreadyExists, made).map(|_| name.to_owned());
        }
        let arguments = Xml::new().reference("datastore", &datastore.reference).text("displayName", name);
        unless(
            FaultKind::FileAlreadyExists,
            self.call_manager("CreateDirectory", "datastoreNamespaceManager", arguments).await,
        )?;
        self.namespace_uuid(datastore, name)
            .await?
            .ok_or_else(|| Error::malformed("it does not show the folder that it made"))
    }

    /// The UUID behind a top-level folder's name, on a datastore that has namespaces.
    pub async fn namespace_uuid(&self, datastore: &Datastore, name: &str) -> Result<Option<String>> {
        let url = format!("{}/{name}", datastore.url.trim_end_matches('/'));
        let arguments =
            Xml::new().reference("datacenter", &datastore.datacenter.reference).text("namespaceUrl", url);
        let reply =
            self.call_manager("ConvertNamespacePathToUuidPath", "datastoreNamespaceManager", arguments).await;
        let Some(reply) = unless(FaultKind::FileNotFound, reply)? else { return Ok(None) };
        Ok(reply.required("returnval")?.text.trim_end_matches('/').rsplit('/').next().map(str::to_owned))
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
            .text("modification", false)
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
        let request = self.authenticated(self.transport.request(Method::GET, &file_route(datastore, path)?));
        let decode = |reply: super::transport::Reply| match reply.status {
            200 => extent_bytes(&String::from_utf8_lossy(&reply.body))
                .ok_or_else(|| Error::malformed("it is no disk descriptor")),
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

/// The path and query under which the server offers a file. `dcPath` needs the datacenter's folders too.
pub(super) fn file_route(datastore: &Datastore, path: &str) -> Result<String> {
    let unsendable = || Error::Unsendable("file name");
    let mut url = Url::parse("https://server.invalid/folder").map_err(|_| unsendable())?;
    url.path_segments_mut().map_err(|()| unsendable())?.extend(path.split('/'));
    url.query_pairs_mut()
        .append_pair("dcPath", &datastore.datacenter.path())
        .append_pair("dsName", &datastore.name);
    // vCenter does not read a plus as a space.
    Ok(format!("{}?{}", url.path(), url.query().unwrap_or_default().replace('+', "%20")))
}

fn extent_bytes(descriptor: &str) -> Option<u64> {
    let sectors = descriptor
        .lines()
        .filter_map(|line| line.trim().strip_prefix("RW ")?.split_whitespace().next()?.parse().ok());
    sectors.reduce(u64::saturating_add)?.checked_mul(SECTOR_BYTES)
}
