//! Attaches a disk to a Node's VM.

use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use serde::Serialize;

use super::resolve::{File, Resolved};
use crate::actors::Rigour;
use crate::actors::cache::Freshness;
use crate::actors::disk_queue::Submit;
use crate::actors::volume_map::Note;
use crate::node::identity::ObjectId;
use crate::node::matching::Vm;
use crate::provider::instances::OwnedInstance;
use crate::provider::{Error, Instance, Provider};
use crate::vclib::{Hardware, Profile};
use crate::volume::changes::{Goal, Order, Source};
use crate::volume::identity::Identity;
use crate::volume::path::DiskPath;
use crate::volume::placement::Store;

/// Names and mounts of datastores are trusted for this long, where free space plays no part.
pub(super) const MOUNT_LIFE: Duration = Duration::from_secs(60);

/// A disk on a VM.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Attachment {
    /// 32 hex digits. The guest has the disk at `/dev/disk/by-id/wwn-0x<this>`.
    pub disk_uuid: String,
    /// False if the VM lacks `disk.EnableUUID`, in which case its guest cannot find the disk.
    pub is_uuid_visible: bool,
}

/// What to do when another Node has the disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Takeover {
    Never,
    /// Detach it there, if nothing in Kubernetes expects it there any more.
    IfAbandoned,
}

impl Provider {
    /// Attaches the disk at `path`, under a storage policy if one is named. Attaching twice is fine.
    ///
    /// # Errors
    ///
    /// [`Error::Blocked`] if another Node has it, and [`Error::Exhausted`] if the VM has no free slot.
    pub async fn attach_disk(
        &self,
        path: &str,
        instance: Instance<'_>,
        policy: Option<&str>,
    ) -> Result<Attachment, Error> {
        self.attach(path, instance, policy, Takeover::Never).await
    }

    pub(crate) async fn attach(
        &self,
        path: &str,
        instance: Instance<'_>,
        policy: Option<&str>,
        takeover: Takeover,
    ) -> Result<Attachment, Error> {
        let (path, instance, policy) =
            (DiskPath::parse(path)?, OwnedInstance::from(instance), policy.map(str::to_owned));
        self.operation("AttachVolumeOperation", |this| async move {
            let _turn = this.lock_handle(&path).await?;
            let attach = |vm| this.attach_to(vm, &path, policy.as_deref(), takeover);
            this.with_vm(instance.borrow(), Rigour::Cheapest, attach).await
        })
        .await
    }

    async fn attach_to(
        &self,
        vm: Vm,
        path: &DiskPath,
        policy: Option<&str>,
        takeover: Takeover,
    ) -> Result<Attachment, Error> {
        let stores = self.stores_of(&vm, path).await?;
        let spelt = self.spell(path, &stores, Freshness::now()).await?;
        let _lock = self.lock(spelt.identity.key()).await?;
        let is_mounted = !spelt.places.is_empty();
        let Resolved { identity: volume, file } = match self.resolve(spelt, &stores).await {
            Err(Error::Unknown(_)) if !is_mounted => {
                let (name, host) = (&path.datastore.name, vm.host_name.as_deref().unwrap_or_default());
                return Err(Error::Blocked(format!(
                    "{vm} is on host {host}, which has no usable mount of a datastore {name:?}"
                )));
            }
            resolved => resolved?,
        };

        for holder in self.holders(&volume, Rigour::Cheapest).await? {
            let is_abandoned = async || Ok::<_, Error>(!self.is_expected_on(&holder.node, path).await?);
            match (&file, holder.disk.uuid.as_ref()) {
                (None, Some(uuid)) if holder.vm == vm.id => {
                    // It has moved while attached here, and is as usable as ever.
                    let (site, vm) = (self.site(&vm.id.vcenter)?, &vm.id.reference);
                    let hardware = site.call(|client| async move { client.hardware(vm).await }).await?;
                    return Ok(Attachment {
                        disk_uuid: uuid.as_str().into(),
                        is_uuid_visible: hardware.shows_disk_uuids,
                    });
                }
                _ if holder.vm == vm.id => {}
                // A handle can name a Node's boot disk, or a namesake on another datastore of that name.
                (Some(file), Some(uuid))
                    if takeover == Takeover::IfAbandoned
                        && holder.disk.is_independent()
                        && *uuid == file.uuid
                        && is_abandoned().await? =>
                {
                    tracing::warn!(
                        node = &*holder.node,
                        "detaching {path}, which nothing expects there, to attach it elsewhere"
                    );
                    self.submit(&holder.vm, Order { volume: volume.clone(), goal: Goal::Detached }).await?;
                }
                _ => return Err(Error::Blocked(holder.blockage(&volume))),
            }
        }
        let file = file.ok_or_else(|| Error::NotFound(format!("there is no disk {path}")))?;
        self.plug(&vm.id, volume, file, policy).await
    }

    async fn plug(
        &self,
        vm: &ObjectId,
        volume: Identity,
        file: File,
        policy: Option<&str>,
    ) -> Result<Attachment, Error> {
        let profile =
            match OptionFuture::from(policy.map(|name| self.policy(&vm.vcenter, name))).await.transpose() {
                // A PV's attributes cannot be edited, so a renamed policy would lock its data away for good.
                Err(Error::Invalid(why)) => {
                    tracing::warn!("attaching {} without its policy: {why}", volume.path);
                    None
                }
                found => found?.map(|(_, id)| Profile::Id(id)),
            };
        let datastore = file.store.datastore.reference.clone();
        let source = Source { file: file.full_path(), datastore, uuid: file.uuid.clone(), profile };
        self.actors.volume_map.ask(Note::Attaching(volume.clone(), vm.clone())).await?;
        let hardware =
            self.submit(vm, Order { volume: volume.clone(), goal: Goal::Attached(source) }).await?;
        let uuid = volume.find(&hardware.disks).and_then(|disk| disk.uuid.as_ref()).unwrap_or(&file.uuid);
        Ok(Attachment { disk_uuid: uuid.as_str().into(), is_uuid_visible: hardware.shows_disk_uuids })
    }

    /// The datastores that the VM's host can use, read again if the one in `path` is not among them.
    async fn stores_of(&self, vm: &Vm, path: &DiskPath) -> Result<Vec<Store>, Error> {
        let host = vm.host().ok_or_else(|| Error::Unknown(format!("{vm} is on no host")))?;
        let mut stores = Vec::new();
        for freshness in [Freshness::within(MOUNT_LIFE), Freshness::now()] {
            stores = self.stores(&vm.id.vcenter, freshness).await?;
            stores.retain(|store| store.is_usable_from(&host) && store.datastore.is_accessible);
            if stores.iter().any(|store| store.datastore.name == path.datastore.name) {
                break;
            }
        }
        Ok(stores)
    }

    pub(super) async fn submit(&self, vm: &ObjectId, order: Order) -> Result<Arc<Hardware>, Error> {
        let request = match order.goal {
            Goal::Attached(_) => "AttachVolume",
            Goal::Detached => "DetachVolume",
            Goal::Size(_) => "ExpandVolume",
        };
        let (site, controller) = (self.site(&vm.vcenter)?, self.config().storage.scsi_controller);
        let submission =
            async { self.actors.disk_queue.ask(Submit { site, vm: vm.clone(), controller, order }).await? };
        self.metrics.api_requests.time(request, submission).await
    }
}
