//! Lists volumes: for people, from the datastores; and for the attacher, from the watch.

use std::collections::BTreeMap;
use std::time::Duration;

use super::browse::{own_files, size_of};
use super::open::Resolver;
use crate::actors::vcenter::cache::Freshness;
use crate::actors::volume_map::GetSnapshot;
use crate::error::Error;
use crate::services::volumes::storage::Storage;
use crate::volume::located::CandidatePaths;
use crate::volume::outcome::VolumeListing;
use crate::volume::plan::list::{self, DiskIndex, RecordedVolume};

/// The attacher asks every minute, and that should cost vCenter nothing while nothing changes.
const IDLE_LIFE: Duration = Duration::from_secs(3600);

pub async fn listings(storage: &Storage) -> Result<Vec<VolumeListing>, Error> {
    let fresh = Freshness::now();
    let topology = storage.topology(fresh).await?;
    // The files come first: a disk that is made after the PVs were read would pass for an orphan.
    let files = own_files(storage, &topology.distinct(|_| true), fresh).await?;
    let (nodes, mut resolver) = (storage.nodes.snapshot().await?, Resolver::new(storage, &topology.stores));
    let (records, disks) = tokio::try_join!(resolver.records(), storage.all_disks(&nodes))?;

    let mut volumes = Vec::new();
    for (record, path) in records.iter().filter_map(|record| Some((record, record.handle.as_path()?))) {
        let candidates = resolver.candidate_paths(path, fresh).await?;
        let identity = candidates.identity.clone();
        let bytes = match list::size_among(&files, &identity) {
            Some(bytes) => Some(bytes),
            None => {
                let size = read_size(storage, &mut resolver, candidates).await;
                size.inspect_err(|error| tracing::warn!("{path}: {error}")).ok()
            }
        };
        volumes.push(RecordedVolume { record, identity, bytes });
    }
    Ok(list::listings(&volumes, &files, &DiskIndex::new(&disks)))
}

async fn read_size(
    storage: &Storage,
    resolver: &mut Resolver<'_>,
    candidates: CandidatePaths,
) -> Result<u64, Error> {
    let file = resolver.locate(candidates).await?.file.known()?;
    size_of(storage, &file.ok_or_else(|| Error::NotFound("its file is missing".into()))?).await
}

/// The attacher acts on what is missing from this, so nothing may be.
pub async fn publications(storage: &Storage, driver: &str) -> Result<BTreeMap<String, Vec<String>>, Error> {
    let changed_at = storage.volume_map.ask(GetSnapshot).await?.files_changed_at;
    let since_change = Freshness::within(changed_at.map_or(IDLE_LIFE, |at| at.elapsed().min(IDLE_LIFE)));
    let topology = storage.topology(since_change).await?;
    let files = own_files(storage, &topology.in_use(), since_change).await?;
    let (nodes, resolver) = (storage.nodes.snapshot().await?, Resolver::new(storage, &topology.stores));
    let (records, disks) = tokio::try_join!(storage.records(), storage.all_disks(&nodes))?;

    let mut volumes = Vec::new();
    for record in records.iter().filter(|record| record.driver == driver) {
        if let Some(path) = record.handle.as_path() {
            let identity = resolver.candidate_paths(path, Freshness::within(IDLE_LIFE)).await?.identity;
            volumes.push(RecordedVolume { record, identity, bytes: None });
        }
    }
    Ok(list::publications(&volumes, &records, &files, &DiskIndex::new(&disks)))
}
