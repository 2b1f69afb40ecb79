//! Why a Node gets no addresses. Each message becomes an event, so it says what to do.

use std::fmt::Display;
use std::net::IpAddr;

use super::candidates::{Candidate, family_name, family_of};
use crate::config::IpFamily;

/// An event's message is limited to 1 kB, and a guest can report hundreds of addresses.
const MAX_LISTED: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum AddressError {
    #[error("the guest reports no network interfaces yet; check that VMware Tools is running in the VM")]
    NoNics,
    #[error(
        "the guest reports no address on a virtual NIC, other than loopback and link-local ones; \
         check DHCP or the VM's static network config"
    )]
    NoUsableAddress,
    #[error(
        "the VM is on neither the internal network \"{internal}\" nor the external network \"{external}\" \
         (its networks: {}); connect it to one, or correct the names in the cloud config's `nodes` section",
        list(.found)
    )]
    NotOnNetworks { internal: String, external: String, found: Vec<String> },
    #[error(
        "the guest reports no {} address, and every configured IP family is required (IPv4 by default); \
         give the VM one, or change `ipFamily` in the cloud config",
        family_name(*.0)
    )]
    FamilyMissing(IpFamily),
    #[error(
        "every {} address of the guest is excluded ({}); narrow the excluded subnets in the cloud \
         config's `nodes` section",
        family_name(*.family), list(.excluded)
    )]
    FamilyExcluded { family: IpFamily, excluded: Vec<IpAddr> },
    #[error(
        "the annotation alpha.kubernetes.io/provided-node-ip is neither one IP address nor an IPv4 and \
         an IPv6 address; correct the kubelet's --node-ip"
    )]
    MalformedNodeIp,
    #[error(
        "the kubelet's node IP {ip} is not among the usable addresses that the guest reports ({}); \
         correct the kubelet's --node-ip, or check that VMware Tools reports that interface",
        list(.reported)
    )]
    NodeIpNotReported { ip: IpAddr, reported: Vec<IpAddr> },
    #[error(
        "the kubelet's node IP {0} is in an excluded subnet; change the kubelet's --node-ip, or the \
         excluded subnets in the cloud config's `nodes` section"
    )]
    NodeIpExcluded(IpAddr),
}

impl AddressError {
    /// Why a family yielded nothing.
    pub(super) fn for_family(family: IpFamily, candidates: &[Candidate]) -> Self {
        let ips = candidates.iter().map(|candidate| candidate.ip);
        let excluded: Vec<_> = ips.filter(|ip| family_of(*ip) == family).collect();
        if excluded.is_empty() {
            Self::FamilyMissing(family)
        } else {
            Self::FamilyExcluded { family, excluded }
        }
    }
}

pub(super) fn list(items: &[impl Display]) -> String {
    let listed = items.iter().take(MAX_LISTED).map(ToString::to_string).collect::<Vec<_>>().join(", ");
    match items.len() {
        0 => "none".to_owned(),
        1..=MAX_LISTED => listed,
        count => format!("{listed} and {} more", count - MAX_LISTED),
    }
}
