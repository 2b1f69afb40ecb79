//! Removes what a creation has left that nobody has come back for, as when its claim was deleted meanwhile.

use super::browse::probe_own;
use super::carrier::{self, Namesake};
use super::{clone, delete};
use crate::actors::operations::Operation;
use crate::actors::vcenter::cache::Freshness;
use crate::error::Error;
use crate::services::volumes::storage::Storage;
use crate::volume::creations::Edit;
use crate::volume::naming::partial_name;
use crate::volume::operation::Step;
use crate::volume::path::DiskPath;
use crate::volume::plan::guard::Caller;

/// If it fails, it is repeated an hour later.
pub async fn remove(storage: &Storage, operation: &Operation, file_name: &str) -> Result<(), Error> {
    operation.lock(file_name.into()).await?;
    let topology = operation.plan(Step::Planning, storage.topology(Freshness::now())).await?;
    // From here on a retry on any replica waits, so it cannot hand out the disk that is being removed.
    let Some(creation) = storage.edit_creation(file_name, Edit::BeginRemoval).await?.entry else {
        return Ok(());
    };
    let removal = async {
        let Some(store) = topology.stores.iter().find(|store| store.id().to_string() == creation.datastore)
        else {
            return topology.unread.first().map_or(Ok(()), |vcenter| Err(vcenter.error.clone()));
        };
        if let Some(partial) = probe_own(storage, store, &partial_name(file_name)).await? {
            operation.enter(Step::DeletingDisk).await?;
            clone::discard(storage, &partial).await?;
        }
        let file = probe_own(storage, store, file_name).await?;
        operation.enter(Step::RemovingCarrier).await?;
        let carrier =
            carrier::dismiss(storage, store, file.as_ref().map_or(file_name, |file| &file.path)).await?;
        let Some(path) = file.map(|file| DiskPath::parse(&file.full_path())).transpose()? else {
            return Ok(());
        };
        let has_pv = storage.records().await?.iter().any(|record| record.may_own(&path));
        match carrier {
            Namesake::Unloaded if !has_pv => {
                _ = delete::run(storage, operation, &path, Caller::Person).await?
            }
            // Someone may have found it and put it to use, so a person must decide.
            _ if !has_pv => {
                tracing::warn!("{path} was never handed over; `volume list` shows it as an orphan")
            }
            _ => {}
        }
        Ok(())
    };
    let removed: Result<(), Error> = removal.await;
    let datastore = creation.datastore.clone();
    let edit = if removed.is_ok() {
        Edit::Forget
    } else {
        Edit::Begin { replaces: Some(datastore.clone()), datastore, volume: None }
    };
    storage.edit_creation(file_name, edit).await.and(removed)
}
