//! Reads which VMs have which disks.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures::future::{join_all, try_join_all};

use super::storage::Storage;
use crate::actors::volume_map::{GetHistory, GetSnapshot};
use crate::error::Error;
use crate::node::identity::ObjectId;
use crate::node::matching::{Lookup, SearchDepth};
use crate::node::snapshot::{ClusterNode, NodeSnapshot};
use crate::services::nodes::NodeRef;
use crate::vclib::{Disk, MoRef};
use crate::volume::holder::{DiskReads, Holder};
use crate::volume::identity::Identity;
use crate::volume::plan::holders::{HolderSearch, unknown};

/// Each Node's VM, and that VM's disks.
pub type DisksByNode = HashMap<NodeRef, (ObjectId, Arc<[Disk]>)>;

impl Storage {
    /// The Nodes that have the volume, each confirmed by a read.
    pub(super) async fn holders(&self, volume: &Identity, depth: SearchDepth) -> Result<Vec<Holder>, Error> {
        let nodes = self.nodes.snapshot().await?;
        let watched = self.volume_map.ask(GetSnapshot).await?.vms;
        let destination = self.volume_map.ask(GetHistory(volume.clone())).await?.destination;
        let search = HolderSearch {
            volume,
            depth,
            nodes: &nodes,
            watched: &watched,
            destination: destination.as_ref(),
        };
        let wanted = search.vms_to_read()?;
        if let Some((node, vm)) = wanted.iter().find(|(_, vm)| search.destination == Some(vm)) {
            self.await_untracked_changes(vm).await.map_err(|why| unknown(node, why.to_string()))?;
        }
        let read = self.read_disks(wanted.iter().map(|(_, vm)| ObjectId::clone(vm)).collect()).await;
        Ok(search.holders(&read)?)
    }

    /// An attachment that was given up on may still be on its way. Other tasks add no disk, and can last hours.
    pub(super) async fn await_untracked_changes(&self, vm: &ObjectId) -> Result<(), Error> {
        let api = self.vcenters.api(&vm.vcenter)?;
        let adds_disks = |kind: &str| kind.is_empty() || kind.ends_with(".reconfigure");
        api.await_untracked_tasks(Some(&vm.reference), adds_disks).await.map_err(|error| api.explain(error))
    }

    /// A VM that has the disk, reports no host name, and is no Node's.
    pub(super) async fn nameless_holder(&self, volume: &Identity) -> Result<Option<ObjectId>, Error> {
        let mut suspects = Vec::new();
        for (vcenter, handle) in &self.vcenters.current().by_name {
            let read = handle.api.call(|client| async move {
                let mut nameless = Vec::new();
                client
                    .scan_vms(None, |vm| nameless.extend(vm.host_name.is_none().then_some(vm.reference)))
                    .await?;
                client.disks_of(&nameless).await
            });
            for (reference, disks) in read.await? {
                if disks.is_ok_and(|disks| volume.find(&disks).is_some()) {
                    suspects.push(ObjectId { vcenter: vcenter.clone(), reference });
                }
            }
        }
        if suspects.is_empty() {
            return Ok(None);
        }
        let nodes = self.nodes.snapshot().await?;
        let is_a_node =
            |suspect: &ObjectId| nodes.on_vms().any(|node| node.vm().is_ok_and(|vm| vm.id == *suspect));
        Ok(suspects.into_iter().find(|suspect| !is_a_node(suspect)))
    }

    pub(super) async fn disks_of(&self, vm: &ObjectId) -> Result<Arc<[Disk]>, Error> {
        let read = self.read_disks(vec![vm.clone()]).await.remove(vm);
        read.unwrap_or_else(|| Err(format!("VM {vm} was not read"))).map_err(Error::Unknown)
    }

    /// It leaves out the Nodes whose VM is gone or cannot be read.
    pub(super) async fn read_nodes(&self, nodes: &[NodeRef]) -> Result<DisksByNode, Error> {
        let located =
            try_join_all(nodes.iter().map(|node| self.nodes.locate(node, SearchDepth::Proof))).await?;
        let mut vms = Vec::new();
        for (node, located) in
            nodes.iter().zip(&located).filter(|(_, located)| located.lookup != Lookup::Absent)
        {
            vms.push((node.clone(), located.vm()?.id.clone()));
        }
        let read = self.read_disks(vms.iter().map(|(_, vm)| vm.clone()).collect()).await;
        let with_disks = |(node, vm): (NodeRef, ObjectId)| {
            let disks = read.get(&vm)?.clone().ok()?;
            Some((node, (vm, disks)))
        };
        Ok(vms.into_iter().filter_map(with_disks).collect())
    }

    /// Has an entry for every VM asked about, from one read in each vCenter.
    pub(super) async fn read_disks(&self, vms: Vec<ObjectId>) -> DiskReads {
        let mut by_vcenter: BTreeMap<Arc<str>, Vec<MoRef>> = BTreeMap::new();
        for ObjectId { vcenter, reference } in vms {
            by_vcenter.entry(vcenter).or_default().push(reference);
        }
        let reads = by_vcenter.into_iter().map(|(vcenter, vms)| self.read_disks_in(vcenter, vms));
        join_all(reads).await.into_iter().flatten().collect()
    }

    async fn read_disks_in(&self, vcenter: Arc<str>, vms: Vec<MoRef>) -> DiskReads {
        let vms = &vms;
        let read = async {
            self.vcenters.api(&vcenter)?.call(|client| async move { client.disks_of(vms).await }).await
        };
        let read = read.await;
        let disks = |vm: &MoRef| match read.as_ref().map(|read| read.get(vm)) {
            Ok(Some(Ok(disks))) => Ok(disks[..].into()),
            Ok(Some(Err(error))) => Err(error.to_string()),
            Ok(None) => Err(format!("vCenter {vcenter} no longer shows VM {vm}")),
            Err(error) => Err(error.to_string()),
        };
        vms.iter()
            .map(|vm| (ObjectId { vcenter: vcenter.clone(), reference: vm.clone() }, disks(vm)))
            .collect()
    }

    /// Every Node's disks: from the watch where that is sure, and from a read where it is not.
    pub(super) async fn all_disks<'a>(
        &self,
        nodes: &'a NodeSnapshot,
    ) -> Result<Vec<(&'a ClusterNode, Arc<[Disk]>)>, Error> {
        let watched = self.volume_map.ask(GetSnapshot).await?.vms;
        let verified =
            |vm: &ObjectId| watched.get(vm).filter(|seen| seen.is_verified).map(|seen| seen.disks.clone());
        let vms = nodes.on_vms().filter_map(|node| Some(&node.vm().ok()?.id));
        let read = self.read_disks(vms.filter(|vm| verified(vm).is_none()).cloned().collect()).await;
        let disks_of = |node: &ClusterNode| {
            let vm = &node.vm()?.id;
            verified(vm).map(Ok).or_else(|| read.get(vm).cloned()).ok_or("its VM was not read")?
        };
        nodes.on_vms().map(|node| Ok((node, disks_of(node).map_err(|why| unknown(node, why))?))).collect()
    }
}
