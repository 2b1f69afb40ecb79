//! Lists the disks and shares that go by an id.
//!
//! A vCenter that cannot be asked costs only the facts that it would have given.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::actors::vcenter::CnsListing;
use crate::actors::vcenter::cache::{ClusterVolumes, Freshness};
use crate::error::Error;
use crate::services::volumes::storage::Storage;
use crate::vclib::{CnsFilter, CnsVolume, VolumeId};
use crate::volume::holder::VmReads;
use crate::volume::outcome::{Publication, VolumeListing};
use crate::volume::plan::list::{self, DiskIndex};
use crate::volume::record::VolumeRecord;

/// The volumes that CNS has under the cluster's id, if it has one.
pub async fn of_cluster(storage: &Storage) -> Result<CnsListing, Error> {
    match storage.cns_cluster_id().await {
        Ok(Some(cluster_id)) => Ok(storage.list_in_cns(CnsFilter::Cluster(&cluster_id)).await),
        Ok(None) | Err(Error::Blocked(_)) => Ok(CnsListing::default()),
        Err(error) => Err(error),
    }
}

pub async fn listings(storage: &Storage) -> Result<Vec<VolumeListing>, Error> {
    // CNS comes first: a volume that is made after the PVs were read would pass for an orphan.
    let own = of_cluster(storage).await?;
    let records = storage.records().await?;
    let recorded =
        Vec::from_iter(records.iter().filter_map(|record| Some((record, record.handle.cns_id()?))));
    if recorded.is_empty() && own.volumes.is_empty() {
        return Ok(Vec::new());
    }
    let ids = Vec::from_iter(recorded.iter().map(|(_, id)| id.clone()));
    let CnsListing { volumes, unread } = storage.list_in_cns(CnsFilter::Ids(&ids)).await;
    for error in
        HashSet::<String>::from_iter(own.unread.iter().chain(&unread).map(|(_, error)| error.to_string()))
    {
        tracing::warn!("CNS volumes or their sizes may be missing from this list: {error}");
    }
    let sizes: HashMap<&VolumeId, u64> =
        volumes.iter().map(|(_, volume)| (&volume.id, volume.bytes)).collect();
    let nodes = storage.nodes.snapshot().await?;
    let disks = storage.all_disks(&nodes).await?;
    let index = DiskIndex::new(&disks);
    let mut rows = Vec::new();
    for (record, id) in &recorded {
        let bytes = sizes.get(id).copied();
        if bytes.is_none() && unread.is_empty() {
            tracing::warn!("{id}: CNS does not know it");
        }
        rows.push(VolumeListing { bytes, ..list::listing(index.holders_by_id(id, Some(record)), record) });
    }

    rows.extend(unrecorded_listings(storage, &own, &records, &index).await?);
    Ok(rows)
}

/// Those of the cluster's volumes that nothing names. It reads the VMs of each datastore that has any, once.
pub async fn unrecorded_listings(
    storage: &Storage,
    own: &CnsListing,
    records: &[VolumeRecord],
    index: &DiskIndex<'_>,
) -> Result<Vec<VolumeListing>, Error> {
    let (named, mut rows) = (named_ids(storage, records).await?, Vec::new());
    let mut others_by_url: HashMap<&str, Result<VmReads, Error>> = HashMap::new();
    for (vcenter, volume) in own.volumes.iter().filter(|(_, volume)| !named.contains(&volume.id)) {
        if !others_by_url.contains_key(&*volume.datastore_url) {
            let read = async {
                let store =
                    storage.store_where(vcenter, |store| store.has_url(&volume.datastore_url)).await?;
                storage.other_vms_on(&Vec::from_iter(&store)).await
            };
            others_by_url.insert(&volume.datastore_url, read.await);
        }
        rows.push(unrecorded_listing(volume, index, &others_by_url[&*volume.datastore_url]));
    }
    Ok(rows)
}

/// A restored cluster has the id of the one that it came from, so the id alone makes no volume an orphan.
fn unrecorded_listing(
    volume: &CnsVolume,
    index: &DiskIndex<'_>,
    others: &Result<VmReads, Error>,
) -> VolumeListing {
    let holders =
        Vec::from_iter(index.holders_by_id(&volume.id, None).0.iter().map(|node| node.name().to_string()));
    let holding = others.iter().flatten().filter(|(_, read)| {
        read.disks
            .last_seen()
            .is_some_and(|disks| disks.iter().any(|disk| disk.first_class_id.as_ref() == Some(&volume.id)))
    });
    let other_holders = Vec::from_iter(holding.map(|(vm, read)| read.describe(vm)));
    VolumeListing {
        path: volume.id.to_string(),
        bytes: Some(volume.bytes),
        is_orphan: holders.is_empty() && other_holders.is_empty() && others.is_ok(),
        holders,
        other_holders,
        condition: others.as_ref().err().map(ToString::to_string),
        ..VolumeListing::default()
    }
}

/// The ids that Kubernetes names, directly or through a migration record.
async fn named_ids(storage: &Storage, records: &[VolumeRecord]) -> Result<HashSet<VolumeId>, Error> {
    let migrated = storage.migrated_disks().await?.into_iter().map(|name| name.id);
    Ok(records.iter().filter_map(|record| record.handle.cns_id()).chain(migrated).collect())
}

/// The driver's disks and shares by their handles. With `unrecorded_as_of`, also this cluster's that nothing names.
pub async fn publications(
    storage: &Storage,
    driver: &str,
    records: &[VolumeRecord],
    index: &DiskIndex<'_>,
    unrecorded_as_of: Option<Freshness>,
) -> BTreeMap<String, Publication> {
    let mut published: BTreeMap<String, Publication> = BTreeMap::new();
    for record in records.iter().filter(|record| record.driver == driver) {
        if let Some(id) = record.handle.cns_id() {
            let own = list::publication(index.holders_by_id(&id, Some(record)), Some(record));
            published.entry(record.volume_id.clone()).or_default().absorb(own);
        }
    }
    if let Some(freshness) = unrecorded_as_of {
        // The attacher acts only on volumes that have an attachment, so these may be missing.
        for id in unrecorded(storage, records, freshness).await.unwrap_or_default() {
            published.insert(id.to_string(), list::publication(index.holders_by_id(&id, None), None));
        }
    }
    published
}

async fn unrecorded(
    storage: &Storage,
    records: &[VolumeRecord],
    freshness: Freshness,
) -> Result<Vec<VolumeId>, Error> {
    let Some(cluster_id) = storage.cns_cluster_id().await? else { return Ok(Vec::new()) };
    let (named, mut ids) = (named_ids(storage, records).await?, Vec::new());
    for (vcenter, _) in storage.nodes.watches().await?.iter().filter(|(_, watch)| watch.is_ok()) {
        let listed = storage
            .vcenters
            .get(vcenter)?
            .listings
            .recall(ClusterVolumes(cluster_id.clone()), freshness)
            .await;
        ids.extend(listed.iter().flat_map(|ids| ids.iter()).filter(|id| !named.contains(id)).cloned());
    }
    Ok(ids)
}
