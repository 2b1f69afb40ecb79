use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::error::AddressError;
use super::*;
use crate::config::AddressRules;
use crate::config::Config;
use crate::config::IpFamily::{V4, V6};
use crate::vclib::Guest;
use crate::vclib::{GuestNic, Secret};

fn nic(network: &str, addresses: &[&str]) -> GuestNic {
    let addresses = addresses.iter().map(ToString::to_string).collect();
    GuestNic { network: Some(network.into()), is_virtual_device: true, addresses }
}

fn bridge(address: &str) -> GuestNic {
    GuestNic { network: None, is_virtual_device: false, addresses: vec![address.into()] }
}

fn guest_with(nics: impl Into<Vec<GuestNic>>) -> Guest {
    Guest { nics: nics.into(), ..Guest::default() }
}

fn guest() -> Guest {
    guest_with([
        nic("Private", &["192.0.2.10", "192.0.2.21", "2001:db8::21"]),
        nic("Public", &["198.51.100.7"]),
    ])
}

fn with_metadata(metadata: &str) -> Guest {
    let metadata = Some(Secret::new(BASE64_STANDARD.encode(metadata)));
    Guest { metadata, metadata_encoding: Some("base64".into()), ..guest() }
}

fn rules(lines: &[&str]) -> AddressRules {
    let text = format!("[Global]\nserver=vc\nuser=u\npassword=p\n[Nodes]\n{}", lines.join("\n"));
    let config: Config = text.parse().unwrap();
    assert_eq!(config.warnings(), [""; 0]);
    config.addresses
}

fn by_rules(lines: &[&str]) -> Result<Selection, AddressError> {
    select(&guest(), &rules(lines), &[], None)
}

fn by_kubelet(node_ip: &str, lines: &[&str]) -> Result<Selection, AddressError> {
    select(&guest(), &rules(lines), &[], Some(node_ip))
}

fn shown(selection: Result<Selection, AddressError>) -> Vec<String> {
    let show = |address: &Address| format!("{} {}", address.kind.as_str(), address.address);
    selection.unwrap().addresses.iter().map(show).collect()
}

fn both(address: &str) -> [String; 2] {
    [format!("InternalIP {address}"), format!("ExternalIP {address}")]
}

#[test]
fn addresses_serialise_as_kubernetes_spells_them() {
    for kind in [AddressKind::Hostname, AddressKind::InternalIp, AddressKind::ExternalIp] {
        let json = serde_json::to_value(Address { kind, address: "a".into() }).unwrap();
        assert_eq!(json, serde_json::json!({"type": kind.as_str(), "address": "a"}));
    }
}

#[test]
fn the_host_name_comes_first_and_verbatim() {
    let guest = Guest { host_name: Some("Wrk-1".into()), ..guest() };
    let expected = ["Hostname Wrk-1", "InternalIP 192.0.2.10", "ExternalIP 192.0.2.10"];
    assert_eq!(shown(select(&guest, &rules(&[]), &[], None)), expected);
}

#[test]
fn a_missing_host_name_blocks_nothing() {
    assert_eq!(shown(by_rules(&[])), both("192.0.2.10"));
}

#[test]
fn a_guest_without_interfaces_is_an_error() {
    assert_eq!(select(&Guest::default(), &rules(&[]), &[], None), Err(AddressError::NoNics));
}

#[test]
fn bridges_and_unusable_addresses_are_no_candidates() {
    let unusable =
        ["junk", "0.0.0.0", "::", "127.0.0.1", "::1", "169.254.0.9", "fe80::1", "224.0.0.5", "ff02::1"];
    let guest = guest_with([bridge("192.0.2.1"), nic("Private", &unusable)]);
    assert_eq!(select(&guest, &rules(&[]), &[], None), Err(AddressError::NoUsableAddress));
}

#[test]
fn a_mapped_address_counts_as_ipv4() {
    let guest = guest_with([nic("Private", &["::ffff:192.0.2.5"])]);
    assert_eq!(shown(select(&guest, &rules(&[]), &[V4], None)), both("192.0.2.5"));
}

#[test]
fn the_order_of_subnets_outranks_the_order_of_addresses() {
    let subnets = "internal-network-subnet-cidr = 203.0.113.0/24, 198.51.100.0/24, 192.0.2.0/24";
    assert_eq!(shown(by_rules(&[subnets])), ["InternalIP 198.51.100.7"]);
}

#[test]
fn a_network_name_applies_only_where_no_subnet_matches() {
    let selection = by_rules(&[
        "internal-network-subnet-cidr = 192.0.2.16/28",
        "internal-vm-network-name = Public",
        "external-network-subnet-cidr = 203.0.113.0/24",
        "external-vm-network-name = PUBLIC",
    ]);
    assert_eq!(selection.clone().unwrap().warnings, [""; 0]);
    assert_eq!(shown(selection), ["InternalIP 192.0.2.21", "ExternalIP 198.51.100.7"]);
}

#[test]
fn an_exclusion_binds_its_own_side_only() {
    let selection = by_rules(&["exclude-internal-network-subnet-cidr = 192.0.2.10/32"]);
    assert_eq!(shown(selection), ["InternalIP 192.0.2.21", "ExternalIP 192.0.2.10"]);
}

#[test]
fn excluding_everything_is_an_error_that_lists_the_addresses() {
    let error = by_rules(&[
        "exclude-internal-network-subnet-cidr = 0.0.0.0/0",
        "exclude-external-network-subnet-cidr = 0.0.0.0/0",
    ]);
    assert!(error.unwrap_err().to_string().contains("excluded (192.0.2.10, 192.0.2.21, 198.51.100.7)"));
}

#[test]
fn a_rule_that_matches_nothing_gives_the_default_and_a_warning() {
    let selection = by_rules(&["internal-network-subnet-cidr = 203.0.113.0/24"]);
    let warning = "no IPv4 address of the guest is in 203.0.113.0/24, so the first one, 192.0.2.10, is the \
                   InternalIP; check the cloud config";
    assert_eq!(selection.clone().unwrap().warnings, [warning]);
    assert_eq!(shown(selection), both("192.0.2.10"));
}

#[test]
fn when_one_side_matches_the_other_gets_no_default() {
    let selection = by_rules(&["internal-vm-network-name = Private", "external-vm-network-name = Gone"]);
    assert!(selection.clone().unwrap().warnings[0].contains("\"Gone\", so the Node has no IPv4 ExternalIP"));
    assert_eq!(shown(selection), ["InternalIP 192.0.2.10"]);
}

#[test]
fn a_vm_on_neither_named_network_fails_even_if_a_subnet_matches() {
    let error = by_rules(&[
        "internal-vm-network-name = A",
        "external-vm-network-name = B",
        "internal-network-subnet-cidr = 192.0.2.0/24",
    ]);
    assert!(error.unwrap_err().to_string().contains("its networks: Private, Public"));
}

#[test]
fn the_public_network_serves_both_sides_unless_newer_rules_exist() {
    let public = "[Network]\npublic-network = Public";
    assert_eq!(shown(by_rules(&[public])), both("198.51.100.7"));
    assert_eq!(shown(by_rules(&["internal-vm-network-name = Private", public])), ["InternalIP 192.0.2.10"]);
}

#[test]
fn families_come_in_their_configured_order() {
    let selection = select(&guest(), &rules(&[]), &[V6, V4], None);
    assert_eq!(shown(selection), [both("2001:db8::21"), both("192.0.2.10")].concat());
}

#[test]
fn every_family_is_required() {
    let guest = guest_with([nic("Private", &["192.0.2.10"])]);
    assert_eq!(select(&guest, &rules(&[]), &[V4, V6], None), Err(AddressError::FamilyMissing(V6)));
}

#[test]
fn a_subnet_of_one_family_draws_no_warning_for_the_other() {
    let rules = rules(&["internal-network-subnet-cidr = 192.0.2.0/24"]);
    assert_eq!(select(&guest(), &rules, &[V4, V6], None).unwrap().warnings, [""; 0]);
}

#[test]
fn static_addresses_reorder_but_never_add() {
    let guest = with_metadata(
        "network: {ethernets: {a: {addresses: [203.0.113.1/24, 192.0.2.21/24, 192.0.2.10/24]}}}",
    );
    assert_eq!(shown(select(&guest, &rules(&[]), &[], None)), both("192.0.2.21"));
}

#[test]
fn unreadable_metadata_gives_a_warning_without_its_content() {
    let selection = select(&with_metadata("token: *hunter2"), &rules(&[]), &[], None);
    let warning =
        "guestinfo.metadata is ignored, so static addresses are not preferred: it is not valid YAML";
    assert_eq!(selection.clone().unwrap().warnings, [warning]);
    assert_eq!(shown(selection), both("192.0.2.10"));
}

#[test]
fn a_selected_node_ip_keeps_its_type_and_the_other_types_follow() {
    let guest = Guest { host_name: Some("wrk-1".into()), ..guest() };
    let rules = rules(&["internal-vm-network-name = Private", "external-vm-network-name = Public"]);
    let expected = ["InternalIP 192.0.2.10", "Hostname wrk-1", "ExternalIP 198.51.100.7"];
    assert_eq!(shown(select(&guest, &rules, &[], Some("192.0.2.10"))), expected);
}

#[test]
fn a_reported_node_ip_need_not_have_been_selected() {
    assert_eq!(shown(by_kubelet("192.0.2.21", &[])), both("192.0.2.21"));
}

#[test]
fn a_node_ip_takes_the_side_that_it_matches_or_else_is_internal() {
    let external = ["external-vm-network-name = Private"];
    assert_eq!(shown(by_kubelet("192.0.2.21", &external)), ["ExternalIP 192.0.2.21"]);
    assert_eq!(
        shown(by_kubelet("198.51.100.7", &external)),
        ["InternalIP 198.51.100.7", "ExternalIP 192.0.2.10"]
    );
}

#[test]
fn node_ips_set_the_families_and_their_order() {
    assert_eq!(
        shown(by_kubelet("2001:DB8::21,192.0.2.10", &[])),
        [both("2001:db8::21"), both("192.0.2.10")].concat()
    );
    assert_eq!(shown(select(&guest(), &rules(&[]), &[V4, V6], Some("192.0.2.10"))), both("192.0.2.10"));
}

#[test]
fn a_node_ip_may_live_on_a_bridge() {
    let guest = guest_with([nic("Private", &[]), bridge("192.0.2.30")]);
    assert_eq!(shown(select(&guest, &rules(&[]), &[], Some("192.0.2.30"))), both("192.0.2.30"));
}

#[test]
fn a_node_ip_that_the_guest_lacks_is_refused_even_as_its_host_name() {
    let guest = Guest { host_name: Some("203.0.113.1".into()), ..guest() };
    let outcome = select(&guest, &rules(&[]), &[], Some("203.0.113.1"));
    assert!(matches!(outcome, Err(AddressError::NodeIpNotReported { .. })));
}

#[test]
fn an_excluded_node_ip_is_refused() {
    let outcome = by_kubelet("192.0.2.21", &["exclude-internal-network-subnet-cidr = 192.0.2.21/32"]);
    assert_eq!(outcome, Err(AddressError::NodeIpExcluded([192, 0, 2, 21].into())));
}

#[test]
fn a_malformed_annotation_is_refused() {
    for annotation in ["wrk-1", "192.0.2.10,192.0.2.21", "192.0.2.10,", "192.0.2.10,2001:db8::21,192.0.2.21"]
    {
        assert_eq!(by_kubelet(annotation, &[]), Err(AddressError::MalformedNodeIp), "{annotation}");
    }
}

#[test]
fn an_annotation_that_names_no_address_changes_nothing() {
    for annotation in ["", "0.0.0.0", "::"] {
        assert_eq!(by_kubelet(annotation, &[]), by_rules(&[]), "{annotation}");
    }
}

#[test]
fn an_error_fits_an_event_however_much_the_guest_reports() {
    let guest = guest_with((1..500).map(|host| bridge(&format!("2001:db8::{host}"))).collect::<Vec<_>>());
    assert!(select(&guest, &rules(&[]), &[], Some("192.0.2.1")).unwrap_err().to_string().len() < 1000);
}

fn reasons(guest: &Guest, lines: &[&str], node_ip: Option<&str>) -> Vec<String> {
    explain(guest, &rules(lines), &[], node_ip).into_iter().map(|fate| fate.reason).collect()
}

#[test]
fn without_rules_the_reason_is_the_order_and_static_addresses_change_that() {
    assert_eq!(
        reasons(&guest(), &[], None)[..2],
        ["first among the IPv4 addresses", "192.0.2.10 comes before it"]
    );
    let guest = with_metadata("network: {ethernets: {a: {addresses: [192.0.2.21/24]}}}");
    assert_eq!(reasons(&guest, &[], None)[0], "192.0.2.21 comes before it (static addresses go first)");
}

#[test]
fn a_reason_names_the_better_subnet_or_the_rule_that_matched_nothing() {
    let ranked = reasons(&guest(), &["internal-network-subnet-cidr = 198.51.100.0/24,192.0.2.0/24"], None);
    assert_eq!(
        ranked[0],
        "internal: 198.51.100.7 is in 198.51.100.0/24, which is preferred; \
         external: it has no rule, and the other side's matched"
    );
    let fallback = reasons(&guest(), &["internal-network-subnet-cidr = 203.0.113.0/24"], None);
    assert!(
        fallback[0].starts_with("internal: first among the IPv4 addresses, as none is in 203.0.113.0/24;")
    );
}

#[test]
fn a_node_ip_displaces_the_rest_and_one_that_fails_leaves_nothing_chosen() {
    let expected = ["the kubelet's node IP 192.0.2.21 takes its place", "the kubelet's --node-ip names it"];
    assert_eq!(reasons(&guest(), &[], Some("192.0.2.21"))[..2], expected);
    let failed = explain(&guest(), &rules(&[]), &[], Some("192.0.2.99"));
    assert!(failed.iter().all(|fate| fate.chosen_as.is_empty()));
    assert!(failed[0].reason.ends_with("but the selection fails as a whole"));
}

#[test]
fn a_network_may_be_named_with_or_without_vspheres_escapes() {
    let guest = guest_with([nic("Public", &["198.51.100.7"]), nic("192.0.2.0/24", &["192.0.2.10"])]);
    for name in ["192.0.2.0/24", "192.0.2.0%2f24"] {
        let rules = rules(&[&format!("internal-vm-network-name = {name}")]);
        assert_eq!(shown(select(&guest, &rules, &[], None)), ["InternalIP 192.0.2.10"]);
    }
}

#[test]
fn the_primary_address_stands_in_only_for_virtual_nics_that_have_none() {
    let with = |nics: &[GuestNic]| {
        let primary = GuestNic { network: None, ..nic("", &["192.0.2.5"]) };
        select(&Guest { primary: Some(primary), ..guest_with(nics) }, &rules(&[]), &[], None)
    };
    for nics in [&[][..], &[nic("Private", &[])], &[bridge("203.0.113.1")]] {
        assert_eq!(shown(with(nics)), both("192.0.2.5"));
    }
    assert_eq!(shown(with(&[nic("Private", &["192.0.2.10"])])), both("192.0.2.10"));
    assert_eq!(with(&[bridge("192.0.2.5")]), Err(AddressError::NoUsableAddress));
}

#[test]
fn a_guest_that_gives_its_name_is_not_asked_whether_tools_runs() {
    let guest = Guest { host_name: Some("wrk-1".into()), ..Guest::default() };
    assert_eq!(select(&guest, &rules(&[]), &[], None), Err(AddressError::NoUsableAddress));
}
