//! The role of `docs/privileges.md`, read from that file so that the two cannot drift apart.

use testbed::AccountRole;

const DOCS: &str = include_str!("../../../docs/privileges.md");

/// The privileges that the table under "Volumes" grants, on the objects that it names.
pub fn documented_role() -> AccountRole {
    let (_, section) = DOCS.split_once("## Volumes").expect("the docs have a section on volumes");
    let mut role = AccountRole { carrier_prefix: "vsphere-k8s-".into(), ..AccountRole::default() };
    for row in section.lines().filter(|line| line.starts_with('|')) {
        let [_, _, grant, on, _] = Vec::from_iter(row.split('|').map(str::trim))[..] else {
            panic!("this row does not have three columns: {row}")
        };
        let privileges = Vec::from_iter(grant.split('`').skip(1).step_by(2).map(String::from));
        let held = match on {
            _ if privileges.is_empty() => continue,
            "The vCenter's root" => &mut role.root,
            "Each configured datacenter" => &mut role.datacenters,
            "The volumes' datastores" => &mut role.datastores,
            "The Nodes' VMs" => &mut role.vms,
            "The resource pool of the carrier VMs" => &mut role.pools,
            _ if on.starts_with("The folder of the [carrier VMs]") => &mut role.vm_folders,
            _ => panic!("the bed does not know where to grant {privileges:?}: {on}"),
        };
        held.extend(privileges);
    }
    role
}
