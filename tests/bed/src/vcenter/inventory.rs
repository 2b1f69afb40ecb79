//! Arranging the inventory. Watchers are notified, and nothing here passes the relay or is counted.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::VCenter;
use super::vm::{ConnectionState, Guest, Power, Role, Vm, VmSpec, VmState};

/// Each request must finish within the control API's deadline.
const VMS_AT_ONCE: usize = 500;

/// A managed object reference.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ObjectRef {
    /// Its type, such as `HostSystem`.
    pub kind: String,
    /// Its value, such as `host-21`.
    pub id: String,
}

impl VCenter {
    /// The object with a unique name, such as `DC0_C0`, or at a path, such as `DC0/vm`.
    pub async fn find(&self, name_or_path: &str) -> ObjectRef {
        self.simulator.ask("find", name_or_path).await
    }

    /// Sets an object's name, unescaped: write `%2f` for a slash.
    pub async fn rename(&self, object: &ObjectRef, name: &str) {
        self.simulator.tell("rename", json!({ "object": object, "name": name })).await;
    }

    /// Creates a folder inside another.
    pub async fn create_folder(&self, parent: &ObjectRef, name: &str) -> ObjectRef {
        self.simulator.ask("create-folder", json!({ "object": parent, "name": name })).await
    }

    /// Attaches a tag, creating it and its category if they are new.
    pub async fn tag(&self, object: &ObjectRef, category: &str, tag: &str) {
        self.simulator.tell("tag", json!({ "object": object, "category": category, "tag": tag })).await;
    }

    /// Detaches a tag.
    pub async fn untag(&self, object: &ObjectRef, category: &str, tag: &str) {
        self.simulator.tell("untag", json!({ "object": object, "category": category, "tag": tag })).await;
    }

    /// Creates a VM.
    pub async fn create_vm(&self, spec: VmSpec) -> Vm {
        self.create_vms([spec]).await.remove(0)
    }

    /// Creates VMs in bulk. Do so before a watch starts: vcsim rereads a whole filter at each change.
    pub async fn create_vms(&self, specs: impl IntoIterator<Item = VmSpec>) -> Vec<Vm> {
        let specs: Vec<_> = specs.into_iter().collect();
        let mut references = Vec::new();
        for batch in specs.chunks(VMS_AT_ONCE) {
            let created: Vec<ObjectRef> = self.simulator.ask("create-vms", batch).await;
            references.extend(created);
        }
        std::iter::zip(references, specs)
            .map(|(reference, spec)| Vm { reference, name: spec.name.clone(), uuid: spec.uuid.clone(), spec })
            .collect()
    }

    /// Replaces all that the guest reports.
    pub async fn set_guest(&self, vm: &Vm, guest: Guest) {
        self.change(vm, VmState { guest: Some(guest), ..VmState::default() }).await;
    }

    /// Sets the power state.
    pub async fn set_power(&self, vm: &Vm, power: Power) {
        self.change(vm, VmState { power: Some(power), ..VmState::default() }).await;
    }

    /// Sets the connection state. The VM keeps its `config` unless [`crate::Rule::strip_config`] takes it.
    pub async fn set_connection(&self, vm: &Vm, state: ConnectionState) {
        self.change(vm, VmState { connection: Some(state), ..VmState::default() }).await;
    }

    /// Sets whether vCenter reaches the named host. While it does not, the host's VMs are disconnected, and each
    /// change of them fails with `HostNotConnected`.
    pub async fn set_host_connected(&self, host: &str, is_connected: bool) {
        let request = json!({ "host": self.find(host).await.id, "connected": is_connected });
        self.simulator.tell("set-host-connection", request).await;
    }

    /// Turns the VM into a template, an FT secondary or a placeholder.
    pub async fn set_role(&self, vm: &Vm, role: Role) {
        self.change(vm, VmState { role: Some(role), power: Some(role.power()), ..VmState::default() }).await;
    }

    /// Sets an entry of `config.extraConfig`. An empty value removes it.
    pub async fn set_extra_config(&self, vm: &Vm, key: &str, value: &str) {
        self.change(vm, VmState { extra_config: [(key.into(), value.into())].into(), ..VmState::default() })
            .await;
    }

    /// Sets `config.annotation` to a text that is not empty.
    pub async fn set_annotation(&self, vm: &Vm, text: &str) {
        self.change(vm, VmState { annotation: Some(text.into()), ..VmState::default() }).await;
    }

    /// Moves the VM to the named host of its datacenter, and into that host's root resource pool.
    pub async fn relocate(&self, vm: &Vm, host: &str) {
        self.simulator.tell("relocate-vm", json!({ "vm": vm.reference, "host": host })).await;
    }

    /// Takes the VM out of the inventory, running or not.
    pub async fn unregister(&self, vm: &Vm) {
        self.simulator.tell("unregister-vm", &vm.reference).await;
    }

    /// Brings an unregistered VM back as it was first created, with a new reference. It may come from another vCenter.
    pub async fn register_again(&self, vm: &Vm) -> Vm {
        self.create_vm(vm.spec.clone()).await
    }

    /// Deletes the VM, running or not, and its disks that lack `keepAfterDeleteVm`.
    pub async fn destroy(&self, vm: &Vm) {
        self.simulator.tell("destroy-vm", &vm.reference).await;
    }

    async fn change(&self, vm: &Vm, state: VmState) {
        self.simulator.tell("change-vm", json!({ "vm": vm.reference, "state": state })).await;
    }
}
