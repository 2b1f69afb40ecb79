use super::super::fixtures::{UUID, new_node, view, vm};
use super::*;
use crate::node::matching::Lookup;
use crate::vclib::{ConnectionState, Guest};

fn config() -> Config {
    "global: {server: vc.example, user: u, password: p}".parse().unwrap()
}

fn policy() -> Policy {
    Policy { syncs_nodes: true, ..Policy::default() }
}

fn planned(node: NodeState, vm: Vm) -> Plan {
    plan(&view(node, Lookup::Found(vm)), &config(), &policy())
}

fn addresses(pairs: &[(&str, &str)]) -> Vec<NodeAddress> {
    pairs
        .iter()
        .map(|(kind, address)| NodeAddress { type_: (*kind).into(), address: (*address).into() })
        .collect()
}

fn settled_node() -> NodeState {
    NodeState {
        taints: Vec::new(),
        provider_id: Some(ProviderId::parse(&format!("vsphere://{UUID}"))),
        annotated_vm: ObjectId::parse_vm("a/vm-1"),
        annotated_place: Place::parse("HostSystem:host-1"),
        addresses: addresses(&[
            ("Hostname", "wrk-1"),
            ("InternalIP", "192.0.2.7"),
            ("ExternalIP", "192.0.2.7"),
        ]),
        ..new_node()
    }
}

fn pairs(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

#[test]
fn a_settled_node_needs_nothing() {
    assert_eq!(planned(settled_node(), vm("a/vm-1", |_| ())), Plan::default());
}

#[test]
fn a_change_of_order_alone_is_a_change() {
    let mut node = settled_node();
    node.addresses.reverse();
    assert_eq!(planned(node, vm("a/vm-1", |_| ())).addresses, Some(settled_node().addresses));
}

#[test]
fn good_addresses_are_never_replaced_by_none() {
    for vm in [
        vm("a/vm-1", |facts| facts.guest = Guest::default()),
        vm("a/vm-1", |facts| facts.guest.host_name = None),
        vm("a/vm-1", |facts| {
            facts.connection = ConnectionState::Disconnected;
            facts.guest.nics[0].addresses = vec!["192.0.2.99".into()];
        }),
    ] {
        assert_eq!(planned(settled_node(), vm).addresses, None);
    }
}

#[test]
fn nothing_is_written_to_a_node_that_cannot_be_initialised_whole() {
    let plan = planned(new_node(), vm("a/vm-1", |facts| facts.guest = Guest::default()));
    assert_eq!((plan.addresses, plan.edits), (None, Edits::default()));
    assert_eq!(plan.notices[0].reason, "InitializationFailed");
}

#[test]
fn extra_labels_spare_existing_keys_and_kubernetes_own() {
    let extra_labels = pairs(&[
        ("tier", "gold"),
        ("rack", "7"),
        ("node-role.kubernetes.io/worker", ""),
        ("notk8s.io/a", "b"),
    ]);
    let node = NodeState { labels: pairs(&[("rack", "3")]).into(), ..new_node() };
    let policy = Policy { extra_labels, ..policy() };
    let labels = plan(&view(node, Lookup::Found(vm("a/vm-1", |_| ()))), &config(), &policy).edits.labels;
    let expected =
        ["beta.kubernetes.io/instance-type", "node.kubernetes.io/instance-type", "notk8s.io/a", "tier"];
    assert_eq!(Vec::from_iter(labels.keys()), expected);
}

#[test]
fn beta_labels_are_copied_over_their_successors() {
    let mut node = settled_node();
    node.labels = pairs(&[("failure-domain.beta.kubernetes.io/zone", "north")]).into();
    let labels = planned(node, vm("a/vm-1", |_| ())).edits.labels;
    assert_eq!(labels, [("topology.kubernetes.io/zone".into(), Some("north".into()))].into());
}

#[test]
fn an_initialised_node_gets_a_zone_only_while_it_has_none() {
    let zone = Zone { region: "north".into(), zone: "b".into() };
    let planned = |node: &NodeState, zone| {
        let view = NodeView { zone: Some(zone), ..view(node.clone(), Lookup::Found(vm("a/vm-1", |_| ()))) };
        plan(&view, &config(), &policy())
    };
    let mut node = settled_node();
    assert_eq!(planned(&node, Ok(zone.clone())).edits.labels.len(), 4);

    node.labels = pairs(&[(ZONE.ga, "a"), (REGION.ga, "north")]).into();
    let drifted = planned(&node, Ok(zone));
    assert_eq!((drifted.edits, drifted.notices[0].reason), (Edits::default(), "ZoneChanged"));
    assert_eq!(planned(&node, Err(ZoneError::Unknown("no reply".into()))), Plan::default());
}

#[test]
fn the_host_label_is_removed_when_turned_off() {
    let mut node = settled_node();
    node.labels = pairs(&[(HOST_LABEL, "esx-1")]).into();
    assert_eq!(planned(node, vm("a/vm-1", |_| ())).edits.labels, [(HOST_LABEL.into(), None)].into());
}
