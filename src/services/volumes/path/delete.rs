//! Deletes a volume's file, once it is sure which file that is and that no Node has it.

use super::open::Resolver;
use crate::actors::operations::Operation;
use crate::actors::vcenter::VCenterApi;
use crate::actors::vcenter::cache::Freshness;
use crate::actors::volume_map::Note;
use crate::error::Error;
use crate::node::matching::SearchDepth;
use crate::services::volumes::storage::Storage;
use crate::vclib::{self, FaultKind, unless};
use crate::volume::identity::Identity;
use crate::volume::located::VolumeFile;
use crate::volume::operation::Step;
use crate::volume::path::DiskPath;
use crate::volume::plan::delete::{self, DeletePlan};

pub async fn run(storage: &Storage, operation: &Operation, path: &DiskPath) -> Result<(), Error> {
    let (volume, plan) = operation.plan(Step::Planning, plan(storage, operation, path)).await?;
    let DeletePlan::Delete(file) = plan else { return Ok(()) };

    operation.enter(Step::DeletingDisk).await?;
    let api = storage.vcenters.api(&file.store.vcenter)?;
    let deletion = async { erase(&api, &file).await.map_err(|error| api.explain(error)) };
    let deleted = storage.metrics.api_requests.time("DeleteVolume", deletion).await;
    storage.note(Note::FilesChanged).await?;
    deleted?;
    tracing::info!("deleted {}", file.full_path());
    storage.note(Note::Deleted(volume)).await
}

pub async fn dry_run(
    storage: &Storage,
    operation: &Operation,
    path: &DiskPath,
) -> Result<Vec<String>, Error> {
    Ok(operation.plan(Step::Planning, plan(storage, operation, path)).await?.1.describe())
}

async fn plan(
    storage: &Storage,
    operation: &Operation,
    path: &DiskPath,
) -> Result<(Identity, DeletePlan), Error> {
    let topology = storage.topology(Freshness::now()).await?;
    let mut resolver = Resolver::new(storage, &topology.stores);
    let mut candidates = resolver.candidate_paths(path, Freshness::now()).await?;
    operation.lock(candidates.identity.key()).await?;
    if candidates.places.len() > 1 {
        candidates = delete::narrow(candidates, &topology, storage.cluster_id.get().await.ok().as_deref())?;
    }
    let volume = resolver.locate(candidates).await?;
    let holders = storage.holders(&volume.identity, SearchDepth::Proof).await?;
    let plan = delete::plan(&volume, &holders)?;
    Ok((volume.identity, plan))
}

/// Deletes a disk, through the catalogue where there is one, so that no stale entry stays in it.
async fn erase(api: &VCenterApi, file: &VolumeFile) -> vclib::Result<()> {
    let (datastore, path) = (&*file.store.datastore, &file.path);
    // Only registering tells whether a disk is registered. For one about to be deleted that does no harm.
    let id = api.session.call(|client| async move {
        if client.has_first_class_disks() {
            client.register_disk(datastore, path).await.map(Some)
        } else {
            Ok(None)
        }
    });
    match &id.await {
        Ok(Some(id)) => {
            let deletion =
                api.run_task(|client| async move { client.start_first_class_deletion(datastore, id).await });
            // The file was there a moment ago, so a miss means that the catalogue is wrong.
            if unless(FaultKind::FileNotFound, deletion.await)?.is_some() {
                return Ok(());
            }
        }
        Err(error) if !error.is_refusal() => return Err(error.clone()),
        Ok(None) | Err(_) => {}
    }
    let deletion = api.run_task(|client| async move { client.start_disk_deletion(datastore, path).await });
    unless(FaultKind::FileNotFound, deletion.await).map(drop)
}
