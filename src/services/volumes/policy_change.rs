//! Gives a disk another storage policy, on the datastore that it is on.

use super::examine;
use super::storage::Storage;
use crate::actors::operations::Operation;
use crate::error::Error;
use crate::k8s;
use crate::vclib::VolumeId;
use crate::volume::examined::ExaminedDisk;
use crate::volume::handle::VolumeHandle;
use crate::volume::operation::Step;
use crate::volume::parameters::Parameters;
use crate::volume::placement::PlacementRequest;
use crate::volume::presence::Presence;
use crate::volume::refusal::Refusal;

pub async fn run(
    storage: &Storage,
    operation: &Operation,
    handle: &VolumeHandle,
    policy: &str,
) -> Result<(), Error> {
    let disk = examine::run(storage, operation, handle, "change its policy").await?;
    apply(storage, operation, &disk, policy).await
}

pub async fn apply(
    storage: &Storage,
    operation: &Operation,
    disk: &ExaminedDisk,
    policy: &str,
) -> Result<(), Error> {
    let store = &disk.file.store;
    operation.plan(Step::Planning, require_met(storage, disk, policy)).await?;
    let profile = &operation.plan(Step::Planning, storage.required_policy(&store.vcenter, policy)).await?;
    operation.enter(Step::ChangingPolicy).await?;
    let (api, id) = (storage.vcenters.api(&store.vcenter)?, &first_class_id(storage, disk).await?);
    let task =
        api.run_task(|client| async move { client.start_policy_change(&store.datastore, id, profile).await });
    task.await.map_err(|error| api.explain(error))?;
    note(storage, disk, policy).await
}

/// vSphere would take any policy, and only mark the disk as out of compliance.
pub async fn require_met(storage: &Storage, disk: &ExaminedDisk, policy: &str) -> Result<(), Error> {
    let (store, parameters) =
        (&disk.file.store, Parameters { policy: Some(policy.into()), ..Parameters::default() });
    let (verdicts, unchecked) = storage.policy_verdicts(policy, &[store]).await?;
    if let Some(why) = unchecked.into_values().next() {
        return Err(Error::Unknown(why));
    }
    let verdict = PlacementRequest { verdicts, ..PlacementRequest::new(&parameters, 0) }.suits(store);
    let (volume, policy) = (disk.identity.to_string(), policy.into());
    Ok(verdict.map_err(|why| Refusal::PolicyNotMet { volume, store: store.clone(), why, policy })?)
}

/// Without the note, the next attach would put the volume's first policy back.
pub async fn note(storage: &Storage, disk: &ExaminedDisk, policy: &str) -> Result<(), Error> {
    for pv in disk.pvs() {
        k8s::volumes::note_policy(storage.kube()?, pv, policy).await?;
    }
    Ok(())
}

/// Registers a plain disk, which cannot be undone.
pub async fn first_class_id(storage: &Storage, disk: &ExaminedDisk) -> Result<VolumeId, Error> {
    if let Presence::Present(entry) = &disk.entry {
        return Ok(entry.id.clone());
    }
    let (api, file) = (storage.vcenters.api(&disk.file.store.vcenter)?, &disk.file);
    api.call(|client| async move { client.register_disk(&file.store.datastore, &file.path).await }).await
}
