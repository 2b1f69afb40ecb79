//! Files and folders on a datastore: how requests name them, and how a top-level folder is made.
//!
//! Every `path` here is relative to the datastore's root.

use reqwest::Url;

use super::datastore::Datastore;
use crate::vclib::client::Client;
use crate::vclib::wire::{Error, FaultKind, Result, Xml, unless};

impl Datastore {
    pub fn path_of(&self, path: &str) -> String {
        format!("[{}] {path}", self.name)
    }

    /// The two arguments by which most calls name a file.
    pub(super) fn file(&self, path: &str) -> Xml {
        Xml::new().text("name", self.path_of(path)).reference("datacenter", &self.datacenter.reference)
    }
}

impl Client {
    /// Makes a top-level folder unless it exists, and returns the name by which VMs refer to it.
    pub async fn make_folder(&self, datastore: &Datastore, name: &str) -> Result<String> {
        if !datastore.has_namespaces {
            let made = self.call_manager("MakeDirectory", "fileManager", datastore.file(name)).await;
            return unless(FaultKind::FileAlreadyExists, made).map(|_| name.to_owned());
        }
        // Making one takes a privilege that nothing else needs, so an administrator may have done it.
        if let Some(uuid) = self.namespace_uuid(datastore, name).await? {
            return Ok(uuid);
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
        // The second is the only fault that the method declares for a path.
        let reply = unless(FaultKind::InvalidDatastorePath, unless(FaultKind::FileNotFound, reply))?;
        let Some(reply) = reply.flatten() else { return Ok(None) };
        Ok(reply.required("returnval")?.text.trim_end_matches('/').rsplit('/').next().map(str::to_owned))
    }
}

/// The path and query under which the server offers a file. `dcPath` needs the datacenter's folders too.
pub fn file_route(datastore: &Datastore, path: &str) -> Result<String> {
    let unsendable = || Error::Unsendable("file name");
    let mut url = Url::parse("https://server.invalid/folder").map_err(|_| unsendable())?;
    url.path_segments_mut().map_err(|()| unsendable())?.extend(path.split('/'));
    url.query_pairs_mut()
        .append_pair("dcPath", &datastore.datacenter.path())
        .append_pair("dsName", &datastore.name);
    // vCenter does not read a plus as a space.
    Ok(format!("{}?{}", url.path(), url.query().unwrap_or_default().replace('+', "%20")))
}
