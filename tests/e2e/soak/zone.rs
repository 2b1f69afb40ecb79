//! A zone is one vCenter, with two hosts and two datastores that no other zone reaches.

use testbed::*;
use tokio::sync::RwLock;

use crate::support::*;

pub const ZONES: [&str; 2] = ["east", "west"];
pub const HOSTS: [&str; 2] = ["DC0_C0_H0", "DC0_C0_H1"];
pub const POLICY: &str = "gold";
/// Those of the roomier datastore, and of the other.
pub const FREE_BYTES: [u64; 2] = [900 * GIB, 100 * GIB];

const CLUSTER: &str = "DC0_C0";

pub struct Zone {
    pub name: &'static str,
    pub vcenter: VCenter,
    /// The roomier comes first. Written during an outage.
    pub datastores: RwLock<[Datastore; 2]>,
}

impl Zone {
    pub async fn start(name: &'static str) -> Self {
        let vcenter = VCenter::start().await;
        vcenter.restrict_account(&role()).await;
        vcenter.fill_stock_datastores().await;
        let spec = |kind, bytes| DatastoreSpec::named(&format!("{name}-{kind}")).free_bytes(bytes);
        let vsan = vcenter.create_datastore(spec("vsan", FREE_BYTES[0]).vsan()).await;
        let vmfs = vcenter.create_datastore(spec("vmfs", FREE_BYTES[1])).await;
        vcenter.create_policy(POLICY, &[&vsan, &vmfs]).await;
        vcenter.enable_file_service(CLUSTER, &vsan).await;
        vcenter.tag(&vcenter.find("DC0").await, "k8s-region", "north").await;
        vcenter.tag(&vcenter.find(CLUSTER).await, "k8s-zone", name).await;
        vcenter.set_task_duration(std::time::Duration::from_millis(50)).await;
        Self { name, vcenter, datastores: [vsan, vmfs].into() }
    }
}

/// The documented role, with what file shares and moves need.
pub fn role() -> AccountRole {
    let mut role = AccountRole { clusters: documented_share_privileges(), ..documented_cns_role() };
    role.vms.extend(["Resource.HotMigrate".into(), "Resource.ColdMigrate".into()]);
    role
}

/// The cloud config of a client that reaches each zone's vCenter on the given port.
pub fn config(zones: &[Zone; 2], ports: [u16; 2]) -> String {
    let section = |(Zone { vcenter, .. }, port): (&Zone, u16)| {
        let (host, trust, login) = (vcenter.host(), vcenter.ini_trust(), vcenter.ini_login());
        format!("[VirtualCenter \"{host}\"]\nport = \"{port}\"\n{trust}{login}")
    };
    let sections = String::from_iter(zones.iter().zip(ports).map(section));
    format!("[Global]\ncluster-id = {CLUSTER_ID}\n{sections}{LABELS}")
}
