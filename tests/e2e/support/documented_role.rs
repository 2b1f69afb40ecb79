//! The role of `docs/reference/privileges.md`, read from that file so that the two cannot drift apart.

use testbed::AccountRole;

const DOCS: &str = include_str!("../../../docs/reference/privileges.md");

const SHARE_CLUSTERS: &str = "The vSAN clusters with file service";

/// The privileges that the table under "Volumes" grants, on the objects that it names.
pub fn documented_role() -> AccountRole {
    role_of(rows("Volumes"))
}

/// That role, and what the table under "CNS volumes" adds for disks.
pub fn documented_cns_role() -> AccountRole {
    role_of(rows("Volumes").chain(rows("CNS volumes")).filter(|(_, on)| *on != SHARE_CLUSTERS))
}

/// What file shares need on each vSAN cluster.
pub fn documented_share_privileges() -> Vec<String> {
    rows("CNS volumes")
        .filter(|(_, on)| *on == SHARE_CLUSTERS)
        .flat_map(|(privileges, _)| privileges)
        .collect()
}

/// For each row of the first table under the heading, its privileges and the objects that they are granted on.
fn rows(heading: &str) -> impl Iterator<Item = (Vec<String>, &'static str)> + use<> {
    let (_, rest) = DOCS.split_once(&format!("\n## {heading}\n")).expect("the docs have that section");
    let is_row = |line: &&str| line.starts_with('|');
    rest.lines().skip_while(move |line| !is_row(line)).take_while(is_row).map(|row| {
        let [_, _, grant, on, _] = Vec::from_iter(row.split('|').map(str::trim))[..] else {
            panic!("this row does not have three columns: {row}")
        };
        (Vec::from_iter(grant.split('`').skip(1).step_by(2).map(String::from)), on)
    })
}

fn role_of(rows: impl Iterator<Item = (Vec<String>, &'static str)>) -> AccountRole {
    let mut role = AccountRole { carrier_prefix: "vsphere-k8s-".into(), ..AccountRole::default() };
    for (privileges, on) in rows {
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
