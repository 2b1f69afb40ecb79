//! The cluster's machines: each is a VM, and a Node that its kubelet has registered.

use serde_json::{Value, json};

use super::api_server::Key;
use super::vsphere::Vm;
use super::world::World;
use crate::node::state::UNINITIALIZED_TAINT;

pub fn join(world: &World, site: usize) {
    let Vm { name, uuid, .. } = world.vsphere.borrow_mut().add_machine(site);
    let node = json!({
        "apiVersion": "v1",
        "kind": "Node",
        "spec": {"taints": [{"key": UNINITIALIZED_TAINT, "value": "true", "effect": "NoSchedule"}]},
        "status": {"nodeInfo": {"systemUUID": uuid}, "conditions": conditions(true)},
    });
    world.api.borrow_mut().create(Key::of("nodes", &name), node);
}

pub fn set_ready(world: &World, node: &str, is_ready: bool) {
    world
        .api
        .borrow_mut()
        .patch(&Key::of("nodes", node), &json!({"status": {"conditions": conditions(is_ready)}}));
}

fn conditions(is_ready: bool) -> Value {
    json!([{"type": "Ready", "status": if is_ready { "True" } else { "Unknown" }}])
}

/// The machines whose Nodes have been initialised. No pod runs on any other.
pub fn initialised(world: &World) -> Vec<Vm> {
    let (api, vsphere) = (world.api.borrow(), world.vsphere.borrow());
    let has_id = |vm: &&Vm| {
        api.get(&Key::of("nodes", &vm.name)).is_some_and(|it| it["spec"]["providerID"].is_string())
    };
    vsphere.machines().filter(has_id).cloned().collect()
}
