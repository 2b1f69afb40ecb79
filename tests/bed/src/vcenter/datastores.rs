//! Datastores and storage policies.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{ObjectRef, VCenter};

/// Bytes in a mebibyte.
pub const MIB: u64 = 1 << 20;
/// Bytes in a gibibyte.
pub const GIB: u64 = 1 << 30;

/// A datastore that was created.
#[derive(Debug, Clone)]
pub struct Datastore {
    /// Its reference, such as `datastore-57`.
    pub reference: ObjectRef,
    /// The name that it was created with.
    pub name: String,
    storage: Storage,
}

impl Datastore {
    /// Its `summary.url`, such as `ds:///vmfs/volumes/<id>/`.
    pub fn url(&self) -> &str {
        &self.storage.url
    }

    /// `[<name>] <inside>`.
    pub fn path(&self, inside: &str) -> String {
        format!("[{}] {inside}", self.name)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Storage {
    vsan: bool,
    url: String,
    directory: String,
}

/// A datastore to create.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DatastoreSpec {
    name: String,
    datacenter: String,
    folder: String,
    cluster: String,
    hosts: Option<Vec<String>>,
    free_bytes: u64,
    storage: Storage,
}

impl From<&str> for DatastoreSpec {
    fn from(name: &str) -> Self {
        Self::named(name)
    }
}

impl DatastoreSpec {
    /// VMFS with 100 GiB free, mounted on every host of the first datacenter.
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), free_bytes: 100 * GIB, ..Self::default() }
    }

    /// Makes it vSAN, where each top-level folder is really a UUID.
    pub fn vsan(mut self) -> Self {
        self.storage.vsan = true;
        self
    }

    /// Puts it in the datacenter with this name.
    pub fn datacenter(self, name: &str) -> Self {
        Self { datacenter: name.into(), ..self }
    }

    /// Mounts it on these hosts only.
    pub fn hosts(self, names: &[&str]) -> Self {
        Self { hosts: Some(names.iter().map(ToString::to_string).collect()), ..self }
    }

    /// Sets its free space. Thick disks take from it, and thin ones do not.
    pub fn free_bytes(self, free_bytes: u64) -> Self {
        Self { free_bytes, ..self }
    }

    /// Puts it, or its datastore cluster, in a folder, which is created if it is new.
    pub fn in_folder(self, name: &str) -> Self {
        Self { folder: name.into(), ..self }
    }

    /// Puts it in a datastore cluster, which is created if it is new.
    pub fn in_cluster(self, name: &str) -> Self {
        Self { cluster: name.into(), ..self }
    }

    /// Gives it the URL, type and files of a datastore of another datacenter or vCenter.
    pub fn same_storage_as(self, other: &Datastore) -> Self {
        Self { storage: other.storage.clone(), ..self }
    }
}

/// How a host has a datastore. Its VMs can be given a disk there only when it is `Mounted`.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Mount {
    /// All is well.
    Mounted,
    /// Listed in `host`, with `mounted` and `accessible` false.
    Unmounted,
    /// Mounted, with `accessible` false.
    Unreachable,
    /// Mounted, with `accessMode` `readOnly`.
    ReadOnly,
    /// Not listed in `host`.
    Absent,
}

impl VCenter {
    /// Creates a datastore.
    pub async fn create_datastore(&self, spec: DatastoreSpec) -> Datastore {
        #[derive(Deserialize)]
        struct Created {
            id: String,
            storage: Storage,
        }
        let Created { id, storage } = self.simulator.ask("create-datastore", &spec).await;
        Datastore { reference: ObjectRef { kind: "Datastore".into(), id }, name: spec.name, storage }
    }

    /// Leaves no free space on each datacenter's `LocalDS_0`, which holds the files of VMs and cannot go.
    pub async fn fill_stock_datastores(&self) {
        self.simulator.tell("fill-stock-datastores", json!({})).await;
    }

    /// Sets `summary.freeSpace` and `info.freeSpace`.
    pub async fn set_free_bytes(&self, datastore: &Datastore, bytes: u64) {
        self.change_datastore(datastore, "freeBytes", bytes).await;
    }

    /// Sets `summary.accessible`. While it is false, the files answer `InaccessibleDatastore`.
    pub async fn set_accessible(&self, datastore: &Datastore, accessible: bool) {
        self.change_datastore(datastore, "accessible", accessible).await;
    }

    /// Sets `summary.maintenanceMode` to `inMaintenance` or `normal`.
    pub async fn set_maintenance(&self, datastore: &Datastore, in_maintenance: bool) {
        self.change_datastore(datastore, "inMaintenance", in_maintenance).await;
    }

    /// Sets or clears the custom attribute that keeps new container volumes off the datastore.
    pub async fn suspend_datastore(&self, datastore: &Datastore, suspended: bool) {
        self.change_datastore(datastore, "suspended", suspended).await;
    }

    /// Tags the datastore as one that the zone prefers for container volumes.
    pub async fn prefer_datastore(&self, datastore: &Datastore, zone: &str) {
        self.tag(&datastore.reference, "cns.vmware.topology-preferred-datastores", zone).await;
    }

    /// Takes from a restricted account the privilege that container volumes need on the datastore.
    pub async fn fence_datastore(&self, datastore: &Datastore) {
        self.revoke(&datastore.reference, "Datastore.FileManagement").await;
    }

    /// Sets how the named host has the datastore.
    pub async fn set_mount(&self, datastore: &Datastore, host: &str, mount: Mount) {
        let change = json!({ "datastore": datastore.reference.id, "host": host, "state": mount });
        self.simulator.tell("change-mount", change).await;
    }

    /// Creates a storage policy that only these datastores satisfy, and gives its ID.
    pub async fn create_policy(&self, name: &str, compatible: &[&Datastore]) -> String {
        let ids: Vec<_> = compatible.iter().map(|datastore| &datastore.reference.id).collect();
        self.simulator.ask("create-policy", json!({ "name": name, "datastores": ids })).await
    }

    async fn change_datastore(&self, datastore: &Datastore, field: &str, value: impl Serialize) {
        let change = json!({ "datastore": datastore.reference.id, field: value });
        self.simulator.tell("change-datastore", change).await;
    }
}
