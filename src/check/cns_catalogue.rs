//! What CNS has on record about the volumes that are being checked.

use std::collections::HashMap;
use std::sync::Arc;

use crate::actors::vcenter::CnsListing;
use crate::error::Error;
use crate::services::Services;
use crate::vclib::{Client, CnsFilter, CnsVolume, VolumeId};

#[derive(Default)]
pub struct CnsCatalogue {
    /// Each with the name of its vCenter.
    pub volumes: HashMap<VolumeId, (Arc<str>, CnsVolume)>,
    pub unread: Vec<(Arc<str>, Error)>,
}

impl CnsCatalogue {
    /// Without an id, no vCenter is asked.
    pub async fn read(services: &Services, ids: &[VolumeId]) -> Self {
        if ids.is_empty() {
            return Self::default();
        }
        let query =
            |client: Client| async move { client.cns_volumes_with_entities(CnsFilter::Ids(ids)).await };
        let CnsListing { volumes, unread } = services.actors.vcenters.current().query_cns(query).await;
        Self { volumes: volumes.into_iter().map(|(name, it)| (it.id.clone(), (name, it))).collect(), unread }
    }
}
