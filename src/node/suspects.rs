//! An inaccessible VM has lost its UUID, and can be registered under any name. This decides which of such
//! VMs may be the one that a Node has lost.

use std::sync::Arc;

use super::identity::ObjectId;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Suspects {
    pub node_name: Arc<str>,
    /// The VM that the Node was last bound to.
    pub last_vm: Option<ObjectId>,
    /// The VMs that other Nodes are bound to.
    pub taken: Vec<ObjectId>,
}

impl Suspects {
    pub fn includes(&self, vm: &ObjectId, vm_name: &str) -> bool {
        let first_label = |name: &str| name.split('.').next().unwrap_or(name).to_lowercase();
        let is_older = self.last_vm.as_ref().is_some_and(|last| was_registered_before(vm, last));
        first_label(vm_name) == first_label(&self.node_name) || !(is_older || self.taken.contains(vm))
    }
}

/// vCenter numbers its VMs as they are registered, so one that comes back has a higher number than before.
fn was_registered_before(vm: &ObjectId, other: &ObjectId) -> bool {
    let number = |vm: &ObjectId| vm.reference.value().strip_prefix("vm-")?.parse::<u64>().ok();
    vm.vcenter == other.vcenter && number(vm).zip(number(other)).is_some_and(|(own, other)| own < other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_older_vm_or_another_nodes_is_cleared_and_never_one_of_the_nodes_name() {
        let id = |text| ObjectId::parse_vm(text).unwrap();
        let suspects = Suspects {
            node_name: "wrk-1.lab.example".into(),
            last_vm: Some(id("a/vm-20")),
            taken: vec![id("a/vm-30")],
        };
        for (vm, name, is_suspect) in [
            ("a/vm-100", "restored", true),
            ("b/vm-9", "restored", true),
            ("a/9", "restored", true),
            ("a/vm-9", "WRK-1", true),
            ("a/vm-9", "junk", false),
            ("a/vm-30", "wrk-2", false),
        ] {
            assert_eq!(suspects.includes(&id(vm), name), is_suspect, "{vm} {name}");
        }
        assert!(Suspects { last_vm: None, ..suspects }.includes(&id("a/vm-9"), "junk"));
    }
}
