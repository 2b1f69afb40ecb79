//! Makes and deletes a top-level folder on vSAN or vVols, for the self-test, which must see each fault.

use super::datastore::Datastore;
use crate::vclib::client::Client;
use crate::vclib::wire::{Result, Xml};

const MANAGER: &str = "datastoreNamespaceManager";

impl Client {
    /// Returns the folder's UUID.
    pub async fn create_namespace(&self, datastore: &Datastore, name: &str) -> Result<String> {
        let arguments = Xml::new().reference("datastore", &datastore.reference).text("displayName", name);
        let reply = self.call_manager("CreateDirectory", MANAGER, arguments).await?;
        let path = reply.required("returnval")?.text.trim_end_matches('/');
        Ok(path.rsplit('/').next().unwrap_or(path).to_owned())
    }

    pub async fn delete_namespace(&self, datastore: &Datastore, uuid: &str) -> Result<()> {
        let path = format!("{}/{uuid}", datastore.url.trim_start_matches("ds://").trim_end_matches('/'));
        let arguments =
            Xml::new().reference("datacenter", &datastore.datacenter.reference).text("datastorePath", path);
        self.call_manager("DeleteDirectory", MANAGER, arguments).await.map(drop)
    }
}
