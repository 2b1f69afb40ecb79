//! Decides whether a Node carries the shutdown taint, and whether it may be deleted.

use std::time::Duration;

use tokio::time::Instant;

use super::brake::{Brake, Sightings};
use super::identity::ProviderId;
use super::matching::Lookup;
use super::notice::Notice;
use super::state::SHUTDOWN_TAINT;
use super::view::NodeView;

/// The longest that may pass between the last search and the deletion that rests on it.
const PROOF_LIFE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug)]
pub struct LifecyclePolicy {
    pub deletes_nodes: bool,
    pub deletion_grace: Duration,
    pub allows_mass_deletion: bool,
}

impl LifecyclePolicy {
    /// What the brake goes by, which is nothing once the flag has lifted it.
    pub fn heeded(&self, sightings: Sightings) -> Sightings {
        if self.allows_mass_deletion { Sightings::default() } else { sightings }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Keep(Option<Notice>),
    /// Look again after this long.
    Wait(Duration),
    /// Everything else is met: search once more, in every way.
    Prove,
    Delete,
}

/// Whether the shutdown taint must be added or removed. A Ready Node outranks vCenter.
pub fn shutdown_taint(view: &NodeView) -> Option<bool> {
    let wanted = match &view.lookup {
        _ if view.node.keys().is_empty() => return None,
        _ if view.node.is_ready => false,
        Some(Lookup::Found(vm)) if vm.is_shut_down() == Ok(true) => true,
        _ => return None,
    };
    (wanted != view.node.has_taint(SHUTDOWN_TAINT)).then_some(wanted)
}

pub fn verdict(view: &NodeView, policy: &LifecyclePolicy, brake: &Brake, now: Instant) -> Verdict {
    let node = &view.node;
    let (Some(ProviderId::Vsphere(_)), Some(lookup), false) =
        (&node.provider_id, &view.lookup, node.is_deleting)
    else {
        return Verdict::Keep(None);
    };
    let kept = |why: &str| {
        Verdict::Keep(Some(Notice::warning("NodeKept", format!("The Node is not deleted: {why}"))))
    };
    if let (Brake::On(cause), true) = (brake, lookup.looks_absent()) {
        return Verdict::Keep(Some(cause.notice()));
    }
    match lookup {
        Lookup::Absent if node.is_ready => kept("no vCenter has its VM, but it is still Ready"),
        Lookup::Absent if !policy.deletes_nodes => {
            kept("no vCenter has its VM, but SKIP_NODE_DELETION is set")
        }
        Lookup::Absent => match view.absence {
            None => Verdict::Keep(None),
            Some(absence) => {
                match policy.deletion_grace.checked_sub(now - absence.since).filter(|it| !it.is_zero()) {
                    Some(rest) => Verdict::Wait(rest),
                    None if *brake == Brake::Undecided => Verdict::Wait(Duration::from_secs(1)),
                    None if absence.proven_at.is_some_and(|at| now - at < PROOF_LIFE) => Verdict::Delete,
                    None => Verdict::Prove,
                }
            }
        },
        _ if node.is_ready => Verdict::Keep(None),
        _ => match lookup.explain(&node.keys()).map(|vm| vm.staleness()) {
            Err(why) | Ok(Some(why)) => kept(&why),
            Ok(None) => Verdict::Keep(None),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::super::brake::Cause;
    use super::super::fixtures::{UUID, new_node, taint, view, vm};
    use super::super::state::NodeState;
    use super::super::view::Absence;
    use super::*;
    use crate::vclib::{ConnectionState, Guest, PowerState};

    const GRACE: Duration = Duration::from_secs(30);
    const POLICY: LifecyclePolicy =
        LifecyclePolicy { deletes_nodes: true, deletion_grace: GRACE, allows_mass_deletion: false };

    fn node(provider_id: &str) -> NodeState {
        NodeState { provider_id: Some(ProviderId::parse(provider_id)), ..new_node() }
    }

    fn ours() -> NodeState {
        node(&format!("vsphere://{UUID}"))
    }

    /// The verdict after `elapsed` of absence, with a proof that is `proof_age` old.
    fn after(node: NodeState, brake: Brake, elapsed: Duration, proof_age: Duration) -> Verdict {
        let since = Instant::now();
        let absence = Some(Absence { since, proven_at: Some(since + elapsed - proof_age) });
        verdict(&NodeView { absence, ..view(node, Lookup::Absent) }, &POLICY, &brake, since + elapsed)
    }

    #[test]
    fn deletion_needs_the_whole_grace_and_a_fresh_proof() {
        let second = Duration::from_secs(1);
        assert_eq!(after(ours(), Brake::Off, GRACE - second, second), Verdict::Wait(second));
        assert_eq!(after(ours(), Brake::Off, GRACE, PROOF_LIFE), Verdict::Prove);
        assert_eq!(after(ours(), Brake::Off, GRACE, second), Verdict::Delete);
        assert_eq!(after(ours(), Brake::Undecided, GRACE, second), Verdict::Wait(second));
        let held = Verdict::Keep(Some(Cause::ManyNodes.notice()));
        assert_eq!(after(ours(), Brake::On(Cause::ManyNodes), GRACE, second), held);
    }

    #[test]
    fn only_a_failed_node_with_our_scheme_is_ever_deleted() {
        let ready = NodeState { is_ready: true, ..ours() };
        for node in [ready, new_node(), node(UUID), node("metal://shelf-4"), node("vsphere://wrk-1")] {
            assert!(
                matches!(after(node.clone(), Brake::Off, GRACE, Duration::ZERO), Verdict::Keep(_)),
                "{node:?}"
            );
        }
    }

    #[test]
    fn the_shutdown_taint_needs_no_guest_data_and_no_stale_power_state() {
        let stopped = |connection| {
            Lookup::Found(vm("a/vm-1", |facts| {
                (facts.power, facts.guest, facts.connection) =
                    (PowerState::Suspended, Guest::default(), connection);
            }))
        };
        assert_eq!(shutdown_taint(&view(ours(), stopped(ConnectionState::Connected))), Some(true));
        assert_eq!(shutdown_taint(&view(ours(), stopped(ConnectionState::Disconnected))), None);
        let ready = |node| NodeState { is_ready: true, taints: vec![taint(SHUTDOWN_TAINT)], ..node };
        assert_eq!(shutdown_taint(&view(ready(ours()), Lookup::unknown("down"))), Some(false));
        assert_eq!(shutdown_taint(&view(ready(node("metal://shelf-4")), Lookup::Absent)), None);
    }
}
