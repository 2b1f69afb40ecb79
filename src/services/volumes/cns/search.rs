//! Asks every vCenter's CNS for volumes by their ids.

use std::sync::Arc;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;

use crate::actors::vcenter::cache::CnsSearch;
use crate::error::Error;
use crate::services::volumes::storage::Storage;
use crate::vclib::{Client, CnsFilter, CnsVolume, VolumeId};
use crate::volume::plan::cns::locate::{Sighting, among_vcenters};
use crate::volume::presence::Presence;

#[derive(Default)]
pub struct CnsListing {
    /// Each with the name of its vCenter.
    pub volumes: Vec<(Arc<str>, CnsVolume)>,
    pub unread: Vec<(Arc<str>, Error)>,
}

impl Storage {
    /// For a report on many volumes. It takes one query in each vCenter.
    pub async fn find_in_cns(&self, ids: &[VolumeId]) -> CnsListing {
        self.list_in_cns(CnsFilter::Ids(ids)).await
    }

    pub(in crate::services::volumes) async fn list_in_cns(&self, filter: CnsFilter<'_>) -> CnsListing {
        let (vcenters, mut listing) = (self.vcenters.current(), CnsListing::default());
        let query = |client: Client| async move { client.cns_volumes(filter).await };
        let answers =
            join_all(Vec::from_iter(vcenters.by_name.values().map(|vcenter| vcenter.api.call(query)))).await;
        for (name, answer) in vcenters.by_name.keys().zip(answers) {
            match answer {
                Ok(volumes) => {
                    listing.volumes.extend(volumes.into_iter().map(|volume| (name.clone(), volume)))
                }
                Err(error) => listing.unread.push((name.clone(), error)),
            }
        }
        listing
    }

    /// What one vCenter's CNS has now. Callers that wait together share a query.
    pub(in crate::services::volumes) async fn ask_cns(
        &self,
        vcenter: &str,
        id: &VolumeId,
    ) -> Sighting<CnsVolume> {
        let search =
            async { self.vcenters.get(vcenter)?.inventory.search_cns(CnsSearch::Id(id.clone())).await };
        match search.await {
            Ok(mut found) => found.pop().map_or(Sighting::Absent, Sighting::Found),
            Err(unsupported @ Error::Blocked(_)) => Sighting::NoCns(unsupported),
            Err(error) => Sighting::Unknown(error),
        }
    }

    /// The same, with its clusters and entities.
    pub(in crate::services::volumes) async fn read_entities(
        &self,
        vcenter: &str,
        id: &VolumeId,
    ) -> Result<Option<CnsVolume>, Error> {
        let (api, filter) = (self.vcenters.api(vcenter)?, CnsFilter::Ids(std::slice::from_ref(id)));
        Ok(api.call(|client| async move { client.cns_volumes_with_entities(filter).await }).await?.pop())
    }

    /// Asks all vCenters at once. A find that `is_enough` does not wait for the others, which may be down.
    pub(in crate::services::volumes) async fn in_any_vcenter<T, F>(
        &self,
        search: impl Fn(Arc<str>) -> F,
        is_enough: impl Fn(&T) -> bool,
    ) -> Presence<T>
    where
        F: Future<Output = Sighting<T>>,
    {
        let mut searches =
            FuturesUnordered::from_iter(self.vcenters.current().by_name.keys().cloned().map(search));
        let mut sightings = Vec::new();
        while let Some(sighting) = searches.next().await {
            match sighting {
                Sighting::Found(volume) if is_enough(&volume) => return Presence::Present(volume),
                other => sightings.push(other),
            }
        }
        among_vcenters(sightings)
    }
}
