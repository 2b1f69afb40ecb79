//! Sums a Node up for people, from the same plan and verdict that the controller acts on.

use std::time::{Duration, SystemTime};

use serde::Serialize;
use tokio::time::Instant;

use super::brake::Brake;
use super::lifecycle::{Verdict, verdict};
use super::matching::{Lookup, Vm};
use super::notice::Notice;
use super::obstacle::obstacle;
use super::plan::{INITIALIZATION_FAILED, Policy, plan};
use super::status::{NodeStatus, VmState};
use super::view::NodeView;
use crate::config::Config;

/// How urgently a Node needs attention, the most urgent first. It orders and colours the status page, and is
/// the field `state` of its JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Health {
    Stuck,
    Missing,
    Warning,
    Unknown,
    Pending,
    Synced,
    /// Another provider's, or bare metal.
    Unmanaged,
}

/// The word that a Node with these notices is shown with. One whose initialisation is merely overdue is urgent, but
/// has nothing in its way, so it is `waiting`, as it is for `nodes` and `check`.
pub fn status_of(view: &NodeView, notices: &[Notice]) -> NodeStatus {
    NodeStatus::of(view, notices.iter().any(|notice| notice.reason == INITIALIZATION_FAILED))
}

/// The circumstances in which a Node is judged.
pub struct Assessor<'a> {
    pub config: &'a Config,
    pub policy: &'a Policy,
    pub brake: Brake,
    pub now: Instant,
    pub wall_clock: SystemTime,
}

impl Assessor<'_> {
    /// Every state before [`Health::Pending`] comes with at least one notice, and no other does.
    pub fn assess(&self, view: &NodeView) -> (Health, Vec<Notice>) {
        let node = &*view.node;
        let looks_absent = view.lookup.as_ref().is_some_and(Lookup::looks_absent);
        // For a VM that is not missing, the verdict would only repeat why it cannot be used.
        let with_outlook = |notice| {
            [notice].into_iter().chain(self.deletion_outlook(view).filter(|_| looks_absent)).collect()
        };
        if !node.is_initialised() {
            return match obstacle(view, self.config, self.wall_clock) {
                Some(obstacle) => (Health::Stuck, with_outlook(obstacle)),
                None => (Health::Pending, Vec::new()),
            };
        }
        let (health, reason) = match VmState::in_view(view) {
            VmState::Foreign | VmState::Unmatched => return (Health::Unmanaged, Vec::new()),
            VmState::Absent | VmState::Hidden => (Health::Missing, "VmMissing"),
            VmState::Ambiguous => (Health::Warning, "VmAmbiguous"),
            VmState::Found | VmState::Searching | VmState::Unknown => (Health::Unknown, "VmUnknown"),
        };
        let Some(lookup) = &view.lookup else { return (Health::Pending, Vec::new()) };
        match lookup.explain(&node.keys()) {
            Ok(vm) => self.assess_found(view, vm),
            Err(why) => (health, with_outlook(Notice::warning(reason, why))),
        }
    }

    fn assess_found(&self, view: &NodeView, vm: &Vm) -> (Health, Vec<Notice>) {
        let notices = match vm.ensure_running() {
            Ok(()) => plan(view, self.config, self.policy).notices,
            Err(why) if vm.staleness().is_some() => vec![Notice::warning("VmUnreachable", why)],
            Err(why) => vec![Notice::warning("VmShutDown", why)],
        };
        (if notices.is_empty() { Health::Synced } else { Health::Warning }, notices)
    }

    fn deletion_outlook(&self, view: &NodeView) -> Option<Notice> {
        let when = match verdict(view, self.policy.lifecycle.as_ref()?, &self.brake, self.now) {
            Verdict::Keep(notice) => return notice,
            Verdict::Wait(rest) => {
                format!("in {}", humantime::format_duration(Duration::from_secs(rest.as_secs().max(1))))
            }
            Verdict::Prove | Verdict::Delete => "now".into(),
        };
        let message = format!("The Node is due for deletion {when}, unless its VM is found");
        Some(Notice::warning("DeletionDue", message))
    }
}

#[cfg(test)]
mod tests {
    use super::super::brake::Cause;
    use super::super::fixtures::{UUID, new_node, view, vm};
    use super::super::identity::ProviderId;
    use super::super::lifecycle::LifecyclePolicy;
    use super::super::state::NodeState;
    use super::super::view::Absence;
    use super::*;
    use crate::vclib::{ConnectionState, PowerState, VmFacts};

    fn assess(node: NodeState, lookup: Lookup, brake: Brake) -> (Health, Vec<Notice>) {
        let (now, deletion_grace) = (Instant::now(), Duration::from_secs(30));
        let lifecycle = LifecyclePolicy { deletes_nodes: true, deletion_grace, allows_mass_deletion: false };
        let assessor = Assessor {
            config: &"[VirtualCenter \"a\"]\nuser = u\npassword = p\n".parse().unwrap(),
            policy: &Policy { syncs_nodes: true, lifecycle: Some(lifecycle), ..Policy::default() },
            brake,
            now: now + Duration::from_secs(10),
            wall_clock: SystemTime::now(),
        };
        assessor.assess(&NodeView {
            absence: Some(Absence { since: now, proven_at: None }),
            ..view(node, lookup)
        })
    }

    fn reasons(node: NodeState, lookup: Lookup) -> (Health, Vec<&'static str>) {
        let (health, notices) = assess(node, lookup, Brake::Off);
        (health, notices.iter().map(|notice| notice.reason).collect())
    }

    fn initialised(is_ready: bool) -> NodeState {
        let provider_id = Some(ProviderId::parse(&format!("vsphere://{UUID}")));
        NodeState { taints: Vec::new(), provider_id, is_ready, ..new_node() }
    }

    fn found(adjust: fn(&mut VmFacts)) -> Lookup {
        Lookup::Found(vm("a/vm-1", adjust))
    }

    #[test]
    fn a_node_with_nothing_in_its_way_has_no_notices() {
        assert_eq!(reasons(new_node(), found(|_| {})), (Health::Pending, vec![]));
        assert_eq!(reasons(initialised(true), found(|_| {})), (Health::Synced, vec![]));
        let bare_metal = NodeState { provider_id: None, ..initialised(true) };
        assert_eq!(reasons(bare_metal, Lookup::Absent), (Health::Unmanaged, vec![]));
    }

    #[test]
    fn an_overdue_node_is_urgent_but_has_the_word_that_the_commands_give_it() {
        let old = || NodeState { created: Some(SystemTime::UNIX_EPOCH), ..new_node() };
        for (lookup, word) in [(found(|_| {}), "waiting"), (found(|vm| vm.guest.nics.clear()), "stuck")] {
            let (health, notices) = assess(old(), lookup.clone(), Brake::Off);
            assert_eq!((health, status_of(&view(old(), lookup), &notices).as_str()), (Health::Stuck, word));
        }
    }

    #[test]
    fn each_problem_is_named_once() {
        assert_eq!(reasons(new_node(), Lookup::Absent), (Health::Stuck, vec!["InitializationFailed"]));
        for (lookup, health, reason) in [
            (Lookup::unknown("down"), Health::Unknown, "VmUnknown"),
            (
                Lookup::Ambiguous(vec![vm("a/vm-1", |_| {}), vm("a/vm-2", |_| {})]),
                Health::Warning,
                "VmAmbiguous",
            ),
            (found(|vm| vm.power = PowerState::Off), Health::Warning, "VmShutDown"),
            (found(|vm| vm.connection = ConnectionState::Orphaned), Health::Warning, "VmUnreachable"),
        ] {
            assert_eq!(reasons(initialised(false), lookup), (health, vec![reason]));
        }
        let silent = found(|vm| vm.guest.nics.clear());
        assert_eq!(reasons(initialised(true), silent), (Health::Warning, vec!["AddressesNotUpdated"]));
    }

    #[test]
    fn a_missing_vm_comes_with_what_becomes_of_its_node() {
        assert_eq!(
            reasons(initialised(true), Lookup::Absent),
            (Health::Missing, vec!["VmMissing", "NodeKept"])
        );
        let fate = |brake| assess(initialised(false), Lookup::Absent, brake).1.pop().unwrap();
        assert_eq!(fate(Brake::Off).message, "The Node is due for deletion in 20s, unless its VM is found");
        assert_eq!(fate(Brake::On(Cause::ManyNodes)).reason, "MassDeletionBlocked");
    }
}
