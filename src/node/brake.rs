//! Holds deletions back while so many VMs are missing that a fault is the likelier cause.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::identity::ObjectId;
use super::notice::Notice;
use super::state::NodeState;
use super::status::VmState;

pub const MASS_DELETION_FLAG: &str = "--allow-mass-node-deletion";
const MOST_MISSING_WITHOUT_BRAKE: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Brake {
    Off,
    /// It depends on searches that are still running.
    Undecided,
    On(Cause),
}

/// Whose VMs are missing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    ManyNodes,
    EveryNode,
    EveryNodeIn(Arc<str>),
}

impl Cause {
    pub fn notice(&self) -> Notice {
        let finding = match self {
            Self::ManyNodes => format!(
                "The VMs of more than {MOST_MISSING_WITHOUT_BRAKE} Nodes, and of more than a quarter of those on \
                 vSphere, are missing at once, so no Node is deleted"
            ),
            Self::EveryNode => "The VM of every Node on vSphere is missing, so no Node is deleted".into(),
            Self::EveryNodeIn(vcenter) => {
                format!("The VM of every Node in vCenter {vcenter} is missing, so no Node is deleted there")
            }
        };
        let message = format!(
            "{finding}. Check the account's role and the config's datacenters. If the VMs are really gone, \
             delete the Nodes yourself or pass {MASS_DELETION_FLAG}"
        );
        Notice::warning("MassDeletionBlocked", message)
    }
}

/// How one Node counts towards the brake.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sighting {
    Seen,
    /// It was seen before another VM went missing, and is being read again.
    Rechecking,
    Unanswered,
    Missing,
}

impl Sighting {
    /// `None` for a Node that is not known to be on vSphere. `has_vms` says whether its search showed any VM.
    pub fn of(node: &NodeState, state: VmState, has_vms: bool) -> Option<Self> {
        match state {
            VmState::Found | VmState::Ambiguous => Some(Self::Seen),
            VmState::Absent | VmState::Hidden => Some(Self::Missing),
            VmState::Foreign | VmState::Unmatched => None,
            VmState::Searching | VmState::Unknown if node.provider_id.is_none() => None,
            VmState::Unknown if has_vms => Some(Self::Seen),
            VmState::Searching | VmState::Unknown => Some(Self::Unanswered),
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    seen: usize,
    rechecking: usize,
    unanswered: usize,
    missing: usize,
}

impl Tally {
    fn add(&mut self, sighting: Sighting) {
        *match sighting {
            Sighting::Seen => &mut self.seen,
            Sighting::Rechecking => &mut self.rechecking,
            Sighting::Unanswered => &mut self.unanswered,
            Sighting::Missing => &mut self.missing,
        } += 1;
    }

    fn total(self) -> usize {
        self.seen + self.rechecking + self.unanswered + self.missing
    }

    fn is_all_missing(self) -> bool {
        self.missing > 0 && self.missing == self.total()
    }

    fn is_many(self, count: usize) -> bool {
        count > MOST_MISSING_WITHOUT_BRAKE && count * 4 > self.total()
    }

    fn may_be_all_missing(self) -> bool {
        self.missing > 0 && (self.seen == 0 || self.rechecking > 0)
    }
}

/// The Nodes on vSphere, counted as a whole and by the vCenter that each was last seen in. The default has
/// none, and brakes nothing.
#[derive(Clone, Debug, Default)]
pub struct Sightings {
    all: Tally,
    by_vcenter: BTreeMap<Arc<str>, Tally>,
}

impl<'a> FromIterator<(Sighting, Option<&'a ObjectId>)> for Sightings {
    fn from_iter<I: IntoIterator<Item = (Sighting, Option<&'a ObjectId>)>>(nodes: I) -> Self {
        let mut sightings = Self::default();
        for (sighting, vm) in nodes {
            sightings.all.add(sighting);
            if let Some(vm) = vm {
                sightings.by_vcenter.entry(vm.vcenter.clone()).or_default().add(sighting);
            }
        }
        sightings
    }
}

impl Sightings {
    /// Every reason for which some Node is held.
    pub fn causes(&self) -> Vec<Cause> {
        if self.all.is_many(self.all.missing) {
            return vec![Cause::ManyNodes];
        }
        if self.all.is_all_missing() {
            return vec![Cause::EveryNode];
        }
        let emptied = self.by_vcenter.iter().filter(|(_, tally)| tally.is_all_missing());
        emptied.map(|(vcenter, _)| Cause::EveryNodeIn(vcenter.clone())).collect()
    }

    /// The brake on a Node that was last bound to this VM. One that never was may be in any vCenter.
    pub fn brake(&self, last_vm: Option<&ObjectId>) -> Brake {
        let may_be_in = |vcenter: &Arc<str>| last_vm.is_none_or(|vm| vm.vcenter == *vcenter);
        let cause = self.causes().into_iter().find(|cause| match cause {
            Cause::ManyNodes | Cause::EveryNode => true,
            Cause::EveryNodeIn(vcenter) => may_be_in(vcenter),
        });
        let is_open = self.all.is_many(self.all.missing + self.all.unanswered)
            || (self.all.seen == 0 && self.all.missing > 0)
            || self
                .by_vcenter
                .iter()
                .any(|(vcenter, tally)| may_be_in(vcenter) && tally.may_be_all_missing());
        cause.map_or(if is_open { Brake::Undecided } else { Brake::Off }, Brake::On)
    }
}

#[cfg(test)]
mod tests {
    use super::Sighting::*;
    use super::*;

    /// The brake on a Node of `vcenter`. An empty name stands for Nodes that were never bound.
    fn brake(vcenter: &str, nodes: &[(&str, Sighting, usize)]) -> Brake {
        let vm = |vcenter: &str| ObjectId::parse_vm(&format!("{vcenter}/vm-1"));
        let each = nodes.iter().flat_map(|(vcenter, sighting, count)| vec![(*sighting, vm(vcenter)); *count]);
        let each = Vec::from_iter(each);
        Sightings::from_iter(each.iter().map(|(sighting, vm)| (*sighting, vm.as_ref())))
            .brake(vm(vcenter).as_ref())
    }

    #[test]
    fn more_than_three_and_more_than_a_quarter_hold_every_node() {
        assert_eq!(brake("a", &[("a", Missing, 3), ("a", Seen, 1)]), Brake::Off);
        assert_eq!(brake("a", &[("a", Missing, 4), ("a", Seen, 12)]), Brake::Off);
        assert_eq!(brake("b", &[("a", Missing, 4), ("b", Seen, 11)]), Brake::On(Cause::ManyNodes));
        assert_eq!(brake("a", &[("a", Missing, 1), ("a", Unanswered, 3), ("a", Seen, 1)]), Brake::Undecided);
    }

    #[test]
    fn a_vcenter_with_no_vm_in_sight_holds_the_nodes_that_may_be_its_own() {
        let nodes = [("a", Missing, 1), ("b", Missing, 1), ("b", Seen, 1), ("", Missing, 1)];
        let held = Brake::On(Cause::EveryNodeIn("a".into()));
        assert_eq!(["a", "b", ""].map(|vcenter| brake(vcenter, &nodes)), [held.clone(), Brake::Off, held]);
        assert_eq!(brake("", &[("", Missing, 2)]), Brake::On(Cause::EveryNode));
    }

    #[test]
    fn only_a_vm_that_is_still_in_sight_releases_the_brake() {
        assert_eq!(brake("a", &[("a", Missing, 1), ("a", Unanswered, 1), ("b", Seen, 9)]), Brake::Undecided);
        assert_eq!(brake("a", &[("a", Missing, 1), ("a", Rechecking, 1), ("a", Seen, 9)]), Brake::Undecided);
        assert_eq!(brake("", &[("", Missing, 1), ("", Unanswered, 1)]), Brake::Undecided);
    }
}
