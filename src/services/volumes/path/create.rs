//! Creates a volume. One name gives one disk: every try first looks wherever an earlier one could have put it.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;

use super::browse::{probe_own, size_of};
use super::protect::protect;
use super::{carrier, clone};
use crate::actors::operations::Operation;
use crate::actors::vcenter::cache::{FolderUuid, Freshness, MakeFolder};
use crate::actors::volume_map::{GetEarlierDatastore, Note};
use crate::error::Error;
use crate::services::volumes::request::NewVolume;
use crate::services::volumes::storage::Storage;
use crate::services::volumes::topology::STRUCTURE_LIFE;
use crate::vclib::{DiskSpec, FaultKind, Profile};
use crate::volume::located::VolumeFile;
use crate::volume::naming::{FOLDER, file_name};
use crate::volume::operation::Step;
use crate::volume::outcome::Volume;
use crate::volume::parameters::{Parameters, SizeRange};
use crate::volume::path::{DatastoreName, DiskPath};
use crate::volume::placement::{PlacementRequest, StorageTopology};
use crate::volume::plan::create::{self, Accessibility, CreatePlan};
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

struct Planned<'a> {
    file_name: String,
    topology: StorageTopology,
    placement: PlacementRequest<'a>,
    plan: CreatePlan,
}

pub async fn run(storage: &Storage, operation: &Operation, request: &NewVolume) -> Result<Volume, Error> {
    let planned = operation.plan(Step::Planning, plan(storage, operation, request)).await?;
    let Planned { file_name, topology, placement, plan } = &planned;
    let (store, path, bytes) = match plan {
        CreatePlan::Adopt(file, bytes) => {
            storage.note(Note::Creating(file_name.clone(), file.store.id())).await?;
            if request.parameters.policy.is_some() || request.parameters.vsan.is_some() {
                operation.enter(Step::RemovingCarrier).await?;
                carrier::dismiss(storage, &file.store, &file.path).await.map_err(Error::unknown)?;
            }
            (&file.store, file.path.clone(), *bytes)
        }
        CreatePlan::Make { store, bytes, source } => {
            operation.enter(if source.is_some() { Step::CopyingDisk } else { Step::CreatingDisk }).await?;
            storage.note(Note::Creating(file_name.clone(), store.id())).await?;
            let making = make(storage, store, source.as_ref(), &planned);
            let made = storage.metrics.api_requests.time("CreateVolume", making).await;
            storage.note(Note::FilesChanged).await?;
            if made.as_ref().is_err_and(Error::is_final) {
                storage.note(Note::NotCreated(file_name.clone())).await?;
            }
            (store, made?, *bytes)
        }
    };
    let mut warning = None;
    if !request.parameters.is_unprotected {
        operation.enter(Step::ProtectingDisk).await?;
        warning = protect(storage, store, &path).await?.inspect(|risk| tracing::warn!("{risk}"));
    }
    let plain = || DatastoreName { parents: Vec::new(), name: store.datastore.name.clone() };
    let path = DiskPath { datastore: placement.named().cloned().unwrap_or_else(plain), file: path };
    Ok(Volume { path: path.to_string(), bytes, zones: topology.zones_reaching(store), warning })
}

pub async fn dry_run(
    storage: &Storage,
    operation: &Operation,
    request: &NewVolume,
) -> Result<Vec<String>, Error> {
    let planned = operation.plan(Step::Planning, plan(storage, operation, request)).await?;
    Ok(planned.plan.describe(&planned.file_name))
}

/// The most that one new disk with these parameters could take.
pub async fn capacity(
    storage: &Storage,
    parameters: &Parameters,
    accessibility: &Accessibility,
) -> Result<u64, Error> {
    let topology = storage.topology(Freshness::now()).await?;
    match topology.choose(&placement(storage, parameters, accessibility, 0, &topology).await?) {
        Err(Refusal::NoDatastoreQualifies(_)) => Ok(0),
        chosen => Ok(chosen?.datastore.free_bytes),
    }
}

async fn plan<'a>(
    storage: &Storage,
    operation: &Operation,
    request: &'a NewVolume,
) -> Result<Planned<'a>, Error> {
    let NewVolume { name, size, parameters, accessibility, source } = request;
    if name.is_empty() {
        return Err(Error::Invalid("the volume's name is empty".into()));
    }
    let bytes = size.pick()?;
    let file_name = file_name(&storage.cluster_id.get().await?, name);
    operation.lock(file_name.clone()).await?;
    let topology = storage.topology(Freshness::now()).await?;
    let mut placement = placement(storage, parameters, accessibility, bytes, &topology).await?;

    // Until an earlier try's disk is ruled out or handed over, no failure may pass for final.
    let earlier = earlier_disk(storage, &file_name, source.is_some(), &topology, &placement).await;
    let plan = match (earlier.map_err(Error::unknown)?, source) {
        (Some(earlier), _) => create::adopt(earlier, *size, &topology, &placement)?,
        (None, None) => create::make(None, &topology, &placement)?,
        (None, Some(source)) => {
            let (file, bytes) = clone::open_source(storage, operation, source, &topology).await?;
            // A copy is never smaller than its original.
            placement.bytes = SizeRange { least: size.least.max(bytes), ..*size }.pick()?;
            create::make(Some((file, bytes)), &topology, &placement)?
        }
    };
    Ok(Planned { file_name, topology, placement, plan })
}

async fn placement<'a>(
    storage: &Storage,
    parameters: &'a Parameters,
    accessibility: &Accessibility,
    bytes: u64,
    topology: &StorageTopology,
) -> Result<PlacementRequest<'a>, Error> {
    let mut placement = PlacementRequest {
        parameters,
        default_datastore: storage
            .vcenters
            .config()
            .storage
            .default_datastore
            .as_deref()
            .and_then(DatastoreName::parse),
        alternatives: accessibility.alternatives(topology)?,
        bytes,
        verdicts: BTreeMap::new(),
    };
    if let Some(policy) = &parameters.policy {
        placement.verdicts = storage.policy_verdicts(policy, &topology.candidates(&placement)).await?;
    }
    Ok(placement)
}

/// The disk that an earlier try has made, and its size.
async fn earlier_disk(
    storage: &Storage,
    name: &str,
    is_copy: bool,
    topology: &StorageTopology,
    placement: &PlacementRequest<'_>,
) -> Result<Option<(VolumeFile, u64)>, Error> {
    let earlier_choice = storage.volume_map.ask(GetEarlierDatastore(name.to_owned())).await?;
    let stores = create::places_to_search(topology, placement, earlier_choice.as_ref())?;
    // A file appears late in its task, and a task outlives the process that began it.
    let makes_disks = |kind: &str| {
        kind.ends_with(".createVirtualDisk")
            || kind.ends_with(".createVm")
            || (is_copy && kind.ends_with("VirtualDisk"))
    };
    for vcenter in BTreeSet::from_iter(stores.iter().map(|store| &store.vcenter)) {
        let api = storage.vcenters.api(vcenter)?;
        api.await_untracked_tasks(None, makes_disks).await.map_err(|error| api.explain(error))?;
    }
    let files = try_join_all(stores.into_iter().map(|store| probe_own(storage, store, name))).await?;
    let Some(file) = files.into_iter().flatten().next() else { return Ok(None) };
    let bytes = size_of(storage, &file).await?;
    Ok(Some((file, bytes)))
}

/// Returns the new file's path on the datastore.
async fn make(
    storage: &Storage,
    store: &Store,
    source: Option<&(VolumeFile, u64)>,
    Planned { file_name, topology, placement, .. }: &Planned<'_>,
) -> Result<String, Error> {
    let Parameters { policy, vsan, format, .. } = placement.parameters;
    let profile = match policy {
        Some(name) => {
            let no_policy = || Refusal::NoSuchPolicy { vcenter: store.vcenter.clone(), name: name.clone() };
            Some(Profile::Id(storage.policy_id(&store.vcenter, name).await?.ok_or_else(no_policy)?))
        }
        None => vsan.clone().map(Profile::Inline),
    };
    let spec = DiskSpec { bytes: placement.bytes, format: *format, profile: profile.as_ref() };
    let attempt = async |folder_freshness: Freshness| {
        let folder = MakeFolder(FolderUuid { datastore: store.datastore.clone(), name: FOLDER.into() });
        let folder = storage.vcenters.get(&store.vcenter)?.inventory.recall(folder, folder_freshness).await?;
        let path = format!("{folder}/{file_name}");
        match (source, &profile) {
            (Some(source), _) => {
                clone::discard_partial_copies(storage, file_name, &topology.candidates(placement)).await?;
                clone::copy(storage, source, store, &path, spec).await?;
            }
            (None, Some(profile)) => {
                carrier::make_disk(storage, store, &path, spec, profile, topology).await?
            }
            (None, None) => make_plain_disk(storage, store, &path, spec).await?,
        }
        tracing::info!("created {}", store.datastore.path_of(&path));
        Ok(path)
    };
    match attempt(Freshness::within(STRUCTURE_LIFE)).await {
        // The folder may have been deleted since it was made.
        Err(Error::NotFound(_)) => attempt(Freshness::now()).await,
        made => made,
    }
}

async fn make_plain_disk(
    storage: &Storage,
    store: &Store,
    path: &str,
    spec: DiskSpec<'_>,
) -> Result<(), Error> {
    let (api, datastore) = (storage.vcenters.api(&store.vcenter)?, &*store.datastore);
    match api.run_task(|client| async move { client.start_disk_creation(datastore, path, spec).await }).await
    {
        Ok(_) => Ok(()),
        Err(error) if error.is(FaultKind::FileAlreadyExists) => {
            Err(Error::Unknown(format!("{} is being made by someone else", datastore.path_of(path))))
        }
        Err(error) => Err(api.explain(error)),
    }
}
