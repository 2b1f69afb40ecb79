//! Lists volumes: for people, from the datastores; and for the attacher, from the watch.
//!
//! A Node, datastore or vCenter that cannot be read costs only the facts that it would have given.

use std::collections::BTreeMap;
use std::time::Duration;

use super::browse::{own_files, size_of};
use super::open::Resolver;
use crate::actors::vcenter::cache::Freshness;
use crate::error::Error;
use crate::services::volumes::storage::Storage;
use crate::volume::identity::Identity;
use crate::volume::located::LocatedVolume;
use crate::volume::outcome::{Publication, VolumeListing};
use crate::volume::path::DiskPath;
use crate::volume::placement::StorageTopology;
use crate::volume::plan::list::{self, DiskIndex, FileSizes, OwnFile, RecordedVolume};
use crate::volume::presence::Presence;
use crate::volume::record::VolumeRecord;
use crate::volume::refusal::Refusal;

/// The attacher asks every minute, and that should cost vCenter nothing while nothing changes.
pub const IDLE_LIFE: Duration = Duration::from_secs(3600);

pub async fn listings(storage: &Storage) -> Result<Vec<VolumeListing>, Error> {
    let topology = storage.topology(Freshness::now()).await?;
    topology
        .unread
        .iter()
        .for_each(|vcenter| tracing::warn!("disks may be missing from this list: {}", vcenter.error));
    // The files come first: a disk that is made after the PVs were read would pass for an orphan.
    let (files, unread) = own_files(storage, &topology.distinct(|_| true), Freshness::now()).await;
    // A propagated Read-only role shows every host's own datastore, and no volume can be on those.
    let in_use = topology.in_use();
    for (store, error) in unread.iter().filter(|(store, _)| in_use.iter().any(|it| it.is_same_storage(store)))
    {
        tracing::warn!("orphans on {store} are not listed: {error}");
    }
    let nodes = storage.nodes.snapshot().await?;
    let mut resolver = Resolver::new(storage, &topology.stores).despite(&topology.unread);
    let (records, disks) = tokio::try_join!(resolver.records(), storage.all_disks(&nodes))?;
    let (index, sizes) = (DiskIndex::new(&disks), FileSizes::new(&files));

    let mut volumes = Vec::new();
    for (record, path) in records.iter().filter_map(|record| Some((record, record.handle.as_path()?))) {
        let mut volume = RecordedVolume::new(record, Identity::of(path.clone()));
        if let Err(error) = describe(&mut volume, &mut resolver, &sizes, &index).await {
            tracing::warn!("{path}: {error}");
        }
        volumes.push(volume);
    }
    let mut rows = Vec::from_iter(volumes.iter().map(|volume| volume.listing(&index)));
    rows.extend(unrecorded_listings(&resolver, &topology, &list::unrecorded(&volumes, &files)).await);
    Ok(rows)
}

/// Fills in as much as can be told of where the volume's disk is, and how large.
async fn describe(
    volume: &mut RecordedVolume<'_>,
    resolver: &mut Resolver<'_>,
    sizes: &FileSizes<'_>,
    index: &DiskIndex<'_>,
) -> Result<(), Error> {
    let candidates = resolver.candidate_paths(&volume.identity.path, Freshness::now()).await?;
    volume.identity = candidates.identity.clone();
    volume.bytes = sizes.of(&volume.identity);
    if volume.bytes.is_some() {
        return Ok(());
    }
    let LocatedVolume { identity, file } = resolver.locate(candidates).await?;
    volume.identity = identity;
    let attached = index.attached(&volume.identity, Some(volume.record));
    let (now, bytes) = match (file, attached.first()) {
        (Presence::Present(file), None) => (Some(file.full_path()), size_of(resolver.storage, &file).await?),
        (Presence::Present(file), Some((_, disk))) => (Some(file.full_path()), disk.bytes),
        (_, Some((_, disk))) => (disk.files.last().cloned(), disk.bytes),
        (Presence::Absent, None) => return Err(Error::NotFound("its file is missing".into())),
        (Presence::Unknown(why), None) => return Err(why.into()),
    };
    (volume.moved_to, volume.bytes) = (now.filter(|now| !volume.identity.is_home(now)), Some(bytes));
    Ok(())
}

/// Reads the VMs of each datastore that has such files, once.
pub(super) async fn unrecorded_listings(
    resolver: &Resolver<'_>,
    topology: &StorageTopology,
    files: &[&OwnFile],
) -> Vec<VolumeListing> {
    let mut by_datastore: BTreeMap<&str, Vec<&OwnFile>> = BTreeMap::new();
    files.iter().for_each(|file| by_datastore.entry(&file.0.datastore.name).or_default().push(file));
    let (storage, mut rows) = (resolver.storage, Vec::new());
    for (name, files) in by_datastore {
        let named = Vec::from_iter(topology.stores.iter().filter(|store| store.datastore.name == name));
        let views = Vec::from_iter(
            topology.stores.iter().filter(|view| named.iter().any(|it| it.is_same_storage(view))),
        );
        let facts = storage.holder_facts(&views).await.map_err(Refusal::Unread);
        let reads = storage
            .read_disks(facts.iter().flat_map(|facts| facts.on_datastore.iter().cloned()).collect())
            .await;
        for file in files {
            let volume = identity_of(resolver, &file.0, Freshness::now()).await;
            let holders =
                facts.as_ref().map_err(Refusal::clone).and_then(|facts| facts.holders(&volume, &reads));
            rows.push(list::unrecorded_listing(file, holders));
        }
    }
    rows
}

/// The driver's path volumes by their handles. With `files_as_of`, also this cluster's files that nothing names.
pub async fn publications(
    storage: &Storage,
    driver: &str,
    records: &[VolumeRecord],
    index: &DiskIndex<'_>,
    files_as_of: Option<Freshness>,
) -> Result<BTreeMap<String, Publication>, Error> {
    let topology = storage.topology(files_as_of.unwrap_or(Freshness::within(IDLE_LIFE))).await?;
    let files = match files_as_of {
        Some(freshness) => own_files(storage, &topology.in_use(), freshness).await.0,
        None => Vec::new(),
    };
    let resolver = Resolver::new(storage, &topology.stores);
    let mut volumes = Vec::new();
    for record in records.iter().filter(|record| record.driver == driver) {
        if let Some(path) = record.handle.as_path() {
            volumes.push(RecordedVolume::new(
                record,
                identity_of(&resolver, path, Freshness::within(IDLE_LIFE)).await,
            ));
        }
    }
    Ok(list::publications(&volumes, records, &files, index))
}

/// If its other spellings cannot be looked up, the disk is still known by this one and by its UUID.
async fn identity_of(resolver: &Resolver<'_>, path: &DiskPath, freshness: Freshness) -> Identity {
    resolver
        .candidate_paths(path, freshness)
        .await
        .map_or_else(|_| Identity::of(path.clone()), |it| it.identity)
}
