//! Detaches disks, and tells whether they are attached. Both say "not there" only when that is sure.

use std::collections::BTreeMap;

use futures::future::try_join_all;

use super::attach::MOUNT_LIFE;
use super::resolve::Resolved;
use crate::actors::Rigour;
use crate::actors::cache::Freshness;
use crate::actors::volume_map::Note;
use crate::node::identity::ObjectId;
use crate::node::matching::Vm;
use crate::provider::instances::OwnedInstance;
use crate::provider::{Error, Instance, Provider};
use crate::vclib::Disk;
use crate::volume::changes::{Goal, Order};
use crate::volume::identity::Identity;
use crate::volume::path::DiskPath;

/// A disk or a VM that does not exist is surely not attached.
fn unless_missing<T: Default>(result: Result<T, Error>) -> Result<T, Error> {
    match result {
        Err(Error::NotFound(_)) => Ok(T::default()),
        other => other,
    }
}

impl Provider {
    /// Takes the disk off the VM and keeps its file. It succeeds exactly when the disk is surely not on
    /// that VM afterwards, which includes a VM that is gone.
    pub async fn detach_disk(&self, path: &str, instance: Instance<'_>) -> Result<(), Error> {
        let (path, instance) = (DiskPath::parse(path), OwnedInstance::from(instance));
        self.operation("DetachVolumeOperation", |this| async move {
            let Some(path) = unless_missing(path.map(Some))? else { return Ok(()) };
            let (this, path) = (&this, &path);
            let _turn = this.lock_handle(path).await?;
            let detach = |vm: Vm| async move { this.detach_from(&vm.id, path).await };
            let detached = this.with_vm(instance.borrow(), Rigour::Proof, detach).await;
            this.unless_vm_is_gone(detached, instance.borrow(), path).await
        })
        .await
    }

    /// Takes the disk off every Node.
    pub(crate) async fn detach_everywhere(&self, path: &str) -> Result<(), Error> {
        let Some(path) = unless_missing(DiskPath::parse(path).map(Some))? else { return Ok(()) };
        self.operation("DetachVolumeOperation", |this| async move {
            let _turn = this.lock_handle(&path).await?;
            for vm in this.vms_with(&path).await? {
                this.detach_from(&vm, &path).await?;
            }
            Ok(())
        })
        .await
    }

    /// A stopped VM reports no host name, so a name that finds nothing may still mean one that has the disk.
    async fn unless_vm_is_gone<T: Default>(
        &self,
        result: Result<T, Error>,
        instance: Instance<'_>,
        path: &DiskPath,
    ) -> Result<T, Error> {
        if let (Err(Error::NotFound(_)), Instance::Named(name)) = (&result, instance)
            && self.node(instance).await.is_none()
            && let Some(vm) = self.nameless_holder(path).await?
        {
            return Err(Error::Unknown(format!(
                "there is no Node {name}, and {path} is on VM {vm}, which may be the one; name it by its UUID"
            )));
        }
        unless_missing(result)
    }

    async fn vms_with(&self, path: &DiskPath) -> Result<Vec<ObjectId>, Error> {
        let stores = self.all_stores(Freshness::now()).await?;
        let spelt = self.spell(path, &stores, Freshness::now()).await?;
        if let Ok(Resolved { identity, file: Some(_) }) = self.resolve(spelt, &stores).await {
            return Ok(self.holders(&identity, Rigour::Proof).await?.into_iter().map(|it| it.vm).collect());
        }
        // It may have moved, and only each VM's own disks can tell.
        let mut vms = Vec::new();
        for member in self.members().await? {
            let vm = &member.vm().map_err(|why| member.doubt(why))?.id;
            vms.extend(self.disk_on(vm, path).await?.map(|_| vm.clone()));
        }
        Ok(vms)
    }

    async fn detach_from(&self, vm: &ObjectId, path: &DiskPath) -> Result<(), Error> {
        let stores = self.stores(&vm.vcenter, Freshness::within(MOUNT_LIFE)).await?;
        let volume = self.spell(path, &stores, Freshness::now()).await?.identity;
        let _lock = self.lock(volume.key()).await?;
        let mut found = self.disk_on(vm, path).await?;
        if found.is_none() {
            self.await_stray_changes(vm).await?;
            found = self.disk_on(vm, path).await?;
        }
        if let Some(Disk { key, files, uuid, .. }) = found
            && let Some(file) = files.last()
        {
            // Once it is off the VM, this note is all that ties the new path to the volume.
            if let Some(uuid) = uuid.as_ref().filter(|_| !files.iter().any(|file| volume.is_at(file)))
                && !self.record_move(&volume, uuid, file).await?
            {
                let why = format!(
                    "{path} has moved to {file}, and has no PersistentVolume to note that on; detach it by that path"
                );
                return Err(Error::Blocked(why));
            }
            let as_attached = Identity::of(DiskPath::parse(file).map_err(Error::unknown)?);
            let hardware = self
                .submit(vm, Order { volume: as_attached, goal: Goal::Detached })
                .await
                .map_err(|error| match error {
                    Error::NotFound(why) => Error::Refused(why),
                    other => other,
                })?;
            if hardware.disks.iter().any(|disk| disk.key == key && disk.uuid == uuid) {
                return Err(Error::Unknown(format!("{path} was moved while it was being detached")));
            }
        }
        Ok(self.actors.volume_map.ask(Note::Detached(volume, vm.clone())).await?)
    }

    async fn disk_on(&self, vm: &ObjectId, path: &DiskPath) -> Result<Option<Disk>, Error> {
        let read = self.read_disks(vec![vm.clone()]).await.remove(vm).ok_or("unread".to_owned());
        self.disk_among(&read.flatten().map_err(Error::Unknown)?, vm, path).await
    }

    async fn disk_among(
        &self,
        disks: &[Disk],
        vm: &ObjectId,
        path: &DiskPath,
    ) -> Result<Option<Disk>, Error> {
        let find = async {
            let stores = self.stores(&vm.vcenter, Freshness::within(MOUNT_LIFE)).await?;
            self.find_among(disks, self.spell(path, &stores, Freshness::now()).await?, &stores).await
        };
        // Only the VM's own absence may pass for "not attached".
        find.await.map_err(|error| if let Error::NotFound(why) = error { Error::Unknown(why) } else { error })
    }

    /// Whether the disk is on the VM now. It is false for a VM that is gone.
    pub async fn disk_is_attached(&self, path: &str, instance: Instance<'_>) -> Result<bool, Error> {
        let check = async {
            let path = &DiskPath::parse(path)?;
            let check = |vm: Vm| async move { Ok(self.disk_on(&vm.id, path).await?.is_some()) };
            self.unless_vm_is_gone(self.with_vm(instance, Rigour::Proof, check).await, instance, path).await
        };
        self.metrics.operations.time("DiskIsAttachedOperation", async { unless_missing(check.await) }).await
    }

    /// [`Provider::disk_is_attached`] for the paths of many Nodes, from one read in each vCenter.
    ///
    /// Every Node and path has an answer, under the caller's spelling, or the whole call fails.
    pub async fn disks_are_attached(
        &self,
        paths_by_node: &BTreeMap<String, Vec<String>>,
    ) -> Result<BTreeMap<String, BTreeMap<String, bool>>, Error> {
        self.metrics.operations.time("DisksAreAttachedOperation", self.check_all(paths_by_node)).await
    }

    async fn check_all(
        &self,
        asked: &BTreeMap<String, Vec<String>>,
    ) -> Result<BTreeMap<String, BTreeMap<String, bool>>, Error> {
        let vms = try_join_all(asked.keys().map(|node| self.vm_named(node))).await?;
        let read = self.read_disks(vms.iter().flatten().cloned().collect()).await;
        let mut answers = BTreeMap::new();
        for ((node, paths), vm) in asked.iter().zip(&vms) {
            let own: &mut BTreeMap<_, _> = answers.entry(node.clone()).or_default();
            for handle in paths {
                let path = unless_missing(DiskPath::parse(handle).map(Some))?;
                let is_attached = match (path, vm.as_ref().map(|vm| (vm, read.get(vm)))) {
                    (Some(path), Some((vm, Some(Ok(disks))))) => {
                        self.disk_among(disks, vm, &path).await?.is_some()
                    }
                    // Its VM was not found, or may have been registered anew since it was looked up.
                    (Some(_), _) => self.disk_is_attached(handle, Instance::Named(node)).await?,
                    (None, _) => false,
                };
                own.insert(handle.clone(), is_attached);
            }
        }
        Ok(answers)
    }

    async fn vm_named(&self, node: &str) -> Result<Option<ObjectId>, Error> {
        unless_missing(
            self.locate(Instance::Named(node), Rigour::Proof).await?.vm().map(|vm| Some(vm.id.clone())),
        )
    }
}
