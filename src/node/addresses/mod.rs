//! Which of the addresses that a guest reports become its Node's.
//!
//! [`candidates`] lists the usable ones, [`sides`] picks an internal and an external one per IP
//! family, and [`kubelet`] lets the kubelet's own node IPs take their place. [`reasons`] puts it into words.

mod candidates;
mod error;
mod kubelet;
mod reasons;
mod sides;
#[cfg(test)]
mod tests;

use std::net::IpAddr;

use serde::Serialize;

use self::candidates::Candidate;
pub(crate) use self::error::AddressError;
pub(crate) use self::reasons::{Fate, explain};
use self::sides::Sides;
use super::static_addresses::static_addresses;
use crate::config::{AddressRules, IpFamily};
use crate::vclib::Guest;

/// One entry of a Node's `status.addresses`. It serialises as Kubernetes spells it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Address {
    /// What the address is for.
    #[serde(rename = "type")]
    pub kind: AddressKind,
    /// A host name, or an IP address in its canonical form.
    pub address: String,
}

/// The `type` of an [`Address`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum AddressKind {
    /// The host name that the guest reports.
    Hostname,
    /// Where the rest of the cluster reaches the Node.
    #[serde(rename = "InternalIP")]
    InternalIp,
    /// Where clients outside the cluster reach the Node.
    #[serde(rename = "ExternalIP")]
    ExternalIp,
}

impl AddressKind {
    /// The name that Kubernetes uses: `Hostname`, `InternalIP` or `ExternalIP`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Hostname => "Hostname",
            Self::InternalIp => "InternalIP",
            Self::ExternalIp => "ExternalIP",
        }
    }

    fn at(self, ip: IpAddr) -> Address {
        Address { kind: self, address: ip.to_string() }
    }
}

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

fn or_default(families: &[IpFamily]) -> &[IpFamily] {
    if families.is_empty() { &[IpFamily::V4] } else { families }
}

fn require_candidates(
    guest: &Guest,
    rules: &AddressRules,
    candidates: &[Candidate],
) -> Result<(), AddressError> {
    if guest.nics.is_empty() {
        return Err(AddressError::NoNics);
    }
    if let (Some(internal), Some(external)) = (&rules.internal.network, &rules.external.network) {
        let nics = guest.nics.iter().filter(|nic| nic.is_virtual_device);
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
