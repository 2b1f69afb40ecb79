//! The configured rules for the internal and the external address.

use ipnet::IpNet;

use super::address::{Address, AddressKind};
use super::candidates::{Candidate, family_name, family_of};
use super::error::list;
use crate::config::{AddressRules, IpFamily, SideRules};

/// Internal, then external.
pub(super) struct Sides<'a>(pub [Side<'a>; 2]);

pub(super) struct Side<'a> {
    pub kind: AddressKind,
    subnets: &'a [IpNet],
    excluded: &'a [IpNet],
    pub network: Option<&'a str>,
}

/// What one IP family yields.
pub(super) struct Choice {
    pub addresses: Vec<Address>,
    /// No subnet or network name matched on either side.
    pub is_default: bool,
}

/// The rule that an address matches.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ground<'a> {
    Subnet(&'a IpNet),
    Network(&'a str),
}

impl<'a> Sides<'a> {
    pub fn new(rules: &'a AddressRules) -> Self {
        let side = |kind, rules: &'a SideRules| Side {
            kind,
            subnets: &rules.subnets,
            excluded: &rules.excluded,
            network: rules.network.as_deref(),
        };
        let mut sides =
            [side(AddressKind::InternalIp, &rules.internal), side(AddressKind::ExternalIp, &rules.external)];
        // Beside the newer rules `public-network` is a leftover, which upstream ignores.
        if !sides.iter().any(Side::has_rules) {
            for side in &mut sides {
                side.network = rules.public_network.as_deref();
            }
        }
        Self(sides)
    }

    pub fn choose(&self, candidates: &[Candidate], family: IpFamily) -> Choice {
        let pools = self.0.each_ref().map(|side| (side, side.pool(candidates, family)));
        let matched: Vec<_> =
            pools.iter().filter_map(|(side, pool)| Some(side.kind.at(side.best_match(pool)?.0.ip))).collect();
        if !matched.is_empty() {
            return Choice { addresses: matched, is_default: false };
        }
        let firsts = pools.iter().filter_map(|(side, pool)| Some(side.kind.at(pool.first()?.ip)));
        Choice { addresses: firsts.collect(), is_default: true }
    }

    /// One for each side whose rules for this family matched nothing.
    pub fn warnings(&self, choice: &Choice, family: IpFamily, families: &[IpFamily]) -> Vec<String> {
        let warning = |side: &Side| {
            let rules = side.describe_rules(family, families)?;
            let outcome = match choice.addresses.iter().find(|address| address.kind == side.kind) {
                Some(_) if !choice.is_default => return None,
                Some(Address { address, .. }) => format!("so the first one, {address}, is the"),
                None => format!("so the Node has no {}", family_name(family)),
            };
            Some(format!(
                "no {} address of the guest is {rules}, {outcome} {}; check the cloud config",
                family_name(family),
                side.kind.as_str(),
            ))
        };
        self.0.iter().filter_map(warning).collect()
    }

    /// What an address is that the kubelet chose and the rules did not. Empty if it is excluded.
    pub fn kinds_of(&self, candidate: Candidate) -> Vec<AddressKind> {
        let admitting = || self.0.iter().filter(|side| side.admits(&candidate));
        let matching = admitting().filter(|side| side.best_match(&[candidate]).is_some());
        let kinds: Vec<_> = matching.map(|side| side.kind).collect();
        let [internal, external] = &self.0;
        if !kinds.is_empty() || !internal.admits(&candidate) {
            kinds
        } else if internal.has_rules() || external.has_rules() {
            vec![internal.kind]
        } else {
            admitting().map(|side| side.kind).collect()
        }
    }
}

impl Side<'_> {
    fn has_rules(&self) -> bool {
        !self.subnets.is_empty() || self.network.is_some()
    }

    fn admits(&self, candidate: &Candidate) -> bool {
        self.exclusion(candidate).is_none()
    }

    pub fn exclusion(&self, candidate: &Candidate) -> Option<&IpNet> {
        self.excluded.iter().find(|subnet| subnet.contains(&candidate.ip))
    }

    pub fn pool<'c>(&self, candidates: &[Candidate<'c>], family: IpFamily) -> Vec<Candidate<'c>> {
        let of_family = candidates.iter().copied().filter(|candidate| family_of(candidate.ip) == family);
        of_family.filter(|candidate| self.admits(candidate)).collect()
    }

    pub fn best_match<'c>(&self, pool: &[Candidate<'c>]) -> Option<(Candidate<'c>, Ground<'_>)> {
        let mut grounds = self.subnets.iter().map(Ground::Subnet).chain(self.network.map(Ground::Network));
        grounds.find_map(|ground| {
            let first = pool.iter().find(|candidate| match ground {
                Ground::Subnet(subnet) => subnet.contains(&candidate.ip),
                Ground::Network(network) => candidate.is_on(network),
            });
            Some((*first?, ground))
        })
    }

    /// Leaves out the subnets that are there for another configured family.
    pub fn describe_rules(&self, family: IpFamily, families: &[IpFamily]) -> Option<String> {
        let is_relevant = |subnet: &&IpNet| {
            let its_family = family_of(subnet.addr());
            its_family == family || !families.contains(&its_family)
        };
        let subnets: Vec<_> = self.subnets.iter().filter(is_relevant).collect();
        match (subnets.is_empty(), self.network) {
            (true, None) => None,
            (true, Some(network)) => Some(format!("on network \"{network}\"")),
            (false, None) => Some(format!("in {}", list(&subnets))),
            (false, Some(network)) => Some(format!("in {} or on network \"{network}\"", list(&subnets))),
        }
    }
}
