//! Finding VMs that the product made, and their annotations.

use serde::Deserialize;

use super::{ObjectRef, VCenter, Vm, VmSpec};

#[derive(Deserialize)]
struct Listed {
    reference: ObjectRef,
    name: String,
    uuid: String,
    annotation: String,
}

impl VCenter {
    /// The VMs whose names start with `prefix`, by name.
    pub async fn vms_named(&self, prefix: &str) -> Vec<Vm> {
        let as_vm = |Listed { reference, name, uuid, .. }| {
            let spec = VmSpec::named(&name).uuid(&uuid);
            Vm { reference, name, uuid, spec }
        };
        self.list_vms(prefix).await.into_iter().map(as_vm).collect()
    }

    /// The VM's `config.annotation`.
    pub async fn annotation(&self, vm: &Vm) -> String {
        let listed = self.list_vms("").await.into_iter().find(|listed| listed.reference == vm.reference);
        listed.unwrap_or_else(|| panic!("{} does not exist", vm.name)).annotation
    }

    async fn list_vms(&self, prefix: &str) -> Vec<Listed> {
        self.simulator.ask("list-vms", prefix).await
    }
}
