//! Applies the rules, and gives the Node's addresses in their order.

use super::address::{Address, AddressKind};
use super::candidates::{self, Candidate};
use super::error::AddressError;
use super::kubelet;
use super::sides::Sides;
use super::statics::static_addresses;
use crate::config::{AddressRules, IpFamily};
use crate::vclib::Guest;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Selection {
    /// Holds at least one IP address.
    pub addresses: Vec<Address>,
    pub warnings: Vec<String>,
}

/// `provided_node_ip` is the Node's `alpha.kubernetes.io/provided-node-ip` annotation.
pub(crate) fn select(
    guest: &Guest,
    rules: &AddressRules,
    families: &[IpFamily],
    provided_node_ip: Option<&str>,
) -> Result<Selection, AddressError> {
    let node_ips = kubelet::parse(provided_node_ip.unwrap_or_default())?;
    let families = or_default(families);
    let mut warnings = Vec::new();
    let preferred = static_addresses(guest).unwrap_or_else(|cause| {
        warnings
            .push(format!("guestinfo.metadata is ignored, so static addresses are not preferred: {cause}"));
        Vec::new()
    });
    let candidates = candidates::on_virtual_nics(guest, &preferred);
    let sides = Sides::new(rules);

    let host_name = guest.host_name.clone().map(|address| Address { kind: AddressKind::Hostname, address });
    let mut addresses = Vec::from_iter(host_name);
    if node_ips.is_empty() {
        require_candidates(guest, rules, &candidates)?;
        for &family in families {
            let choice = sides.choose(&candidates, family);
            if choice.addresses.is_empty() {
                return Err(AddressError::for_family(family, &candidates));
            }
            warnings.extend(sides.warnings(&choice, family, families));
            addresses.extend(choice.addresses);
        }
    } else {
        // The kubelet has chosen, so a family or network that yields nothing blocks nothing.
        addresses.extend(families.iter().flat_map(|&family| sides.choose(&candidates, family).addresses));
        addresses = kubelet::apply(&node_ips, addresses, guest, &sides)?;
    }
    Ok(Selection { addresses, warnings })
}

pub(super) fn or_default(families: &[IpFamily]) -> &[IpFamily] {
    if families.is_empty() { &[IpFamily::V4] } else { families }
}

fn require_candidates(
    guest: &Guest,
    rules: &AddressRules,
    candidates: &[Candidate],
) -> Result<(), AddressError> {
    if guest.interfaces().next().is_none() {
        return Err(if guest.host_name.is_some() {
            AddressError::NoUsableAddress
        } else {
            AddressError::NoNics
        });
    }
    if let (Some(internal), Some(external)) = (&rules.internal.network, &rules.external.network) {
        let nics = guest.interfaces().filter(|nic| nic.is_virtual_device);
        let found: Vec<String> = nics.filter_map(|nic| nic.network.clone()).collect();
        let is_found = |wanted| found.iter().any(|network| candidates::same_network(network, wanted));
        if !is_found(internal) && !is_found(external) {
            return Err(AddressError::NotOnNetworks {
                internal: internal.clone(),
                external: external.clone(),
                found,
            });
        }
    }
    if candidates.is_empty() { Err(AddressError::NoUsableAddress) } else { Ok(()) }
}
