//! Finds the orphans of every kind. A place that cannot be searched costs only its own.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::cns;
use super::path::carrier;
use super::path::orphans::{self as files, Owners};
use super::storage::Storage;
use crate::actors::vcenter::CnsListing;
use crate::actors::vcenter::cache::Freshness;
use crate::error::Error;
use crate::k8s::{cns_records, snapshot_contents};
use crate::vclib::{CnsVolume, DiskSnapshot, VolumeId};
use crate::volume::handle::{DiskName, VolumeHandle};
use crate::volume::naming::{clone_of, cns_key, snapshot_uid};
use crate::volume::orphan::{Orphan, OrphanKind, Orphans, Target};
use crate::volume::outcome::Snapshot;
use crate::volume::plan::list::DiskIndex;
use crate::volume::record::VolumeRecord;
use crate::volume::store::Store;

/// What to look for beside this cluster's own volumes and carriers.
#[derive(Clone, Debug, Default)]
pub struct OrphanSearch {
    /// The cluster names under which the in-tree provider has made disks.
    pub in_tree_names: Vec<String>,
    pub has_snapshots: bool,
    pub skips_cns: bool,
}

impl Storage {
    /// Snapshots come before volumes, which cannot be deleted while they have any.
    pub async fn orphans(&self, search: &OrphanSearch) -> Result<Orphans, Error> {
        let (topology, cluster_id) =
            (self.topology(Freshness::now()).await?, self.cluster_id.get().await.ok());
        let mut orphans = Orphans::default();
        orphans.gaps.extend(topology.unread.iter().map(|vcenter| vcenter.error.to_string()));
        // vSphere comes first: what is made after the PVs were read would pass for an orphan.
        let stores = topology.distinct(|store| topology.is_mounted_by_any_node(store));
        let in_use = topology.in_use();
        // A host's own datastore may well be closed to the account, and no volume is on it then.
        let (shared, local): (Vec<&Store>, Vec<&Store>) = stores.iter().partition(|it| in_use.contains(it));
        let mut found = files::files(self, &shared, &mut orphans.gaps).await;
        found.extend(files::files(self, &local, &mut Vec::new()).await);
        let in_cns =
            if search.skips_cns { CnsListing::default() } else { cns::list::of_cluster(self).await? };
        let unread = in_cns.unread.iter().filter(|(_, error)| !matches!(error, Error::Blocked(_)));
        orphans.gaps.extend(unread.map(|(_, error)| error.to_string()));
        let records = self.records().await?;

        let owners = Owners {
            cluster_id: cluster_id.as_deref(),
            in_tree_names: &search.in_tree_names,
            records: &records,
            in_cns: in_cns.volumes.iter().map(|(_, volume)| &*volume.name).collect(),
        };
        files::among(self, &topology, &found, &owners, &mut orphans).await;
        if let Some(cluster_id) = &cluster_id {
            carrier::find_all(self, &stores, cluster_id, &mut orphans).await;
        }
        if !in_cns.volumes.is_empty() {
            if let Err(error) = self.add_cns_volumes(&in_cns, &records, &mut orphans).await {
                orphans.gaps.push(format!("CNS volumes: {error}"));
            }
            if search.has_snapshots
                && let Err(error) = self.add_snapshots(&in_cns, &mut orphans).await
            {
                orphans.gaps.push(format!("snapshots: {error}"));
            }
        }
        orphans.found.sort_by(|one, other| (one.kind, &one.name).cmp(&(other.kind, &other.name)));
        Ok(orphans)
    }

    async fn add_cns_volumes(
        &self,
        own: &CnsListing,
        records: &[VolumeRecord],
        orphans: &mut Orphans,
    ) -> Result<(), Error> {
        // Without these records, a migrated volume whose PersistentVolume has a path would pass for an orphan.
        let migrations = cns_records::migrations(self.kube()?).await;
        migrations.map_err(|error| cns::records::explain("CnsVSphereVolumeMigrations", &error))?;
        let nodes = self.nodes.snapshot().await?;
        let disks = self.all_disks(&nodes).await?;
        let by_id: HashMap<&str, &CnsVolume> =
            own.volumes.iter().map(|(_, it)| (it.id.as_str(), it)).collect();
        for row in cns::list::unrecorded_listings(self, own, records, &DiskIndex::new(&disks)).await? {
            orphans.gaps.extend(row.condition.map(|why| format!("{}: {why}", row.path)));
            if let Some(volume) = by_id.get(&*row.path).filter(|_| row.is_orphan) {
                orphans.found.push(self.as_orphan(volume).await?);
            }
        }
        Ok(())
    }

    async fn as_orphan(&self, volume: &CnsVolume) -> Result<Orphan, Error> {
        let orphan = Orphan {
            kind: OrphanKind::Share,
            name: volume.id.to_string(),
            datastore: None,
            bytes: Some(volume.bytes),
            since: None,
            doubt: Some("vSphere cannot tell who mounts a share; if nobody does, run `volume delete`".into()),
            target: Target::Volume(VolumeHandle::parse(volume.id.as_str())?),
            request: Some((volume.name.clone(), cns_key(&volume.name))),
        };
        if volume.is_share {
            return Ok(orphan);
        }
        let orphan = Orphan { kind: OrphanKind::CnsVolume, ..orphan };
        Ok(match self.existing_disk(&DiskName::of(volume.id.clone())).await {
            Ok(disk) => Orphan {
                datastore: Some(disk.store.datastore.name.clone()),
                since: disk.entry.created_at,
                doubt: None,
                ..orphan
            },
            Err(error) => Orphan { doubt: Some(error.to_string()), ..orphan },
        })
    }

    async fn add_snapshots(&self, own: &CnsListing, orphans: &mut Orphans) -> Result<(), Error> {
        let sizes: HashMap<&VolumeId, u64> = own.volumes.iter().map(|(_, it)| (&it.id, it.bytes)).collect();
        let mut snapshots = Vec::new();
        for vcenter in BTreeSet::from_iter(own.volumes.iter().map(|(vcenter, _)| vcenter)) {
            snapshots.extend(self.snapshots_in_cns(vcenter, None).await?);
        }
        let contents = snapshot_contents::all(self.kube()?).await;
        let contents =
            contents.map_err(|error| Error::Cluster(format!("VolumeSnapshotContents: {error}")))?;
        let handles: HashSet<String> =
            contents.iter().filter_map(|it| Some(it.handle.as_ref()?.to_ascii_lowercase())).collect();
        // A content gets its handle only once the snapshot has been taken.
        let uids: HashSet<&str> =
            contents.iter().filter_map(|it| it.name.strip_prefix("snapcontent-")).collect();
        for snapshot in snapshots {
            if let Some(bytes) = sizes.get(&snapshot.volume)
                && snapshot_uid(&snapshot.description, &snapshot.volume).is_none_or(|uid| !uids.contains(uid))
            {
                orphans
                    .found
                    .extend(Some(as_orphan(snapshot, *bytes)).filter(|it| !handles.contains(&it.name)));
            }
        }
        Ok(())
    }
}

fn as_orphan(snapshot: DiskSnapshot, bytes: u64) -> Orphan {
    let (description, clone) = (&snapshot.description, clone_of(&snapshot.description));
    let is_drivers = clone.is_some() || snapshot_uid(description, &snapshot.volume).is_some();
    let Snapshot { handle, taken_at, .. } = Snapshot::new(snapshot.clone(), String::new(), bytes);
    Orphan {
        kind: if clone.is_some() { OrphanKind::CloneSnapshot } else { OrphanKind::Snapshot },
        name: handle.to_string(),
        datastore: None,
        bytes: Some(bytes),
        since: Some(taken_at),
        doubt: (!is_drivers)
            .then(|| format!("it was not taken for a VolumeSnapshot; its description is {description:?}")),
        target: Target::Snapshot(handle),
        request: clone.map(|name| (name.to_owned(), cns_key(name))),
    }
}
