//! Reads which VMs have which disks.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use futures::future::{join_all, try_join_all};

use super::storage::Storage;
use crate::actors::operations::GetDestination;
use crate::actors::volume_map::GetSnapshot;
use crate::error::Error;
use crate::k8s;
use crate::node::identity::{ObjectId, ProviderId};
use crate::node::matching::{Lookup, SearchDepth};
use crate::node::snapshot::{ClusterNode, NodeSnapshot};
use crate::node::state::OUT_OF_SERVICE_TAINT;
use crate::services::nodes::NodeRef;
use crate::vclib::{Disk, MoRef};
use crate::volume::holder::{DiskRead, Holder, VmRead, VmReads};
use crate::volume::identity::Identity;
use crate::volume::plan::attach::is_expected_on;
use crate::volume::plan::guard::GuardFacts;
use crate::volume::plan::holders::{HolderFacts, has_disk, unknown};
use crate::volume::plan::list::NodeDisks;
use crate::volume::record::VolumeRecord;
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

/// Each Node's VM, and that VM's disks.
pub type DisksByNode = HashMap<NodeRef, (ObjectId, Arc<[Disk]>)>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// For an attach, which vSphere's lock on the disk refuses if a VM that we pass over is running on it.
    Nodes,
    /// For what would harm the disk of a VM that is off: every VM on the disk's datastore is searched.
    AllVms,
}

impl Storage {
    /// Each holder is confirmed by a read. `views` are those of the volume's storage, whose VMs are all searched.
    /// `records` is awaited only if some Node cannot be read.
    pub(super) async fn find_holders(
        &self,
        volume: &Identity,
        views: &[&Store],
        scope: Scope,
        records: impl Future<Output = Result<Arc<[VolumeRecord]>, Error>>,
    ) -> Result<Vec<Holder>, Error> {
        let history = self.history(volume).await?;
        let destination = self.operations.ask(GetDestination(volume.key())).await?;
        let mut facts =
            HolderFacts { destination, ..self.with_current_watches(self.holder_facts(views).await?).await? };
        if scope == Scope::Nodes {
            let declared = facts.nodes.on_vms().filter(|node| node.view.node.has_taint(OUT_OF_SERVICE_TAINT));
            facts.out_of_service =
                declared.filter_map(ClusterNode::vm_id).cloned().chain(history.left_on).collect();
        }
        if let Some(vm) = facts.destination.as_ref().filter(|vm| !facts.out_of_service.contains(vm)) {
            self.settle_destination(volume, vm).await.map_err(|why| match facts.nodes.node_on(vm) {
                Some(node) => unknown(node, why.to_string()),
                None => Refusal::DisksUnknown { holder: format!("VM {vm}"), why: why.to_string() },
            })?;
        }
        let reads = self.read_disks(facts.vms_to_read(volume)).await;
        if !facts.is_every_node_known(&reads) {
            for record in records.await?.iter().filter(|record| record.is_about(volume)) {
                facts.attached_to.extend(record.attachments.iter().map(|attachment| attachment.node.clone()));
                if scope == Scope::Nodes {
                    facts.out_of_service.extend(record.left_on.iter().cloned());
                }
            }
        }
        Ok(facts.holders(volume, &reads)?)
    }

    /// Afterwards no request of any process can still put the disk on the VM that it was last sent to.
    async fn settle_destination(&self, volume: &Identity, vm: &ObjectId) -> Result<(), Error> {
        self.settle_earlier_changes(vm).await?;
        if self.may_be_on_its_way(volume.key(), vm).await?
            && self.read_vm(vm).await.current().is_ok_and(|disks| volume.find(&disks).is_none())
        {
            self.advance_change_version(vm).await?;
        }
        Ok(())
    }

    /// The Nodes, other than the one on `destination`, that have the disk though nothing expects it there.
    /// `records` is awaited only if another Node has it.
    pub(super) async fn abandoned_on(
        &self,
        volume: &Identity,
        holders: &[Holder],
        destination: &ObjectId,
        records: impl Future<Output = Result<Arc<[VolumeRecord]>, Error>>,
    ) -> Result<Vec<Arc<str>>, Error> {
        let others = Vec::from_iter(
            holders.iter().filter(|holder| holder.vm != *destination).filter_map(Holder::node),
        );
        if others.is_empty() {
            return Ok(Vec::new());
        }
        let (records, mut abandoned_on) = (records.await?, Vec::new());
        for node in others {
            if !is_expected_on(node, volume, &records, &k8s::nodes::volumes_in_use(self.kube()?, node).await?)
            {
                abandoned_on.push(node.clone());
            }
        }
        Ok(abandoned_on)
    }

    /// For a person, who must not take a disk from under a pod.
    pub(super) async fn allow_detachment(&self, facts: &GuardFacts<'_>, vm: &ObjectId) -> Result<(), Error> {
        let nodes = self.nodes.snapshot().await?;
        let node = nodes.node_on(vm).map(|node| &**node.name());
        let in_use = match node {
            Some(node) => k8s::nodes::volumes_in_use(self.kube()?, node).await?,
            None => Vec::new(),
        };
        Ok(facts.allow_detachment(node.map(|node| (node, &in_use[..])))?)
    }

    /// A stopped VM reports no host name, and no search finds an inaccessible one. So a Node whose VM was not
    /// found may still mean one of the VMs on `stores`, which the volume may be on.
    pub(super) async fn confirm_vm_is_gone(
        &self,
        node: &NodeRef,
        volume: &Identity,
        stores: &[&Store],
    ) -> Result<(), Error> {
        let (unknown_name, uuid) = match (node, self.nodes.node(node).await) {
            (NodeRef::ProviderId(id), _) => (None, ProviderId::parse(id).uuid()),
            (NodeRef::Named(_), Some(node)) => (None, node.provider_id.as_ref().and_then(ProviderId::uuid)),
            (NodeRef::Named(name), None) => (Some(name), None),
        };
        let is_another =
            |read: &VmRead| read.uuid.zip(uuid).is_some_and(|(own, uuid)| !uuid.both_orders().contains(&own));
        for (vm, read) in &self.other_vms_on(stores).await? {
            match unknown_name {
                Some(name) if !read.has_host_name && has_disk(vm, read, volume)?.is_some() => {
                    let (name, path, vm) = (name.clone(), volume.to_string(), vm.to_string());
                    return Err(Refusal::NamelessHolder { name, path, vm }.into());
                }
                None if !is_another(read) => _ = has_disk(vm, read, volume)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// What is known before any VM is read. `views` are those of the volume's storage, or none for Nodes only.
    pub(super) async fn holder_facts(&self, views: &[&Store]) -> Result<HolderFacts, Error> {
        let (nodes, on_datastore) = tokio::try_join!(self.nodes.snapshot(), self.vms_on(views))?;
        let watched = self.volume_map.ask(GetSnapshot).await?.latest;
        Ok(HolderFacts { nodes, watched, on_datastore, ..HolderFacts::default() })
    }

    /// Has each watch that would spare many reads fetch all changes up to now, which makes it as good as a read.
    async fn with_current_watches(&self, facts: HolderFacts) -> Result<HolderFacts, Error> {
        let mut current_watches = HashSet::new();
        for vcenter in facts.watches_worth_asking() {
            if self.vcenters.api(&vcenter)?.session.watch.catch_up().await {
                current_watches.insert(vcenter);
            }
        }
        if current_watches.is_empty() {
            return Ok(facts);
        }
        let (nodes, disks) = (self.nodes.snapshot().await?, self.volume_map.ask(GetSnapshot).await?);
        Ok(HolderFacts {
            nodes,
            watched: disks.latest,
            current_watches,
            just_changed: disks.ahead_of_watch,
            ..facts
        })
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
            !snapshot.ahead_of_watch.contains(vm) && snapshot.vms.get(vm).is_some_and(|seen| seen.is_verified)
        };
        let unsure = nodes.on_vms().filter_map(|node| Some(&node.vm().ok()?.id)).filter(|vm| !is_sure(vm));
        let reads = self.read_disks(unsure.cloned().collect()).await;
        let watched = snapshot.latest;
        let disks_of = |node: &'a ClusterNode| {
            let read = node.vm_id().and_then(|vm| reads.get(vm)).map(|read| &read.disks);
            let last_seen = node.vm_id().and_then(|vm| watched.get(vm)).map(|seen| &seen.disks);
            let disks = read.and_then(DiskRead::last_seen).or(last_seen).cloned().unwrap_or_default();
            NodeDisks { node, disks, doubt: node.vm().err().or_else(|| read?.current().err()) }
        };
        Ok(nodes.on_vms().map(disks_of).collect())
    }
}
