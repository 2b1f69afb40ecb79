//! Chooses the vSAN datastore for a new file share. Nodes reach a share over the network, so they need not mount it.

use crate::volume::placement::{PlacementRequest, StorageTopology};
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

/// The datastores that are worth asking about their file service.
pub fn candidates<'a>(topology: &'a StorageTopology, request: &PlacementRequest<'_>) -> Vec<&'a Store> {
    topology.distinct(|store| store.datastore.is_vsan && request.permits(store))
}

/// `candidates` come with whether they have a file service. One that Nodes' hosts mount is likely the nearest.
pub fn choose<'a>(
    candidates: &[(&'a Store, bool)],
    topology: &StorageTopology,
    request: &PlacementRequest<'_>,
) -> Result<&'a Store, Refusal> {
    let (mut fitting, mut reasons) = (Vec::new(), Vec::new());
    for (store, has_file_service) in candidates {
        match request.suits(store) {
            _ if !store.datastore.is_accessible => reasons.push(format!("{store} is inaccessible")),
            _ if store.datastore.is_suspended => reasons.push(format!("{store} is suspended")),
            _ if request.excluded.contains(&store.datastore.url) => {
                reasons.push(format!("{store} is among the config's excluded-datastores"))
            }
            Err(why) => reasons.push(format!("{store} {why}")),
            Ok(()) if !has_file_service => reasons.push(format!("{store} has no file service")),
            Ok(()) => fitting.push(*store),
        }
    }
    if candidates.is_empty() {
        reasons.push("no vSAN datastore in the configured datacenters fits the class".into());
    }
    let rank = |store: &&Store| {
        (
            request.was_chosen_earlier(store),
            topology.is_mounted_by_any_node(store),
            store.datastore.free_bytes,
        )
    };
    fitting.into_iter().max_by_key(rank).ok_or(Refusal::NoFileService(reasons))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::node::snapshot::NodeSnapshot;
    use crate::volume::fixtures::*;
    use crate::volume::parameters::Parameters;

    #[test]
    fn a_share_needs_a_file_service_and_prefers_the_nodes_own_cluster() {
        let (near, far, parameters) =
            (store("near", 1, &["host-1"]), store("far", 99, &[]), Parameters::default());
        let nodes = NodeSnapshot::from_iter([node(1)]).locations();
        let topology = StorageTopology { stores: vec![near.clone(), far.clone()], nodes, unread: Vec::new() };
        let chosen = |at_near, at_far| {
            choose(&[(&near, at_near), (&far, at_far)], &topology, &PlacementRequest::new(&parameters, GIB))
                .ok()
        };
        assert_eq!(
            [chosen(true, true), chosen(false, true), chosen(false, false)],
            [Some(&near), Some(&far), None]
        );
    }
}
