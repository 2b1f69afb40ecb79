//! Moves a disk to another datastore, attached or not.
//!
//! vSphere's task moves the disk whole or not at all, and outlives this process. So the same request picks up
//! after a kill: it waits for that task, finds the disk by the UUID that was noted beforehand, and notes its path.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::request::Relocation;
use super::storage::Storage;
use super::{disk, examine, list, policy_change};
use crate::actors::operations::Operation;
use crate::actors::vcenter::cache::Freshness;
use crate::error::Error;
use crate::k8s::{self, claims};
use crate::vclib::{Client, CnsFilter, Profile};
use crate::volume::examined::ExaminedDisk;
use crate::volume::handle::VolumeHandle;
use crate::volume::node_affinity::admits;
use crate::volume::operation::Step;
use crate::volume::outcome::Effect;
use crate::volume::parameters::Parameters;
use crate::volume::path::{DatastoreName, DiskPath};
use crate::volume::placement::{PlacementRequest, StorageTopology, urls_meant};
use crate::volume::plan::relocate::{self, Route};
use crate::volume::record::{Move, VolumeRecord};
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

const PURPOSE: &str = "be moved";

enum Plan {
    /// It is not on the datastore that is being emptied.
    Elsewhere,
    AlreadyThere,
    Move {
        to: Store,
        route: Route,
        profile: Option<Profile>,
    },
}

/// Also returns the disk's file afterwards.
pub async fn run(
    storage: &Storage,
    operation: &Operation,
    handle: &VolumeHandle,
    request: &Relocation,
) -> Result<(Effect, String), Error> {
    await_earlier_moves(storage, operation, &request.to).await?;
    let disk = examine::run(storage, operation, handle, PURPOSE).await?;
    let (to, route, profile) = match operation.plan(Step::Planning, plan(storage, &disk, request)).await? {
        Plan::Move { to, route, profile } => (to, route, profile),
        staying => {
            if !disk.identity.is_home(&disk.file.full_path()) || disk.by_id.is_some() {
                note_path(storage, &disk, &disk.file.full_path()).await?;
            }
            if let (Plan::AlreadyThere, Some(policy)) = (staying, new_policy(&disk, request)) {
                policy_change::apply(storage, operation, &disk, policy).await?;
                return Ok((Effect::Changed, disk.file.full_path()));
            }
            return Ok((Effect::NothingToDo, disk.file.full_path()));
        }
    };
    note_path(storage, &disk, &disk.file.full_path()).await?;
    operation.enter(Step::MovingDisk).await?;
    carry_out(storage, &disk, &to, &route, profile.as_ref()).await?;

    let moved = examine::run(storage, operation, handle, PURPOSE).await.map_err(Error::not_final)?;
    let file = moved.file.full_path();
    if !moved.file.store.is_same_storage(&to) {
        return Err(Error::Unknown(format!(
            "vCenter reported the move, but {} is still at {file}",
            disk.identity
        )));
    }
    note_path(storage, &moved, &file).await?;
    if let Some(policy) = &request.policy {
        policy_change::note(storage, &moved, policy).await?;
    }
    Ok((Effect::Changed, file))
}

pub async fn dry_run(
    storage: &Storage,
    operation: &Operation,
    handle: &VolumeHandle,
    request: &Relocation,
) -> Result<Vec<String>, Error> {
    let disk = examine::run(storage, operation, handle, PURPOSE).await?;
    let mut steps = match operation.plan(Step::Planning, plan(storage, &disk, request)).await? {
        Plan::Elsewhere => return Ok(Vec::new()),
        Plan::AlreadyThere => Vec::new(),
        Plan::Move { to, route, .. } => relocate::describe(&disk, &to, &route),
    };
    steps.extend(
        new_policy(&disk, request).map(|policy| format!("give {} the policy {policy:?}", disk.identity)),
    );
    Ok(steps)
}

fn new_policy<'a>(disk: &ExaminedDisk, request: &'a Relocation) -> Option<&'a String> {
    request.policy.as_ref().filter(|_| request.policy != disk.policy)
}

async fn await_earlier_moves(
    storage: &Storage,
    operation: &Operation,
    to: &DatastoreName,
) -> Result<(), Error> {
    let stores = operation.plan(Step::Planning, storage.datastores(Freshness::now())).await?.stores;
    operation.enter(Step::AwaitingEarlierTasks).await?;
    for vcenter in
        BTreeSet::from_iter(stores.iter().filter(|it| it.is_called(to)).map(|it| it.vcenter.clone()))
    {
        let api = storage.vcenters.api(&vcenter)?;
        let waiting = api.await_untracked_tasks(None, |kind| kind.contains("relocate"));
        waiting.await.map_err(|error| api.explain(error))?;
    }
    Ok(())
}

async fn plan(storage: &Storage, disk: &ExaminedDisk, request: &Relocation) -> Result<Plan, Error> {
    let (mut topology, home) = (storage.topology(Freshness::now()).await?, &disk.file.store);
    let to = relocate::target(disk, &request.to, &topology.stores)?.clone();
    if to.is_same_storage(home) {
        if let Some(policy) = new_policy(disk, request) {
            policy_change::require_met(storage, disk, policy).await?;
        }
        return Ok(Plan::AlreadyThere);
    }
    if request
        .from
        .as_ref()
        .is_some_and(|from| !urls_meant(from, &topology.stores).contains(&home.datastore.url))
    {
        return Ok(Plan::Elsewhere);
    }
    keep_admitted_nodes(storage, disk, &mut topology).await?;
    let parameters =
        Parameters { policy: request.policy.clone().or(disk.policy.clone()), ..Parameters::default() };
    let mut placement =
        PlacementRequest::configured(&parameters, disk.bytes, &storage.vcenters.config(), &topology.stores);
    // A move without a policy would give the disk its new datastore's default.
    let mut profile = None;
    if let Some(policy) = &parameters.policy {
        (placement.verdicts, placement.unusable) = storage.policy_verdicts(policy, &[&to]).await?;
        profile = Some(storage.required_policy(&to.vcenter, policy).await?);
    }
    Ok(Plan::Move { route: relocate::route(disk, &to, &topology, &placement)?, to, profile })
}

async fn keep_admitted_nodes(
    storage: &Storage,
    disk: &ExaminedDisk,
    topology: &mut StorageTopology,
) -> Result<(), Error> {
    let mut pvs = Vec::new();
    for name in disk.pvs() {
        pvs.push(claims::persistent_volume(storage.kube()?, name).await?);
    }
    let is_holder = |node: &Arc<str>| disk.holders.iter().flatten().any(|holder| holder.node() == Some(node));
    Arc::make_mut(&mut topology.nodes).retain(|node| {
        pvs.is_empty()
            || is_holder(&node.name)
            || pvs.iter().any(|pv| admits(pv, &node.name, &node.state.labels))
    });
    Ok(())
}

async fn carry_out(
    storage: &Storage,
    disk: &ExaminedDisk,
    to: &Store,
    route: &Route,
    profile: Option<&Profile>,
) -> Result<(), Error> {
    let (api, from, to) = (storage.vcenters.api(&to.vcenter)?, &*disk.file.store.datastore, &*to.datastore);
    let moved = match route {
        Route::Cns => {
            if let Some(disk) = &disk.by_id {
                disk::register::ensure(storage, disk).await?;
            }
            let id = &policy_change::first_class_id(storage, disk).await?;
            api.run_cns_task(
                |client| async move { client.start_cns_relocation(id, &to.reference, profile).await },
            )
            .await
        }
        Route::WithVm(vm) => {
            let hardware = storage.read_hardware(vm).await?;
            let key = disk.identity.find(&hardware.disks).ok_or(Refusal::LeftVm)?.key;
            let vm = (&vm.reference, &hardware);
            api.run_task(|client| async move {
                client.start_disk_relocation(vm, key, &to.reference, profile).await
            })
            .await
        }
        Route::Catalogue => {
            let id = &policy_change::first_class_id(storage, disk).await?;
            let task = api.run_task(|client| async move {
                client.start_first_class_relocation((from, id), to, profile).await
            });
            let entry = task
                .await
                .and_then(|result| result.first_class_disk())
                .map_err(|error| api.explain(error))?;
            // This spares the next look a search through every catalogue.
            return note_path(storage, disk, &entry.file).await;
        }
    };
    moved.map(drop).map_err(|error| api.explain(error))
}

/// On each PersistentVolume whose handle is a path, unless it says so already.
async fn note_path(storage: &Storage, disk: &ExaminedDisk, file: &str) -> Result<(), Error> {
    let Some(uuid) = disk.file.uuid.clone() else { return Ok(()) };
    let now = Move { uuid, path: DiskPath::parse(file)? };
    for record in &disk.records {
        if let (Some(pv), Some(_)) = (&record.pv, record.handle.as_path())
            && record.moved_to.as_ref() != Some(&now)
        {
            k8s::volumes::note_move(storage.kube()?, pv, &now).await?;
        }
    }
    Ok(())
}

/// The volumes that Kubernetes names and that are on the datastore, or were when they were last noted.
pub async fn volumes_on(storage: &Storage, name: &DatastoreName) -> Result<Vec<VolumeRecord>, Error> {
    let topology = storage.topology(Freshness::now()).await?;
    let urls = urls_meant(name, &topology.stores);
    let stores = Vec::from_iter(topology.stores.iter().filter(|store| urls.contains(&store.datastore.url)));
    if stores.is_empty() {
        return Err(Refusal::NoSuchDatastore(name.to_string()).into());
    }
    // CNS lags behind a move, so the catalogue says which disks are there.
    let mut ids = HashSet::new();
    for Store { vcenter, datastore } in &stores {
        let listing = |client: Client| async move {
            if client.has_first_class_disks() {
                client.catalogue_ids(datastore).await
            } else {
                Ok(Vec::new())
            }
        };
        ids.extend(storage.vcenters.api(vcenter)?.call(listing).await?);
    }
    let is_there = |path: &DiskPath| stores.iter().any(|store| store.datastore.name == path.datastore.name);
    let (listings, migrated) = (list::listings(storage).await?, storage.migrated_disks().await?);
    let seen_there = listings
        .iter()
        .filter(|it| it.moved_to.iter().flat_map(|file| DiskPath::parse(file)).any(|it| is_there(&it)));
    let seen_there: HashSet<&String> = seen_there.map(|listing| &listing.path).collect();

    let mut records = storage.records().await?;
    // Shares cannot move, and whoever empties the datastore must hear of them.
    let shares = records.iter().filter(|record| matches!(record.handle, VolumeHandle::Share(_)));
    let shares = storage
        .list_in_cns(CnsFilter::Ids(&Vec::from_iter(shares.filter_map(|it| it.handle.cns_id()))))
        .await;
    let shares = shares
        .volumes
        .into_iter()
        .filter(|(_, it)| stores.iter().any(|store| store.has_url(&it.datastore_url)));
    ids.extend(shares.map(|(_, share)| share.id));
    records.retain(|record| {
        record.last_path().is_some_and(is_there)
            || seen_there.contains(&record.volume_id)
            || record.handle.cns_id().is_some_and(|id| ids.contains(&id))
            || migrated.iter().any(|name| name.is_named_by(&record.handle) && ids.contains(&name.id))
    });
    let mut handles = HashSet::new();
    records.retain(|record| handles.insert(record.handle.clone()));
    Ok(records)
}
