//! The privileges of `docs/reference/privileges.md`, by what they are for.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grant {
    pub purpose: &'static str,
    /// What the objects are called that it is needed on.
    pub on: &'static str,
    pub privileges: &'static [&'static str],
}

/// The one privilege of the Read-only role that merely seeing an object does not give.
const READ: &[&str] = &["System.Read"];

pub const READ_DATACENTERS: Grant = Grant { purpose: "finding VMs", on: "datacenters", privileges: READ };
pub const READ_VMS: Grant = Grant { purpose: "Node work", on: "Nodes' VMs", privileges: READ };
pub const READ_HOSTS: Grant = Grant { purpose: "Node work", on: "hosts", privileges: READ };

/// The tasks that create, grow and delete disks belong to the root folder.
pub const FOLLOW_TASKS: Grant = Grant { purpose: "volumes", on: "vCenter roots", privileges: READ };
pub const KEEP_FILES: Grant = Grant {
    purpose: "volumes",
    on: "datastores",
    privileges: &["Datastore.FileManagement", "Datastore.AllocateSpace", "Datastore.Browse"],
};
pub const MAKE_NAMESPACE: Grant =
    Grant { purpose: "volumes", on: "datastores", privileges: &["Datastore.Config"] };
pub const READ_DESCRIPTORS: Grant = Grant {
    purpose: "reading disk descriptors",
    on: "datacenters",
    privileges: &["Datastore.FileManagement"],
};
pub const ATTACH: Grant = Grant {
    purpose: "volumes",
    on: "Nodes' VMs",
    privileges: &[
        "VirtualMachine.Config.AddExistingDisk",
        "VirtualMachine.Config.AddRemoveDevice",
        "VirtualMachine.Config.RemoveDisk",
    ],
};
pub const GROW: Grant = Grant {
    purpose: "growth while attached",
    on: "Nodes' VMs",
    privileges: &["VirtualMachine.Config.DiskExtend", "VirtualMachine.Config.EditDevice"],
};

pub const VIEW_POLICIES: Grant =
    Grant { purpose: "storage policies", on: "vCenter roots", privileges: &["StorageProfile.View"] };
pub const ATTACH_UNDER_POLICY: Grant =
    Grant { purpose: "storage policies", on: "Nodes' VMs", privileges: &["VirtualMachine.Config.Settings"] };
pub const MAKE_CARRIERS: Grant = Grant {
    purpose: "storage policies",
    on: "VM folders",
    privileges: &[
        "VirtualMachine.Inventory.Create",
        "VirtualMachine.Inventory.Delete",
        "VirtualMachine.Config.AddNewDisk",
        "VirtualMachine.Config.RemoveDisk",
    ],
};
pub const PLACE_CARRIERS: Grant =
    Grant { purpose: "storage policies", on: "resource pools", privileges: &["Resource.AssignVMToPool"] };

pub const SEARCH_CNS: Grant = Grant {
    purpose: "CNS volumes",
    on: "vCenter roots",
    privileges: &["Cns.Searchable", "StorageProfile.View"],
};
pub const MAKE_SHARES: Grant =
    Grant { purpose: "file shares", on: "vSAN clusters", privileges: &["Host.Config.Storage"] };
pub const KEEP_CNS_DISKS: Grant =
    Grant { purpose: "CNS volumes", on: "datastores", privileges: &["Datastore.FileManagement"] };
pub const ATTACH_CNS_DISKS: Grant = Grant {
    purpose: "CNS volumes",
    on: "Nodes' VMs",
    privileges: &["VirtualMachine.Config.AddExistingDisk", "VirtualMachine.Config.AddRemoveDevice"],
};
pub const MERGE_DETACHES: Grant = Grant {
    purpose: "detaching many disks in one task",
    on: "Nodes' VMs",
    privileges: &["VirtualMachine.Config.RemoveDisk"],
};

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_privileges_asked_for_are_those_that_the_docs_list() {
        let quoted = include_str!("../../../docs/reference/privileges.md").split('`').skip(1).step_by(2);
        let listed = quoted.filter(|text| text.contains('.') && text.starts_with(char::is_uppercase));
        let grants = [
            FOLLOW_TASKS,
            KEEP_FILES,
            MAKE_NAMESPACE,
            READ_DESCRIPTORS,
            ATTACH,
            GROW,
            VIEW_POLICIES,
            ATTACH_UNDER_POLICY,
            MAKE_CARRIERS,
            PLACE_CARRIERS,
            SEARCH_CNS,
            MAKE_SHARES,
            KEEP_CNS_DISKS,
            ATTACH_CNS_DISKS,
            MERGE_DETACHES,
        ];
        let asked = grants.iter().flat_map(|grant| grant.privileges).copied();
        assert_eq!(BTreeSet::from_iter(asked), BTreeSet::from_iter(listed));
    }
}
