//! Matches files, records and the Nodes' disks up into listings.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use crate::node::identity::BiosUuid;
use crate::node::snapshot::ClusterNode;
use crate::vclib::{Disk, DiskUuid};
use crate::volume::identity::Identity;
use crate::volume::outcome::VolumeListing;
use crate::volume::path::DiskPath;
use crate::volume::record::VolumeRecord;

/// A disk that has this cluster's id in its name, and its size.
pub type OwnFile = (DiskPath, u64);

/// Every Node's disks, by their files' names and by their UUIDs.
#[derive(Default)]
pub struct DiskIndex<'a> {
    by_name: HashMap<&'a str, Vec<(&'a ClusterNode, &'a Disk)>>,
    by_uuid: HashMap<&'a DiskUuid, Vec<&'a ClusterNode>>,
}

impl<'a> DiskIndex<'a> {
    pub fn new(nodes: &'a [(&'a ClusterNode, Arc<[Disk]>)]) -> Self {
        let mut index = Self::default();
        for (node, disk) in nodes.iter().flat_map(|(node, disks)| disks.iter().map(move |disk| (*node, disk)))
        {
            for name in disk.files.iter().filter_map(|file| file.rsplit(['/', ']']).next()) {
                index.by_name.entry(name.trim_start()).or_default().push((node, disk));
            }
            if let Some(uuid) = &disk.uuid {
                index.by_uuid.entry(uuid).or_default().push(node);
            }
        }
        index
    }

    /// A copy has its original's UUID, so the UUID counts only for a disk that is nowhere under its path.
    fn holders(&self, volume: &Identity, record: Option<&VolumeRecord>) -> Vec<&'a ClusterNode> {
        let named = self.by_name.get(volume.path.file_name()).into_iter().flatten();
        let by_path = Vec::from_iter(named.filter(|(_, disk)| volume.is(disk)).map(|(node, _)| *node));
        let by_uuid = record.and_then(|record| self.by_uuid.get(record.disk_uuid()?));
        by_uuid.filter(|_| by_path.is_empty()).cloned().unwrap_or(by_path)
    }

    fn holder_names(&self, volume: &Identity, record: Option<&VolumeRecord>) -> Vec<String> {
        self.holders(volume, record).iter().map(|node| node.name().to_string()).collect()
    }

    /// The attacher compares ids as exact strings with its own, so they are spelt its way.
    fn holder_ids(&self, volume: &Identity, record: Option<&VolumeRecord>) -> Vec<String> {
        let id = |node: &ClusterNode| {
            let mut attachments = record.iter().flat_map(|record| &record.attachments);
            let published =
                attachments.find(|it| *it.node == **node.name()).and_then(|it| it.node_id.clone());
            published.or_else(|| Some(BiosUuid::of(&node.vm().ok()?.facts)?.to_string()))
        };
        self.holders(volume, record).into_iter().filter_map(id).collect()
    }
}

/// A volume that Kubernetes names.
pub struct RecordedVolume<'a> {
    pub record: &'a VolumeRecord,
    pub identity: Identity,
    pub bytes: Option<u64>,
}

pub fn size_among(files: &[OwnFile], volume: &Identity) -> Option<u64> {
    files.iter().find(|(path, _)| volume.aliases.contains(path)).map(|(_, bytes)| *bytes)
}

/// One row for each recorded volume, and one for each of our files that none of them accounts for.
pub fn listings(
    volumes: &[RecordedVolume<'_>],
    files: &[OwnFile],
    index: &DiskIndex<'_>,
) -> Vec<VolumeListing> {
    let recorded = volumes.iter().map(|RecordedVolume { record, identity, bytes }| VolumeListing {
        path: record.volume_id.clone(),
        bytes: *bytes,
        persistent_volume: record.pv.clone(),
        holders: index.holder_names(identity, Some(record)),
        is_orphan: false,
    });
    let found = volumes.iter().filter(|volume| size_among(files, &volume.identity).is_some());
    let claimed: HashSet<&DiskPath> = found.flat_map(|volume| &volume.identity.aliases).collect();
    let claimed_names: HashSet<&str> = claimed.iter().map(|path| path.file_name()).collect();
    let recorded_names = file_names(volumes.iter().map(|volume| volume.record));
    // A retry that could not see the first try's datastore leaves a twin of the disk that the PV names.
    let is_twin = |path: &DiskPath| !claimed.contains(path) && claimed_names.contains(path.file_name());
    let orphans =
        files.iter().filter(|(path, _)| is_twin(path) || !recorded_names.contains(path.file_name()));
    let orphans = orphans.map(|(path, bytes)| VolumeListing {
        path: path.to_string(),
        bytes: Some(*bytes),
        persistent_volume: None,
        holders: index.holder_names(&Identity::of(path.clone()), None),
        is_orphan: true,
    });
    let mut rows = Vec::from_iter(recorded.chain(orphans));
    rows.sort_by(|a, b| a.path.cmp(&b.path));
    rows
}

/// For each handle, the ids of the Nodes that have it. `volumes` are the driver's own among `records`.
pub fn publications(
    volumes: &[RecordedVolume<'_>],
    records: &[VolumeRecord],
    files: &[OwnFile],
    index: &DiskIndex<'_>,
) -> BTreeMap<String, Vec<String>> {
    let mut published: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for RecordedVolume { record, identity, .. } in volumes {
        published
            .entry(record.volume_id.clone())
            .or_default()
            .extend(index.holder_ids(identity, Some(record)));
    }
    let recorded_names = file_names(records);
    for (path, _) in files.iter().filter(|(path, _)| !recorded_names.contains(path.file_name())) {
        published.insert(path.to_string(), index.holder_ids(&Identity::of(path.clone()), None));
    }
    published
}

fn file_names<'a>(records: impl IntoIterator<Item = &'a VolumeRecord>) -> HashSet<&'a str> {
    records.into_iter().filter_map(|record| record.handle.as_path()).map(DiskPath::file_name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::node::fixtures::UUID;
    use crate::volume::fixtures::*;

    fn recorded(record: &VolumeRecord) -> RecordedVolume<'_> {
        let mut identity = identity(&record.volume_id);
        identity.aliases.push(identity.path.clone());
        RecordedVolume { record, identity, bytes: None }
    }

    fn own_files<const N: usize>(paths: [&str; N]) -> [OwnFile; N] {
        paths.map(|path| (identity(path).path, GIB))
    }

    #[test]
    fn a_file_is_an_orphan_if_no_record_names_it_or_if_it_is_the_twin_of_one_that_does() {
        let records = [record("a", PATH), record("b", "[ds] 7d3c9a61-20be-4f85-a1c4-02005e10c0de/b.vmdk")];
        let files =
            own_files([PATH, "[twin] kubevols/a.vmdk", "[ds] kubevols/b.vmdk", "[ds] kubevols/c.vmdk"]);
        let rows = listings(&records.each_ref().map(recorded), &files, &DiskIndex::default());
        let orphans = Vec::from_iter(rows.iter().filter(|row| row.is_orphan).map(|row| row.path.as_str()));
        assert_eq!(orphans, ["[ds] kubevols/c.vmdk", "[twin] kubevols/a.vmdk"]);
    }

    #[test]
    fn a_disk_that_has_moved_is_published_under_its_old_handle() {
        let (node, records) = (node(1), [attached(record("a", PATH), 1)]);
        let disks = [(&node, [disk(1, &["[red] wrk-1/wrk-1_1.vmdk"])].into())];
        let published = publications(&[recorded(&records[0])], &records, &[], &DiskIndex::new(&disks));
        assert_eq!(published, [(PATH.to_owned(), vec![UUID.to_owned()])].into());
    }
}
