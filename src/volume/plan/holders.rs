//! Decides which VMs must be read to know who has a disk, and what their answers show.
//!
//! A VM that cannot be read stops only the volumes that it may have.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use crate::node::identity::ObjectId;
use crate::node::snapshot::{ClusterNode, NodeSnapshot};
use crate::vclib::Disk;
use crate::volume::holder::{DiskRead, DisksByVm, Holder, Owner, VmRead, VmReads};
use crate::volume::identity::Identity;
use crate::volume::refusal::Refusal;

/// Fewer VMs are read in less time than a watch takes to catch up.
const FEWEST_READS_TO_SPARE: usize = 50;

#[derive(Default)]
pub struct HolderFacts {
    pub nodes: Arc<NodeSnapshot>,
    pub watched: Arc<DisksByVm>,
    /// The VMs that have any file on the volume's datastore. Without them, only Nodes are searched.
    pub on_datastore: HashSet<ObjectId>,
    /// The vCenters whose watches have shown every change up to a moment after `on_datastore` was read.
    pub current_watches: HashSet<Arc<str>>,
    /// The VMs that `watched` shows as this process read them after a change, which may be older than the watch's word.
    pub just_changed: HashSet<ObjectId>,
    /// The VM that any replica last sent the volume to.
    pub destination: Option<ObjectId>,
    /// The Nodes that a VolumeAttachment ties the volume to.
    pub attached_to: Vec<String>,
    /// The VMs that need not answer, because their Nodes were declared out of service.
    pub out_of_service: Vec<ObjectId>,
}

impl HolderFacts {
    /// Those on the datastore, the volume's destination, and the Nodes' VMs that the watch points to or cannot vouch for.
    ///
    /// On the datastore only a current watch clears a VM, and only one that runs: vSphere's lock then guards its disks
    /// as well.
    pub fn vms_to_read(&self, volume: &Identity) -> Vec<ObjectId> {
        let is_cleared = |vm: &ObjectId| {
            self.destination.as_ref() != Some(vm)
                && self
                    .watched
                    .get(vm)
                    .is_some_and(|seen| seen.is_verified && volume.find(&seen.disks).is_none())
        };
        let spared = self.running_on_datastore().filter(|vm| self.current_watches.contains(&vm.vcenter));
        let spared: HashSet<&ObjectId> =
            spared.filter(|vm| is_cleared(vm) && !self.just_changed.contains(vm)).collect();
        let vms = self.nodes.on_vms().filter_map(|node| Some(&node.vm().ok()?.id));
        let suspects = vms.filter(|vm| !self.on_datastore.contains(vm) && !is_cleared(vm));
        let suspects =
            suspects.chain(self.unknown_destination().filter(|vm| !self.on_datastore.contains(vm)));
        suspects.chain(self.on_datastore.iter().filter(|vm| !spared.contains(vm))).cloned().collect()
    }

    /// Another replica may have learnt before this one of a new Node, or of a VM that was registered anew.
    fn unknown_destination(&self) -> Option<&ObjectId> {
        self.destination.as_ref().filter(|vm| self.nodes.node_on(vm).is_none())
    }

    /// The vCenters that have many running Nodes on the datastore.
    pub fn watches_worth_asking(&self) -> Vec<Arc<str>> {
        let mut counts: BTreeMap<&Arc<str>, usize> = BTreeMap::new();
        self.running_on_datastore().for_each(|vm| *counts.entry(&vm.vcenter).or_default() += 1);
        counts
            .into_iter()
            .filter(|(_, count)| *count >= FEWEST_READS_TO_SPARE)
            .map(|it| it.0.clone())
            .collect()
    }

    fn running_on_datastore(&self) -> impl Iterator<Item = &ObjectId> {
        let running =
            self.nodes.on_vms().filter_map(|node| node.view.found()).filter(|vm| vm.facts.is_running());
        running.map(|vm| &vm.id).filter(|vm| self.on_datastore.contains(vm))
    }

    /// Whether [`HolderFacts::holders`] can do without Kubernetes' records.
    pub fn is_every_node_known(&self, reads: &VmReads) -> bool {
        let destination = self.unknown_destination().and_then(|vm| reads.get(vm));
        !destination.is_some_and(|read| matches!(read.disks, DiskRead::Disconnected { .. }))
            && self.nodes.on_vms().all(|node| !matches!(disks_of(node, reads), Some(Err(_))))
    }

    /// `reads` has an answer for each of [`HolderFacts::vms_to_read`].
    pub fn holders(&self, volume: &Identity, reads: &VmReads) -> Result<Vec<Holder>, Refusal> {
        let (mut holders, mut doubt, mut own_vms) = (Vec::new(), None, HashSet::new());
        for node in self.nodes.on_vms() {
            own_vms.extend(node.vm_id());
            match (disks_of(node, reads), node.vm_id()) {
                (Some(Ok(disks)), Some(vm)) => holders.extend(volume.find(&disks).map(|disk| Holder {
                    owner: Owner::Node(node.name().clone()),
                    vm: vm.clone(),
                    disk: disk.clone(),
                })),
                (Some(Err(why)), _) if self.may_have(node, volume, reads) => doubt = Some(unknown(node, why)),
                _ => {}
            }
        }
        let mut others = Vec::from_iter(reads.iter().filter(|(vm, _)| !own_vms.contains(vm)));
        others.sort_by_key(|(vm, _)| *vm);
        for (vm, read) in others {
            match has_disk(vm, read, volume) {
                Ok(disk) => holders.extend(disk.map(|disk| Holder {
                    owner: Owner::OtherVm(read.describe(vm)),
                    vm: vm.clone(),
                    disk: disk.clone(),
                })),
                Err(_) if self.out_of_service.contains(vm) => {}
                Err(why) => doubt = Some(why),
            }
        }
        doubt.map_or(Ok(holders), Err)
    }

    /// For a Node that cannot be read. Nothing can be attached through vCenter meanwhile, so its last disks count.
    fn may_have(&self, node: &ClusterNode, volume: &Identity, reads: &VmReads) -> bool {
        let is_tied = self.attached_to.iter().any(|name| **name == **node.name());
        let Some(vm) = node.vm_id() else { return is_tied };
        let watched = self.watched.get(vm).map(|seen| &seen.disks);
        let shown = reads.get(vm).and_then(|read| read.disks.last_seen());
        // Every Node has a boot disk, so an empty list says only that none was ever shown.
        let last_seen = Vec::from_iter(watched.into_iter().chain(shown).filter(|disks| !disks.is_empty()));
        let may_have = is_tied
            || self.destination.as_ref() == Some(vm)
            || last_seen.iter().any(|disks| volume.find(disks).is_some())
            || (last_seen.is_empty() && self.on_datastore.contains(vm));
        may_have && !self.out_of_service.contains(vm)
    }
}

/// `None` for a Node that the watch has cleared.
fn disks_of(node: &ClusterNode, reads: &VmReads) -> Option<Result<Arc<[Disk]>, String>> {
    match node.vm_id().and_then(|vm| reads.get(vm)) {
        Some(read) => Some(read.disks.current()),
        None => node.vm().err().map(Err),
    }
}

/// For a VM on the volume's datastore that is no Node.
///
/// One that is hidden is passed over, or an account that sees only its own folder could never delete a volume.
pub fn has_disk<'a>(vm: &ObjectId, read: &'a VmRead, volume: &Identity) -> Result<Option<&'a Disk>, Refusal> {
    let unknown = |why: String| Err(Refusal::DisksUnknown { holder: read.describe(vm), why });
    match &read.disks {
        DiskRead::Current(disks) => Ok(volume.find(disks)),
        DiskRead::NotShown(_) => Ok(None),
        DiskRead::Disconnected { last_seen: Some(disks), .. } if volume.find(disks).is_none() => Ok(None),
        DiskRead::Disconnected { why, .. } => unknown(format!(
            "{why}, and it may have {volume}; restore the VM, or remove it from the inventory"
        )),
        DiskRead::Failed(why) => unknown(why.clone()),
    }
}

pub fn unknown(node: &ClusterNode, why: String) -> Refusal {
    Refusal::DisksUnknown { holder: format!("Node {}", node.name()), why }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::node::matching::Lookup;
    use crate::volume::fixtures::{PATH, disk, identity, node, vm_id};
    use crate::volume::holder::VmDisks;

    const WAITS: Option<usize> = None;

    fn disks(file: &str) -> Arc<[Disk]> {
        [disk(1, &[file])].into()
    }

    fn disconnected(last_seen: Option<&str>) -> DiskRead {
        DiskRead::Disconnected { last_seen: last_seen.map(disks), why: "disconnected".into() }
    }

    /// The number of holders, if the one VM's answer settles it.
    fn holders(facts: &HolderFacts, read: DiskRead) -> Option<usize> {
        let reads =
            facts.vms_to_read(&identity(PATH)).into_iter().map(|vm| (vm, VmRead::unnamed(read.clone())));
        facts.holders(&identity(PATH), &reads.collect()).ok().map(|holders| holders.len())
    }

    fn one_node(node: ClusterNode, watched: Option<&str>) -> HolderFacts {
        let watched = watched.map(|file| (vm_id(1), VmDisks { disks: disks(file), is_verified: false }));
        HolderFacts {
            nodes: Arc::new([node].into_iter().collect()),
            watched: Arc::new(watched.into_iter().collect()),
            ..HolderFacts::default()
        }
    }

    #[test]
    fn a_node_that_cannot_be_read_stops_only_the_volumes_that_it_may_have() {
        let other = Some("[ds] other.vmdk");
        let facts = |watched| one_node(node(1), watched);
        for (facts, read, expected) in [
            (facts(other), DiskRead::Current(disks(PATH)), Some(1)),
            (facts(Some(PATH)), DiskRead::Current([].into()), Some(0)),
            (facts(other), disconnected(None), Some(0)),
            (facts(None), disconnected(None), Some(0)),
            (facts(Some(PATH)), disconnected(None), WAITS),
            (facts(None), disconnected(Some(PATH)), WAITS),
            (HolderFacts { destination: Some(vm_id(1)), ..facts(other) }, disconnected(other), WAITS),
            (HolderFacts { attached_to: vec!["wrk-1".into()], ..facts(None) }, disconnected(None), WAITS),
            (HolderFacts { on_datastore: [vm_id(1)].into(), ..facts(None) }, disconnected(None), WAITS),
            (HolderFacts { on_datastore: [vm_id(1)].into(), ..facts(other) }, disconnected(None), Some(0)),
            (
                HolderFacts { out_of_service: vec![vm_id(1)], ..facts(Some(PATH)) },
                disconnected(None),
                Some(0),
            ),
        ] {
            assert_eq!(holders(&facts, read.clone()), expected, "{read:?} {:?}", facts.watched);
        }
    }

    #[test]
    fn the_destination_counts_even_if_it_is_not_known_as_a_nodes_vm() {
        let facts = |out_of_service| HolderFacts {
            destination: Some(vm_id(2)),
            out_of_service,
            ..HolderFacts::default()
        };
        for (facts, read, expected) in [
            (facts(vec![]), DiskRead::Current(disks(PATH)), Some(1)),
            (facts(vec![]), DiskRead::NotShown("gone".into()), Some(0)),
            (facts(vec![]), disconnected(Some(PATH)), WAITS),
            (facts(vec![vm_id(2)]), disconnected(Some(PATH)), Some(0)),
        ] {
            assert_eq!(holders(&facts, read.clone()), expected, "{read:?}");
        }
    }

    #[test]
    fn only_a_current_watch_spares_the_read_of_a_node_on_the_datastore() {
        let current = |file: &str| HolderFacts {
            watched: Arc::new([(vm_id(1), VmDisks { disks: disks(file), is_verified: true })].into()),
            on_datastore: [vm_id(1)].into(),
            current_watches: [vm_id(1).vcenter].into(),
            ..one_node(node(1), None)
        };
        let other = || current("[ds] other.vmdk");
        let cases = [
            other(),
            current(PATH),
            HolderFacts { current_watches: HashSet::new(), ..other() },
            HolderFacts { just_changed: [vm_id(1)].into(), ..other() },
            HolderFacts { destination: Some(vm_id(1)), ..other() },
        ];
        assert_eq!(cases.map(|facts| facts.vms_to_read(&identity(PATH)).len()), [0, 1, 1, 1, 1]);
    }

    #[test]
    fn a_node_whose_vm_is_not_known_counts_by_the_vm_that_it_last_had() {
        let mut lost = node(1);
        lost.view.lookup = Some(Lookup::unknown("no reply"));
        assert_eq!(holders(&one_node(lost.clone(), Some("[ds] other.vmdk")), disconnected(None)), Some(0));
        assert_eq!(holders(&one_node(lost, Some(PATH)), disconnected(None)), WAITS);
    }

    #[test]
    fn any_vm_on_the_datastore_counts_also_that_of_a_node_which_was_thought_to_have_none() {
        let mut absent = node(1);
        absent.view.lookup = Some(Lookup::Absent);
        let facts = HolderFacts { on_datastore: [vm_id(1)].into(), ..one_node(absent, None) };
        for (read, expected) in [
            (DiskRead::Current(disks(PATH)), Some(1)),
            (DiskRead::NotShown("no role".into()), Some(0)),
            (disconnected(Some("[ds] other.vmdk")), Some(0)),
            (disconnected(Some(PATH)), WAITS),
            (disconnected(None), WAITS),
            (DiskRead::Failed("no reply".into()), WAITS),
        ] {
            assert_eq!(holders(&facts, read.clone()), expected, "{read:?}");
        }
    }
}
