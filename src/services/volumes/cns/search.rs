//! Asks every vCenter's CNS for volumes by their ids.

use std::sync::Arc;

use futures::StreamExt;
use futures::stream::FuturesUnordered;

use crate::actors::vcenter::CnsListing;
use crate::actors::vcenter::cache::CnsSearch;
use crate::error::Error;
use crate::services::volumes::storage::Storage;
use crate::vclib::{Client, CnsFilter, CnsVolume, VolumeId};
use crate::volume::plan::cns::locate::{Sighting, among_vcenters};
use crate::volume::presence::Presence;

impl Storage {
    /// For a report on many volumes. It takes one query in each vCenter.
    pub(in crate::services::volumes) async fn list_in_cns(&self, filter: CnsFilter<'_>) -> CnsListing {
        let query = |client: Client| async move { client.cns_volumes(filter).await };
        self.vcenters.current().query_cns(query).await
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
