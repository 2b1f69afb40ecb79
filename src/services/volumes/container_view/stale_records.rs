//! Removes the records of VMware's driver that have outlived their volumes.
//!
//! A deletion removes them too, but cannot catch all. A replica that was paused or cut off may write one afterwards, a
//! restore of etcd brings them back, and a path that is deleted while CNS refuses us keeps its own.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::Error;
use crate::services::volumes::share;
use crate::services::volumes::storage::Storage;
use crate::vclib::VolumeId;
use crate::volume::handle::{DiskName, VolumeHandle};

#[derive(Default)]
pub struct StaleRecords {
    /// The volumes that were gone at the last look. A catalogue that is being rebuilt can miss a disk for a while.
    gone: BTreeSet<VolumeId>,
}

impl StaleRecords {
    /// Removes the records of each volume that nothing names, and that every vCenter has lacked twice in a row.
    pub async fn remove(
        &mut self,
        storage: &Storage,
        is_in_cns: impl Fn(&VolumeId) -> bool,
    ) -> Result<(), Error> {
        let gone_before = std::mem::take(&mut self.gone);
        for name in unnamed(storage, is_in_cns).await? {
            match is_gone(storage, &name).await {
                Ok(true) if gone_before.contains(&name.id) => {
                    storage.ensure_sole_driver().await?;
                    storage.remove_records(&name.id).await?;
                    tracing::info!("removed the records of the volume {name}, which no vCenter has");
                }
                Ok(true) => _ = self.gone.insert(name.id),
                Ok(false) => {}
                Err(why) => tracing::debug!("the records of the volume {name} are kept: {why}"),
            }
        }
        Ok(())
    }
}

/// The volumes that have a record, and that neither CNS nor Kubernetes knows.
async fn unnamed(storage: &Storage, is_in_cns: impl Fn(&VolumeId) -> bool) -> Result<Vec<DiskName>, Error> {
    let (noted, migrated) = tokio::try_join!(storage.volumes_with_vcenter_noted(), storage.migrated_disks())?;
    // A migration record comes later, and so stays in the map, since it also has the path.
    let recorded = noted.into_iter().map(DiskName::of).chain(migrated).filter(|name| !is_in_cns(&name.id));
    let mut names = BTreeMap::from_iter(recorded.map(|name| (name.id.clone(), name)));
    if !names.is_empty() {
        for record in storage.records().await? {
            let id = record.handle.cns_id();
            names.retain(|own, name| id.as_ref() != Some(own) && !name.is_named_by(&record.handle));
        }
    }
    Ok(names.into_values().collect())
}

async fn is_gone(storage: &Storage, name: &DiskName) -> Result<bool, Error> {
    match VolumeHandle::parse(name.id.as_str())? {
        handle @ VolumeHandle::Share(_) => Ok(share::find(storage, &handle).await?.is_none()),
        VolumeHandle::Disk(_) => Ok(storage.find_disk(name).await.known()?.is_none()),
        VolumeHandle::Path(_) => Ok(false),
    }
}
