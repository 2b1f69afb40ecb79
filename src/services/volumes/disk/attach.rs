//! Attaches a First Class Disk to a Node's VM.
//!
//! CNS takes one task for each disk. So a plain disk goes into the VM's merged reconfigure, by its path, and the
//! result is checked: the device must show the disk's id, and the disk must not have had a snapshot taken meanwhile.

use std::sync::Arc;

use super::{detach, register};
use crate::actors::operations::Operation;
use crate::actors::volume_map::Note;
use crate::error::Error;
use crate::node::matching::{SearchDepth, Vm};
use crate::services::nodes::NodeRef;
use crate::services::volumes::holders::Scope;
use crate::services::volumes::request::{AttachOptions, Takeover};
use crate::services::volumes::storage::Storage;
use crate::vclib::{DiskUuid, Hardware, Profile};
use crate::volume::handle::DiskName;
use crate::volume::located::LocatedDisk;
use crate::volume::operation::Step;
use crate::volume::outcome::Attachment;
use crate::volume::plan::cns::attach::{self, AttachFacts, AttachPlan};
use crate::volume::plan::cns::locate::Sighting;
use crate::volume::plan::reconfigure::{DesiredState, Direction, DiskChange, Route, Source};
use crate::volume::presence::Presence;
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

pub async fn run(
    storage: &Storage,
    operation: &Operation,
    name: &DiskName,
    node: &NodeRef,
    options: &AttachOptions,
) -> Result<Attachment, Error> {
    let attach = |vm: Vm| async move {
        let (disk, plan) =
            operation.plan(Step::Planning, plan(storage, operation, name, &vm, options)).await?;
        carry_out(storage, operation, &vm, &disk, plan, options).await
    };
    storage.nodes.on_vm(node, SearchDepth::Cheapest, attach).await?.required()
}

pub async fn dry_run(
    storage: &Storage,
    operation: &Operation,
    name: &DiskName,
    node: &NodeRef,
    options: &AttachOptions,
) -> Result<Vec<String>, Error> {
    let describe = |vm: Vm| async move {
        let (disk, plan) =
            operation.plan(Step::Planning, plan(storage, operation, name, &vm, options)).await?;
        let AttachPlan::Attach { release_from, store, .. } = plan else { return Ok(Vec::new()) };
        storage.would_reconfigure(&vm.id, &addition(storage, &disk, &store, options).await?).await?;
        let releases = release_from.iter().map(|holder| format!("detach {name} from {}", holder.owner));
        Ok(releases.chain([format!("attach {name} to {vm}")]).collect())
    };
    storage.nodes.on_vm(node, SearchDepth::Cheapest, describe).await?.required()
}

async fn plan(
    storage: &Storage,
    operation: &Operation,
    name: &DiskName,
    vm: &Vm,
    options: &AttachOptions,
) -> Result<(LocatedDisk, AttachPlan), Error> {
    operation.lock(name.key()).await?;
    let disk = match storage.find_disk_in(&vm.id.vcenter, name).await {
        Sighting::Found(disk) => disk,
        Sighting::NoCns(why) | Sighting::Unknown(why) => return Err(why),
        // The other vCenters are asked only to give the right reason.
        Sighting::Absent => storage.existing_disk(name).await?,
    };
    let host = vm.host().ok_or_else(|| Error::Unknown(format!("{vm} is on no host")))?;
    let is_mount = |store: &Store| store.is_same_storage(&disk.store) && store.is_usable_from(&host);
    let mount = storage.store_where(&disk.store.vcenter, is_mount).await?;
    let mut holders = storage.holders_of(&disk, Scope::Nodes).await?;
    if holders.is_empty() && disk.entry.is_consumed {
        holders = storage
            .find_holders(&disk.identity, &[&disk.store], Scope::Nodes, storage.shared_records())
            .await?;
    }
    let abandoned_on = match options.takeover {
        Takeover::IfAbandoned => {
            storage.abandoned_on(&disk.identity, &holders, &vm.id, storage.shared_records()).await?
        }
        Takeover::Never => Vec::new(),
    };
    let needs_cns = storage.needs_cns(&vm.id.vcenter, Direction::Attach).await?;
    let facts = AttachFacts {
        vm,
        disk: &disk,
        mount: mount.as_ref(),
        holders: &holders,
        abandoned_on: &abandoned_on,
        needs_cns,
    };
    let plan = attach::plan(&facts)?;
    Ok((disk, plan))
}

async fn carry_out(
    storage: &Storage,
    operation: &Operation,
    vm: &Vm,
    disk: &LocatedDisk,
    plan: AttachPlan,
    options: &AttachOptions,
) -> Result<Attachment, Error> {
    let warning = if options.skips_protection { None } else { protect(storage, disk).await? };
    let is_new = plan != AttachPlan::AlreadyAttached;
    let hardware = match plan {
        AttachPlan::AlreadyAttached => confirm(storage, vm, disk).await?,
        AttachPlan::Attach { release_from, store, route } => {
            let change = addition(storage, disk, &store, options).await?;
            operation.enter(Step::ReconfiguringVm).await?;
            for holder in release_from {
                let (node, name) = (holder.node().map(|it| &**it), &disk.identity);
                tracing::warn!(node, "detaching {name}, which nothing expects there, to attach it elsewhere");
                detach::release(storage, &holder.vm, &disk.identity).await?;
            }
            storage.note(Note::Attaching(disk.identity.clone(), vm.id.clone())).await?;
            let merged = match route {
                Route::Reconfigure => by_reconfigure(storage, vm, disk, change.clone()).await?,
                Route::Cns => None,
            };
            match merged {
                Some(hardware) => hardware,
                None => through_cns(storage, vm, disk, change).await?,
            }
        }
    };
    let device = disk.identity.find(&hardware.disks).ok_or(Refusal::LeftVm)?;
    let uuid = device.uuid.as_ref();
    let uuid = uuid.ok_or_else(|| Error::Unknown(format!("{vm} shows no UUID for {}", disk.identity)))?;
    // The UUID may not have been readable before the disk was attached.
    if let Some(twin) = hardware.disks.iter().find(|it| it.key != device.key && it.uuid == device.uuid) {
        if is_new {
            detach::release(storage, &vm.id, &disk.identity).await.map_err(Error::not_final)?;
        }
        let twin = twin.files.first().cloned().unwrap_or_default();
        return Err(Refusal::SameUuid { file: disk.entry.file.clone(), twin }.into());
    }
    Ok(Attachment { disk_uuid: uuid.as_str().into(), is_uuid_visible: hardware.shows_disk_uuids, warning })
}

/// For a disk that is on the VM already. An earlier try may have ended before it found that it had attached the base.
async fn confirm(storage: &Storage, vm: &Vm, disk: &LocatedDisk) -> Result<Arc<Hardware>, Error> {
    let hardware = storage.read_hardware(&vm.id).await?;
    let top = disk.identity.find(&hardware.disks).and_then(|device| device.files.first());
    let Some(base) = top.filter(|top| disk.entry.parents.contains(top)) else { return Ok(hardware.into()) };
    // The deletion of a snapshot between the two reads looks the same.
    if !storage.read_entry(&disk.store, disk.id()).await?.is_some_and(|now| now.parents.contains(base)) {
        return Ok(hardware.into());
    }
    let records = storage.records().await?;
    let mut attachments =
        records.iter().filter(|it| it.is_about(&disk.identity)).flat_map(|it| &it.attachments);
    if attachments.any(|attachment| attachment.is_attached) {
        return Err(
            Refusal::AttachedBelowSnapshot { volume: disk.identity.to_string(), base: base.clone() }.into()
        );
    }
    detach::release(storage, &vm.id, &disk.identity).await.map_err(Error::not_final)?;
    Err(Error::Unknown(format!(
        "{} was attached below its snapshots, and has been taken off; ask again",
        disk.identity
    )))
}

/// Returns what is at risk if vCenter refuses for good.
async fn protect(storage: &Storage, disk: &LocatedDisk) -> Result<Option<String>, Error> {
    match register::protect(storage, &disk.store, &disk.entry).await {
        Err(Error::Refused(why)) => {
            let risk = format!(
                "{} is not protected ({why}): deleting a Node's VM while it is attached deletes it too",
                disk.identity
            );
            tracing::warn!("{risk}");
            Ok(Some(risk))
        }
        protected => protected.map(|()| None),
    }
}

/// `None` if this route does not serve, and the disk is not on the VM.
async fn by_reconfigure(
    storage: &Storage,
    vm: &Vm,
    disk: &LocatedDisk,
    change: DiskChange,
) -> Result<Option<Arc<Hardware>>, Error> {
    let hardware = match storage.reconfigure(&vm.id, change).await {
        Err(Error::Refused(why)) => {
            tracing::info!("attaching through CNS, because the reconfigure was refused: {why}");
            return Ok(None);
        }
        // The file has moved since it was read, and to the attacher NOT_FOUND would mean that the volume is gone.
        Err(moved @ Error::NotFound(_)) => return Err(moved.not_final()),
        hardware => hardware?,
    };
    let shows_id = disk.identity.find(&hardware.disks).is_some_and(|device| device.first_class_id.is_some());
    if !shows_id {
        tracing::warn!(
            "vCenter {} loses a disk's id in a reconfigure, so its disks now go through CNS",
            vm.id.vcenter
        );
        storage.note(Note::NeedsCns(vm.id.vcenter.clone(), Direction::Attach)).await?;
    }
    if shows_id && !is_attached_below_its_top(storage, vm, disk).await? {
        if let (Presence::Absent, Err(error)) = (&disk.cns, register::ensure(storage, disk).await) {
            tracing::warn!("the disk is attached, but is not in CNS: {error}");
        }
        return Ok(Some(hardware));
    }
    // No guest has been told of the device yet.
    detach::release(storage, &vm.id, &disk.identity).await.map_err(Error::not_final).map(|()| None)
}

/// Another replica may have taken a snapshot between our read and the task. A write to its base would ruin it.
async fn is_attached_below_its_top(storage: &Storage, vm: &Vm, disk: &LocatedDisk) -> Result<bool, Error> {
    let now = storage.read_entry(&disk.store, disk.id()).await.map_err(Error::not_final)?;
    let Some(now) = now.filter(|now| now.file != disk.entry.file) else { return Ok(false) };
    let hardware = storage.read_hardware(&vm.id).await.map_err(Error::not_final)?;
    Ok(disk
        .identity
        .find(&hardware.disks)
        .and_then(|it| it.files.first())
        .is_some_and(|top| now.parents.contains(top)))
}

async fn through_cns(
    storage: &Storage,
    vm: &Vm,
    disk: &LocatedDisk,
    change: DiskChange,
) -> Result<Arc<Hardware>, Error> {
    register::ensure(storage, disk).await?;
    match storage.change_disk(&vm.id, change, Route::Cns).await {
        // CNS gives no reason for this one.
        Err(error @ (Error::Refused(_) | Error::Unknown(_))) if disk.entry.tracks_changes => {
            let is_refused = matches!(error, Error::Refused(_));
            if storage.read_hardware(&vm.id).await?.tracks_changes {
                return Err(error);
            }
            let why = Refusal::ChangeTracking {
                volume: disk.identity.to_string(),
                vm: vm.to_string(),
                cause: error.to_string(),
            };
            Err(if is_refused { why.into() } else { Error::unknown(why) })
        }
        attached => attached,
    }
}

async fn addition(
    storage: &Storage,
    disk: &LocatedDisk,
    store: &Store,
    options: &AttachOptions,
) -> Result<DiskChange, Error> {
    let policy_id = match (disk.policy_id().filter(|_| !options.is_policy_changed), &options.policy) {
        (None, Some(name)) => storage.policy_id(&store.vcenter, name).await?,
        (own, _) => own.cloned(),
    };
    let source = Source {
        file: disk.entry.file.clone(),
        datastore: store.datastore.reference.clone(),
        uuid: uuid_of(storage, disk).await,
        profile: policy_id.map(Profile::Id),
    };
    Ok(DiskChange { volume: disk.identity.clone(), desired: DesiredState::Attached(source) })
}

/// Spares the VM a twin that would have to be taken off again. A disk that a running VM still has does not give it.
async fn uuid_of(storage: &Storage, disk: &LocatedDisk) -> Option<DiskUuid> {
    let (api, path) = (storage.vcenters.api(&disk.store.vcenter).ok()?, &disk.identity.path.file);
    api.call(|client| async move { client.disk_uuid(&disk.store.datastore, path).await }).await.ok()?
}
