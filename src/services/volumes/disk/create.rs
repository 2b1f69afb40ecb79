//! Creates a CNS disk. One name gives one disk, on any replica.
//!
//! A disk can take several steps: it is made, registered, moved and grown. A retry finds it at any of them, and
//! takes only those that are left. While the disk exists no error is final, or the provisioner would not return.

use super::copy::{self, CopySource, NewDisk};
use super::{change, register};
use crate::actors::operations::Operation;
use crate::actors::vcenter::cache::Freshness;
use crate::error::Error;
use crate::node::notice::Notice;
use crate::services::volumes::cns::creation::Creation;
use crate::services::volumes::path::existing::existing_file;
use crate::services::volumes::request::NewVolume;
use crate::services::volumes::storage::Storage;
use crate::services::volumes::{path, placement};
use crate::vclib::{CnsContent, CnsFilter, DiskFormat, DiskSpec, DiskUuid, FirstClassDisk, VolumeId};
use crate::volume::handle::{DiskName, SnapshotHandle};
use crate::volume::located::LocatedDisk;
use crate::volume::naming::claim_uid;
use crate::volume::operation::Step;
use crate::volume::outcome::{Created, Volume};
use crate::volume::path::DiskPath;
use crate::volume::placement::{PlacementRequest, StorageTopology};
use crate::volume::plan::cns::create::{self, Target};
use crate::volume::plan::cns::locate::Sighting;
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

/// What a new disk starts with.
pub enum Origin {
    Empty,
    Snapshot(SnapshotHandle),
    Disk(DiskName),
    File(DiskPath),
}

enum Plan {
    /// An earlier try has made the disk.
    Finish(NewDisk, Target),
    MakeEmpty(Target),
    Copy(Box<CopySource>, Target),
    /// CNS takes no vSAN capabilities and copies no plain file, so the disk starts as a path volume would.
    RegisterFile,
}

pub async fn run(
    storage: &Storage,
    operation: &Operation,
    request: &NewVolume,
    origin: &Origin,
) -> Result<Created, Error> {
    if request.parameters.vsan.is_some() && matches!(origin, Origin::Snapshot(_) | Origin::Disk(_)) {
        return Err(Error::Invalid(
            "a copy of a CNS volume takes no vSAN capabilities; give storagepolicyname".into(),
        ));
    }
    let creation = Creation::begin(storage, operation, request).await?;
    let attempt = &creation.attempt;
    let topology =
        operation.plan(Step::Planning, storage.topology(Freshness::now())).await.map_err(Error::not_final)?;
    let (placement, plan) = operation.plan(Step::Planning, plan(&creation, origin, &topology)).await?;
    let mut notices = Vec::new();
    let (disk, target) = match plan {
        Plan::RegisterFile => return register_file(&creation, origin).await,
        Plan::Finish(disk, target) => {
            if let Origin::Disk(source) = origin {
                copy::remove_temporary_snapshot(&creation, source).await.map_err(Error::not_final)?;
            }
            if matches!(origin, Origin::Snapshot(_) | Origin::Disk(_)) {
                creation.forget_task().await;
            }
            (disk, target)
        }
        Plan::MakeEmpty(target) => {
            let chosen = chosen_id(&creation, &target.store).await?;
            let making = storage
                .metrics
                .api_requests
                .time("CreateVolume", make_empty(&creation, &target, chosen.as_ref()));
            (attempt.make(&target.store, chosen.as_ref(), making).await?, target)
        }
        Plan::Copy(source, target) => {
            if source.is_restored() && request.parameters.format != DiskFormat::Thin {
                let why =
                    "the volume has its source's format, because a snapshot cannot be restored into another";
                notices.push(Notice::warning("CloneNotAsRequested", why.to_owned()));
            }
            if attempt.was_interrupted() && !source.is_restored() {
                let source = &DiskName::of(source.disk.id().clone());
                copy::remove_temporary_snapshot(&creation, source).await.map_err(Error::not_final)?;
            }
            let chosen = chosen_id(&creation, &target.store).await?;
            let copying = source.copy(&creation, &target, chosen.as_ref());
            (attempt.make(source.first_store(&target), chosen.as_ref(), copying).await?, target)
        }
    };
    let bytes = attempt.keeping_entry(complete(&creation, origin, &disk, &target)).await?;
    storage.note_vcenter(&disk.id, &target.store.vcenter).await;
    attempt.finish(&target.store, &disk.id).await?;
    let volume = Volume {
        path: disk.id.to_string(),
        bytes,
        zones: topology.zones_reaching(&target.store),
        warning: notices.first().map(|notice| notice.message.clone()),
    };
    Ok(Created { volume, notices, affinity: topology.affinity(&target.store, &placement) })
}

async fn plan<'a>(
    creation: &'a Creation<'_>,
    origin: &Origin,
    topology: &StorageTopology,
) -> Result<(PlacementRequest<'a>, Plan), Error> {
    let (attempt, NewVolume { size, parameters, accessibility, .. }) = (&creation.attempt, creation.request);
    let placement =
        placement::for_cns(attempt.storage, parameters, accessibility, size.pick()?, topology).await;
    let mut placement = placement.map_err(|error| attempt.qualify(error))?;
    let search = creation.find_by_name(&topology.candidates(&placement), topology, &mut placement).await?;
    let earlier = match &search.found {
        Some((_, volume)) if volume.is_share => return Err(creation.other_kind(volume)),
        Some((_, volume)) => {
            Some(attempt.storage.existing_disk(&DiskName::of(volume.id.clone())).await.map(found))
        }
        None => find_unnamed(creation, topology).await.transpose(),
    };
    if let Some(disk) = earlier.transpose().map_err(Error::not_final)? {
        let target = match origin {
            Origin::Snapshot(_) | Origin::Disk(_) if !attempt.was_finished() => {
                create::resume_copy(disk.now.clone(), *size, topology, &mut placement)
                    .map_err(Error::not_final)?
            }
            _ => create::adopt(&disk.id, disk.now.clone(), *size, topology, &placement)?,
        };
        return Ok((placement, Plan::Finish(disk, target)));
    }

    let explain = |refusal| search.explain(refusal, topology);
    let source = match origin {
        Origin::Snapshot(handle) => CopySource::of_snapshot(attempt.storage, handle).await?,
        Origin::Disk(name) => CopySource::of_disk(attempt.storage, attempt.operation, name).await?,
        Origin::Empty | Origin::File(_) => {
            placement.earlier_choice = attempt.earlier_choice();
            let store = topology.choose(&placement).map_err(|refusal| match refusal {
                _ if search.is_whole() && !placement.unusable.is_empty() => Error::unknown(refusal),
                _ => explain(refusal.into()),
            });
            let plan = match origin {
                Origin::Empty if parameters.vsan.is_none() => {
                    Plan::MakeEmpty(Target { store: store?.clone(), bytes: placement.bytes })
                }
                // An earlier try's file may be what has filled the datastore.
                _ if search.is_whole() => Plan::RegisterFile,
                _ => store.map(|_| Plan::RegisterFile)?,
            };
            return Ok((placement, plan));
        }
    };
    let (beside, now) = (
        source.disk.store.id().to_string(),
        Target { store: source.disk.store.clone(), bytes: source.disk.entry.bytes },
    );
    let earlier_choice = if source.is_restored() { Some(&*beside) } else { attempt.earlier_choice() };
    let mut near = PlacementRequest { earlier_choice, ..placement.clone() };
    let target = create::place_copy(&now, *size, topology, &mut near).map_err(explain)?;
    source.require_way_to(attempt.storage, &target).await.map_err(|error| attempt.qualify(error))?;
    Ok((placement, Plan::Copy(Box::new(source), target)))
}

fn found(disk: LocatedDisk) -> NewDisk {
    let is_registered = disk.is_registered() == Ok(true);
    let disk = NewDisk::outside_cns(&disk.store, disk.entry);
    NewDisk { unregistered: disk.unregistered.filter(|_| !is_registered), ..disk }
}

/// The disk of an earlier try that CNS does not show under its name, because CNS lags or was not told yet.
async fn find_unnamed(creation: &Creation<'_>, topology: &StorageTopology) -> Result<Option<NewDisk>, Error> {
    let attempt = &creation.attempt;
    if let Some((id, vcenter)) = attempt.earlier_volume().zip(attempt.earlier_vcenter()) {
        match attempt.storage.find_disk_in(&vcenter, &DiskName::of(id)).await {
            Sighting::Found(disk) => return Ok(Some(found(disk))),
            Sighting::Absent => {}
            Sighting::NoCns(why) | Sighting::Unknown(why) => return Err(why),
        }
    }
    let Some(choice) = attempt.earlier_choice().filter(|_| attempt.was_interrupted()) else {
        return Ok(None);
    };
    let store = topology
        .stores
        .iter()
        .find(|store| store.id().to_string() == choice && store.datastore.is_accessible);
    let store = store.ok_or_else(|| Refusal::EarlierTryOutOfReach(choice.into()))?;
    let api = attempt.storage.vcenters.api(&store.vcenter)?;
    // Each entry takes a request, so only those that CNS lacks are read.
    let entries = api.call(|client| async move {
        let mut ids = client.catalogue_ids(&store.datastore).await?;
        let known = client.cns_volumes(CnsFilter::Ids(&ids)).await?;
        ids.retain(|id| known.iter().all(|volume| volume.id != *id || volume.name == creation.name));
        client.entries(&store.datastore, ids).await
    });
    let namesakes = entries.await?.into_iter().filter(|entry| entry.name == creation.name);
    Ok(namesakes.min_by(|one, other| one.id.cmp(&other.id)).map(|entry| NewDisk::outside_cns(store, entry)))
}

/// With the claim's UID as its id, not even a request that arrives late can make a second volume.
async fn chosen_id(creation: &Creation<'_>, store: &Store) -> Result<Option<VolumeId>, Error> {
    let api = creation.attempt.storage.vcenters.api(&store.vcenter)?;
    let takes_it = api.call(|client| async move { Ok(client.takes_chosen_ids()) }).await?;
    Ok(claim_uid(&creation.request.name).filter(|_| takes_it))
}

async fn make_empty(
    creation: &Creation<'_>,
    target: &Target,
    chosen: Option<&VolumeId>,
) -> Result<NewDisk, Error> {
    let Target { store, bytes } = target;
    let (api, profile) =
        (creation.attempt.storage.vcenters.api(&store.vcenter)?, creation.profile(&store.vcenter).await?);
    let spec =
        DiskSpec { bytes: *bytes, format: creation.request.parameters.format, profile: profile.as_ref() };
    creation.attempt.operation.enter(Step::CreatingDisk).await?;
    let made = if spec.format == DiskFormat::Thin {
        let content = CnsContent::EmptyDisk { datastore: &store.datastore.reference, bytes: *bytes };
        let id = creation.ask_cns(&api, chosen, spec.profile, content).await;
        id.map(|id| NewDisk { id, now: target.clone(), unregistered: None })
    } else {
        // CNS has no field for the format.
        let task = api.run_task(|client| async move {
            client.start_first_class_creation(&store.datastore, &creation.name, spec).await
        });
        task.await
            .and_then(|result| result.first_class_disk())
            .map(|entry| NewDisk::outside_cns(store, entry))
    };
    made.inspect(|disk| tracing::info!("created {} on {store}", disk.id)).map_err(|error| api.explain(error))
}

/// Takes the steps that are left, and returns the disk's size. A final error means that the disk is gone again.
async fn complete(
    creation: &Creation<'_>,
    origin: &Origin,
    disk: &NewDisk,
    target: &Target,
) -> Result<u64, Error> {
    let (storage, NewDisk { id, now, unregistered }) = (creation.attempt.storage, disk);
    if let Some(entry) = unregistered {
        register_new(creation, origin, &now.store, entry).await.map_err(Error::not_final)?;
    }
    if !now.store.is_same_storage(&target.store) {
        copy::move_or_discard(creation, disk, &target.store).await?;
    }
    if now.bytes >= target.bytes {
        return Ok(now.bytes);
    }
    creation.attempt.operation.enter(Step::GrowingDisk).await?;
    change::grow_detached(storage, &target.store, id, target.bytes).await.map_err(Error::not_final)
}

async fn register_new(
    creation: &Creation<'_>,
    origin: &Origin,
    store: &Store,
    entry: &FirstClassDisk,
) -> Result<(), Error> {
    let attempt = &creation.attempt;
    attempt.operation.enter(Step::Registering).await?;
    if matches!(origin, Origin::Disk(_) | Origin::Snapshot(_)) && !attempt.was_finished() {
        renew_uuid(attempt.storage, store, entry).await?;
    }
    register::protect(attempt.storage, store, entry).await?;
    register::in_cns(attempt.storage, store, &entry.id, &entry.name, Some(creation)).await
}

/// A guest finds a disk by its UUID, and a copy that was made below CNS may have its original's.
async fn renew_uuid(storage: &Storage, store: &Store, entry: &FirstClassDisk) -> Result<(), Error> {
    let (path, uuid) = (&DiskPath::parse(&entry.file)?.file, &DiskUuid::random());
    let api = storage.vcenters.api(&store.vcenter)?;
    match api.call(|client| async move { client.set_disk_uuid(&store.datastore, path, uuid).await }).await {
        // An attach beside the original is then refused, with the remedy.
        Err(Error::Refused(why)) => {
            tracing::warn!("the copy may have its original's UUID: {why}");
            Ok(())
        }
        renewed => renewed,
    }
}

async fn register_file(creation: &Creation<'_>, origin: &Origin) -> Result<Created, Error> {
    let (storage, operation) = (creation.attempt.storage, creation.attempt.operation);
    let source = if let Origin::File(path) = origin { Some(path) } else { None };
    let mut created = path::create::run(storage, operation, creation.request, source).await?;
    let registering = async {
        operation.enter(Step::Registering).await?;
        let file = existing_file(storage, &DiskPath::parse(&created.volume.path)?).await?;
        let id = register::file(storage, &file, Some(creation)).await?;
        creation.attempt.finish(&file.store, &id).await.map(|()| id)
    };
    created.volume.path = registering.await.map_err(Error::not_final)?.to_string();
    Ok(created)
}
