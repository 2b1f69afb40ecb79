//! Hands each request to the code for its kind of handle.
//!
//! An operation that has the volume's lock runs to its end even if its caller gives up, and holds the lock until
//! then.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::holders::DisksByNode;
use super::operations::Operations;
use super::request::{Action, AttachOptions, Form, NewVolume, Relocation};
use super::resolve::{self, Resolved};
use super::snapshot::{self, SnapshotFilter};
use super::storage::Storage;
use super::{
    create, detach, disk, examine, list, migration, path, policy_change, relocate, share, story, upkeep,
};
use crate::actors::operations::{Operation, OperationActor};
use crate::actors::vcenter::cache::Freshness;
use crate::actors::{ActorThread, Mailbox, Stopped};
use crate::error::Error;
use crate::k8s::claims::ClaimName;
use crate::node::zones::Zone;
use crate::services::nodes::NodeRef;
use crate::volume::examined::ExaminedDisk;
use crate::volume::handle::{DiskName, SnapshotHandle, VolumeHandle};
use crate::volume::operation::OperationKind;
use crate::volume::outcome::{Attachment, Created, Effect, Publication, Snapshot, VolumeListing};
use crate::volume::parameters::Parameters;
use crate::volume::path::DatastoreName;
use crate::volume::placement::{PlacementRequest, SegmentKeys, ZoneSelector};
use crate::volume::plan::create::Accessibility;
use crate::volume::plan::guard::Caller;
use crate::volume::record::VolumeRecord;
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;
use crate::volume::story::Story;

#[derive(Clone)]
pub struct VolumeService {
    storage: Arc<Storage>,
    operations: Operations,
    thread: Arc<ActorThread>,
}

impl VolumeService {
    pub fn new(
        storage: Storage,
        actor: Mailbox<OperationActor>,
        thread: Arc<ActorThread>,
        request_deadline: Duration,
    ) -> Self {
        let storage = Arc::new(storage);
        Self { operations: Operations::new(storage.clone(), actor, request_deadline), storage, thread }
    }

    /// The background work, which never ends.
    pub fn upkeep(&self) -> impl Future<Output = ()> + use<> {
        upkeep::run(self.operations.clone())
    }

    /// For reports, which read many volumes at once and change none.
    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    pub async fn create(&self, request: NewVolume) -> Result<Created, Error> {
        self.run(request.kind(), request.name.clone(), move |storage, operation| async move {
            if let Some((namespace, name)) = &request.claim {
                operation.span.record("claim", format!("{namespace}/{name}"));
            }
            let created = create::run(&storage, &operation, &request).await?;
            operation.span.record("handle", &*created.volume.path);
            Ok(created)
        })
        .await
    }

    /// A volume that is gone already is no error.
    pub async fn delete(&self, volume: VolumeHandle, caller: Caller) -> Result<Effect, Error> {
        self.run(OperationKind::Delete, volume.to_string(), move |storage, operation| async move {
            match resolve::within(&storage, &operation, &volume).await? {
                Resolved::Path(path, stale_records) => {
                    let effect = path::delete::run(&storage, &operation, &path, caller).await?;
                    for id in &stale_records {
                        storage.remove_records(id).await?;
                    }
                    Ok(effect)
                }
                Resolved::Disk(name) => disk::change::delete(&storage, &operation, &name, caller).await,
                Resolved::Share => share::delete(&storage, &operation, &volume, caller).await,
            }
        })
        .await
    }

    pub async fn attach(
        &self,
        volume: VolumeHandle,
        node: NodeRef,
        mut options: AttachOptions,
    ) -> Result<Attachment, Error> {
        self.run(OperationKind::Attach, volume.to_string(), move |storage, operation| async move {
            storage.name_node(&operation, &node).await;
            resolve::lock_handle(&operation, &volume).await?;
            if let Some(changed) = storage.pvs.find_once_listed(&volume).await.and_then(|pv| pv.policy) {
                (options.policy, options.is_policy_changed) = (Some(changed), true);
            }
            match resolve::within(&storage, &operation, &volume).await? {
                Resolved::Path(path, _) => {
                    let attachment = path::attach::run(&storage, &operation, &path, &node, &options).await?;
                    if options.registers_path && !options.skips_protection {
                        migration::register_or_warn(&storage, &operation, &path).await;
                    }
                    Ok(attachment)
                }
                Resolved::Disk(name) => disk::attach::run(&storage, &operation, &name, &node, &options).await,
                Resolved::Share => Err(Refusal::NotForShares("be attached").into()),
            }
        })
        .await
    }

    /// The storage policy of a migrated class's volume, which its PersistentVolume does not keep.
    pub async fn policy_of_class(&self, volume: &VolumeHandle) -> Result<Option<String>, Error> {
        migration::policy_of_class(&self.storage, volume).await
    }

    /// What Nodes mount of a share.
    pub async fn access_point(&self, share: &VolumeHandle) -> Result<String, Error> {
        share::access_point(&self.storage, share).await
    }

    /// Without a Node, it takes the volume off every Node.
    pub async fn detach(
        &self,
        volume: VolumeHandle,
        node: Option<NodeRef>,
        caller: Caller,
    ) -> Result<Effect, Error> {
        self.run(OperationKind::Detach, volume.to_string(), move |storage, operation| async move {
            if let Some(node) = &node {
                storage.name_node(&operation, node).await;
            }
            detach::run(&storage, &operation, &volume, node.as_ref(), caller).await
        })
        .await
    }

    /// Returns the volume's size, which may be more than was asked for.
    pub async fn grow(&self, volume: VolumeHandle, bytes: u64) -> Result<u64, Error> {
        self.run(OperationKind::Grow, volume.to_string(), move |storage, operation| async move {
            match resolve::within(&storage, &operation, &volume).await? {
                Resolved::Path(path, _) => path::grow::run(&storage, &operation, &path, bytes).await,
                Resolved::Disk(name) => disk::change::grow(&storage, &operation, &name, bytes).await,
                Resolved::Share => share::grow(&storage, &operation, &volume, bytes).await,
            }
        })
        .await
    }

    pub async fn protect(&self, volume: VolumeHandle) -> Result<(), Error> {
        self.run(OperationKind::Protect, volume.to_string(), move |storage, operation| async move {
            match resolve::within(&storage, &operation, &volume).await? {
                Resolved::Path(path, _) => path::protect::run(&storage, &operation, &path).await,
                Resolved::Disk(name) => disk::change::protect(&storage, &operation, &name).await,
                // A share belongs to no VM.
                Resolved::Share => share::existing(&storage, &volume).await.map(drop),
            }
        })
        .await
    }

    /// Also returns the disk's file afterwards. A disk that is there already is no error.
    pub async fn relocate(
        &self,
        volume: VolumeHandle,
        request: Relocation,
    ) -> Result<(Effect, String), Error> {
        self.run(OperationKind::Move, volume.to_string(), move |storage, operation| async move {
            relocate::run(&storage, &operation, &volume, &request).await
        })
        .await
    }

    pub async fn dry_run_relocation(
        &self,
        volume: VolumeHandle,
        request: Relocation,
    ) -> Result<Vec<String>, Error> {
        self.run(OperationKind::DryRun, volume.to_string(), move |storage, operation| async move {
            relocate::dry_run(&storage, &operation, &volume, &request).await
        })
        .await
    }

    /// The volumes that a move away from the datastore must look at.
    pub async fn volumes_on(&self, datastore: &DatastoreName) -> Result<Vec<VolumeRecord>, Error> {
        relocate::volumes_on(&self.storage, datastore).await
    }

    pub async fn change_policy(&self, volume: VolumeHandle, policy: String) -> Result<(), Error> {
        self.run(OperationKind::ChangePolicy, volume.to_string(), move |storage, operation| async move {
            policy_change::run(&storage, &operation, &volume, &policy).await
        })
        .await
    }

    /// For a disk. `purpose` completes "a file share cannot".
    pub async fn examine(&self, volume: VolumeHandle, purpose: &'static str) -> Result<ExaminedDisk, Error> {
        self.run(OperationKind::DryRun, volume.to_string(), move |storage, operation| async move {
            examine::run(&storage, &operation, &volume, purpose).await
        })
        .await
    }

    pub async fn size(&self, volume: &VolumeHandle) -> Result<u64, Error> {
        match volume {
            VolumeHandle::Share(_) => Ok(share::existing(&self.storage, volume).await?.1.bytes),
            VolumeHandle::Path(_) | VolumeHandle::Disk(_) => {
                Ok(self.examine(volume.clone(), "be examined").await?.bytes)
            }
        }
    }

    /// The segments from which a disk on the datastore can be used. None means any Node.
    pub async fn affinity(&self, store: &Store, keys: SegmentKeys) -> Result<Vec<ZoneSelector>, Error> {
        let (topology, parameters) = (self.storage.topology(Freshness::now()).await?, Parameters::default());
        Ok(topology.affinity(store, &PlacementRequest { keys, ..PlacementRequest::new(&parameters, 0) }))
    }

    pub async fn story(&self, volume: VolumeHandle) -> Result<Story, Error> {
        self.run(OperationKind::DryRun, volume.to_string(), move |storage, operation| async move {
            story::of_volume(&storage, &operation, &volume).await
        })
        .await
    }

    pub async fn story_of_unbound(&self, claim: ClaimName) -> Result<Story, Error> {
        story::of_claim(&self.storage, claim).await
    }

    /// The same name always gives the same snapshot.
    pub async fn create_snapshot(&self, name: String, source: VolumeHandle) -> Result<Snapshot, Error> {
        self.run(OperationKind::CreateSnapshot, source.to_string(), move |storage, operation| async move {
            snapshot::create(&storage, &operation, &name, &source).await
        })
        .await
    }

    pub async fn delete_snapshot(&self, handle: SnapshotHandle) -> Result<(), Error> {
        self.run(OperationKind::DeleteSnapshot, handle.to_string(), move |storage, operation| async move {
            snapshot::delete(&storage, &operation, &handle).await
        })
        .await
    }

    pub async fn snapshots(&self, filter: &SnapshotFilter) -> Result<Vec<Snapshot>, Error> {
        snapshot::list(&self.storage, filter).await
    }

    /// The steps that [`VolumeService::create`] would take for a path volume. There are none if it exists.
    pub async fn dry_run_creation(&self, request: NewVolume) -> Result<Vec<String>, Error> {
        self.run(OperationKind::DryRun, request.name.clone(), move |storage, operation| async move {
            create::dry_run(&storage, &operation, &request).await
        })
        .await
    }

    /// The steps that the action would take, or the refusal that it would meet.
    pub async fn dry_run(&self, volume: VolumeHandle, action: Action) -> Result<Vec<String>, Error> {
        self.run(OperationKind::DryRun, volume.to_string(), move |storage, operation| async move {
            match resolve::within(&storage, &operation, &volume).await? {
                Resolved::Path(path, _) => path::dry_run(&storage, &operation, &path, &action).await,
                Resolved::Disk(name) => disk::dry_run(&storage, &operation, &name, &action).await,
                Resolved::Share => share::dry_run(&storage, &operation, &volume, &action).await,
            }
        })
        .await
    }

    pub async fn ensure_exists(&self, volume: &VolumeHandle) -> Result<(), Error> {
        self.datastore_of(volume).await.map(drop)
    }

    /// The zones in which every host, with or without Nodes, reaches the volume. A share is bound to none.
    pub async fn zones(&self, volume: &VolumeHandle) -> Result<Vec<Zone>, Error> {
        match self.datastore_of(volume).await? {
            Some(store) => self.storage.zones_mounting(&store).await,
            None => Ok(Vec::new()),
        }
    }

    /// `None` for a share.
    async fn datastore_of(&self, volume: &VolumeHandle) -> Result<Option<Store>, Error> {
        match resolve::resolve(&self.storage, volume).await? {
            Resolved::Path(path, _) => {
                Ok(Some(path::existing::existing_file(&self.storage, &path).await?.store))
            }
            Resolved::Disk(name) => Ok(Some(self.storage.existing_disk(&name).await?.store)),
            Resolved::Share => share::existing(&self.storage, volume).await.map(|_| None),
        }
    }

    /// Reads the disks of many Nodes at once, for a caller with many questions about them.
    pub async fn check_attachments(&self, nodes: &[NodeRef]) -> Result<AttachmentCheck<'_>, Error> {
        let (read, migrated) =
            tokio::try_join!(self.storage.read_nodes(nodes), self.storage.migrated_disks())?;
        Ok(AttachmentCheck { service: self, read, migrated })
    }

    pub async fn is_attached(&self, volume: &VolumeHandle, node: &NodeRef) -> Result<bool, Error> {
        detach::is_attached(&self.storage, &resolve::resolve(&self.storage, volume).await?, node).await
    }

    /// The most that one new volume with these parameters could take.
    pub async fn capacity(
        &self,
        form: Form,
        parameters: &Parameters,
        accessibility: &Accessibility,
    ) -> Result<u64, Error> {
        create::capacity(&self.storage, form, parameters, accessibility).await
    }

    /// Every volume that Kubernetes names, and every one that this cluster has made.
    pub async fn list(&self) -> Result<Vec<VolumeListing>, Error> {
        list::listings(&self.storage).await
    }

    /// For each handle of `driver`, the ids of the Nodes that have it. `form` is that of its new volumes.
    pub async fn publications(
        &self,
        driver: &str,
        form: Form,
    ) -> Result<BTreeMap<String, Publication>, Error> {
        list::publications(&self.storage, driver, form).await
    }

    /// Runs `work` apart from its caller.
    async fn run<T, F>(
        &self,
        kind: OperationKind,
        volume: String,
        work: impl FnOnce(Arc<Storage>, Operation) -> F + Send + 'static,
    ) -> Result<T, Error>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let given_up = CancellationToken::new();
        let _waiting = given_up.clone().drop_guard();
        let work = |storage, operation: Operation| work(storage, operation.given_up_by(given_up));
        let running = Box::pin(self.operations.begin(kind, volume, work).await?);
        let (report, outcome) = oneshot::channel();
        // This clone keeps the actors running, should the caller drop the last of its own.
        let thread = self.thread.clone();
        self.thread.run(async move {
            tokio::spawn(async move {
                _ = report.send(running.await);
                drop(thread);
            });
        });
        outcome.await.map_err(|_| Stopped)?
    }
}

pub struct AttachmentCheck<'a> {
    service: &'a VolumeService,
    read: DisksByNode,
    migrated: Vec<DiskName>,
}

impl AttachmentCheck<'_> {
    pub async fn is_attached(&self, volume: &VolumeHandle, node: &NodeRef) -> Result<bool, Error> {
        let path = volume.as_path().filter(|_| !self.migrated.iter().any(|name| name.is_named_by(volume)));
        match (path, self.read.get(node)) {
            (Some(path), Some((vm, disks))) => {
                Ok(path::attached::disk_among(&self.service.storage, disks, vm, path).await?.is_some())
            }
            // It goes by an id, or its VM was not found, or that may have been registered anew since.
            _ => self.service.is_attached(volume, node).await,
        }
    }
}
