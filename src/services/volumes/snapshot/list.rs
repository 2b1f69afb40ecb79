//! Lists snapshots. The temporary ones that clones are made from are left out.

use std::collections::HashMap;

use crate::actors::vcenter::CnsListing;
use crate::error::Error;
use crate::services::volumes::resolve::{Resolved, resolve};
use crate::services::volumes::storage::Storage;
use crate::vclib::{CnsFilter, DiskSnapshot, VolumeId};
use crate::volume::handle::{DiskName, SnapshotHandle, VolumeHandle};
use crate::volume::naming::clone_of;
use crate::volume::outcome::Snapshot;

pub enum SnapshotFilter {
    /// Those of every volume of this cluster.
    All,
    OfVolume(VolumeHandle),
    One(SnapshotHandle),
}

/// A volume or a snapshot that does not exist gives an empty list.
pub async fn list(storage: &Storage, filter: &SnapshotFilter) -> Result<Vec<Snapshot>, Error> {
    let mut found = match filter {
        SnapshotFilter::All => of_cluster(storage).await?,
        SnapshotFilter::OfVolume(handle) => match resolve(storage, handle).await? {
            Resolved::Disk(name) => of_disk(storage, name.id).await?,
            Resolved::Path(..) | Resolved::Share => Vec::new(),
        },
        SnapshotFilter::One(handle) => match handle.disk_id() {
            Some(id) => of_disk(storage, id).await?.into_iter().filter(|(it, _)| handle.is(it)).collect(),
            None => Vec::new(),
        },
    };
    found.retain(|(snapshot, _)| clone_of(&snapshot.description).is_none());
    let migrated = if found.is_empty() { Vec::new() } else { storage.migrated_disks().await? };
    let paths: HashMap<_, _> =
        migrated.into_iter().filter_map(|name| Some((name.id, name.old_path?))).collect();
    let with_source = |(snapshot, bytes): (DiskSnapshot, u64)| {
        let source = match filter {
            SnapshotFilter::OfVolume(handle) => handle.to_string(),
            _ => paths.get(&snapshot.volume).map_or_else(|| snapshot.volume.to_string(), ToString::to_string),
        };
        Snapshot::new(snapshot, source, bytes)
    };
    Ok(found.into_iter().map(with_source).collect())
}

/// Each with its volume's size.
async fn of_disk(storage: &Storage, id: VolumeId) -> Result<Vec<(DiskSnapshot, u64)>, Error> {
    let Some(disk) = storage.find_disk(&DiskName::of(id)).await.known()? else { return Ok(Vec::new()) };
    let snapshots = storage.snapshots_of(&disk.store, disk.id()).await?;
    Ok(snapshots.into_iter().map(|snapshot| (snapshot, disk.entry.bytes)).collect())
}

async fn of_cluster(storage: &Storage) -> Result<Vec<(DiskSnapshot, u64)>, Error> {
    let Some(cluster_id) = storage.cns_cluster_id().await? else { return Ok(Vec::new()) };
    let CnsListing { volumes, unread } = storage.list_in_cns(CnsFilter::Cluster(&cluster_id)).await;
    // A vCenter without CNS has no snapshots that we could have taken.
    if let Some((_, error)) = unread.into_iter().find(|(_, error)| !matches!(error, Error::Blocked(_))) {
        return Err(error);
    }
    let mut sizes: HashMap<&str, HashMap<&VolumeId, u64>> = HashMap::new();
    for (vcenter, volume) in &volumes {
        sizes.entry(vcenter).or_default().insert(&volume.id, volume.bytes);
    }
    let mut found = Vec::new();
    for (vcenter, sizes) in sizes {
        let snapshots = storage.snapshots_in_cns(vcenter, None).await?.into_iter();
        found.extend(snapshots.filter_map(|it| sizes.get(&it.volume).map(|bytes| (it, *bytes))));
    }
    Ok(found)
}
