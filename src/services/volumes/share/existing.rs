//! Finds, grows and deletes a file share. Only CNS knows of shares.

use std::sync::Arc;

use crate::actors::operations::Operation;
use crate::actors::volume_map::Note;
use crate::error::Error;
use crate::services::volumes::request::Action;
use crate::services::volumes::storage::Storage;
use crate::vclib::{CnsVolume, FaultKind, unless};
use crate::volume::handle::VolumeHandle;
use crate::volume::operation::Step;
use crate::volume::outcome::Effect;
use crate::volume::plan::cns::locate::Sighting;
use crate::volume::plan::guard::{Caller, allow_share_deletion};
use crate::volume::refusal::Refusal;

/// With the name of its vCenter.
type Share = (Arc<str>, CnsVolume);

/// `None` only if every vCenter has said that it has no such share.
pub async fn find(storage: &Storage, handle: &VolumeHandle) -> Result<Option<Share>, Error> {
    let Some(id) = &handle.cns_id() else { return Ok(None) };
    let search = |vcenter: Arc<str>| async move {
        match storage.ask_cns(&vcenter, id).await {
            Sighting::NoCns(why) if may_have_shares(storage, &vcenter).await => Sighting::Unknown(why),
            sighting => sighting.map(|share| (vcenter, share)),
        }
    };
    Ok(storage.in_any_vcenter(search, |_| true).await.known()?)
}

/// A vCenter whose CNS we cannot ask may have the share all the same.
async fn may_have_shares(storage: &Storage, vcenter: &str) -> bool {
    let Ok(api) = storage.vcenters.api(vcenter) else { return true };
    api.call(|client| async move { Ok(client.is_release_with_shares()) }).await.unwrap_or(true)
}

pub async fn existing(storage: &Storage, handle: &VolumeHandle) -> Result<Share, Error> {
    Ok(find(storage, handle).await?.ok_or_else(|| Refusal::NoShare(handle.to_string()))?)
}

/// What Nodes mount. Who may do so was settled when the share was made.
pub async fn access_point(storage: &Storage, handle: &VolumeHandle) -> Result<String, Error> {
    let missing = || {
        Error::Unknown(format!(
            "the share {handle} has no access point for NFS 4.1; check vSAN's file service"
        ))
    };
    existing(storage, handle).await?.1.access_point.ok_or_else(missing)
}

pub async fn delete(
    storage: &Storage,
    operation: &Operation,
    handle: &VolumeHandle,
    caller: Caller,
) -> Result<Effect, Error> {
    let planned = operation.plan(Step::Planning, plan_deletion(storage, operation, handle, caller)).await?;
    if let Some((vcenter, CnsVolume { id, .. })) = &planned {
        operation.enter(Step::ChangingShare).await?;
        let api = storage.vcenters.api(vcenter)?;
        let deleted = api.run_cns_task(|client| async move { client.start_cns_deletion(id).await }).await;
        storage.note(Note::FilesChanged).await?;
        let is_confirmed =
            unless(FaultKind::NotFound, deleted).map_err(|error| api.explain(error))?.is_some();
        if !is_confirmed && find(storage, handle).await?.is_some() {
            return Err(Error::Unknown(format!(
                "CNS lists the share {handle}, but did not find it to delete it"
            )));
        }
        tracing::info!("deleted {handle}");
    }
    if let Some(id) = handle.cns_id() {
        storage.remove_records(&id).await?;
    }
    Ok(if planned.is_some() { Effect::Changed } else { Effect::NothingToDo })
}

async fn plan_deletion(
    storage: &Storage,
    operation: &Operation,
    handle: &VolumeHandle,
    caller: Caller,
) -> Result<Option<Share>, Error> {
    operation.lock(handle.to_string().to_ascii_lowercase()).await?;
    let Some((vcenter, share)) = find(storage, handle).await? else { return Ok(None) };
    let share = storage.read_entities(&vcenter, &share.id).await?.unwrap_or(share);
    let (records, cluster_id) = tokio::try_join!(storage.records(), storage.cns_cluster_id())?;
    allow_share_deletion(handle, &share, &records, cluster_id.as_deref(), caller)?;
    Ok(Some((vcenter, share)))
}

/// Raises the share's quota, and returns it as read afterwards.
pub async fn grow(
    storage: &Storage,
    operation: &Operation,
    handle: &VolumeHandle,
    bytes: u64,
) -> Result<u64, Error> {
    operation.lock(handle.to_string().to_ascii_lowercase()).await?;
    let (vcenter, share) = operation.plan(Step::Planning, existing(storage, handle)).await?;
    if share.bytes >= bytes {
        return Ok(share.bytes);
    }
    operation.enter(Step::ChangingShare).await?;
    let (api, id) = (storage.vcenters.api(&vcenter)?, &share.id);
    api.run_cns_task(|client| async move { client.start_cns_growth(id, bytes).await })
        .await
        .map_err(|error| api.explain(error))?;
    let size = existing(storage, handle).await?.1.bytes;
    if size >= bytes {
        Ok(size)
    } else {
        Err(Error::Unknown(format!("the share {handle} does not show its new size")))
    }
}

pub async fn dry_run(
    storage: &Storage,
    operation: &Operation,
    handle: &VolumeHandle,
    action: &Action,
) -> Result<Vec<String>, Error> {
    match action {
        Action::Attach(..) => Err(Refusal::NotForShares("be attached").into()),
        Action::Detach(..) | Action::Protect => Ok(Vec::new()),
        Action::Delete(caller) => {
            let planned =
                operation.plan(Step::Planning, plan_deletion(storage, operation, handle, *caller)).await?;
            Ok(Vec::from_iter(planned.map(|_| format!("delete the share {handle} for good"))))
        }
    }
}
