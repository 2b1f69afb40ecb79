//! Deletes a volume's file, once it is sure which file that is and that nothing uses it.

use super::holders;
use super::open::Resolver;
use crate::actors::operations::Operation;
use crate::actors::vcenter::VCenterApi;
use crate::actors::vcenter::cache::Freshness;
use crate::actors::volume_map::Note;
use crate::error::Error;
use crate::services::volumes::holders::Scope;
use crate::services::volumes::storage::Storage;
use crate::vclib::{self, Client, FaultKind, FirstClassDisk, unless};
use crate::volume::creations::Edit;
use crate::volume::handle::VolumeHandle;
use crate::volume::identity::Identity;
use crate::volume::located::VolumeFile;
use crate::volume::naming::{file_prefix, maker_of};
use crate::volume::operation::Step;
use crate::volume::outcome::Effect;
use crate::volume::path::DiskPath;
use crate::volume::plan::delete::{self, DeletePlan};
use crate::volume::plan::guard::{Caller, GuardFacts};

pub async fn run(
    storage: &Storage,
    operation: &Operation,
    path: &DiskPath,
    caller: Caller,
) -> Result<Effect, Error> {
    let (volume, plan) = operation.plan(Step::Planning, plan(storage, operation, path, caller)).await?;
    let DeletePlan::Delete(file) = plan else { return Ok(Effect::NothingToDo) };

    operation.enter(Step::DeletingDisk).await?;
    let api = storage.vcenters.api(&file.store.vcenter)?;
    let cluster_id = storage.cluster_id_for(&volume).await;
    let is_ours = cluster_id.is_some_and(|id| path.file_name().starts_with(&file_prefix(&id)));
    let deletion = async { erase(&api, &file, is_ours).await.map_err(|error| api.explain(error)) };
    let deleted = storage.metrics.api_requests.time("DeleteVolume", deletion).await;
    storage.note(Note::FilesChanged).await?;
    deleted?;
    tracing::info!("deleted {}", file.full_path());
    // An entry that outlived its disk would only hold a new volume of that name to this datastore.
    if maker_of(path.file_name()).is_some()
        && let Err(error) = storage.edit_creation(path.file_name(), Edit::Forget).await
    {
        tracing::debug!("{error}");
    }
    storage.note(Note::Deleted(volume, file.url())).await.map(|()| Effect::Changed)
}

pub async fn dry_run(
    storage: &Storage,
    operation: &Operation,
    path: &DiskPath,
    caller: Caller,
) -> Result<Vec<String>, Error> {
    Ok(operation.plan(Step::Planning, plan(storage, operation, path, caller)).await?.1.describe())
}

async fn plan(
    storage: &Storage,
    operation: &Operation,
    path: &DiskPath,
    caller: Caller,
) -> Result<(Identity, DeletePlan), Error> {
    let topology = storage.topology(Freshness::now()).await?;
    let mut resolver = Resolver::new(storage, &topology.stores).despite(&topology.unread);
    let mut candidates = resolver.candidate_paths(path, Freshness::now()).await?;
    operation.lock(candidates.identity.key()).await?;
    if candidates.places.len() > 1 {
        candidates = delete::narrow(candidates, &topology, storage.cluster_id.get().await.ok().as_deref())?;
    }
    let mut volume = resolver.locate(candidates).await?;
    let holders = holders::find(&mut resolver, &mut volume, Scope::AllVms).await;
    let file = volume.file.clone().known().ok().flatten();
    // This refusal comes first, since the one about holders would advise a detach.
    if caller != Caller::Forced && (file.is_some() || holders.as_ref().is_ok_and(|it| !it.is_empty())) {
        guard(&mut resolver, &volume.identity, file.as_ref(), caller).await?;
    }
    let plan = delete::plan(&volume, &holders?)?;
    Ok((volume.identity, plan))
}

async fn guard(
    resolver: &mut Resolver<'_>,
    volume: &Identity,
    file: Option<&VolumeFile>,
    caller: Caller,
) -> Result<(), Error> {
    let (storage, records, mut entry) = (resolver.storage, resolver.records().await?, None);
    // A move drops the cluster's id from the file's name, and a person may have copied the new path from vCenter.
    let may_be_renamed = caller.is_outside_kubernetes() && maker_of(volume.path.file_name()).is_none();
    let may_go_by_id = records.iter().any(|record| matches!(record.handle, VolumeHandle::Disk(_)));
    if let Some(file) = file.filter(|_| may_be_renamed || may_go_by_id) {
        let api = storage.vcenters.api(&file.store.vcenter)?;
        entry = match api.session.call(|client| entry_of(client, file)).await {
            Err(error) if error.is_refusal() => None,
            entry => entry.map_err(|error| api.explain(error))?,
        };
    }
    let cluster_id = match entry {
        Some(_) => storage.cluster_id.get().await.ok(),
        None => storage.cluster_id_for(volume).await,
    };
    let facts = GuardFacts {
        volume,
        uuid: file.and_then(|file| file.uuid.as_ref()),
        entry: entry.as_ref(),
        cns_clusters: &[],
        records: &records,
        cluster_id: cluster_id.as_deref(),
    };
    Ok(facts.allow_deletion(caller)?)
}

/// Older roles may not read descriptors, and then only the whole catalogue tells without changing anything.
async fn entry_of(client: Client, file: &VolumeFile) -> vclib::Result<Option<FirstClassDisk>> {
    match client.registration(&file.store.datastore, &file.path).await {
        Err(error) if error.is_withheld_file() => Ok(client
            .catalogue(&file.store.datastore)
            .await?
            .into_iter()
            .find(|entry| entry.file == file.full_path())),
        entry => entry,
    }
}

/// Deletes a First Class Disk through the catalogue, so that no stale entry stays in it, and any other as a file.
async fn erase(api: &VCenterApi, file: &VolumeFile, is_ours: bool) -> vclib::Result<()> {
    let (datastore, path) = (&*file.store.datastore, &file.path);
    let id = api.session.call(|client| async move {
        if !is_ours {
            return Ok(entry_of(client, file).await?.map(|entry| entry.id));
        }
        match client.registration(datastore, path).await {
            // Ours were registered when they were made, and registering again is the cheapest way to the id.
            Err(error) if error.is_withheld_file() => client.register_disk(datastore, path).await.map(Some),
            entry => Ok(entry?.map(|entry| entry.id)),
        }
    });
    match &id.await {
        Ok(Some(id)) => {
            let deletion =
                api.run_task(|client| async move { client.start_first_class_deletion(datastore, id).await });
            // The file was there a moment ago, so a miss means that the catalogue is wrong.
            let deleted = unless(FaultKind::FileNotFound, unless(FaultKind::NotFound, deletion.await))?;
            if deleted.flatten().is_some() {
                return Ok(());
            }
        }
        Err(error) if !error.is_refusal() => return Err(error.clone()),
        Ok(None) | Err(_) => {}
    }
    let deletion = api.run_task(|client| async move { client.start_disk_deletion(datastore, path).await });
    unless(FaultKind::FileNotFound, deletion.await).map(drop)
}
