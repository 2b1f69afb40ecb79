//! Gathers what tells a leak from an orphan that is still wanted, and deletes a leak.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;

use super::path::carrier;
use super::service::VolumeService;
use super::storage::Storage;
use crate::error::Error;
use crate::k8s::{claims, snapshot_contents};
use crate::volume::creations::{CreationState, Edit};
use crate::volume::orphan::{Orphan, Target};
use crate::volume::plan::guard::Caller;
use crate::volume::plan::prune::PruneFacts;

impl Storage {
    pub async fn prune_facts(
        &self,
        orphans: &[Orphan],
        older_than: Duration,
        takes_snapshots: bool,
    ) -> Result<PruneFacts, Error> {
        let mut unfinished = HashSet::new();
        for (_, key) in orphans.iter().filter_map(|orphan| orphan.request.as_ref()) {
            let entry = self.edit_creation(key, Edit::Look).await?.entry;
            unfinished.extend(entry.filter(|it| it.state != CreationState::Finished).map(|_| key.clone()));
        }
        let claims = claims::by_volume_name(self.kube()?).await?;
        Ok(PruneFacts { now: Timestamp::now(), older_than, takes_snapshots, claims, unfinished })
    }
}

impl VolumeService {
    /// The plan may be minutes old by now, so this refuses an orphan that has been put to use since.
    pub async fn prune(&self, orphan: &Orphan) -> Result<(), Error> {
        match &orphan.target {
            Target::Volume(handle) => self.delete(handle.clone(), Caller::Pruner).await.map(drop),
            Target::Carrier(vm) => carrier::remove(self.storage(), vm, &orphan.name).await,
            Target::Snapshot(handle) => {
                let contents =
                    snapshot_contents::all(self.storage().kube()?).await.map_err(Error::unknown)?;
                match contents
                    .iter()
                    .find(|it| it.handle.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(&orphan.name)))
                {
                    Some(content) => {
                        Err(Error::Blocked(format!("VolumeSnapshotContent {} names it now", content.name)))
                    }
                    None => self.delete_snapshot(handle.clone()).await,
                }
            }
        }
    }
}
