//! Creates a file share. One name gives one share, on any replica.

use super::existing::find;
use crate::actors::operations::Operation;
use crate::actors::vcenter::cache::{FileService, Freshness};
use crate::config::NetPermission;
use crate::error::Error;
use crate::services::volumes::cns::creation::Creation;
use crate::services::volumes::request::NewVolume;
use crate::services::volumes::storage::Storage;
use crate::services::volumes::topology::STRUCTURE_LIFE;
use crate::vclib::{CnsContent, CnsVolume, ShareRule, VolumeId};
use crate::volume::handle::VolumeHandle;
use crate::volume::operation::Step;
use crate::volume::outcome::{Created, Volume};
use crate::volume::parameters::Parameters;
use crate::volume::placement::{PlacementRequest, StorageTopology};
use crate::volume::plan::cns::share;
use crate::volume::plan::create::wrong_size;
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

enum Plan {
    Adopt(CnsVolume),
    Make(u64),
}

pub async fn run(storage: &Storage, operation: &Operation, request: &NewVolume) -> Result<Created, Error> {
    if request.parameters.vsan.is_some() {
        return Err(Refusal::NotForShares("have vSAN capabilities; give storagepolicyname").into());
    }
    let creation = Creation::begin(storage, operation, request).await?;
    let (store, plan) = operation.plan(Step::Planning, plan(&creation)).await?;
    let (id, bytes) = match plan {
        Plan::Adopt(share) => (share.id, share.bytes),
        Plan::Make(bytes) => {
            (creation.attempt.make(&store, None, make(&creation, &store, bytes)).await?, bytes)
        }
    };
    storage.note_vcenter(&id, &store.vcenter).await;
    creation.attempt.finish(&store, &id).await?;
    let volume = Volume { path: id.to_string(), bytes, zones: Vec::new(), warning: None };
    Ok(Created { volume, notices: Vec::new(), affinity: Vec::new() })
}

pub async fn capacity(
    storage: &Storage,
    parameters: &Parameters,
    topology: &StorageTopology,
) -> Result<u64, Error> {
    match choose(storage, topology, &placement(storage, parameters, 0, topology).await?).await {
        Err(Error::Blocked(_)) => Ok(0),
        chosen => Ok(chosen?.datastore.free_bytes),
    }
}

async fn plan(creation: &Creation<'_>) -> Result<(Store, Plan), Error> {
    let (attempt, storage, NewVolume { size, parameters, .. }) =
        (&creation.attempt, creation.attempt.storage, creation.request);
    let topology = &storage.topology(Freshness::now()).await.map_err(Error::not_final)?;
    let mut placement = placement(storage, parameters, size.pick()?, topology)
        .await
        .map_err(|error| attempt.qualify(error))?;
    placement.earlier_choice = attempt.earlier_choice();
    let search =
        creation.find_by_name(&share::candidates(topology, &placement), topology, &mut placement).await?;
    let earlier = match (search.found.clone(), attempt.earlier_volume()) {
        (None, Some(id)) => {
            find(storage, &VolumeHandle::parse(id.as_str())?).await.map_err(Error::not_final)?
        }
        (found, _) => found,
    };
    let Some((vcenter, share)) = earlier else {
        let store = choose(storage, topology, &placement)
            .await
            .map_err(|refusal| search.explain(refusal, topology))?;
        return Ok((store.clone(), Plan::Make(placement.bytes)));
    };
    if !share.is_share {
        return Err(creation.other_kind(&share));
    }
    if let Some(difference) = wrong_size(share.bytes, *size) {
        return Err(Refusal::ExistsDifferently { file: format!("the share {}", share.id), difference }.into());
    }
    let store =
        topology.stores.iter().find(|store| store.vcenter == vcenter && store.has_url(&share.datastore_url));
    let store = store.ok_or_else(|| Refusal::EarlierTryOutOfReach(share.datastore_url.clone()))?;
    Ok((store.clone(), Plan::Adopt(share)))
}

async fn placement<'a>(
    storage: &Storage,
    parameters: &'a Parameters,
    bytes: u64,
    topology: &StorageTopology,
) -> Result<PlacementRequest<'a>, Error> {
    let configured =
        PlacementRequest::configured(parameters, bytes, &storage.vcenters.config(), &topology.stores);
    // The default datastore is for disks.
    let mut request =
        PlacementRequest { default_datastore: None, ..configured }.with_members(&topology.stores);
    let mut stores = share::candidates(topology, &request);
    stores.retain(|store| store.datastore.is_accessible);
    if let Some(policy) = parameters.policy.as_ref().filter(|_| !stores.is_empty()) {
        (request.verdicts, request.unusable) = storage.policy_verdicts(policy, &stores).await?;
    }
    Ok(request)
}

/// A refusal never rests on a remembered answer, since the file service may just have been turned on.
async fn choose<'a>(
    storage: &Storage,
    topology: &'a StorageTopology,
    request: &PlacementRequest<'_>,
) -> Result<&'a Store, Error> {
    let choose = async |freshness: Freshness| {
        let (mut candidates, mut fault) = (Vec::new(), request.unusable.values().next().map(Error::unknown));
        for store in share::candidates(topology, request) {
            let cache = storage.vcenters.get(&store.vcenter)?.inventory;
            let has_service = match store.datastore.is_accessible && request.suits(store).is_ok() {
                true => cache.recall(FileService(store.datastore.clone()), freshness).await,
                false => Ok(false),
            };
            candidates.push((store, has_service.map_err(|error| fault = Some(error)).unwrap_or(false)));
        }
        share::choose(&candidates, topology, request).map_err(|refusal| fault.unwrap_or(refusal.into()))
    };
    match choose(Freshness::within(STRUCTURE_LIFE)).await {
        Err(Error::Blocked(_)) => choose(Freshness::now()).await,
        chosen => chosen,
    }
}

async fn make(creation: &Creation<'_>, store: &Store, bytes: u64) -> Result<VolumeId, Error> {
    let (storage, profile) = (creation.attempt.storage, creation.profile(&store.vcenter).await?);
    let (config, api) = (storage.vcenters.config(), storage.vcenters.api(&store.vcenter)?);
    let permissions = config.cns.net_permissions.as_ref().map_err(|fault| Error::Blocked(fault.clone()))?;
    let rules = &Vec::from_iter(permissions.iter().map(rule));
    creation.attempt.operation.enter(Step::ChangingShare).await?;
    let content = CnsContent::Share { datastore: &store.datastore.reference, bytes, rules };
    let id =
        creation.ask_cns(&api, None, profile.as_ref(), content).await.map_err(|error| api.explain(error))?;
    tracing::info!("created {id} on {store}");
    Ok(id)
}

fn rule(NetPermission { ips, access, allows_root }: &NetPermission) -> ShareRule<'_> {
    ShareRule { ips, permissions: access.as_str(), allows_root: *allows_root }
}
