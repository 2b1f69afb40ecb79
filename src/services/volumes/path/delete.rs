//! Deletes a volume's file, once it is sure which file that is and that nothing uses it.

use super::holders::{self, Scope};
use super::open::Resolver;
use crate::actors::operations::Operation;
use crate::actors::vcenter::VCenterApi;
use crate::actors::vcenter::cache::Freshness;
use crate::actors::volume_map::Note;
use crate::error::Error;
use crate::services::volumes::storage::Storage;
use crate::vclib::{self, FaultKind, unless};
use crate::volume::creations::Edit;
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
        let (records, cluster_id) =
            (resolver.records().await?, storage.cluster_id_for(&volume.identity).await);
        let (volume, uuid, cluster_id) =
            (&volume.identity, file.as_ref().and_then(|it| it.uuid.as_ref()), cluster_id.as_deref());
        GuardFacts { volume, uuid, records: &records, cluster_id }.allow_deletion(caller)?;
    }
    let plan = delete::plan(&volume, &holders?)?;
    Ok((volume.identity, plan))
}

/// Deletes a First Class Disk through the catalogue, so that no stale entry stays in it, and any other as a file.
async fn erase(api: &VCenterApi, file: &VolumeFile, is_ours: bool) -> vclib::Result<()> {
    let (datastore, path) = (&*file.store.datastore, &file.path);
    let id = api.session.call(|client| async move {
        match client.registration(datastore, path).await {
            // Older roles may not read descriptors. Registering then gives the id, but it would change a plain
            // disk for good, so it is only for ours, which were registered when they were made.
            Err(error) if error.is_withheld_file() && is_ours => {
                client.register_disk(datastore, path).await.map(Some)
            }
            Err(error) if error.is_withheld_file() => Ok(None),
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
