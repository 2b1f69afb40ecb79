//! The requests to vCenter: reading volumes with their entities, registering disks, and changing entities.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::actors::vcenter::CnsListing;
use crate::error::Error;
use crate::services::volumes::disk;
use crate::services::volumes::storage::Storage;
use crate::vclib::{self, Client, CnsFilter, CnsOwner, CnsVolume, EntityKind, VolumeId};
use crate::volume::handle::{DiskName, VolumeHandle};
use crate::volume::plan::entities::{self, EntityUpdate};
use crate::volume::usage::Wanted;

/// What the vCenters have answered.
#[derive(Default)]
pub struct Found {
    /// Each with the name of its vCenter.
    pub volumes: BTreeMap<VolumeId, (Arc<str>, CnsVolume)>,
    /// Why a vCenter gave no answer. A volume that was not found may then be there.
    pub unread: Option<Error>,
}

impl Found {
    pub async fn add(&mut self, storage: &Storage, filter: CnsFilter<'_>) {
        let query = |client: Client| async move {
            match client.cns_volumes_with_entities(filter).await {
                // A vCenter without CNS has no such volumes.
                Err(vclib::Error::Unsupported(_)) => Ok(Vec::new()),
                answer => answer,
            }
        };
        let CnsListing { volumes, mut unread } = storage.vcenters.current().query_cns(query).await;
        self.volumes.extend(volumes.into_iter().map(|(name, it)| (it.id.clone(), (name, it))));
        if let Some((_, error)) = unread.pop() {
            self.unread = Some(error);
        }
    }
}

pub struct Updater<'a> {
    pub storage: &'a Storage,
    pub owner: CnsOwner,
    pub known_kinds: &'static [EntityKind],
}

impl Updater<'_> {
    pub async fn update(&self, id: &VolumeId, wanted: &Wanted, found: &Found) -> Result<(), Error> {
        let (vcenter, present) = match (found.volumes.get(id), &found.unread) {
            (Some((vcenter, volume)), _) => (vcenter.clone(), &volume.entities[..]),
            (None, Some(why)) => return Err(why.clone()),
            (None, None) if !wanted.is_in_service => return Ok(()),
            (None, None) => match self.register(id).await? {
                Some(vcenter) => (vcenter, &[][..]),
                None => return Ok(()),
            },
        };
        let api = self.storage.vcenters.api(&vcenter)?;
        for EntityUpdate { set, remove } in
            &entities::plan(wanted, present, &self.owner.cluster_id, self.known_kinds)
        {
            // A pass over many volumes can outlast the start of VMware's controller.
            self.storage.ensure_sole_driver().await?;
            let task = api.run_cns_task(|client| async move {
                client.start_metadata_update(id, &self.owner, set, remove).await
            });
            task.await.map_err(|error| api.explain(error))?;
        }
        Ok(())
    }

    /// Returns the disk's vCenter, or `None` if there is nothing to register. That is no fault to try again soon.
    async fn register(&self, id: &VolumeId) -> Result<Option<Arc<str>>, Error> {
        let located = match VolumeHandle::parse(id.as_str()) {
            Ok(VolumeHandle::Disk(_)) => self.storage.find_disk(&DiskName::of(id.clone())).await.known()?,
            _ => None,
        };
        let Some(located) = located else {
            tracing::warn!(
                "a PersistentVolume names the volume {id}, which no vCenter has; check its volumeHandle"
            );
            return Ok(None);
        };
        self.storage.ensure_sole_driver().await?;
        disk::register::ensure(self.storage, &located).await?;
        Ok(Some(located.store.vcenter))
    }
}
