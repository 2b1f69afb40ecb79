//! The disks and controllers of VMs, and what an administrator does to them behind the product's back.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{VCenter, Vm};

/// A disk as its VM shows it.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct AttachedDisk {
    /// The file being written, with a vSAN folder as its UUID.
    pub path: String,
    /// Under snapshots, the files beneath it. The last is the base.
    pub parents: Vec<String>,
    /// What it hangs on.
    pub controller: ScsiController,
    /// Its unit number there.
    pub unit: u8,
    /// How snapshots treat it.
    pub mode: DiskMode,
    /// 32 hex digits in lower case.
    pub uuid: String,
    /// Its capacity.
    pub bytes: u64,
    /// Its `vDiskId`, if vCenter knows it for a First Class Disk.
    pub id: Option<String>,
}

/// A SCSI controller of a VM.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub struct ScsiController {
    /// What it emulates.
    pub kind: ScsiKind,
    /// From 0 to 3.
    pub bus: u8,
}

/// The types of SCSI controller.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ScsiKind {
    /// `ParaVirtualSCSIController`.
    Pvscsi,
    /// `VirtualLsiLogicController`.
    LsiLogic,
    /// `VirtualLsiLogicSASController`.
    #[serde(rename = "lsilogic-sas")]
    LsiLogicSas,
    /// `VirtualBusLogicController`.
    BusLogic,
}

/// `backing.diskMode`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DiskMode {
    /// A snapshot puts it on a delta.
    Persistent,
    /// Snapshots leave it alone.
    IndependentPersistent,
    /// Snapshots leave it alone, and power-off discards what was written.
    IndependentNonpersistent,
}

#[derive(Deserialize)]
struct Hardware {
    controllers: Vec<ScsiController>,
    disks: Vec<AttachedDisk>,
}

impl VCenter {
    /// The VM's disks, its boot disk included, by bus and unit.
    pub async fn disks(&self, vm: &Vm) -> Vec<AttachedDisk> {
        self.hardware(vm).await.disks
    }

    /// The VM's SCSI controllers, by bus.
    pub async fn controllers(&self, vm: &Vm) -> Vec<ScsiController> {
        self.hardware(vm).await.controllers
    }

    /// Adds a controller on the lowest free bus.
    pub async fn add_controller(&self, vm: &Vm, kind: ScsiKind) {
        self.simulator.tell("add-controller", json!({ "vm": vm.reference.id, "type": kind })).await;
    }

    /// Attaches a disk in the first free slot, on a new PVSCSI controller if there is none. Locks apply.
    pub async fn attach(&self, vm: &Vm, path: &str, mode: DiskMode) {
        self.simulator.tell("attach", json!({ "vm": vm.reference.id, "path": path, "mode": mode })).await;
    }

    /// Detaches a disk and keeps its file.
    pub async fn detach(&self, vm: &Vm, path: &str) {
        self.simulator.tell("detach", json!({ "vm": vm.reference.id, "path": path })).await;
    }

    /// Moves an attached disk, which keeps its slot, UUID and registration. Gives the path that the VM now shows.
    pub async fn storage_vmotion(&self, vm: &Vm, from: &str, to: &str) -> String {
        let request = json!({ "vm": vm.reference.id, "path": from, "destination": to });
        self.simulator.ask("move-attached", request).await
    }

    /// Takes a snapshot, which puts each dependent disk on a delta such as `a-000001.vmdk`.
    pub async fn snapshot(&self, vm: &Vm, name: &str) {
        self.simulator.tell("take-snapshot", json!({ "vm": vm.reference.id, "name": name })).await;
    }

    /// Removes all of the VM's snapshots and their deltas.
    pub async fn remove_snapshots(&self, vm: &Vm) {
        self.simulator.tell("remove-snapshots", &vm.reference.id).await;
    }

    async fn hardware(&self, vm: &Vm) -> Hardware {
        self.simulator.ask("hardware", &vm.reference.id).await
    }
}
