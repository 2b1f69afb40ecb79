//! A VM and its Node, for unit tests.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Taint;

use super::identity::{BiosUuid, Key, ObjectId};
use super::matching::{Lookup, Vm};
use super::state::{NodeState, UNINITIALIZED_TAINT};
use super::view::NodeView;
use crate::vclib::{ConnectionState, Guest, GuestNic, MoRef, PowerState, VmFacts};

pub const UUID: &str = "4217a9c3-5be1-7d40-9f26-0c81d3e5b7a4";

pub fn key() -> Key {
    Key::Uuid(BiosUuid::parse(UUID).unwrap())
}

/// A running VM, after `adjust`.
pub fn vm(id: &str, adjust: impl FnOnce(&mut VmFacts)) -> Vm {
    let nic = GuestNic { network: None, is_virtual_device: true, addresses: vec!["192.0.2.7".into()] };
    let mut facts = VmFacts {
        name: "wrk-1".into(),
        uuid: Some(UUID.into()),
        cpus: 4,
        memory_mib: 8192,
        guest_id: "ubuntu64Guest".into(),
        connection: ConnectionState::Connected,
        power: PowerState::On,
        host: Some(MoRef::new(MoRef::HOST, "host-1")),
        guest: Guest { host_name: Some("wrk-1".into()), nics: vec![nic], ..Guest::default() },
        ..VmFacts::default()
    };
    adjust(&mut facts);
    Vm {
        id: ObjectId::parse_vm(id).unwrap(),
        facts: Arc::new(facts),
        host_name: Some("esx-1".into()),
        containers_in_sight: Vec::new(),
    }
}

pub fn taint(key: &str) -> Taint {
    Taint { key: key.into(), effect: "NoSchedule".into(), ..Taint::default() }
}

/// As a kubelet registers it.
pub fn new_node() -> NodeState {
    NodeState {
        name: "wrk-1".into(),
        uid: "uid-1".into(),
        resource_version: "1".into(),
        taints: vec![taint(UNINITIALIZED_TAINT)],
        system_uuid: BiosUuid::parse(UUID),
        ..NodeState::default()
    }
}

pub fn view(node: NodeState, lookup: Lookup) -> NodeView {
    NodeView { node: node.into(), lookup: Some(lookup), absence: None, zone: None }
}
