//! Finds the VMs that have a volume's disk.

use super::moves::trace;
use super::open::Resolver;
use crate::error::Error;
use crate::node::snapshot::ClusterNode;
use crate::node::state::OUT_OF_SERVICE_TAINT;
use crate::volume::holder::Holder;
use crate::volume::identity::Identity;
use crate::volume::located::LocatedVolume;
use crate::volume::plan::holders::{HolderFacts, unknown};
use crate::volume::presence::Presence;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// For an attach, which vSphere's lock on the disk refuses if a VM that we pass over is running on it.
    Nodes,
    /// For what would harm the disk of a VM that is off: every VM on the file's datastore is read.
    AllVms,
}

/// Each holder is confirmed by a read. A volume that is neither at its path nor on a Node is traced first.
pub async fn find(
    resolver: &mut Resolver<'_>,
    volume: &mut LocatedVolume,
    scope: Scope,
) -> Result<Vec<Holder>, Error> {
    let holders = search(resolver, volume, scope).await?;
    if holders.is_empty() && trace(resolver, volume, scope == Scope::AllVms).await? {
        return search(resolver, volume, scope).await;
    }
    Ok(holders)
}

async fn search(
    resolver: &mut Resolver<'_>,
    volume: &LocatedVolume,
    scope: Scope,
) -> Result<Vec<Holder>, Error> {
    let (storage, identity) = (resolver.storage, &volume.identity);
    let views = match &volume.file {
        Presence::Present(file) if scope == Scope::AllVms => resolver.views_of(file),
        _ => Vec::new(),
    };
    let history = storage.history(identity).await?;
    let mut facts = HolderFacts { destination: history.destination, ..storage.holder_facts(&views).await? };
    if scope == Scope::Nodes {
        let declared = facts.nodes.on_vms().filter(|node| node.view.node.has_taint(OUT_OF_SERVICE_TAINT));
        facts.out_of_service =
            declared.filter_map(ClusterNode::vm_id).cloned().chain(history.left_on).collect();
    }
    if let Some(vm) = facts.destination.as_ref().filter(|vm| !facts.out_of_service.contains(vm))
        && let Some(node) = facts.nodes.node_on(vm)
    {
        storage.settle_earlier_changes(vm).await.map_err(|why| unknown(node, why.to_string()))?;
    }
    let reads = storage.read_disks(facts.vms_to_read(identity)).await;
    if !facts.is_every_node_known(&reads) {
        add_records(&mut facts, resolver, identity, scope).await?;
    }
    Ok(facts.holders(identity, &reads)?)
}

async fn add_records(
    facts: &mut HolderFacts,
    resolver: &mut Resolver<'_>,
    volume: &Identity,
    scope: Scope,
) -> Result<(), Error> {
    for record in resolver.records().await?.iter().filter(|record| record.is_about(volume)) {
        facts.attached_to.extend(record.attachments.iter().map(|attachment| attachment.node.clone()));
        if scope == Scope::Nodes {
            facts.out_of_service.extend(record.left_on.iter().cloned());
        }
    }
    Ok(())
}
