//! Reads which VMs have which disks.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use futures::future::{join_all, try_join_all};

use super::storage::Storage;
use crate::actors::volume_map::GetSnapshot;
use crate::error::Error;
use crate::node::identity::ObjectId;
use crate::node::matching::{Lookup, SearchDepth};
use crate::node::snapshot::{ClusterNode, NodeSnapshot};
use crate::services::nodes::NodeRef;
use crate::vclib::{Disk, MoRef};
use crate::volume::holder::{DiskRead, VmRead, VmReads};
use crate::volume::plan::holders::HolderFacts;
use crate::volume::plan::list::NodeDisks;
use crate::volume::store::Store;

/// Each Node's VM, and that VM's disks.
pub type DisksByNode = HashMap<NodeRef, (ObjectId, Arc<[Disk]>)>;

impl Storage {
    /// What is known before any VM is read. `views` are those of the volume's storage, or none for Nodes only.
    pub(super) async fn holder_facts(&self, views: &[&Store]) -> Result<HolderFacts, Error> {
        let (nodes, on_datastore) = tokio::try_join!(self.nodes.snapshot(), self.vms_on(views))?;
        let watched = self.volume_map.ask(GetSnapshot).await?.into_latest();
        Ok(HolderFacts { nodes, watched, on_datastore, ..HolderFacts::default() })
    }

    /// The VMs on these datastores that are no Nodes. Without a cluster, none is.
    pub(super) async fn other_vms_on(&self, views: &[&Store]) -> Result<VmReads, Error> {
        let mut vms = self.vms_on(views).await?;
        if self.kube.is_some() {
            self.nodes
                .snapshot()
                .await?
                .on_vms()
                .filter_map(ClusterNode::vm_id)
                .for_each(|vm| _ = vms.remove(vm));
        }
        Ok(self.read_disks(vms.into_iter().collect()).await)
    }

    async fn vms_on(&self, views: &[&Store]) -> Result<HashSet<ObjectId>, Error> {
        let reads = views.iter().map(|Store { vcenter, datastore }| async move {
            let api = self.vcenters.api(vcenter)?;
            let vms = api.call(|client| async move { client.vms_on(&datastore.reference).await }).await?;
            Ok::<_, Error>(Vec::from_iter(
                vms.into_iter().map(|reference| ObjectId { vcenter: vcenter.clone(), reference }),
            ))
        });
        Ok(try_join_all(reads).await?.into_iter().flatten().collect())
    }

    pub(super) async fn read_vm(&self, vm: &ObjectId) -> DiskRead {
        let read = self.read_disks(vec![vm.clone()]).await.remove(vm);
        read.map_or_else(|| DiskRead::Failed(format!("VM {vm} was not read")), |read| read.disks)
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
            let disks = read.get(&vm)?.disks.current().ok()?;
            Some((node, (vm, disks)))
        };
        Ok(vms.into_iter().filter_map(with_disks).collect())
    }

    /// Has an entry for every VM asked about, from one read in each vCenter.
    pub(super) async fn read_disks(&self, vms: Vec<ObjectId>) -> VmReads {
        let mut by_vcenter: BTreeMap<Arc<str>, Vec<MoRef>> = BTreeMap::new();
        for ObjectId { vcenter, reference } in vms {
            by_vcenter.entry(vcenter).or_default().push(reference);
        }
        let reads = by_vcenter.into_iter().map(|(vcenter, vms)| self.read_disks_in(vcenter, vms));
        join_all(reads).await.into_iter().flatten().collect()
    }

    async fn read_disks_in(&self, vcenter: Arc<str>, vms: Vec<MoRef>) -> VmReads {
        let vms = &vms;
        let read = async {
            self.vcenters.api(&vcenter)?.call(|client| async move { client.disks_of(vms).await }).await
        };
        let mut listings = read.await;
        let entry = |reference: &MoRef| {
            let vm = ObjectId { vcenter: vcenter.clone(), reference: reference.clone() };
            let read = match listings.as_mut().map(|listings| listings.remove(reference)) {
                Ok(Some(listing)) => VmRead::of(&vm, listing),
                Ok(None) => VmRead::unnamed(DiskRead::NotShown(format!(
                    "vCenter {vcenter} no longer shows VM {reference}"
                ))),
                Err(error) => VmRead::unnamed(DiskRead::Failed(error.to_string())),
            };
            (vm, read)
        };
        vms.iter().map(entry).collect()
    }

    /// Every Node's disks: from the watch where that is sure, from a read where it is not, and else as last seen.
    pub(super) async fn all_disks<'a>(&self, nodes: &'a NodeSnapshot) -> Result<Vec<NodeDisks<'a>>, Error> {
        let snapshot = self.volume_map.ask(GetSnapshot).await?;
        let is_sure = |vm: &ObjectId| {
            !snapshot.ahead_of_watch.contains_key(vm)
                && snapshot.vms.get(vm).is_some_and(|seen| seen.is_verified)
        };
        let unsure = nodes.on_vms().filter_map(|node| Some(&node.vm().ok()?.id)).filter(|vm| !is_sure(vm));
        let reads = self.read_disks(unsure.cloned().collect()).await;
        let watched = snapshot.into_latest();
        let disks_of = |node: &'a ClusterNode| {
            let read = node.vm_id().and_then(|vm| reads.get(vm)).map(|read| &read.disks);
            let last_seen = node.vm_id().and_then(|vm| watched.get(vm)).map(|seen| &seen.disks);
            let disks = read.and_then(DiskRead::last_seen).or(last_seen).cloned().unwrap_or_default();
            NodeDisks { node, disks, doubt: node.vm().err().or_else(|| read?.current().err()) }
        };
        Ok(nodes.on_vms().map(disks_of).collect())
    }
}
