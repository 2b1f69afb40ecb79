//! Hands each request to the code for its kind of handle.
//!
//! An operation that changes anything runs to its end even if its caller gives up, and holds the volume's
//! lock until then.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;

use super::holders::DisksByNode;
use super::operations::Operations;
use super::request::{Action, AttachOptions, NewVolume};
use super::storage::Storage;
use super::{path, upkeep};
use crate::actors::operations::{Operation, OperationActor};
use crate::actors::{ActorThread, Mailbox, Stopped};
use crate::error::Error;
use crate::node::zones::Zone;
use crate::services::nodes::NodeRef;
use crate::volume::handle::VolumeHandle;
use crate::volume::operation::OperationKind;
use crate::volume::outcome::{Attachment, Created, Effect, Publication, VolumeListing};
use crate::volume::parameters::Parameters;
use crate::volume::plan::create::Accessibility;
use crate::volume::plan::guard::Caller;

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
            path::create::run(&storage, &operation, &request).await
        })
        .await
    }

    /// A volume that is gone already is no error.
    pub async fn delete(&self, volume: VolumeHandle, caller: Caller) -> Result<Effect, Error> {
        self.run(OperationKind::Delete, volume.to_string(), move |storage, operation| async move {
            match &volume {
                VolumeHandle::Path(path) => path::delete::run(&storage, &operation, path, caller).await,
                VolumeHandle::Disk(_) | VolumeHandle::Share(_) => Err(volume.not_served()),
            }
        })
        .await
    }

    pub async fn attach(
        &self,
        volume: VolumeHandle,
        node: NodeRef,
        options: AttachOptions,
    ) -> Result<Attachment, Error> {
        self.run(OperationKind::Attach, volume.to_string(), move |storage, operation| async move {
            match &volume {
                VolumeHandle::Path(path) => {
                    path::attach::run(&storage, &operation, path, &node, &options).await
                }
                VolumeHandle::Disk(_) | VolumeHandle::Share(_) => Err(volume.not_served()),
            }
        })
        .await
    }

    /// Without a Node, it takes the volume off every Node.
    pub async fn detach(
        &self,
        volume: VolumeHandle,
        node: Option<NodeRef>,
        caller: Caller,
    ) -> Result<Effect, Error> {
        self.run(OperationKind::Detach, volume.to_string(), move |storage, operation| async move {
            match &volume {
                VolumeHandle::Path(path) => {
                    path::detach::run(&storage, &operation, path, node.as_ref(), caller).await
                }
                VolumeHandle::Disk(_) | VolumeHandle::Share(_) => Err(volume.not_served()),
            }
        })
        .await
    }

    /// Returns the volume's size, which may be more than was asked for.
    pub async fn grow(&self, volume: VolumeHandle, bytes: u64) -> Result<u64, Error> {
        self.run(OperationKind::Grow, volume.to_string(), move |storage, operation| async move {
            match &volume {
                VolumeHandle::Path(path) => path::grow::run(&storage, &operation, path, bytes).await,
                VolumeHandle::Disk(_) | VolumeHandle::Share(_) => Err(volume.not_served()),
            }
        })
        .await
    }

    pub async fn protect(&self, volume: VolumeHandle) -> Result<(), Error> {
        self.run(OperationKind::Protect, volume.to_string(), move |storage, operation| async move {
            match &volume {
                VolumeHandle::Path(path) => path::protect::run(&storage, &operation, path).await,
                VolumeHandle::Disk(_) | VolumeHandle::Share(_) => Err(volume.not_served()),
            }
        })
        .await
    }

    /// The steps that [`VolumeService::create`] would take. There are none if the volume exists.
    pub async fn dry_run_creation(&self, request: NewVolume) -> Result<Vec<String>, Error> {
        self.run(OperationKind::DryRun, request.name.clone(), move |storage, operation| async move {
            path::create::dry_run(&storage, &operation, &request).await
        })
        .await
    }

    /// The steps that the action would take, or the refusal that it would meet.
    pub async fn dry_run(&self, volume: VolumeHandle, action: Action) -> Result<Vec<String>, Error> {
        self.run(OperationKind::DryRun, volume.to_string(), move |storage, operation| async move {
            match &volume {
                VolumeHandle::Path(path) => path::dry_run(&storage, &operation, path, &action).await,
                VolumeHandle::Disk(_) | VolumeHandle::Share(_) => Err(volume.not_served()),
            }
        })
        .await
    }

    pub async fn ensure_exists(&self, volume: &VolumeHandle) -> Result<(), Error> {
        match volume {
            VolumeHandle::Path(path) => path::zones::existing_file(&self.storage, path).await.map(drop),
            VolumeHandle::Disk(_) | VolumeHandle::Share(_) => Err(volume.not_served()),
        }
    }

    /// The zones in which every host, with or without Nodes, reaches the volume.
    pub async fn zones(&self, volume: &VolumeHandle) -> Result<Vec<Zone>, Error> {
        match volume {
            VolumeHandle::Path(path) => path::zones::of(&self.storage, path).await,
            VolumeHandle::Disk(_) | VolumeHandle::Share(_) => Err(volume.not_served()),
        }
    }

    /// Reads the disks of many Nodes at once, for a caller with many questions about them.
    pub async fn check_attachments(&self, nodes: &[NodeRef]) -> Result<AttachmentCheck<'_>, Error> {
        Ok(AttachmentCheck { storage: &self.storage, read: self.storage.read_nodes(nodes).await? })
    }

    pub async fn is_attached(&self, volume: &VolumeHandle, node: &NodeRef) -> Result<bool, Error> {
        match volume {
            VolumeHandle::Path(path) => path::attached::is_attached(&self.storage, path, node).await,
            VolumeHandle::Disk(_) | VolumeHandle::Share(_) => Err(volume.not_served()),
        }
    }

    /// The most that one new volume with these parameters could take.
    pub async fn capacity(
        &self,
        parameters: &Parameters,
        accessibility: &Accessibility,
    ) -> Result<u64, Error> {
        path::create::capacity(&self.storage, parameters, accessibility).await
    }

    /// Every volume that Kubernetes names, and every disk that this cluster has made.
    pub async fn list(&self) -> Result<Vec<VolumeListing>, Error> {
        path::list::listings(&self.storage).await
    }

    /// For each handle of `driver`, the ids of the Nodes that have it.
    pub async fn publications(&self, driver: &str) -> Result<BTreeMap<String, Publication>, Error> {
        path::list::publications(&self.storage, driver).await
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
    storage: &'a Storage,
    read: DisksByNode,
}

impl AttachmentCheck<'_> {
    pub async fn is_attached(&self, volume: &VolumeHandle, node: &NodeRef) -> Result<bool, Error> {
        match (volume, self.read.get(node)) {
            (VolumeHandle::Path(path), Some((vm, disks))) => {
                Ok(path::attached::disk_among(self.storage, disks, vm, path).await?.is_some())
            }
            // Its VM was not found, or may have been registered anew since it was looked up.
            (VolumeHandle::Path(path), None) => path::attached::is_attached(self.storage, path, node).await,
            (VolumeHandle::Disk(_) | VolumeHandle::Share(_), _) => Err(volume.not_served()),
        }
    }
}
