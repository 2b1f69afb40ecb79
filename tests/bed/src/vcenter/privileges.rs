//! What the account may do. It is an administrator until [`VCenter::restrict_account`].

use serde::Serialize;
use serde_json::json;

use super::{ObjectRef, VCenter};
use crate::tools::installed;

/// The privileges that an account holds beyond Read-only, which it has everywhere. They also hold on objects
/// that are made later.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AccountRole {
    /// On the root folder alone.
    pub root: Vec<String>,
    /// On each datacenter alone.
    pub datacenters: Vec<String>,
    /// On each datastore.
    pub datastores: Vec<String>,
    /// On each VM but the carriers. A permission of the VM's own hides those of its folder and its pool.
    pub vms: Vec<String>,
    /// On each datacenter's VM folder, propagated.
    pub vm_folders: Vec<String>,
    /// On each root resource pool, propagated.
    pub pools: Vec<String>,
    /// On each cluster, propagated to its hosts.
    pub clusters: Vec<String>,
    /// How the names of carriers begin. They hold only what they inherit.
    pub carrier_prefix: String,
}

impl VCenter {
    /// Leaves the account with nothing but this role, in live sessions too, and undoes the changes below.
    pub async fn restrict_account(&self, role: &AccountRole) {
        let request = json!({ "table": installed("vsphere-schema.json"), "role": role });
        self.simulator.tell("restrict-account", request).await;
    }

    /// Takes one privilege away on an object, and on what inherits from it.
    pub async fn revoke(&self, object: &ObjectRef, privilege: &str) {
        self.simulator.tell("revoke", json!({ "object": object, "privilege": privilege })).await;
    }

    /// Adds one privilege on an object, and on what inherits from it.
    pub async fn grant(&self, object: &ObjectRef, privilege: &str) {
        self.simulator.tell("grant", json!({ "object": object, "privilege": privilege })).await;
    }

    /// Leaves the account with the Read-only role on an object.
    pub async fn make_read_only(&self, object: &ObjectRef) {
        self.simulator.tell("make-read-only", json!({ "object": object })).await;
    }

    /// Leaves the account with no role on an object, which reads and listings then leave out.
    pub async fn remove_access(&self, object: &ObjectRef) {
        self.simulator.tell("remove-access", json!({ "object": object })).await;
    }

    /// The root folder, which stands for the vCenter itself in permissions.
    pub fn root_folder(&self) -> ObjectRef {
        let id = if self.options.esxi { "ha-folder-root" } else { "group-d1" };
        ObjectRef { kind: "Folder".into(), id: id.into() }
    }
}
