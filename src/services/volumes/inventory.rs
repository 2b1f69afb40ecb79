//! The rows of `volume list`: each volume's listing, with who uses it and what it is stored as.

use std::collections::HashMap;
use std::sync::Arc;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde::Serialize;

use super::list;
use super::path::examine::{entry_of, file_at};
use super::storage::Storage;
use super::topology::{DatastoreList, MOUNT_LIFE};
use crate::actors::vcenter::cache::Freshness;
use crate::error::Error;
use crate::k8s::claims;
use crate::vclib::{CnsFilter, CnsVolume, FirstClassDisk, VolumeId};
use crate::volume::handle::VolumeHandle;
use crate::volume::located::VolumeFile;
use crate::volume::outcome::VolumeListing;
use crate::volume::path::{DatastoreName, DiskPath};
use crate::volume::placement::urls_meant;
use crate::volume::record::VolumeRecord;
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

const READS_AT_ONCE: usize = 8;

/// What cannot be told is `None`.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct VolumeReport {
    #[serde(flatten)]
    pub listing: VolumeListing,
    /// As `namespace/name`, like the pods.
    pub claim: Option<String>,
    pub pods: Vec<String>,
    pub datastore: Option<String>,
    pub policy: Option<String>,
    pub is_protected: Option<bool>,
    pub created_at: Option<Timestamp>,
}

/// A volume must meet every part that is given.
#[derive(Clone, Debug, Default)]
pub struct VolumeFilter {
    pub namespace: Option<String>,
    pub node: Option<String>,
    pub datastore: Option<DatastoreName>,
    pub policy: Option<String>,
    pub is_unprotected: bool,
}

impl VolumeFilter {
    /// By all but protection, which takes requests for each volume.
    fn admits(&self, report: &VolumeReport, place: Option<&Place>, stores: &[Store]) -> bool {
        let namespace = report.claim.as_ref().and_then(|claim| Some(claim.split_once('/')?.0));
        let is_on = |name: &DatastoreName| {
            place.is_some_and(|it| urls_meant(name, stores).contains(&it.store().datastore.url))
        };
        self.namespace.as_deref().is_none_or(|wanted| namespace == Some(wanted))
            && self.node.as_ref().is_none_or(|node| report.listing.holders.contains(node))
            && self.datastore.as_ref().is_none_or(is_on)
            && (self.policy.is_none() || self.policy == report.policy)
    }
}

enum Place {
    File(VolumeFile),
    Disk(Store, VolumeId),
    Share(Store),
}

impl Place {
    fn store(&self) -> &Store {
        match self {
            Self::File(VolumeFile { store, .. }) | Self::Disk(store, _) | Self::Share(store) => store,
        }
    }
}

type CnsIndex = HashMap<VolumeId, (Arc<str>, CnsVolume)>;

impl Storage {
    pub async fn reports(&self, filter: &VolumeFilter) -> Result<Vec<VolumeReport>, Error> {
        let (listings, records) = (list::listings(self).await?, self.records().await?);
        let DatastoreList { stores, unread } = self.datastores(Freshness::within(MOUNT_LIFE)).await?;
        // An empty table is what tells an operator that a datastore or a Node may go, so a typo must not give one.
        if let Some(name) = filter.datastore.as_ref().filter(|name| urls_meant(name, &stores).is_empty()) {
            return Err(match unread.is_empty() {
                true => Refusal::NoSuchDatastore(name.to_string()).into(),
                false => Error::Unknown(name.out_of_reach()),
            });
        }
        if let Some(node) = &filter.node {
            claims::require_node(self.kube()?, node).await?;
        }
        let by_handle: HashMap<_, _> = records.iter().map(|it| ((&it.volume_id, &it.pv), it)).collect();
        let pods = claims::pods(self.kube()?)
            .await
            .inspect_err(|error| tracing::warn!("pods are not shown: {error}"));
        let pods = pods.unwrap_or_default();
        let ids =
            Vec::from_iter(listings.iter().filter_map(|it| VolumeHandle::parse(&it.path).ok()?.cns_id()));
        let in_cns = self.list_in_cns(CnsFilter::Ids(&ids)).await.volumes;
        let in_cns: CnsIndex = in_cns.into_iter().map(|found| (found.1.id.clone(), found)).collect();

        let mut rows = Vec::new();
        for listing in listings {
            let record: Option<&VolumeRecord> =
                by_handle.get(&(&listing.path, &listing.persistent_volume)).copied();
            let (place, policy) = self.place_of(&listing, &stores, &in_cns).await;
            let claim = record.and_then(|record| record.claim.clone());
            let report = VolumeReport {
                pods: claim
                    .iter()
                    .flat_map(|claim| pods.get(claim))
                    .flatten()
                    .map(|pod| pod.name.clone())
                    .collect(),
                claim,
                datastore: place.as_ref().map(|place| place.store().datastore.name.clone()),
                policy: record.and_then(|record| record.policy.clone()).or(policy),
                is_protected: None,
                created_at: record.and_then(|record| record.created_at),
                listing,
            };
            if filter.admits(&report, place.as_ref(), &stores) {
                rows.push((report, place));
            }
        }
        // Each read takes kilobytes from the moment that it exists, so it is made only when its turn comes.
        let reads = stream::iter(rows).map(|(report, place)| self.with_protection(report, place));
        let mut rows: Vec<VolumeReport> = reads.buffered(READS_AT_ONCE).collect().await;
        rows.retain(|row| !filter.is_unprotected || row.is_protected == Some(false));
        Ok(rows)
    }

    /// With the name of the policy that CNS has for it.
    async fn place_of(
        &self,
        listing: &VolumeListing,
        stores: &[Store],
        in_cns: &CnsIndex,
    ) -> (Option<Place>, Option<String>) {
        if let Ok(path) = DiskPath::parse(listing.moved_to.as_ref().unwrap_or(&listing.path)) {
            return (file_at(self, stores, &path).await.ok().map(Place::File), None);
        }
        let Some((vcenter, volume)) = in_cns.get(&VolumeId::new(&listing.path)) else { return (None, None) };
        let store =
            stores.iter().find(|it| it.vcenter == *vcenter && it.has_url(&volume.datastore_url)).cloned();
        let policy = match &volume.policy_id {
            Some(id) => self.policy_name(vcenter, id).await.unwrap_or_default(),
            None => None,
        };
        let place =
            |store| if volume.is_share { Place::Share(store) } else { Place::Disk(store, volume.id.clone()) };
        (store.map(place), policy)
    }

    async fn with_protection(&self, report: VolumeReport, place: Option<Place>) -> VolumeReport {
        let entry: Result<Option<FirstClassDisk>, Error> =
            match place.filter(|_| report.listing.bytes.is_some()) {
                Some(Place::File(file)) => entry_of(self, &file).await,
                // A disk that is not where CNS has it has just moved.
                Some(Place::Disk(store, id)) => match self.read_entry(&store, &id).await {
                    Ok(None) => return report,
                    entry => entry,
                },
                Some(Place::Share(_)) | None => return report,
            };
        match entry {
            Ok(entry) => VolumeReport {
                is_protected: Some(entry.as_ref().is_some_and(|entry| entry.outlives_its_vm)),
                created_at: report.created_at.or(entry.and_then(|entry| entry.created_at)),
                ..report
            },
            Err(error) => {
                tracing::warn!("{}: cannot tell whether it is protected: {error}", report.listing.path);
                report
            }
        }
    }
}
