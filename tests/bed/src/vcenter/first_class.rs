//! First Class Disks, and what happens to them behind the back of both the product and CNS.

use serde::Deserialize;
use serde_json::json;

use super::{Datastore, VCenter, Vm};

/// A First Class Disk.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Fcd {
    /// Its ID, which is not its UUID.
    pub id: String,
    /// Its name, which need not be unique.
    pub name: String,
    /// The top of its chain, with a vSAN folder as its UUID.
    pub path: String,
    /// Under its own snapshots, the files beneath the top. The last is the base.
    pub parents: Vec<String>,
    /// Where it is.
    pub datastore_url: String,
    /// Its capacity.
    pub bytes: u64,
    /// `thin`, `preallocated` or `eagerZeroedThick`.
    pub disk_type: String,
    /// 32 hex digits in lower case.
    pub uuid: String,
    /// The name of its storage policy.
    pub policy: Option<String>,
    /// Whether it outlives a VM that it is attached to.
    pub keep_after_delete_vm: bool,
    /// Whether changed block tracking is on.
    pub change_tracking: bool,
    /// The marker that stands for its data.
    pub content: String,
    /// Its snapshots, whether CNS knows them or not, oldest first.
    pub snapshots: Vec<FcdSnapshot>,
    /// The names of the VMs that have it, once for each device.
    pub attached_to: Vec<String>,
}

/// A snapshot of one First Class Disk.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct FcdSnapshot {
    /// Its ID.
    pub id: String,
    /// Its description, which need not be unique.
    pub description: String,
    /// The disk's marker when it was taken.
    pub content: String,
}

impl VCenter {
    /// Every First Class Disk, in CNS or not, oldest first.
    pub async fn fcds(&self) -> Vec<Fcd> {
        self.simulator.ask("list-fcds", json!({})).await
    }

    /// The disk, if it exists.
    pub async fn fcd(&self, id: &str) -> Option<Fcd> {
        self.fcds().await.into_iter().find(|disk| disk.id == id)
    }

    /// Creates a thin disk that outlives its VM, outside CNS.
    pub async fn create_fcd(&self, name: &str, on: &Datastore, bytes: u64) -> Fcd {
        self.simulator
            .ask("create-fcd", json!({ "name": name, "datastore": on.reference.id, "bytes": bytes }))
            .await
    }

    /// Makes a First Class Disk of a VMDK, outside CNS and without `keepAfterDeleteVm`.
    pub async fn register_fcd(&self, path: &str) -> Fcd {
        self.simulator.ask("register-fcd", json!({ "path": path })).await
    }

    /// Deletes the disk's files, locked or not. CNS lists it until [`VCenter::sync_cns`].
    pub async fn delete_fcd(&self, id: &str) {
        self.simulator.tell("delete-fcd", id).await;
    }

    /// Moves and renames a disk as Storage DRS does, attached or not. CNS names the old datastore until
    /// [`VCenter::sync_cns`].
    pub async fn move_fcd(&self, id: &str, to: &str) -> Fcd {
        self.simulator.ask("move-fcd", json!({ "id": id, "to": to })).await
    }

    /// Takes a snapshot that CNS does not learn of, and gives its ID.
    pub async fn create_fcd_snapshot(&self, volume: &str, description: &str) -> String {
        self.simulator.ask("snapshot-fcd", json!({ "id": volume, "description": description })).await
    }

    /// Attaches a disk as CNS does: `persistent`, on a PVSCSI controller that is added if need be.
    pub async fn attach_fcd(&self, vm: &Vm, id: &str) {
        self.simulator.tell("attach-fcd", json!({ "id": id, "vm": vm.reference.id })).await;
    }

    /// [`VCenter::attach_fcd`] in a given slot, whose unit can be up to 63.
    pub async fn attach_fcd_at(&self, vm: &Vm, id: &str, bus: u8, unit: u8) {
        let request = json!({ "id": id, "vm": vm.reference.id, "slot": { "bus": bus, "unit": unit } });
        self.simulator.tell("attach-fcd", request).await;
    }

    /// Detaches a disk and keeps it.
    pub async fn detach_fcd(&self, vm: &Vm, id: &str) {
        self.simulator.tell("detach-fcd", json!({ "id": id, "vm": vm.reference.id })).await;
    }

    /// Sets the marker that stands for a disk's data. Snapshots, restores, clones and copies carry it.
    pub async fn write_content(&self, id_or_path: &str, marker: &str) {
        self.simulator.tell("write-content", json!({ "disk": id_or_path, "marker": marker })).await;
    }

    /// The disk's marker, which is empty for a blank disk.
    pub async fn content(&self, id_or_path: &str) -> String {
        self.simulator.ask("read-content", json!({ "disk": id_or_path })).await
    }

    /// Switches a disk's changed block tracking. While it is on, only a VM that has it too takes the disk.
    pub async fn set_disk_change_tracking(&self, id: &str, on: bool) {
        self.simulator.tell("track-changes", json!({ "id": id, "on": on })).await;
    }

    /// Sets `config.changeTrackingEnabled`.
    pub async fn set_vm_change_tracking(&self, vm: &Vm, on: bool) {
        self.simulator.tell("track-changes", json!({ "vm": vm.reference.id, "on": on })).await;
    }

    /// With `false`, a reconfigure that adds a disk by its path leaves `vDiskId` and `consumerId` empty.
    pub async fn fill_vdisk_id(&self, fill: bool) {
        self.set_habit("fillsDiskId", fill).await;
    }

    /// With `true`, restores and clones have the `backing.uuid` of their source.
    pub async fn copies_keep_uuid(&self, keep: bool) {
        self.set_habit("copiesKeepUuid", keep).await;
    }
}
