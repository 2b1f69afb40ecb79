//! Decides which VMs must be read to know who has a disk, and what their answers show.

use crate::node::identity::ObjectId;
use crate::node::matching::SearchDepth;
use crate::node::snapshot::{ClusterNode, NodeSnapshot};
use crate::volume::holder::{DiskReads, DisksByVm, Holder};
use crate::volume::identity::Identity;
use crate::volume::refusal::Refusal;

pub struct HolderSearch<'a> {
    pub volume: &'a Identity,
    pub depth: SearchDepth,
    pub nodes: &'a NodeSnapshot,
    pub watched: &'a DisksByVm,
    /// The VM that this process last sent the volume to.
    pub destination: Option<&'a ObjectId>,
}

impl<'a> HolderSearch<'a> {
    /// A proof reads every Node's VM. The cheaper way reads those that the watch points to or cannot vouch for.
    pub fn vms_to_read(&self) -> Result<Vec<(&'a ClusterNode, &'a ObjectId)>, Refusal> {
        let mut wanted = Vec::new();
        for node in self.nodes.on_vms() {
            match node.vm().map(|vm| &vm.id) {
                Ok(vm) if self.must_answer(Some(vm)) || !self.is_verified(vm) => wanted.push((node, vm)),
                Err(why) if self.must_answer(node.last_known_vm.as_ref()) => return Err(unknown(node, why)),
                _ => {}
            }
        }
        Ok(wanted)
    }

    /// `read` has an answer for each of [`HolderSearch::vms_to_read`].
    pub fn holders(&self, read: &DiskReads) -> Result<Vec<Holder>, Refusal> {
        let mut holders = Vec::new();
        for (node, vm) in self.vms_to_read()? {
            match read.get(vm) {
                Some(Ok(disks)) => holders.extend(self.volume.find(disks).map(|disk| Holder {
                    node: node.name().clone(),
                    vm: vm.clone(),
                    disk: disk.clone(),
                })),
                // Just after a start, the watch has not yet shown what this VM last had.
                Some(Err(why)) if self.must_answer(Some(vm)) || !self.watched.contains_key(vm) => {
                    return Err(unknown(node, why.clone()));
                }
                Some(Err(_)) => {}
                None => return Err(unknown(node, "its VM was not read".into())),
            }
        }
        Ok(holders)
    }

    fn must_answer(&self, vm: Option<&ObjectId>) -> bool {
        let has_disk = |vm| self.watched.get(vm).is_some_and(|seen| self.volume.find(&seen.disks).is_some());
        self.depth == SearchDepth::Proof || vm.is_some_and(|vm| self.destination == Some(vm) || has_disk(vm))
    }

    fn is_verified(&self, vm: &ObjectId) -> bool {
        self.watched.get(vm).is_some_and(|seen| seen.is_verified)
    }
}

pub fn unknown(node: &ClusterNode, why: String) -> Refusal {
    Refusal::DisksUnknown { node: node.name().clone(), why }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::node::matching::Lookup;
    use crate::volume::fixtures::{PATH, disk, identity, node, vm_id};
    use crate::volume::holder::VmDisks;

    /// What the watch or a read says of the one VM.
    #[derive(Clone, Copy, Debug)]
    enum Says {
        HasIt,
        HasItNot,
        Nothing,
    }
    use Says::*;

    fn holders(depth: SearchDepth, node: ClusterNode, watch: Says, read: Says) -> Result<usize, Refusal> {
        let disks = |says| match says {
            HasIt => Some([disk(1, &[PATH])].into()),
            HasItNot => Some([].into()),
            Nothing => None,
        };
        let watched = disks(watch).map(|disks| (vm_id(1), VmDisks { disks, is_verified: false }));
        let search = HolderSearch {
            volume: &identity(PATH),
            depth,
            nodes: &[node].into_iter().collect(),
            watched: &watched.into_iter().collect(),
            destination: None,
        };
        Ok(search.holders(&[(vm_id(1), disks(read).ok_or("no reply".into()))].into())?.len())
    }

    fn no_reply() -> Result<usize, Refusal> {
        Err(Refusal::DisksUnknown { node: "wrk-1".into(), why: "no reply".into() })
    }

    #[test]
    fn a_vm_that_cannot_be_read_stops_a_proof_and_any_search_that_it_bears_on() {
        for (depth, watch, read, expected) in [
            (SearchDepth::Cheapest, HasItNot, HasIt, Ok(1)),
            (SearchDepth::Cheapest, HasIt, HasItNot, Ok(0)),
            (SearchDepth::Cheapest, HasItNot, Nothing, Ok(0)),
            (SearchDepth::Cheapest, HasIt, Nothing, no_reply()),
            (SearchDepth::Cheapest, Nothing, Nothing, no_reply()),
            (SearchDepth::Proof, HasItNot, Nothing, no_reply()),
        ] {
            assert_eq!(holders(depth, node(1), watch, read), expected, "{depth:?} {watch:?} {read:?}");
        }
    }

    #[test]
    fn a_node_whose_vm_is_not_known_counts_by_the_vm_that_it_last_had() {
        let mut lost = node(1);
        lost.view.lookup = Some(Lookup::unknown("no reply"));
        assert_eq!(holders(SearchDepth::Cheapest, lost.clone(), HasItNot, Nothing), Ok(0));
        assert_eq!(holders(SearchDepth::Cheapest, lost.clone(), HasIt, Nothing), no_reply());
        assert_eq!(holders(SearchDepth::Proof, lost, HasItNot, Nothing), no_reply());
    }
}
