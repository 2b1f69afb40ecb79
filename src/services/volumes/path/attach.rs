//! Attaches a disk to a Node's VM.

use std::sync::Arc;

use super::holders;
use super::open::Resolver;
use super::protect;
use crate::actors::operations::Operation;
use crate::actors::vcenter::cache::Freshness;
use crate::actors::volume_map::Note;
use crate::error::Error;
use crate::node::matching::{SearchDepth, Vm};
use crate::services::nodes::NodeRef;
use crate::services::volumes::holders::Scope;
use crate::services::volumes::request::{AttachOptions, Takeover};
use crate::services::volumes::storage::Storage;
use crate::services::volumes::topology::MOUNT_LIFE;
use crate::vclib::{DiskUuid, Hardware, Profile};
use crate::volume::identity::Identity;
use crate::volume::located::VolumeFile;
use crate::volume::operation::Step;
use crate::volume::outcome::Attachment;
use crate::volume::path::DiskPath;
use crate::volume::plan::attach::{self, AttachFacts, AttachPlan};
use crate::volume::plan::reconfigure::{DesiredState, DiskChange, Source};
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

pub async fn run(
    storage: &Storage,
    operation: &Operation,
    path: &DiskPath,
    node: &NodeRef,
    options: &AttachOptions,
) -> Result<Attachment, Error> {
    let attach = |vm: Vm| async move {
        let planned = operation.plan(Step::Planning, plan(storage, operation, path, &vm, options)).await?;
        carry_out(storage, operation, &vm, planned).await
    };
    storage.nodes.on_vm(node, SearchDepth::Cheapest, attach).await?.required()
}

pub async fn dry_run(
    storage: &Storage,
    operation: &Operation,
    path: &DiskPath,
    node: &NodeRef,
    options: &AttachOptions,
) -> Result<Vec<String>, Error> {
    let describe = |vm: Vm| async move {
        let Planned { volume, plan, profile, protection } =
            operation.plan(Step::Planning, plan(storage, operation, path, &vm, options)).await?;
        let AttachPlan::Attach { file, uuid, .. } = &plan else { return Ok(Vec::new()) };
        let change = DiskChange { volume, desired: DesiredState::Attached(Source::of(file, uuid, profile)) };
        let steps =
            if storage.would_reconfigure(&vm.id, &change).await? { plan.describe(&vm) } else { Vec::new() };
        Ok(protection.map(|_| protect::describe(file)).into_iter().chain(steps).collect())
    };
    storage.nodes.on_vm(node, SearchDepth::Cheapest, describe).await?.required()
}

struct Planned {
    volume: Identity,
    plan: AttachPlan,
    profile: Option<Profile>,
    protection: Option<Protect>,
}

/// When an unprotected disk is protected. That cannot be undone, so it must not precede a refusal.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Protect {
    BeforeAttaching,
    /// A VM that is no Node has the disk, and may have it locked.
    AfterAttaching,
}

async fn plan(
    storage: &Storage,
    operation: &Operation,
    path: &DiskPath,
    vm: &Vm,
    options: &AttachOptions,
) -> Result<Planned, Error> {
    let stores = usable_stores(storage, vm, path).await?;
    let mut resolver = Resolver::new(storage, &stores);
    let mut volume = resolver.lock_and_open(operation, path).await?;
    let holders = holders::find(&mut resolver, &mut volume, Scope::Nodes).await?;
    let abandoned_on = match options.takeover {
        Takeover::IfAbandoned => {
            storage.abandoned_on(&volume.identity, &holders, &vm.id, resolver.records()).await?
        }
        Takeover::Never => Vec::new(),
    };
    let plan =
        attach::plan(&AttachFacts { vm, volume: &volume, holders: &holders, abandoned_on: &abandoned_on })?;
    let profile = match &options.policy {
        Some(name) => profile_named(storage, &vm.id.vcenter, name).await?,
        None => None,
    };
    let mut protection = None;
    if let AttachPlan::Attach { file, uuid, .. } = &plan {
        if options.skips_protection {
            protect::entry_unless_base(storage, file).await?;
        } else if protect::is_needed(storage, file).await? {
            let desired = DesiredState::Attached(Source::of(file, uuid, profile.clone()));
            storage
                .would_reconfigure(&vm.id, &DiskChange { volume: volume.identity.clone(), desired })
                .await?;
            protection = Some(when_to_protect(storage, &volume.identity, file).await?);
        }
    }
    Ok(Planned { volume: volume.identity, plan, profile, protection })
}

async fn when_to_protect(storage: &Storage, volume: &Identity, file: &VolumeFile) -> Result<Protect, Error> {
    let others = storage.other_vms_on(&[&file.store]).await?;
    let is_held = attach::is_held_by_any(volume, &others)?;
    Ok(if is_held { Protect::AfterAttaching } else { Protect::BeforeAttaching })
}

/// A PV's attributes cannot be edited, so to insist on a renamed policy would lock its data away for good.
async fn profile_named(storage: &Storage, vcenter: &Arc<str>, name: &str) -> Result<Option<Profile>, Error> {
    let id = storage.policy_id(vcenter, name).await?;
    if id.is_none() {
        let why = Refusal::NoSuchPolicy { vcenter: vcenter.clone(), name: name.into() };
        tracing::warn!("attaching the disk without its policy: {why}");
    }
    Ok(id.map(Profile::Id))
}

async fn carry_out(
    storage: &Storage,
    operation: &Operation,
    vm: &Vm,
    Planned { volume, plan, profile, protection }: Planned,
) -> Result<Attachment, Error> {
    let (release_from, file, uuid) = match plan {
        AttachPlan::MovedInPlace(uuid) => {
            return Ok(attachment(&uuid, &storage.read_hardware(&vm.id).await?));
        }
        AttachPlan::Attach { release_from, file, uuid } => (release_from, file, uuid),
    };
    let protect_if = async |moment: Protect| match protection == Some(moment) {
        true => protect::protect(storage, operation, &file).await.map_err(suggest_opting_out),
        false => Ok(None),
    };
    let warning = protect_if(Protect::BeforeAttaching).await?;
    operation.enter(Step::ReconfiguringVm).await?;
    for holder in release_from {
        let path = &volume.path;
        tracing::warn!(
            node = holder.node().map(|it| &**it),
            "detaching {path}, which nothing expects there, to attach it elsewhere"
        );
        storage
            .reconfigure(&holder.vm, DiskChange { volume: volume.clone(), desired: DesiredState::Detached })
            .await?;
    }
    storage.note(Note::Attaching(volume.clone(), vm.id.clone())).await?;
    let desired = DesiredState::Attached(Source::of(&file, &uuid, profile));
    let hardware = storage.reconfigure(&vm.id, DiskChange { volume: volume.clone(), desired }).await?;
    let shown = volume.find(&hardware.disks).and_then(|disk| disk.uuid.as_ref());
    let warning =
        warning.or(protect_if(Protect::AfterAttaching).await?).inspect(|risk| tracing::warn!("{risk}"));
    Ok(Attachment { warning, ..attachment(shown.unwrap_or(&uuid), &hardware) })
}

fn suggest_opting_out(error: Error) -> Error {
    match error {
        Error::Blocked(_) => error,
        _ => Error::Unknown(format!(
            "{error}; to attach it unprotected, pass --no-protect-on-attach to the controller, or --no-protect to \
             `volume attach`"
        )),
    }
}

fn attachment(uuid: &DiskUuid, hardware: &Hardware) -> Attachment {
    Attachment { disk_uuid: uuid.as_str().into(), is_uuid_visible: hardware.shows_disk_uuids, warning: None }
}

/// The datastores that the VM's host can use, read again if the one in `path` is not among them.
async fn usable_stores(storage: &Storage, vm: &Vm, path: &DiskPath) -> Result<Vec<Store>, Error> {
    let host = vm.host().ok_or_else(|| Error::Unknown(format!("{vm} is on no host")))?;
    let mut stores = Vec::new();
    for freshness in [Freshness::within(MOUNT_LIFE), Freshness::now()] {
        stores = storage.stores(&vm.id.vcenter, freshness).await?;
        stores.retain(|store| store.is_usable_from(&host) && store.datastore.is_accessible);
        if stores
            .iter()
            .any(|store| store.datastore.name == path.datastore.name || store.is_called(&path.datastore))
        {
            break;
        }
    }
    Ok(stores)
}
