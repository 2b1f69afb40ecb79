//! Removes the records of VMware's driver that have outlived their volumes.
//!
//! A deletion removes them too, but cannot catch all. A replica that was paused or cut off may write one afterwards, a
//! restore of etcd brings them back, and a path that is deleted while CNS refuses us keeps its own.

use std::collections::BTreeSet;

use crate::error::Error;
use crate::services::volumes::share;
use crate::services::volumes::storage::Storage;
use crate::vclib::VolumeId;
use crate::volume::handle::{DiskName, VolumeHandle};

/// It asks vCenter only about the volumes that `is_known` denies, and needs the proof of absence that a deletion does.
pub async fn remove(
    storage: &Storage,
    migrated: impl IntoIterator<Item = VolumeId>,
    is_known: impl Fn(&VolumeId) -> bool,
) -> Result<(), Error> {
    let recorded =
        BTreeSet::from_iter(storage.volumes_with_vcenter_noted().await?.into_iter().chain(migrated));
    for id in recorded.iter().filter(|id| !is_known(id)) {
        match is_gone(storage, id).await {
            Ok(true) => {
                storage.ensure_sole_driver().await?;
                storage.remove_records(id).await?;
                tracing::info!("removed the records of the volume {id}, which no vCenter has");
            }
            Ok(false) => {}
            Err(why) => tracing::debug!("the records of the volume {id} are kept: {why}"),
        }
    }
    Ok(())
}

async fn is_gone(storage: &Storage, id: &VolumeId) -> Result<bool, Error> {
    match VolumeHandle::parse(id.as_str())? {
        handle @ VolumeHandle::Share(_) => Ok(share::find(storage, &handle).await?.is_none()),
        VolumeHandle::Disk(_) => Ok(storage.find_disk(&DiskName::of(id.clone())).await.known()?.is_none()),
        VolumeHandle::Path(_) => Ok(false),
    }
}
