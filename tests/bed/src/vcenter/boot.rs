//! Where a VM boots from.

use serde::Serialize;
use serde_json::json;

use super::{VCenter, Vm};

/// The controllers for disks, other than SCSI.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Bus {
    /// `VirtualAHCIController`.
    Sata,
    /// `VirtualNVMEController`.
    Nvme,
}

impl VCenter {
    /// Moves an attached disk to a new controller of that kind. [`VCenter::disks`] then leaves it out.
    pub async fn rewire(&self, vm: &Vm, path: &str, bus: Bus) {
        self.simulator.tell("rewire", json!({ "vm": vm.reference.id, "path": path, "bus": bus })).await;
    }

    /// Makes an attached disk the only entry of the VM's boot order.
    pub async fn boot_from(&self, vm: &Vm, path: &str) {
        self.simulator.tell("boot-from", json!({ "vm": vm.reference.id, "path": path })).await;
    }
}
