//! The privileges that the docs list, and which one an error asks for.

pub const FILE_MANAGEMENT: &str = "Datastore.FileManagement";
pub const CREATE_VM: &str = "VirtualMachine.Inventory.Create";
pub const DELETE_VM: &str = "VirtualMachine.Inventory.Delete";
pub const REMOVE_DISK: &str = "VirtualMachine.Config.RemoveDisk";
pub const POWER: [&str; 2] = ["VirtualMachine.Interact.PowerOn", "VirtualMachine.Interact.PowerOff"];
pub const SNAPSHOTS: [&str; 2] =
    ["VirtualMachine.State.CreateSnapshot", "VirtualMachine.State.RemoveSnapshot"];
const MIGRATION: [&str; 2] = ["Resource.ColdMigrate", "Resource.HotMigrate"];

/// Those of `docs/reference/privileges.md`.
const OF_THE_DRIVER: [&str; 18] = [
    "Cns.Searchable",
    "Datastore.AllocateSpace",
    "Datastore.Browse",
    "Datastore.Config",
    FILE_MANAGEMENT,
    "Host.Config.Storage",
    "Resource.AssignVMToPool",
    "StorageProfile.View",
    "System.Read",
    "VirtualMachine.Config.AddExistingDisk",
    "VirtualMachine.Config.AddNewDisk",
    "VirtualMachine.Config.AddRemoveDevice",
    "VirtualMachine.Config.DiskExtend",
    "VirtualMachine.Config.EditDevice",
    REMOVE_DISK,
    "VirtualMachine.Config.Settings",
    CREATE_VM,
    DELETE_VM,
];

/// Whether the driver's role has it. vCenter puts those of `System` into every role.
pub fn is_the_drivers(privilege: &str) -> bool {
    OF_THE_DRIVER.contains(&privilege) || privilege.starts_with("System.")
}

/// Whether the self-test asks for it beyond the driver's role.
pub fn is_the_selftests(privilege: &str) -> bool {
    [POWER, SNAPSHOTS, MIGRATION].as_flattened().contains(&privilege)
}

/// The volume service's errors are texts. A fault's ends in the privilege, and a refusal names one of the driver's.
pub fn named_in(error: &str) -> Option<&str> {
    let is_part = |c: char| c.is_ascii_alphanumeric() || c == '.';
    let asked_for = error
        .split_once("grant the account the privilege ")
        .and_then(|(_, rest)| rest.split(|c| !is_part(c)).next());
    let mut words = error.split(|c| !is_part(c)).map(|word| word.trim_end_matches('.'));
    asked_for
        .map(|word| word.trim_end_matches('.'))
        .or_else(|| words.find(|word| OF_THE_DRIVER.contains(word)))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn privileges_in(page: &str) -> BTreeSet<&str> {
        let is_privilege = |word: &&str| {
            word.contains('.')
                && word.split('.').all(|part| part.starts_with(|c: char| c.is_ascii_uppercase()))
        };
        page.split('`').skip(1).step_by(2).filter(is_privilege).collect()
    }

    #[test]
    fn the_lists_are_those_of_the_docs() {
        assert_eq!(privileges_in(include_str!("../../docs/reference/privileges.md")), OF_THE_DRIVER.into());
        let mut further = privileges_in(include_str!("../../docs/guides/selftest.md"));
        further.retain(|privilege| !is_the_drivers(privilege));
        assert_eq!(further, [POWER, SNAPSHOTS, MIGRATION].concat().into_iter().collect());
    }

    #[test]
    fn a_privilege_is_found_in_a_fault_and_in_a_refusal() {
        let fault = "it answered NoPermission; grant the account the privilege Global.Diagnostics. Ask again";
        assert_eq!(named_in(fault), Some("Global.Diagnostics"));
        assert_eq!(
            named_in("the account lacks Datastore.AllocateSpace there"),
            Some("Datastore.AllocateSpace")
        );
        assert_eq!(named_in("Datastore.vm does not list it"), None);
    }
}
