//! Lists volumes: for people, from the datastores; and for the attacher, from the watch.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::estate::Member;
use super::records::Record;
use crate::actors::cache::Freshness;
use crate::actors::volume_map::GetSnapshot;
use crate::node::identity::BiosUuid;
use crate::provider::{Error, Provider};
use crate::vclib::{Disk, DiskUuid};
use crate::volume::identity::Identity;
use crate::volume::path::DiskPath;

/// The attacher asks every minute, and that should cost vCenter nothing while nothing changes.
const IDLE_LIFE: Duration = Duration::from_secs(3600);

/// One row of [`Provider::volumes`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct VolumeListing {
    /// As its PersistentVolume spells it, if it has one.
    pub path: String,
    /// `None` if its file is missing or cannot be read. The log says which.
    pub bytes: Option<u64>,
    /// The name of its PersistentVolume.
    pub persistent_volume: Option<String>,
    /// The Nodes that it is attached to.
    pub holders: Vec<String>,
    /// This cluster made it, and nothing in Kubernetes names it.
    pub is_orphan: bool,
}

/// Every Node's disks, by their files' names and by their UUIDs.
#[derive(Default)]
struct DiskIndex<'a> {
    by_name: HashMap<&'a str, Vec<(&'a Member, &'a Disk)>>,
    by_uuid: HashMap<&'a DiskUuid, Vec<&'a Member>>,
}

impl<'a> DiskIndex<'a> {
    fn new(members: &'a [(Member, Arc<[Disk]>)]) -> Self {
        let mut index = Self::default();
        for (member, disk) in
            members.iter().flat_map(|(member, disks)| disks.iter().map(move |disk| (member, disk)))
        {
            for name in disk.files.iter().filter_map(|file| file.rsplit(['/', ']']).next()) {
                index.by_name.entry(name.trim_start()).or_default().push((member, disk));
            }
            disk.uuid.iter().for_each(|uuid| index.by_uuid.entry(uuid).or_default().push(member));
        }
        index
    }

    fn holders(&self, volume: &Identity, record: Option<&Record>) -> Vec<&'a Member> {
        let named = self.by_name.get(volume.path.file_name()).into_iter().flatten();
        let by_path = Vec::from_iter(named.filter(|(_, disk)| volume.is(disk)).map(|(member, _)| *member));
        let by_uuid = record.and_then(|record| self.by_uuid.get(&record.disk_uuid()?));
        by_uuid.filter(|_| by_path.is_empty()).cloned().unwrap_or(by_path)
    }
}

impl Provider {
    /// Every volume that Kubernetes names, and every disk that this cluster has made. It deletes nothing.
    pub async fn volumes(&self) -> Result<Vec<VolumeListing>, Error> {
        let fresh = Freshness::now();
        let estate = self.estate(fresh).await?;
        // The files come first: a disk that is made after the PVs were read would pass for an orphan.
        let files = self.own_files(&estate.distinct(|_| true), fresh).await?;
        let (records, members) = tokio::try_join!(self.records(), self.all_disks())?;
        let index = DiskIndex::new(&members);
        let names =
            |holders: Vec<&Member>| holders.iter().map(|member| member.view.node.name.to_string()).collect();

        let (mut rows, mut claimed) = (Vec::new(), Vec::new());
        for record in &records {
            let spelt = self.spell(&record.path, &estate.stores, fresh).await?;
            let holders = names(index.holders(&spelt.identity, Some(record)));
            let bytes = match files.iter().find(|(path, _)| spelt.identity.aliases.contains(path)) {
                Some((_, bytes)) => {
                    claimed.extend(spelt.identity.aliases);
                    Some(*bytes)
                }
                None => {
                    let size = async {
                        let file = self.resolve(spelt, &estate.stores).await?.file;
                        self.size_of(&file.ok_or(Error::NotFound("its file is missing".into()))?).await
                    };
                    size.await.inspect_err(|error| tracing::warn!("{}: {error}", record.path)).ok()
                }
            };
            rows.push(VolumeListing {
                path: record.handle.clone(),
                bytes,
                persistent_volume: record.pv.clone(),
                holders,
                is_orphan: false,
            });
        }
        // A retry that could not see the first try's datastore leaves a twin of the disk that the PV names.
        let is_twin = |path: &DiskPath| {
            !claimed.contains(path) && claimed.iter().any(|own| own.file_name() == path.file_name())
        };
        let (twins, files): (Vec<_>, _) = files.into_iter().partition(|(path, _)| is_twin(path));
        for (path, bytes) in unrecorded(files, &records).into_iter().chain(twins) {
            let holders = names(index.holders(&Identity::of(path.clone()), None));
            rows.push(VolumeListing {
                path: path.to_string(),
                bytes: Some(bytes),
                persistent_volume: None,
                holders,
                is_orphan: true,
            });
        }
        rows.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(rows)
    }

    /// For each handle of `driver`, the ids of the Nodes that have it. The attacher compares both as exact
    /// strings with its own, so they are spelt its way. It acts on what is missing, so nothing may be.
    pub(crate) async fn publications(&self, driver: &str) -> Result<BTreeMap<String, Vec<String>>, Error> {
        let idle = Freshness::within(IDLE_LIFE);
        let estate = self.estate(idle).await?;
        let changed_at = self.actors.volume_map.ask(GetSnapshot).await?.files_changed_at;
        let since_change =
            Freshness::within(changed_at.map_or(IDLE_LIFE, |at: Instant| at.elapsed().min(IDLE_LIFE)));
        let estate =
            if since_change.tolerance < IDLE_LIFE { self.estate(since_change).await? } else { estate };
        let files = self.own_files(&estate.in_use(), since_change).await?;
        let (records, members) = tokio::try_join!(self.records(), self.all_disks())?;
        let index = DiskIndex::new(&members);

        let mut volumes = BTreeMap::new();
        for record in records.iter().filter(|record| record.driver == driver) {
            let volume = self.spell(&record.path, &estate.stores, idle).await?.identity;
            let holders = index.holders(&volume, Some(record)).into_iter();
            let ids: &mut Vec<String> = volumes.entry(record.handle.clone()).or_default();
            ids.extend(holders.filter_map(|member| node_id(member, Some(record))));
        }
        for (path, _) in unrecorded(files, &records) {
            let holders = index.holders(&Identity::of(path.clone()), None).into_iter();
            volumes.insert(path.to_string(), holders.filter_map(|member| node_id(member, None)).collect());
        }
        Ok(volumes)
    }
}

fn unrecorded(mut files: Vec<(DiskPath, u64)>, records: &[Record]) -> Vec<(DiskPath, u64)> {
    let named: HashSet<&str> = records.iter().map(|record| record.path.file_name()).collect();
    files.retain(|(path, _)| !named.contains(path.file_name()));
    files
}

fn node_id(member: &Member, record: Option<&Record>) -> Option<String> {
    let tie = record.and_then(|record| record.ties.iter().find(|tie| *tie.node == *member.view.node.name));
    tie.and_then(|tie| tie.node_id.clone())
        .or_else(|| Some(BiosUuid::of(&member.vm().ok()?.facts)?.to_string()))
}
