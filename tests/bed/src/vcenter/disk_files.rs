//! VMDKs on datastores. Paths look like `[ds] kubevols/a.vmdk`, in either spelling of a vSAN folder.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Datastore, VCenter};

/// A VMDK.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DiskFile {
    /// Its path, with a vSAN folder as its UUID.
    pub path: String,
    /// Tells apart datastores of one name.
    pub datastore_url: String,
    /// Its capacity.
    pub bytes: u64,
    /// `thin`, `preallocated` or `eagerZeroedThick`.
    pub disk_type: String,
    /// 32 hex digits in lower case.
    pub uuid: String,
    /// The name of the policy that it was made with.
    pub policy: Option<String>,
    /// The inline vSAN policy that it was made with.
    pub profile_data: Option<String>,
    /// Set once it is registered.
    pub first_class: Option<FirstClassDisk>,
}

/// A disk's registration.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FirstClassDisk {
    /// Its ID, which is not the disk's UUID.
    pub id: String,
    /// Whether it outlives a VM that it is attached to.
    pub keep_after_delete_vm: bool,
}

impl VCenter {
    /// Creates a thin disk, and its folders.
    pub async fn create_disk(&self, path: &str, bytes: u64) -> DiskFile {
        self.create_file(json!({ "path": path }), bytes).await
    }

    /// [`VCenter::create_disk`] for a datastore whose name another has too.
    pub async fn create_disk_on(&self, datastore: &Datastore, inside: &str, bytes: u64) -> DiskFile {
        self.create_file(
            json!({ "path": datastore.path(inside), "datastore": datastore.reference.id }),
            bytes,
        )
        .await
    }

    /// Deletes a disk, locked or not.
    pub async fn delete_disk(&self, path: &str) {
        self.simulator.tell("delete-disk", json!({ "path": path })).await;
    }

    /// The disk, if it exists.
    pub async fn disk_file(&self, path: &str) -> Option<DiskFile> {
        self.simulator.ask("find-disk", json!({ "path": path })).await
    }

    /// Every disk, boot disks and snapshot deltas included, by age of datastore and then by path.
    pub async fn disk_files(&self) -> Vec<DiskFile> {
        self.simulator.ask("list-disks", json!({})).await
    }

    async fn create_file(&self, file: Value, bytes: u64) -> DiskFile {
        self.simulator.ask("create-disk", json!({ "file": file, "bytes": bytes })).await
    }
}
