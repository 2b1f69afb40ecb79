//! Gathers what decides whether a caller may detach or delete a disk.

use crate::error::Error;
use crate::services::volumes::storage::Storage;
use crate::volume::identity::Identity;
use crate::volume::plan::guard::{Caller, GuardFacts};
use crate::volume::record::VolumeRecord;

pub struct Guard {
    volume: Identity,
    records: Vec<VolumeRecord>,
    cns_clusters: Vec<String>,
    cluster_id: Option<String>,
}

impl Guard {
    pub async fn gather(
        storage: &Storage,
        vcenter: &str,
        volume: &Identity,
        caller: Caller,
    ) -> Result<Self, Error> {
        let (mut volume, records) = (volume.clone(), storage.records().await?);
        // The caller may name by its id a disk that a migrated PersistentVolume names by a path.
        if let Some(name) = volume.first_class.as_mut().filter(|name| name.old_path.is_none()) {
            let migrated = storage.migrated_disks().await?.into_iter().find(|it| it.id == name.id);
            name.old_path = migrated.and_then(|it| it.old_path);
        }
        let mut guard = Self { volume, records, cns_clusters: Vec::new(), cluster_id: None };
        if let Some(id) = guard.volume.id().filter(|_| caller.is_outside_kubernetes())
            && !guard.records.iter().any(|record| record.is_about(&guard.volume))
        {
            guard.cns_clusters =
                storage.read_entities(vcenter, id).await?.map(|it| it.clusters).unwrap_or_default();
            guard.cluster_id = storage.cns_cluster_id().await?;
        }
        Ok(guard)
    }

    pub fn facts(&self) -> GuardFacts<'_> {
        let Self { volume, records, cns_clusters, cluster_id } = self;
        GuardFacts {
            volume,
            uuid: None,
            entry: None,
            cns_clusters,
            records,
            cluster_id: cluster_id.as_deref(),
        }
    }
}
