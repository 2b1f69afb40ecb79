//! Takes, lists and deletes a disk's snapshots.
//!
//! The disk's own list is the truth. CNS keeps a second one, so changes go through CNS wherever it allows.

use super::register;
use crate::error::Error;
use crate::services::volumes::storage::Storage;
use crate::vclib::{DiskSnapshot, FaultKind, VolumeId, unless};
use crate::volume::located::LocatedDisk;
use crate::volume::plan::cns::snapshot::described;
use crate::volume::store::Store;

impl Storage {
    pub(in crate::services::volumes) async fn snapshots_of(
        &self,
        store: &Store,
        id: &VolumeId,
    ) -> Result<Vec<DiskSnapshot>, Error> {
        self.vcenters
            .api(&store.vcenter)?
            .call(|client| async move { client.disk_snapshots(&store.datastore, id).await })
            .await
    }

    /// Those that CNS has on record, of one volume or of the whole vCenter.
    pub(in crate::services::volumes) async fn snapshots_in_cns(
        &self,
        vcenter: &str,
        volume: Option<&VolumeId>,
    ) -> Result<Vec<DiskSnapshot>, Error> {
        let (api, mut snapshots, mut next) = (self.vcenters.api(vcenter)?, Vec::new(), Some(0));
        while let Some(offset) = next {
            let query = async {
                let task = api
                    .session
                    .call(|client| async move { client.start_cns_snapshot_query(volume, offset).await });
                api.await_cns_task(task.await?).await?.snapshot_page(offset)
            };
            let query =
                async { unless(FaultKind::NotFound, query.await).map_err(|error| api.explain(error)) };
            let (page, after) = api.in_time("its snapshots".into(), query).await?.unwrap_or_default();
            snapshots.extend(page);
            next = after;
        }
        Ok(snapshots)
    }
}

/// A final error means that there is no such snapshot.
pub async fn take(storage: &Storage, disk: &LocatedDisk, description: &str) -> Result<DiskSnapshot, Error> {
    register::ensure(storage, disk).await?;
    let api = storage.vcenters.api(&disk.store.vcenter)?;
    let take = async || {
        let task =
            api.run_cns_task(|client| async move { client.start_cns_snapshot(disk.id(), description).await });
        task.await?.created_snapshot()
    };
    let taken = match take().await {
        // Nobody has been given that snapshot, and VMware's driver could neither restore nor delete it.
        Err(error) if error.is(FaultKind::SnapshotNotRecorded) => {
            remove_described(storage, disk, description).await.map_err(Error::not_final)?;
            take().await
        }
        taken => taken,
    };
    taken.map_err(|error| api.explain(error))
}

pub async fn remove_described(storage: &Storage, disk: &LocatedDisk, description: &str) -> Result<(), Error> {
    match described(&storage.snapshots_of(&disk.store, disk.id()).await?, description) {
        Some(snapshot) => remove(storage, disk, snapshot).await,
        None => Ok(()),
    }
}

/// It succeeds only when the disk no longer lists the snapshot.
pub async fn remove(storage: &Storage, disk: &LocatedDisk, snapshot: &DiskSnapshot) -> Result<(), Error> {
    let api = storage.vcenters.api(&disk.store.vcenter)?;
    let remains =
        async || Ok::<_, Error>(storage.snapshots_of(&disk.store, disk.id()).await?.contains(snapshot));
    let in_cns = api.run_cns_task(|client| async move { client.start_cns_snapshot_deletion(snapshot).await });
    unless(FaultKind::NotFound, in_cns.await).map_err(|error| api.explain(error))?;
    if remains().await? {
        let below = api.run_task(|client| async move {
            client.start_snapshot_deletion(&disk.store.datastore, snapshot).await
        });
        unless(FaultKind::NotFound, below.await).map_err(|error| api.explain(error))?;
        if remains().await? {
            return Err(Error::Unknown(format!(
                "{} still lists the snapshot {}",
                disk.identity, snapshot.id
            )));
        }
    }
    Ok(())
}
