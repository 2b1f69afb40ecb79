//! The privileges that CNS volumes need. VMware's documented roles have all whose lack is a failure.

use super::grants::*;
use super::questions::{Objects, PrivilegeCheck};
use crate::check::cns_catalogue::CnsCatalogue;
use crate::check::report::Outcome;
use crate::check::storage_use::StorageUse;
use crate::vclib::Client;
use crate::volume::placement::StorageTopology;
use crate::volume::store::Store;

/// A datastore without the privilege is fenced off on purpose, unless a volume is on it.
pub async fn check(
    privileges: &mut PrivilegeCheck<'_>,
    vms: &Objects,
    topology: &StorageTopology,
    storage: &StorageUse,
    cns: &CnsCatalogue,
    severity: Outcome,
) {
    let root = privileges.root().await;
    privileges.ask(SEARCH_CNS, &root, severity).await;
    if !storage.uses_paths() {
        privileges.ask(FOLLOW_TASKS, &root, severity).await;
        privileges.ask(ATTACH_CNS_DISKS, vms, severity).await;
        privileges.ask(MERGE_DETACHES, vms, Outcome::Warning).await;
    }

    let vcenter = privileges.vcenter;
    let entries = Vec::from_iter(storage.live_volumes().filter_map(|volume| volume.entry_in(cns)));
    let holding = |is_share: bool| {
        let holds = |store: &Store| {
            entries.iter().any(|it| it.is_share == is_share && it.datastore_url == store.datastore.url)
        };
        Vec::from_iter(topology.stores.iter().filter(|store| *store.vcenter == *vcenter.name && holds(store)))
    };
    let datastores =
        holding(false).into_iter().map(|it| (it.datastore.reference.clone(), it.datastore.name.clone()));
    privileges.ask(KEEP_CNS_DISKS, &datastores.collect(), severity).await;

    let hosts = &Vec::from_iter(holding(true).iter().flat_map(|store| store.datastore.hosts.keys().cloned()));
    if hosts.is_empty() {
        return;
    }
    match vcenter.api.call(|client: Client| async move { client.tree(hosts).await }).await {
        Ok(tree) => {
            let clusters = hosts.iter().filter_map(|host| tree.get(host)?.parent.as_ref());
            let clusters =
                clusters.filter_map(|cluster| Some((cluster.clone(), tree.get(cluster)?.name.clone())));
            privileges.ask(MAKE_SHARES, &clusters.collect(), severity).await;
        }
        Err(error) => privileges.skip(&format!("the clusters of the file shares cannot be read: {error}")),
    }
}
