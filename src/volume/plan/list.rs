//! Matches files, records and the Nodes' disks up into listings.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::holders::unknown;
use crate::node::identity::BiosUuid;
use crate::node::snapshot::ClusterNode;
use crate::vclib::{Disk, DiskUuid, VolumeId};
use crate::volume::handle::VolumeHandle;
use crate::volume::holder::{Holder, Owner};
use crate::volume::identity::Identity;
use crate::volume::outcome::{Publication, VolumeListing};
use crate::volume::path::DiskPath;
use crate::volume::record::VolumeRecord;
use crate::volume::refusal::Refusal;

/// A disk that has this cluster's id in its name, and its size.
pub type OwnFile = (DiskPath, u64);

pub struct NodeDisks<'a> {
    pub node: &'a ClusterNode,
    pub disks: Arc<[Disk]>,
    /// Why the disks are only those that were last seen.
    pub doubt: Option<String>,
}

type Attached<'a> = (&'a NodeDisks<'a>, &'a Disk);
/// The Nodes that have a volume, and why they are only those that were last seen.
pub type Holders<'a> = (Vec<&'a ClusterNode>, Option<String>);

/// Every Node's disks, by their files' names, their UUIDs and their ids.
#[derive(Default)]
pub struct DiskIndex<'a> {
    by_name: HashMap<&'a str, Vec<Attached<'a>>>,
    by_uuid: HashMap<&'a DiskUuid, Vec<Attached<'a>>>,
    by_id: HashMap<&'a VolumeId, Vec<Attached<'a>>>,
    nodes: HashMap<&'a str, &'a NodeDisks<'a>>,
}

impl<'a> DiskIndex<'a> {
    pub fn new(nodes: &'a [NodeDisks<'a>]) -> Self {
        let mut index =
            Self { nodes: nodes.iter().map(|it| (&**it.node.name(), it)).collect(), ..Self::default() };
        for (node, disk) in nodes.iter().flat_map(|node| node.disks.iter().map(move |disk| (node, disk))) {
            for name in disk.files.iter().filter_map(|file| file.rsplit(['/', ']']).next()) {
                index.by_name.entry(name.trim_start()).or_default().push((node, disk));
            }
            if let Some(uuid) = &disk.uuid {
                index.by_uuid.entry(uuid).or_default().push((node, disk));
            }
            if let Some(id) = &disk.first_class_id {
                index.by_id.entry(id).or_default().push((node, disk));
            }
        }
        index
    }

    /// A copy has its original's UUID, so the UUID counts only for a disk that is nowhere under its path.
    pub fn attached(&self, volume: &Identity, record: Option<&VolumeRecord>) -> Vec<Attached<'a>> {
        let names = HashSet::<&str>::from_iter(volume.paths().map(DiskPath::file_name));
        let named = names.into_iter().filter_map(|name| self.by_name.get(name)).flatten();
        let by_path = Vec::from_iter(named.filter(|(_, disk)| volume.is(disk)).copied());
        let uuid = record.and_then(VolumeRecord::disk_uuid).or(volume.moved_uuid.as_ref());
        uuid.and_then(|uuid| self.by_uuid.get(uuid))
            .filter(|_| by_path.is_empty())
            .cloned()
            .unwrap_or(by_path)
    }

    /// The UUID counts only on a device that shows no id.
    fn attached_by_id(&self, id: &VolumeId, record: Option<&VolumeRecord>) -> Vec<Attached<'a>> {
        let by_uuid = record.and_then(|record| self.by_uuid.get(record.disk_uuid()?)).into_iter().flatten();
        let by_uuid = by_uuid.filter(|(_, disk)| disk.first_class_id.is_none());
        self.by_id.get(id).cloned().unwrap_or_else(|| by_uuid.copied().collect())
    }

    /// For a disk or a share that goes by its id. vSphere does not know who mounts a share, so there every
    /// attachment that was answered counts.
    pub fn holders_by_id(&self, id: &VolumeId, record: Option<&VolumeRecord>) -> Holders<'a> {
        match record {
            Some(share @ VolumeRecord { handle: VolumeHandle::Share(_), .. }) => {
                let answered = share.attachments.iter().filter(|attachment| attachment.is_attached);
                (answered.filter_map(|it| Some(self.nodes.get(&*it.node)?.node)).collect(), None)
            }
            _ => self.holders(self.attached_by_id(id, record), record),
        }
    }

    fn holders_by_path(&self, volume: &Identity, record: Option<&VolumeRecord>) -> Holders<'a> {
        self.holders(self.attached(volume, record), record)
    }

    /// The attacher acts on what is missing, so a Node that cannot be read keeps what Kubernetes has put there.
    fn holders(&self, attached: Vec<Attached<'a>>, record: Option<&VolumeRecord>) -> Holders<'a> {
        let attachments = record.iter().flat_map(|record| &record.attachments);
        let tied = attachments.filter_map(|attachment| self.nodes.get(&*attachment.node).copied());
        let mut holders =
            Vec::from_iter(attached.into_iter().map(|it| it.0).chain(tied.filter(|it| it.doubt.is_some())));
        holders.sort_by_key(|it| it.node.name());
        holders.dedup_by_key(|it| it.node.name());
        let condition = holders.iter().find_map(|it| Some(unknown(it.node, it.doubt.clone()?).to_string()));
        (holders.into_iter().map(|it| it.node).collect(), condition)
    }
}

/// The attacher compares ids as exact strings with its own, so they are spelt its way.
pub fn publication((holders, condition): Holders<'_>, record: Option<&VolumeRecord>) -> Publication {
    let id = |node: &ClusterNode| {
        let mut attachments = record.iter().flat_map(|record| &record.attachments);
        let published = attachments.find(|it| *it.node == **node.name()).and_then(|it| it.node_id.clone());
        let uuid = match node.vm() {
            Ok(vm) => BiosUuid::of(&vm.facts),
            Err(_) => node.view.node.provider_id.as_ref().and_then(|id| id.uuid()),
        };
        published.or(uuid.map(|uuid| uuid.to_string()))
    };
    Publication { node_ids: holders.into_iter().filter_map(id).collect(), condition }
}

/// The row of a volume that Kubernetes names, but for what only vCenter can tell.
pub fn listing((holders, condition): Holders<'_>, record: &VolumeRecord) -> VolumeListing {
    VolumeListing {
        path: record.volume_id.clone(),
        persistent_volume: record.pv.clone(),
        holders: holders.iter().map(|node| node.name().to_string()).collect(),
        condition,
        is_inline: record.pv.is_none(),
        ..VolumeListing::default()
    }
}

/// A volume that Kubernetes names.
pub struct RecordedVolume<'a> {
    pub record: &'a VolumeRecord,
    pub identity: Identity,
    pub bytes: Option<u64>,
    pub moved_to: Option<String>,
}

impl<'a> RecordedVolume<'a> {
    pub fn new(record: &'a VolumeRecord, identity: Identity) -> Self {
        Self { record, identity, bytes: None, moved_to: None }
    }

    pub fn listing(&self, index: &DiskIndex<'_>) -> VolumeListing {
        let row = listing(index.holders_by_path(&self.identity, Some(self.record)), self.record);
        VolumeListing { bytes: self.bytes, moved_to: self.moved_to.clone(), ..row }
    }
}

pub struct FileSizes<'f>(HashMap<&'f DiskPath, u64>);

impl<'f> FileSizes<'f> {
    pub fn new(files: &'f [OwnFile]) -> Self {
        Self(files.iter().map(|(path, bytes)| (path, *bytes)).collect())
    }

    pub fn of(&self, volume: &Identity) -> Option<u64> {
        volume.aliases.iter().find_map(|path| self.0.get(path)).copied()
    }
}

/// Those of our files that no recorded volume accounts for.
pub fn unrecorded<'f>(volumes: &[RecordedVolume<'_>], files: &'f [OwnFile]) -> Vec<&'f OwnFile> {
    let sizes = FileSizes::new(files);
    let found = volumes.iter().filter(|it| it.moved_to.is_some() || sizes.of(&it.identity).is_some());
    let claimed: HashSet<&DiskPath> = found.flat_map(|volume| volume.identity.paths()).collect();
    let claimed_names: HashSet<&str> = claimed.iter().map(|path| path.file_name()).collect();
    let recorded_names = file_names(volumes.iter().map(|volume| volume.record));
    // A second disk with the name of one that a PV has is a copy, or the leftover of a retry.
    let is_twin = |path: &DiskPath| !claimed.contains(path) && claimed_names.contains(path.file_name());
    files.iter().filter(|(path, _)| is_twin(path) || !recorded_names.contains(path.file_name())).collect()
}

/// A restored cluster has the id of the one that it came from, so the id alone makes no disk an orphan.
pub fn unrecorded_listing((path, bytes): &OwnFile, holders: Result<Vec<Holder>, Refusal>) -> VolumeListing {
    let mut row = VolumeListing {
        path: path.to_string(),
        bytes: Some(*bytes),
        is_orphan: holders.as_ref().is_ok_and(Vec::is_empty),
        condition: holders.as_ref().err().map(ToString::to_string),
        ..VolumeListing::default()
    };
    for holder in holders.into_iter().flatten() {
        match holder.owner {
            Owner::Node(name) => row.holders.push(name.to_string()),
            Owner::OtherVm(vm) => row.other_holders.push(vm),
        }
    }
    row
}

/// By handle. `volumes` are the driver's own among `records`.
pub fn publications(
    volumes: &[RecordedVolume<'_>],
    records: &[VolumeRecord],
    files: &[OwnFile],
    index: &DiskIndex<'_>,
) -> BTreeMap<String, Publication> {
    let mut published: BTreeMap<String, Publication> = BTreeMap::new();
    for RecordedVolume { record, identity, .. } in volumes {
        let own = publication(index.holders_by_path(identity, Some(record)), Some(record));
        published.entry(record.volume_id.clone()).or_default().absorb(own);
    }
    let recorded_names = file_names(records);
    for (path, _) in files.iter().filter(|(path, _)| !recorded_names.contains(path.file_name())) {
        published.insert(
            path.to_string(),
            publication(index.holders_by_path(&Identity::of(path.clone()), None), None),
        );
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
    use crate::volume::record::AttachmentRecord;

    fn recorded(record: &VolumeRecord) -> RecordedVolume<'_> {
        let mut identity = identity(&record.volume_id);
        identity.aliases.push(identity.path.clone());
        RecordedVolume::new(record, identity)
    }

    fn own_files<const N: usize>(paths: [&str; N]) -> [OwnFile; N] {
        paths.map(|path| (identity(path).path, GIB))
    }

    #[test]
    fn a_file_is_an_orphan_if_no_record_names_it_or_if_it_is_the_twin_of_one_that_does() {
        let records = [record("a", PATH), record("b", "[ds] 7d3c9a61-20be-4f85-a1c4-02005e10c0de/b.vmdk")];
        let files =
            own_files([PATH, "[twin] kubevols/a.vmdk", "[ds] kubevols/b.vmdk", "[ds] kubevols/c.vmdk"]);
        let orphans = unrecorded(&records.each_ref().map(recorded), &files);
        let orphans = Vec::from_iter(orphans.iter().map(|(path, _)| path.to_string()));
        assert_eq!(orphans, ["[twin] kubevols/a.vmdk", "[ds] kubevols/c.vmdk"]);
    }

    #[test]
    fn a_file_that_any_vm_has_or_may_have_is_no_orphan() {
        let [file] = own_files([PATH]);
        let stranger = Holder { owner: Owner::OtherVm("VM x".into()), ..holder(2, disk(1, &[PATH])) };
        let holders =
            [Ok(vec![]), Ok(vec![holder(1, disk(1, &[PATH]))]), Ok(vec![stranger]), Err(Refusal::LeftVm)];
        assert_eq!(
            holders.map(|holders| unrecorded_listing(&file, holders).is_orphan),
            [true, false, false, false]
        );
    }

    #[test]
    fn a_disk_that_has_moved_is_published_under_its_old_handle() {
        let (node, records) = (node(1), [attached(record("a", PATH), 1)]);
        let disks =
            [NodeDisks { node: &node, disks: [disk(1, &["[red] wrk-1/wrk-1_1.vmdk"])].into(), doubt: None }];
        let published = publications(&[recorded(&records[0])], &records, &[], &DiskIndex::new(&disks));
        assert_eq!(published[PATH], Publication { node_ids: vec![UUID.to_owned()], condition: None });
    }

    #[test]
    fn a_disk_is_published_where_its_id_is_and_a_share_wherever_it_has_an_attachment() {
        let (one, two, id) = (node(1), node(2), VolumeId::new(FCD_ID));
        let disks = [
            NodeDisks { node: &one, disks: [].into(), doubt: None },
            NodeDisks { node: &two, disks: [attached_fcd()].into(), doubt: None },
        ];
        let names = |record: &VolumeRecord| {
            listing(DiskIndex::new(&disks).holders_by_id(&id, Some(record)), record).holders
        };
        assert_eq!(names(&attached(record("a", FCD_ID), 1)), ["wrk-2"]);
        let mut share = attached(record("a", &format!("file:{FCD_ID}")), 1);
        share.attachments.push(AttachmentRecord { node: "wrk-2".into(), ..share.attachments[0].clone() });
        assert_eq!(names(&share), ["wrk-1", "wrk-2"]);
    }

    #[test]
    fn a_node_that_cannot_be_read_marks_only_the_volumes_that_are_attached_to_it() {
        let (node, records) = (node(1), [attached(record("a", PATH), 1), record("b", "[ds] b.vmdk")]);
        let disks = [NodeDisks { node: &node, disks: [].into(), doubt: Some("no reply".into()) }];
        let published =
            publications(&records.each_ref().map(recorded), &records, &[], &DiskIndex::new(&disks));
        assert!(published[PATH].node_ids == [UUID] && published[PATH].condition.is_some());
        assert_eq!(published["[ds] b.vmdk"], Publication::default());
    }
}
