//! Says why each reported address was chosen or passed over.
//!
//! What was chosen comes from [`select`], and each reason from the rule that it applied.

use std::fmt;
use std::net::IpAddr;

use serde::Serialize;

use super::address::{Address, AddressKind};
use super::candidates::{self, Candidate, family_name, family_of, flaw, parse_ip};
use super::kubelet;
use super::selection::{or_default, select};
use super::sides::{Ground, Side, Sides};
use super::statics::static_addresses;
use crate::config::{AddressRules, IpFamily};
use crate::vclib::{Guest, GuestNic};

/// What became of one address that the guest reports.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Fate {
    /// As the guest spells it.
    pub address: String,
    pub network: Option<String>,
    /// Empty if it was passed over.
    pub chosen_as: Vec<AddressKind>,
    pub reason: String,
}

/// Takes what [`select`] takes, and answers in the order of the guest's report.
pub(crate) fn explain(
    guest: &Guest,
    rules: &AddressRules,
    families: &[IpFamily],
    provided_node_ip: Option<&str>,
) -> Vec<Fate> {
    let statics = static_addresses(guest).unwrap_or_default();
    let contest = Contest {
        selected: select(guest, rules, families, provided_node_ip).ok().map(|it| it.addresses),
        node_ips: kubelet::parse(provided_node_ip.unwrap_or_default()).unwrap_or_default(),
        candidates: candidates::on_virtual_nics(guest, &statics),
        sides: Sides::new(rules),
        families: or_default(families),
        statics,
    };
    let reported = guest.interfaces().flat_map(|nic| nic.addresses.iter().map(move |text| (nic, text)));
    let fates = reported.map(|(nic, text)| {
        let (chosen_as, reason) = match contest.admit(nic, text) {
            Ok(candidate) => (contest.kinds_of(candidate.ip), contest.reason(candidate)),
            Err(reason) => (Vec::new(), reason),
        };
        Fate { address: text.clone(), network: nic.network.clone(), chosen_as, reason }
    });
    fates.collect()
}

struct Contest<'a> {
    /// `None` if the selection failed.
    selected: Option<Vec<Address>>,
    node_ips: Vec<IpAddr>,
    statics: Vec<IpAddr>,
    candidates: Vec<Candidate<'a>>,
    sides: Sides<'a>,
    families: &'a [IpFamily],
}

impl Contest<'_> {
    /// Fails for an address that neither side gets to see.
    fn admit<'n>(&self, nic: &'n GuestNic, text: &str) -> Result<Candidate<'n>, String> {
        let ip = parse_ip(text).ok_or("not an IP address")?;
        match flaw(ip) {
            Some(flaw) => Err(format!("{flaw} addresses are never used")),
            None if self.node_ips.contains(&ip) => Ok(()),
            None if !nic.is_virtual_device => Err("on a bridge or tunnel, not on a virtual NIC".into()),
            None if !self.families.contains(&family_of(ip)) => {
                Err(format!("ipFamily does not include {}", family_name(family_of(ip))))
            }
            None => Ok(()),
        }
        .map(|()| Candidate { ip, network: nic.network.as_deref() })
    }

    fn kinds_of(&self, ip: IpAddr) -> Vec<AddressKind> {
        let is_selected = |kind: &AddressKind| self.selected.iter().flatten().any(|it| *it == kind.at(ip));
        self.sides.0.iter().map(|side| side.kind).filter(is_selected).collect()
    }

    fn reason(&self, candidate: Candidate) -> String {
        if self.node_ips.contains(&candidate.ip) {
            let is_excluded = self.sides.kinds_of(candidate).is_empty();
            let objection = if is_excluded { ", but it is in an excluded subnet" } else { "" };
            return format!("the kubelet's --node-ip names it{objection}");
        }
        match self.sides.0.each_ref().map(|side| self.reason_on(side, candidate)) {
            [internal, external] if internal == external => internal,
            [internal, external] => format!("internal: {internal}; external: {external}"),
        }
    }

    fn reason_on(&self, side: &Side, candidate: Candidate) -> String {
        if let Some(subnet) = side.exclusion(&candidate) {
            return format!("in the excluded subnet {subnet}");
        }
        if let Some(ip) = self.node_ips.iter().find(|ip| self.kinds_of(**ip).contains(&side.kind)) {
            return format!("the kubelet's node IP {ip} takes its place");
        }
        let family = family_of(candidate.ip);
        let (rules, pool) = (side.describe_rules(family, self.families), side.pool(&self.candidates, family));
        let is_default = self.sides.choose(&self.candidates, family).is_default;
        let (winner, ground) = match (side.best_match(&[candidate]), side.best_match(&pool), pool.first()) {
            (Some((_, own)), Some((winner, best)), _) if own != best => {
                return format!("{} is {best}, which is preferred", winner.ip);
            }
            (Some(_), Some((winner, best)), _) => (winner, best.to_string()),
            (_, _, Some(first)) if is_default => {
                let fallback = rules.map(|rules| format!(", as none is {rules}")).unwrap_or_default();
                (*first, format!("among the {} addresses{fallback}", family_name(family)))
            }
            _ => {
                return rules
                    .map_or("it has no rule, and the other side's matched".into(), |it| format!("not {it}"));
            }
        };
        let is_moved_up = self.statics.contains(&winner.ip);
        let help = if is_moved_up { " (static addresses go first)" } else { "" };
        match self.selected {
            _ if winner.ip != candidate.ip => format!("{} comes before it{help}", winner.ip),
            Some(_) => format!("first {ground}{help}"),
            None => format!("first {ground}{help}, but the selection fails as a whole"),
        }
    }
}

impl fmt::Display for Ground<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Subnet(subnet) => write!(f, "in {subnet}"),
            Self::Network(network) => write!(f, "on network \"{network}\""),
        }
    }
}
