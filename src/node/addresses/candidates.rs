//! The reported addresses that a Node could use.

use std::net::IpAddr;

use crate::config::IpFamily;
use crate::vclib::{Guest, GuestNic, unescape};

#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub ip: IpAddr,
    pub network: Option<&'a str>,
}

impl Candidate<'_> {
    pub fn is_on(&self, wanted: &str) -> bool {
        self.network.is_some_and(|network| same_network(network, wanted))
    }
}

/// The `preferred` ones first, in that order, and then the rest as reported.
pub(super) fn on_virtual_nics<'a>(guest: &'a Guest, preferred: &[IpAddr]) -> Vec<Candidate<'a>> {
    let mut candidates: Vec<_> =
        guest.interfaces().filter(|nic| nic.is_virtual_device).flat_map(on_nic).collect();
    candidates.sort_by_cached_key(|candidate| {
        preferred.iter().position(|ip| *ip == candidate.ip).unwrap_or(usize::MAX)
    });
    candidates
}

pub(super) fn on_nic(nic: &GuestNic) -> impl Iterator<Item = Candidate<'_>> {
    let ips = nic.addresses.iter().filter_map(|text| parse_ip(text)).filter(|ip| flaw(*ip).is_none());
    ips.map(|ip| Candidate { ip, network: nic.network.as_deref() })
}

/// An IPv4-mapped address counts as IPv4.
pub(super) fn parse_ip(text: &str) -> Option<IpAddr> {
    text.trim().parse::<IpAddr>().ok().map(|ip| ip.to_canonical())
}

pub(super) fn family_of(ip: IpAddr) -> IpFamily {
    if ip.is_ipv4() { IpFamily::V4 } else { IpFamily::V6 }
}

pub(super) fn family_name(family: IpFamily) -> &'static str {
    match family {
        IpFamily::V4 => "IPv4",
        IpFamily::V6 => "IPv6",
    }
}

/// A config may spell the name as the vSphere Client shows it, or with the API's escapes.
pub(super) fn same_network(network: &str, wanted: &str) -> bool {
    [wanted, &unescape(wanted)].iter().any(|wanted| network.to_lowercase() == wanted.to_lowercase())
}

/// What makes an address useless to any Node.
pub(super) fn flaw(ip: IpAddr) -> Option<&'static str> {
    let is_link_local = match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    };
    let flaws = [
        (is_link_local, "link-local"),
        (ip.is_unspecified(), "unspecified"),
        (ip.is_loopback(), "loopback"),
        (ip.is_multicast(), "multicast"),
    ];
    flaws.into_iter().find_map(|(applies, flaw)| applies.then_some(flaw))
}
