//! Gaps in a guest's report, which must not take from a Node an address that it was given from a whole one.

use std::collections::BTreeSet;
use std::net::IpAddr;

use k8s_openapi::api::core::v1::NodeAddress;

use super::candidates::{self, Candidate, parse_ip};
use super::selection::Selection;
use super::sides::{Ground, Side, Sides};
use crate::config::AddressRules;
use crate::vclib::Guest;

/// Why the Node's `present` addresses are better founded than the `selection`, if they are.
pub(crate) fn reason_to_keep(
    present: &[NodeAddress],
    selection: &Selection,
    guest: &Guest,
    rules: &AddressRules,
) -> Option<String> {
    let had = ips(present.iter().map(|it| (&*it.type_, &*it.address)));
    let selected = ips(selection.addresses.iter().map(|it| (it.kind.as_str(), &*it.address)));
    if had.is_empty() || had == selected {
        return None;
    }
    if guest.stand_in().is_some() {
        // One address may well have become another, but it cannot speak for several, or against a rule.
        let has_several = BTreeSet::from_iter(had.iter().map(|(_, ip)| ip)).len() > 1;
        let why = "the guest reports only its primary address at present; check VMware Tools in the VM";
        return (has_several || !selection.warnings.is_empty()).then(|| why.into());
    }
    let reported = Vec::from_iter(guest.interfaces().flat_map(candidates::on_nic));
    if !had.iter().all(|(_, ip)| reported.iter().any(|it| it.ip == *ip)) {
        return None;
    }
    let candidates = candidates::on_virtual_nics(guest, &[]);
    Sides::new(rules).0.iter().find_map(|side| {
        let mut own = candidates.iter().filter(|it| had.contains(&(side.kind.as_str(), it.ip)));
        let ip = own.find(|it| rests_on_unknown_network(it, side, &candidates))?.ip;
        Some(format!(
            "vCenter does not name the network of {ip} at present, and the VM still has that address"
        ))
    })
}

/// The IP addresses with their types.
fn ips<'a>(addresses: impl Iterator<Item = (&'a str, &'a str)>) -> BTreeSet<(&'a str, IpAddr)> {
    addresses
        .filter(|(kind, _)| kind.ends_with("IP"))
        .filter_map(|(kind, ip)| Some((kind, parse_ip(ip)?)))
        .collect()
}

/// Whether the side chooses by a network's name, which this address may have without our knowing.
fn rests_on_unknown_network(address: &Candidate, side: &Side, candidates: &[Candidate]) -> bool {
    let pool = side.pool(candidates, candidates::family_of(address.ip));
    let is_decided_by_subnet = matches!(side.best_match(&pool), Some((_, Ground::Subnet(_))));
    side.network.is_some_and(|wanted| !address.is_on(wanted))
        && address.network.is_none_or(is_identifier)
        && side.exclusion(address).is_none()
        && !is_decided_by_subnet
}

/// After a restart, vCenter may give a distributed switch's UUID or a port group's key in place of the name.
fn is_identifier(network: &str) -> bool {
    let digits = network.rsplit(':').next().unwrap_or(network).replace([' ', '-'], "");
    network.starts_with("dvportgroup-") || uuid::Uuid::try_parse(&digits).is_ok()
}

#[cfg(test)]
mod tests {
    use super::super::selection::select;
    use super::*;
    use crate::config::Config;
    use crate::vclib::GuestNic;

    const SWITCH: &str = "DVSwitch: 50 1e 7c 02 9a 44 d3 6b-81 f0 2c 5d 97 e6 0a 38";
    const BY_NAME: &str = "internal-vm-network-name = Private";

    fn nic(network: Option<&str>, address: &str) -> GuestNic {
        GuestNic {
            network: network.map(Into::into),
            is_virtual_device: true,
            addresses: vec![address.into()],
        }
    }

    fn keeps(present: &[&str], guest: &Guest, rules: &str) -> bool {
        let config: Config =
            format!("[Global]\nserver=vc\nuser=u\npassword=p\n[Nodes]\n{rules}").parse().unwrap();
        let present = std::iter::zip(["InternalIP", "ExternalIP"], present)
            .map(|(kind, address)| NodeAddress { type_: kind.into(), address: (*address).into() });
        let selection = select(guest, &config.addresses, &[], None).unwrap();
        reason_to_keep(&Vec::from_iter(present), &selection, guest, &config.addresses).is_some()
    }

    #[test]
    fn an_address_is_kept_while_the_vm_has_it_and_only_its_networks_name_is_lacking() {
        let guest = |network| Guest {
            nics: vec![nic(Some("Public"), "198.51.100.7"), nic(network, "192.0.2.1")],
            ..Guest::default()
        };
        for network in [None, Some(SWITCH), Some("dvportgroup-41")] {
            assert!(keeps(&["192.0.2.1"], &guest(network), BY_NAME), "{network:?}");
        }
        assert!(!keeps(&["192.0.2.1"], &guest(Some("Backup")), BY_NAME));
        assert!(!keeps(&["192.0.2.99"], &guest(None), BY_NAME));
        for rule in [
            "internal-network-subnet-cidr = 198.51.100.0/24",
            "exclude-internal-network-subnet-cidr = 192.0.2.0/24",
        ] {
            assert!(!keeps(&["192.0.2.1"], &guest(None), &format!("{BY_NAME}\n{rule}")), "{rule}");
        }
    }

    #[test]
    fn the_primary_address_alone_replaces_one_address_and_only_within_the_rules() {
        let guest = Guest { primary: Some(nic(None, "198.51.100.7")), ..Guest::default() };
        assert!(!keeps(&["192.0.2.1", "192.0.2.1"], &guest, ""));
        assert!(keeps(&["192.0.2.1", "198.51.100.7"], &guest, ""));
        assert!(keeps(&["192.0.2.1"], &guest, "internal-network-subnet-cidr = 192.0.2.0/24"));
        assert!(!keeps(&[], &guest, BY_NAME));
    }
}
