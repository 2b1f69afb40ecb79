//! Which Nodes have a disk.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures::future::join_all;

use super::estate::Member;
use crate::actors::Rigour;
use crate::actors::cache::Freshness;
use crate::actors::volume_map::{GetSnapshot, GetTrail};
use crate::node::identity::ObjectId;
use crate::provider::{Error, Provider};
use crate::vclib::{Disk, MoRef};
use crate::volume::identity::Identity;
use crate::volume::path::DiskPath;

pub(super) struct Holder {
    pub node: Arc<str>,
    pub vm: ObjectId,
    pub disk: Disk,
}

impl Holder {
    pub fn blockage(&self, volume: &Identity) -> String {
        let (path, node) = (&volume.path, &self.node);
        match self.disk.files.last().filter(|file| !volume.is_at(file)) {
            Some(file) => format!("{path} has moved to {file}, and is attached to Node {node}"),
            None => format!("{path} is attached to Node {node}"),
        }
    }
}

pub(super) type DisksByVm = HashMap<ObjectId, Result<Arc<[Disk]>, String>>;

impl Provider {
    /// Each holder is confirmed by a read. A proof reads every Node's VM, and fails unless all answer.
    /// The cheaper way reads those that the watch points to or knows nothing of.
    pub(super) async fn holders(&self, volume: &Identity, rigour: Rigour) -> Result<Vec<Holder>, Error> {
        let members = self.members().await?;
        let seen = self.actors.volume_map.ask(GetSnapshot).await?.vms;
        let destination = self.actors.volume_map.ask(GetTrail(volume.clone())).await?.destination;
        let is_suspect = |vm: &ObjectId| {
            destination.as_ref() == Some(vm)
                || seen.get(vm).is_some_and(|holdings| volume.find(&holdings.disks).is_some())
        };
        let must_answer = |vm: Option<&ObjectId>| rigour == Rigour::Proof || vm.is_some_and(is_suspect);

        let mut asked: Vec<(&Member, ObjectId)> = Vec::new();
        for member in &members {
            match member.vm().map(|vm| &vm.id) {
                Ok(vm) if must_answer(Some(vm)) || seen.get(vm).is_none_or(|it| !it.is_verified) => {
                    asked.push((member, vm.clone()))
                }
                Err(why) if must_answer(member.last_known.as_ref()) => return Err(member.doubt(why)),
                _ => {}
            }
        }
        if let Some((member, vm)) = asked.iter().find(|(_, vm)| destination.as_ref() == Some(vm)) {
            self.await_stray_changes(vm).await.map_err(|why| member.doubt(why))?;
        }
        let read = self.read_disks(asked.iter().map(|(_, vm)| vm.clone()).collect()).await;
        let mut holders = Vec::new();
        for (member, vm) in asked {
            match read.get(&vm) {
                Some(Ok(disks)) => {
                    let node = member.view.node.name.clone();
                    holders.extend(volume.find(disks).map(|disk| Holder { node, vm, disk: disk.clone() }));
                }
                // Just after a start the watch has not yet shown what this VM last had.
                Some(Err(why)) if must_answer(Some(&vm)) || !seen.contains_key(&vm) => {
                    return Err(member.doubt(why));
                }
                _ => {}
            }
        }
        Ok(holders)
    }

    /// An attachment that was given up on may still be on its way. Other tasks add no disk, and can last hours.
    pub(super) async fn await_stray_changes(&self, vm: &ObjectId) -> Result<(), Error> {
        let site = self.site(&vm.vcenter)?;
        let strays =
            site.await_strays(Some(&vm.reference), |kind| kind.is_empty() || kind.ends_with(".reconfigure"));
        strays.await.map_err(|error| site.explain(error))
    }

    /// A VM that has the disk, reports no host name, and is no Node's.
    pub(super) async fn nameless_holder(&self, path: &DiskPath) -> Result<Option<ObjectId>, Error> {
        let volume =
            self.spell(path, &self.all_stores(Freshness::now()).await?, Freshness::now()).await?.identity;
        let mut suspects = Vec::new();
        for (vcenter, site) in &self.actors.fleet().sites {
            let nameless = site.call(|client| async move {
                let mut nameless = Vec::new();
                client
                    .scan_vms(None, |vm| nameless.extend(vm.host_name.is_none().then_some(vm.reference)))
                    .await?;
                client.disks_of(&nameless).await
            });
            let holding = nameless
                .await?
                .into_iter()
                .filter(|(_, disks)| disks.as_ref().is_ok_and(|it| volume.find(it).is_some()));
            suspects.extend(holding.map(|(reference, _)| ObjectId { vcenter: vcenter.clone(), reference }));
        }
        let members = if suspects.is_empty() { Vec::new() } else { self.members().await? };
        Ok(suspects
            .into_iter()
            .find(|suspect| !members.iter().any(|member| member.vm().is_ok_and(|vm| vm.id == *suspect))))
    }

    /// Has an entry for every VM asked about, from one read in each vCenter.
    pub(super) async fn read_disks(&self, vms: Vec<ObjectId>) -> DisksByVm {
        let mut by_vcenter: BTreeMap<Arc<str>, Vec<MoRef>> = BTreeMap::new();
        for ObjectId { vcenter, reference } in vms {
            by_vcenter.entry(vcenter).or_default().push(reference);
        }
        let reads = by_vcenter.into_iter().map(|(vcenter, vms)| self.read_disks_in(vcenter, vms));
        join_all(reads).await.into_iter().flatten().collect()
    }

    async fn read_disks_in(&self, vcenter: Arc<str>, vms: Vec<MoRef>) -> DisksByVm {
        let vms = &vms;
        let read =
            async { self.site(&vcenter)?.call(|client| async move { client.disks_of(vms).await }).await }
                .await;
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
    pub(super) async fn all_disks(&self) -> Result<Vec<(Member, Arc<[Disk]>)>, Error> {
        let members = self.members().await?;
        let seen = self.actors.volume_map.ask(GetSnapshot).await?.vms;
        let watched = |vm: &ObjectId| {
            seen.get(vm).filter(|holdings| holdings.is_verified).map(|it| Ok(it.disks.clone()))
        };
        let vms = members.iter().filter_map(|member| Some(member.vm().ok()?.id.clone()));
        let read = self.read_disks(vms.filter(|vm| watched(vm).is_none()).collect()).await;
        let with_disks = |member: Member| {
            let disks = member
                .vm()
                .and_then(|vm| watched(&vm.id).or_else(|| read.get(&vm.id).cloned()).ok_or("unread")?);
            disks.map_err(|why| member.doubt(why)).map(|disks| (member, disks))
        };
        members.into_iter().map(with_disks).collect()
    }
}
