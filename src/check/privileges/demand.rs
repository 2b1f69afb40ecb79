//! Which datastores the cluster's volumes and classes cannot do without.

use std::collections::{BTreeMap, BTreeSet};

use crate::check::datastores::trial_requests;
use crate::check::storage_use::StorageUse;
use crate::check::vcenters::ConnectedVCenter;
use crate::services::Services;
use crate::vclib::Client;
use crate::volume::handle::VolumeHandle;
use crate::volume::parameters::Parameters;
use crate::volume::placement::{PlacementRequest, StorageTopology};
use crate::volume::store::Store;

/// By a datastore's URL, the first PersistentVolume or StorageClass that needs it.
pub type Users = BTreeMap<String, String>;

/// The datastores that volumes are on. A handle that fits several needs each, since all are searched.
pub fn of_volumes(storage: &StorageUse, topology: &StorageTopology) -> Users {
    let mut users = Users::new();
    for volume in storage.live_volumes() {
        let handle = VolumeHandle::parse(&volume.handle).ok();
        let Some(path) = handle.as_ref().and_then(VolumeHandle::as_path) else { continue };
        for store in topology.stores.iter().filter(|store| store.datastore.name == path.datastore.name) {
            users
                .entry(store.datastore.url.clone())
                .or_insert_with(|| format!("PersistentVolume {}", volume.name));
        }
    }
    users
}

/// The datastores that classes would choose, where they have none left without those at the `denied` URLs.
pub async fn of_classes(
    services: &Services,
    vcenter: &ConnectedVCenter,
    storage: &StorageUse,
    topology: &StorageTopology,
    denied: &BTreeSet<&str>,
) -> Users {
    let mut users = Users::new();
    if denied.is_empty() {
        return users;
    }
    let stores = topology.stores.iter().filter(|store| !denied.contains(&*store.datastore.url));
    let permitted = StorageTopology {
        stores: stores.cloned().collect(),
        nodes: topology.nodes.clone(),
        unread: Vec::new(),
    };
    for (user, parameters) in classes(storage) {
        let verdicts = verdicts(vcenter, topology, &parameters).await;
        for (_, request) in trial_requests(services, topology, &parameters) {
            let request = PlacementRequest { verdicts: verdicts.clone(), ..request };
            if let (Ok(store), Err(_)) = (topology.choose(&request), permitted.choose(&request)) {
                users.entry(store.datastore.url.clone()).or_insert_with(|| user.clone());
            }
        }
    }
    users
}

/// A cluster that has no volumes yet, or whose classes are not known, is taken to have a plain class.
fn classes(storage: &StorageUse) -> Vec<(String, Parameters)> {
    let may_have_one = storage.classes_unread.is_some() || storage.live_volumes().next().is_none();
    if storage.classes.is_empty() && may_have_one {
        return vec![("a StorageClass without parameters".into(), Parameters::default())];
    }
    storage.classes.iter().map(|(name, class)| (format!("StorageClass {name}"), class.clone())).collect()
}

/// A datastore that this vCenter gives no verdict on is taken to satisfy the policy.
async fn verdicts(
    vcenter: &ConnectedVCenter,
    topology: &StorageTopology,
    parameters: &Parameters,
) -> BTreeMap<String, Result<(), String>> {
    let Some(policy) = &parameters.policy else { return BTreeMap::new() };
    let own = Vec::from_iter(topology.stores.iter().filter(|store| *store.vcenter == *vcenter.name));
    let references = &Vec::from_iter(own.iter().map(|store| store.datastore.reference.clone()));
    let question = |client: Client| async move {
        let policies = client.policies().await?;
        let Some(id) = policies.ids.get(policy) else { return Ok(Vec::new()) };
        client.check_policy(&policies, id, references).await
    };
    let answers = vcenter.api.call(question).await.unwrap_or_default();
    let url = |store: &Store| store.datastore.url.clone();
    let mut verdicts = BTreeMap::from_iter(topology.stores.iter().map(|store| (url(store), Ok(()))));
    verdicts.extend(own.into_iter().map(url).zip(answers));
    verdicts
}
