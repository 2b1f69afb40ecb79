//! The work that no request asks for: noting moves, clearing VMs that have come back, and removing what
//! abandoned creations have left. Every replica that serves CSI does it, and each step may be repeated.

use std::time::Duration;

use tokio::time::sleep;

use super::operations::Operations;
use super::path::{abandoned, moves, out_of_service};
use crate::actors::creations::GetAbandoned;
use crate::actors::vcenter::cache::Freshness;
use crate::actors::volume_map::GetUpkeep;
use crate::backoff::Backoff;
use crate::error::Error;
use crate::volume::operation::OperationKind;

const REMOVAL_INTERVAL: Duration = Duration::from_secs(900);
/// Storage DRS moves many disks in a row, and each pass lists the cluster's volumes.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

pub async fn run(operations: Operations) {
    let storage = &operations.storage;
    // If a vCenter goes down later, its last listing shows which volumes cannot be on it.
    let remember_datastores = async {
        if storage.vcenters.config().vcenters.len() > 1 {
            _ = storage.datastores(Freshness::now()).await;
        }
    };
    _ = tokio::join!(remember_datastores, follow_disks(&operations), remove_abandoned_creations(&operations));
}

/// It ends only with the actors.
async fn follow_disks(operations: &Operations) -> Result<(), Error> {
    let wake = operations.storage.volume_map.ask(GetUpkeep).await?.wake;
    let (mut backoff, mut is_done) = (Backoff::new(SHORTEST_PAUSE, LONGEST_PAUSE), true);
    loop {
        tokio::select! {
            () = wake.notified() => backoff.reset(),
            () = sleep(backoff.next_pause()), if !is_done => {}
        }
        is_done = one_pass(operations).await.unwrap_or_else(|error| {
            tracing::warn!("cannot bring the volumes' records up to date: {error}");
            false
        });
        sleep(SHORTEST_PAUSE).await;
    }
}

/// Returns whether nothing is left to do.
async fn one_pass(operations: &Operations) -> Result<bool, Error> {
    let storage = &operations.storage;
    let (upkeep, records) = (storage.volume_map.ask(GetUpkeep).await?, storage.records().await?);
    let noted = moves::note_all(storage, &records, &upkeep.moves).await;

    let recorded = records.iter().filter_map(|record| Some((record.handle.as_path()?, &record.left_on)));
    let recorded = recorded.flat_map(|(path, vms)| vms.iter().map(|vm| (path.clone(), vm.clone())));
    let mut is_done = true;
    for (path, vm) in Vec::from_iter(recorded.chain(upkeep.left_on)) {
        if !out_of_service::has_returned(storage, &vm).await {
            is_done = false;
            continue;
        }
        let clearing =
            operations.begin(OperationKind::CleanUp, path.to_string(), |storage, operation| async move {
                out_of_service::clear(&storage, &operation, &path, &vm).await
            });
        let cleared = clearing.await?.await;
        is_done &= cleared.inspect_err(|error| tracing::warn!("cannot take a disk off its old VM: {error}"))
            == Ok(true);
    }
    noted.map(|()| is_done)
}

/// It ends only with the actors.
async fn remove_abandoned_creations(operations: &Operations) -> Result<(), Error> {
    loop {
        for name in operations.storage.creations.ask(GetAbandoned).await? {
            let removal =
                operations.begin(OperationKind::CleanUp, name.clone(), |storage, operation| async move {
                    abandoned::remove(&storage, &operation, &name).await
                });
            if let Err(error) = async { removal.await?.await }.await {
                tracing::warn!("cannot remove what an abandoned creation has left: {error}");
            }
        }
        sleep(REMOVAL_INTERVAL).await;
    }
}
