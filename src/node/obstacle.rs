//! Says what keeps a Node tainted. Any replica can tell, because this reads the plan and writes nothing.

use std::time::{Duration, SystemTime};

use super::notice::Notice;
use super::plan::{INITIALIZATION_FAILED, Policy, plan};
use super::view::NodeView;
use crate::config::Config;

/// Longer than a change of leader takes.
const WRITE_OVERDUE: Duration = Duration::from_secs(120);

/// `None` for a Node that is initialised or on its way there.
pub fn obstacle(view: &NodeView, config: &Config, now: SystemTime) -> Option<Notice> {
    let plan = plan(view, config, &Policy { syncs_nodes: true, ..Policy::default() });
    if !plan.edits.initialise {
        return plan.notices.into_iter().find(|notice| notice.reason == INITIALIZATION_FAILED);
    }
    // Only the leader learns that a write was refused, so the Node's age stands in for that.
    let age = now.duration_since(view.node.created?).ok()?;
    let message = "The Node could be initialised, but still has its taint; look for NodeUpdateFailed among its \
                   events, and check that a replica candidates and runs the cloud-node controller";
    (age > WRITE_OVERDUE).then(|| Notice::warning("InitializationOverdue", message))
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{new_node, view, vm};
    use super::super::matching::Lookup;
    use super::super::state::NodeState;
    use super::super::zones::ZoneError;
    use super::*;

    const CONFIG: &str = "[VirtualCenter \"a\"]\nuser = u\npassword = p\n";

    fn reason(view: &NodeView, config: &str, age: Duration) -> Option<&'static str> {
        obstacle(view, &config.parse().unwrap(), SystemTime::UNIX_EPOCH + age).map(|notice| notice.reason)
    }

    fn found() -> NodeView {
        let node = NodeState { created: Some(SystemTime::UNIX_EPOCH), ..new_node() };
        view(node, Lookup::Found(vm("a/vm-1", |_| {})))
    }

    #[test]
    fn a_missing_vm_address_or_zone_is_an_obstacle_at_once() {
        let silent = Lookup::Found(vm("a/vm-1", |facts| facts.guest.nics.clear()));
        for lookup in [Lookup::Absent, Lookup::unknown("down"), silent] {
            assert_eq!(
                reason(&view(new_node(), lookup), CONFIG, Duration::ZERO),
                Some(INITIALIZATION_FAILED)
            );
        }
        let untagged = NodeView { zone: Some(Err(ZoneError::Unknown("no tags".into()))), ..found() };
        let zoned = format!("{CONFIG}[Labels]\nzone = z\nregion = r\n");
        assert_eq!(reason(&untagged, &zoned, Duration::ZERO), Some(INITIALIZATION_FAILED));
    }

    #[test]
    fn a_node_that_only_awaits_its_write_is_stuck_once_that_is_overdue() {
        assert_eq!(reason(&found(), CONFIG, WRITE_OVERDUE), None);
        assert_eq!(reason(&found(), CONFIG, WRITE_OVERDUE * 2), Some("InitializationOverdue"));
    }

    #[test]
    fn a_node_that_is_initialised_or_being_searched_for_is_not_stuck() {
        let initialised = view(NodeState { taints: Vec::new(), ..new_node() }, Lookup::Absent);
        for view in [initialised, NodeView { lookup: None, ..found() }] {
            assert_eq!(reason(&view, CONFIG, WRITE_OVERDUE * 2), None);
        }
    }
}
