//! Makes a new disk as a copy of a snapshot or of another disk.
//!
//! CNS can only restore a snapshot, beside its volume and with that volume's size. A detached disk is copied below
//! CNS. One that is attached is restored from a temporary snapshot.

use super::{register, snapshots};
use crate::actors::operations::Operation;
use crate::error::Error;
use crate::services::volumes::cns::creation::Creation;
use crate::services::volumes::holders::Scope;
use crate::services::volumes::storage::Storage;
use crate::vclib::{CnsContent, DiskSnapshot, DiskSpec, FaultKind, FirstClassDisk, Profile, VolumeId};
use crate::volume::handle::{DiskName, SnapshotHandle};
use crate::volume::located::LocatedDisk;
use crate::volume::naming::clone_description;
use crate::volume::operation::Step;
use crate::volume::plan::cns::create::Target;
use crate::volume::plan::cns::snapshot::{described, require_dependent};
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

const MOVE_PRIVILEGE: &str = "Datastore.AllocateSpace";

/// A disk that exists, and that nobody has been given yet.
pub struct NewDisk {
    pub id: VolumeId,
    pub now: Target,
    /// Its entry in the catalogue, if CNS has still to be told of it.
    pub unregistered: Option<FirstClassDisk>,
}

impl NewDisk {
    pub fn outside_cns(store: &Store, entry: FirstClassDisk) -> Self {
        Self {
            id: entry.id.clone(),
            now: Target { store: store.clone(), bytes: entry.bytes },
            unregistered: Some(entry),
        }
    }
}

pub struct CopySource {
    pub disk: LocatedDisk,
    method: Method,
}

enum Method {
    Restore(DiskSnapshot),
    CopyDetached,
    SnapshotAndRestore,
}

impl CopySource {
    /// It takes no lock, so that the source can be used, and restored again, while a long copy runs.
    pub async fn of_snapshot(storage: &Storage, handle: &SnapshotHandle) -> Result<Self, Error> {
        let missing = || Refusal::NoSnapshot(handle.to_string());
        let name = DiskName::of(handle.disk_id().ok_or_else(missing)?);
        let disk = storage.find_disk(&name).await.known()?.ok_or_else(missing)?;
        let snapshot =
            storage.snapshots_of(&disk.store, disk.id()).await?.into_iter().find(|it| handle.is(it));
        Ok(Self { method: Method::Restore(snapshot.ok_or_else(missing)?), disk })
    }

    /// This process gives a detached source to no VM until the operation ends.
    pub async fn of_disk(storage: &Storage, operation: &Operation, name: &DiskName) -> Result<Self, Error> {
        let disk =
            storage.find_disk(name).await.known()?.ok_or_else(|| Refusal::NoSourceDisk(name.to_string()))?;
        let holders = storage.holders_of(&disk, Scope::AllVms).await?;
        require_dependent(&disk.identity, &holders)?;
        if !holders.is_empty() {
            return Ok(Self { disk, method: Method::SnapshotAndRestore });
        }
        operation.lock(name.key()).await?;
        Ok(Self { disk, method: Method::CopyDetached })
    }

    pub fn is_restored(&self) -> bool {
        !matches!(self.method, Method::CopyDetached)
    }

    /// Where the copy first appears.
    pub fn first_store<'a>(&'a self, target: &'a Target) -> &'a Store {
        if self.is_restored() { &self.disk.store } else { &target.store }
    }

    /// A restore is written beside its source and then moved, so both must be possible before it starts.
    pub async fn require_way_to(&self, storage: &Storage, target: &Target) -> Result<(), Error> {
        let (home, to) = (&self.disk.store, &target.store);
        if !self.is_restored() || home.is_same_storage(to) {
            return Ok(());
        }
        if home.datastore.free_bytes < self.disk.entry.bytes {
            return Err(Refusal::NoRoomBesideSource(home.clone()).into());
        }
        let (api, datastore) =
            (storage.vcenters.api(&to.vcenter)?, std::slice::from_ref(&to.datastore.reference));
        let missing =
            api.call(|client| async move { client.missing_privileges(datastore, &[MOVE_PRIVILEGE]).await });
        match missing.await?.is_empty() {
            true => Ok(()),
            false => Err(cannot_move(home, to, format!("the account lacks {MOVE_PRIVILEGE} there"))),
        }
    }

    /// A final error means that no copy was made.
    pub async fn copy(
        &self,
        creation: &Creation<'_>,
        target: &Target,
        chosen: Option<&VolumeId>,
    ) -> Result<NewDisk, Error> {
        let (storage, operation, source) = (creation.attempt.storage, creation.attempt.operation, &self.disk);
        let snapshot = match &self.method {
            Method::CopyDetached => return self.copy_detached(creation, target).await,
            Method::Restore(snapshot) => return self.restore(creation, snapshot, target, chosen).await,
            Method::SnapshotAndRestore => {
                let description = clone_description(&creation.name);
                operation.enter(Step::TakingSnapshot).await?;
                match described(&storage.snapshots_of(&source.store, source.id()).await?, &description) {
                    Some(earlier) => earlier.clone(),
                    None => snapshots::take(storage, source, &description).await?,
                }
            }
        };
        let restored = self.restore(creation, &snapshot, target, chosen).await;
        if restored.as_ref().err().is_none_or(Error::is_final) {
            operation.enter(Step::DeletingSnapshot).await?;
            snapshots::remove(storage, source, &snapshot).await.map_err(Error::not_final)?;
        }
        restored
    }

    async fn copy_detached(&self, creation: &Creation<'_>, target: &Target) -> Result<NewDisk, Error> {
        let (source, profile) = (&self.disk, creation.profile(&target.store.vcenter).await?);
        let spec = DiskSpec {
            bytes: source.entry.bytes,
            format: creation.request.parameters.format,
            profile: profile.as_ref(),
        };
        let (from, to) =
            ((&*source.store.datastore, source.id()), (&*target.store.datastore, &*creation.name));
        let api = creation.attempt.storage.vcenters.api(&source.store.vcenter)?;
        creation.attempt.operation.enter(Step::CopyingDisk).await?;
        let copied = creation
            .run_noted(&api, |client| async move { client.start_first_class_copy(from, to, spec).await });
        let entry =
            copied.await.and_then(|result| result.first_class_disk()).map_err(|error| api.explain(error))?;
        Ok(NewDisk::outside_cns(&target.store, entry))
    }

    async fn restore(
        &self,
        creation: &Creation<'_>,
        snapshot: &DiskSnapshot,
        target: &Target,
        chosen: Option<&VolumeId>,
    ) -> Result<NewDisk, Error> {
        let (storage, source) = (creation.attempt.storage, &self.disk);
        let (api, datastore, bytes) =
            (storage.vcenters.api(&source.store.vcenter)?, &*source.store.datastore, source.entry.bytes);
        // The class's policy may not fit the source's datastore, so a copy that will move gets it with the move.
        let profile = match target.store.is_same_storage(&source.store) {
            true => creation.profile(&source.store.vcenter).await?,
            false => source.policy_id().cloned().map(Profile::Id),
        };
        register::ensure(storage, source).await?;
        creation.attempt.operation.enter(Step::CopyingDisk).await?;
        let content = CnsContent::Restored { datastore: &datastore.reference, bytes, snapshot };
        let restored = match creation.ask_cns(&api, chosen, profile.as_ref(), content).await {
            Ok(id) => {
                Ok(NewDisk { id, now: Target { store: source.store.clone(), bytes }, unregistered: None })
            }
            // The disk has the snapshot, and CNS has lost its record of it.
            Err(error) if error.is(FaultKind::NotFound) => {
                let (name, profile) = (&*creation.name, profile.as_ref());
                let made = creation.run_noted(&api, |client| async move {
                    client.start_disk_from_snapshot(datastore, snapshot, name, profile).await
                });
                made.await
                    .and_then(|result| result.first_class_disk())
                    .map(|entry| NewDisk::outside_cns(&source.store, entry))
            }
            Err(error) => Err(error),
        };
        restored.map_err(|error| api.explain(error))
    }
}

/// If vCenter refuses the move for good, the copy is deleted, so that the refusal leaves nothing behind.
pub async fn move_or_discard(
    creation: &Creation<'_>,
    NewDisk { id, now, .. }: &NewDisk,
    to: &Store,
) -> Result<(), Error> {
    let attempt = &creation.attempt;
    attempt.operation.enter(Step::MovingDisk).await?;
    let api = attempt.storage.vcenters.api(&now.store.vcenter).map_err(Error::not_final)?;
    let profile = &creation.profile(&now.store.vcenter).await.map_err(Error::not_final)?;
    let moved = api.run_cns_task(|client| async move {
        client.start_cns_relocation(id, &to.datastore.reference, profile.as_ref()).await
    });
    match moved.await.map_err(|error| api.explain(error)) {
        // Only a copy whose try is on record as unfinished has surely been given to nobody.
        Err(refusal @ Error::Refused(_)) if attempt.is_begun().await? => {
            attempt.operation.enter(Step::DeletingDisk).await?;
            let deletion = api.run_cns_task(|client| async move { client.start_cns_deletion(id).await });
            deletion.await.map_err(|error| api.explain(error).not_final())?;
            attempt.forget().await?;
            Err(cannot_move(&now.store, to, refusal.to_string()))
        }
        moved => moved.map(drop).map_err(Error::not_final),
    }
}

fn cannot_move(from: &Store, to: &Store, why: String) -> Error {
    Refusal::CopyCannotMove { from: from.to_string(), to: to.to_string(), why }.into()
}

/// For the retry of a clone, whose temporary snapshot may still be there.
pub async fn remove_temporary_snapshot(creation: &Creation<'_>, source: &DiskName) -> Result<(), Error> {
    let storage = creation.attempt.storage;
    let Some(source) = storage.find_disk(source).await.known()? else { return Ok(()) };
    snapshots::remove_described(storage, &source, &clone_description(&creation.name)).await
}
