//! The node IPs that the kubelet was given with `--node-ip`.

use std::net::IpAddr;

use super::address::{Address, AddressKind};
use super::candidates::{self, parse_ip};
use super::error::AddressError;
use super::sides::Sides;
use crate::vclib::Guest;

pub(super) fn parse(annotation: &str) -> Result<Vec<IpAddr>, AddressError> {
    if annotation.trim().is_empty() {
        return Ok(Vec::new());
    }
    let ips: Option<Vec<_>> = annotation.split(',').map(parse_ip).collect();
    match ips.as_deref() {
        // `0.0.0.0` and `::` tell the kubelet a preferred family, not an address.
        Some([ip]) if ip.is_unspecified() => Ok(Vec::new()),
        Some(&[ip]) => Ok(vec![ip]),
        Some(&[first, second]) if first.is_ipv4() != second.is_ipv4() => Ok(vec![first, second]),
        _ => Err(AddressError::MalformedNodeIp),
    }
}

/// The node IPs in the kubelet's order, then the `selected` addresses of the kinds that they leave open.
pub(super) fn apply(
    node_ips: &[IpAddr],
    mut selected: Vec<Address>,
    guest: &Guest,
    sides: &Sides,
) -> Result<Vec<Address>, AddressError> {
    let mut addresses = Vec::new();
    for &ip in node_ips {
        addresses.extend(entries_for(ip, &selected, guest, sides)?);
    }
    selected.retain(|other| addresses.iter().all(|address| address.kind != other.kind));
    addresses.append(&mut selected);
    Ok(addresses)
}

fn entries_for(
    ip: IpAddr,
    selected: &[Address],
    guest: &Guest,
    sides: &Sides,
) -> Result<Vec<Address>, AddressError> {
    let is_this_ip =
        |address: &&Address| address.kind != AddressKind::Hostname && **address == address.kind.at(ip);
    let agreed: Vec<_> = selected.iter().filter(is_this_ip).cloned().collect();
    if !agreed.is_empty() {
        return Ok(agreed);
    }
    // Every interface counts here: some network plugins move the node IP onto a bridge.
    let reported = || guest.interfaces().flat_map(candidates::on_nic);
    let candidate = reported().find(|candidate| candidate.ip == ip).ok_or_else(|| {
        AddressError::NodeIpNotReported { ip, reported: reported().map(|candidate| candidate.ip).collect() }
    })?;
    let entries: Vec<_> = sides.kinds_of(candidate).into_iter().map(|kind| kind.at(ip)).collect();
    if entries.is_empty() { Err(AddressError::NodeIpExcluded(ip)) } else { Ok(entries) }
}
