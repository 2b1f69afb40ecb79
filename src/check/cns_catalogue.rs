//! What CNS has on record about the volumes that are being checked.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::join_all;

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
        let (vcenters, mut catalogue) = (services.actors.vcenters.current(), Self::default());
        if ids.is_empty() {
            return catalogue;
        }
        let query =
            |client: Client| async move { client.cns_volumes_with_entities(CnsFilter::Ids(ids)).await };
        let answers = join_all(vcenters.by_name.values().map(|vcenter| vcenter.api.call(query))).await;
        for (name, answer) in vcenters.by_name.keys().zip(answers) {
            match answer {
                Ok(volumes) => catalogue
                    .volumes
                    .extend(volumes.into_iter().map(|it| (it.id.clone(), (name.clone(), it)))),
                Err(error) => catalogue.unread.push((name.clone(), error)),
            }
        }
        catalogue
    }
}
