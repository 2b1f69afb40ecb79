//! The handles that volume operations work with.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use crate::actors::Mailbox;
use crate::actors::creations::{CreationActor, EditCreation, Edited};
use crate::actors::disk_queue::{DiskQueueActor, Submit};
use crate::actors::operations::{
    EnsureSoleDriver, ForgetDestination, LockGuard, NoteDestination, Operation, OperationActor,
};
use crate::actors::vcenter::VCenters;
use crate::actors::volume_map::{GetHistory, NeedsCns, Note, VolumeHistory, VolumeMapActor};
use crate::error::Error;
use crate::k8s;
use crate::k8s::pv_index::PvIndex;
use crate::metrics::Metrics;
use crate::node::identity::ObjectId;
use crate::services::cluster_id::ClusterIdService;
use crate::services::nodes::{NodeRef, NodeService};
use crate::vclib::Hardware;
use crate::volume::creations::{Edit, RENEWAL_SECONDS};
use crate::volume::identity::Identity;
use crate::volume::naming::maker_of;
use crate::volume::plan::reconfigure::{self, DesiredState, Direction, DiskChange, Route, Step};
use crate::volume::record::VolumeRecord;

pub struct Storage {
    pub nodes: NodeService,
    pub cluster_id: ClusterIdService,
    pub vcenters: VCenters,
    pub volume_map: Mailbox<VolumeMapActor>,
    pub disk_queue: Mailbox<DiskQueueActor>,
    pub creations: Mailbox<CreationActor>,
    pub operations: Mailbox<OperationActor>,
    /// Where VMware's CSI driver keeps its Leases and its records.
    pub csi_namespace: String,
    /// Path volumes may then be that driver's too.
    pub has_vmwares_name: bool,
    /// Attach and detach every First Class Disk through CNS, one task for each.
    pub attaches_through_cns: bool,
    /// `None` without a cluster.
    pub kube: Option<kube::Client>,
    /// Empty unless this process serves CSI.
    pub pvs: PvIndex,
    pub metrics: Arc<Metrics>,
}

impl Storage {
    /// What Kubernetes has on record now. Without a cluster there is nothing.
    pub async fn records(&self) -> Result<Vec<VolumeRecord>, Error> {
        match &self.kube {
            Some(kube) => k8s::volumes::records(kube).await,
            None => Ok(Vec::new()),
        }
    }

    pub(super) async fn shared_records(&self) -> Result<Arc<[VolumeRecord]>, Error> {
        self.records().await.map(Into::into)
    }

    /// Fails while the controller of VMware's CSI driver runs. Whatever changes a volume in CNS asks this first.
    pub async fn ensure_sole_driver(&self) -> Result<(), Error> {
        self.operations.ask(EnsureSoleDriver).await?
    }

    pub fn kube(&self) -> Result<&kube::Client, Error> {
        self.kube.as_ref().ok_or_else(|| Error::Cluster("there is no connection to a cluster".into()))
    }

    /// Has the log name the Node on the operation's line. CSI knows it only by its VM's UUID.
    pub(super) async fn name_node(&self, operation: &Operation, node: &NodeRef) {
        let name = match (self.nodes.node(node).await, node) {
            (Some(known), _) => known.name.to_string(),
            (None, NodeRef::Named(id) | NodeRef::ProviderId(id)) => id.clone(),
        };
        operation.span.record("node", name);
    }

    /// Where a volume is sent is told to all replicas, since their watches may not show it in time.
    pub(super) async fn note(&self, note: Note) -> Result<(), Error> {
        let forget = |key, vm: &ObjectId| self.operations.ask(ForgetDestination(key, vm.clone()));
        match &note {
            Note::Attaching(volume, vm) => {
                self.operations.ask(NoteDestination(volume.key(), vm.clone())).await??
            }
            Note::Detached(volume, vm) => forget(volume.key(), vm).await?,
            Note::DetachedById(name, vm) => forget(name.key(), vm).await?,
            _ => {}
        }
        Ok(self.volume_map.ask(note).await?)
    }

    pub(super) async fn history(&self, volume: &Identity) -> Result<VolumeHistory, Error> {
        Ok(self.volume_map.ask(GetHistory(volume.clone())).await?)
    }

    /// The cluster's id, if the volume's name has one to compare it with. Asking for it may create it.
    pub(super) async fn cluster_id_for(&self, volume: &Identity) -> Option<String> {
        maker_of(volume.path.file_name())?;
        self.cluster_id.get().await.ok()
    }

    pub(super) async fn edit_creation(&self, file_name: &str, edit: Edit) -> Result<Edited, Error> {
        self.creations.ask(EditCreation(file_name.into(), edit)).await?
    }

    /// Runs a creation. A large copy can take hours, and must not pass for abandoned meanwhile.
    pub(super) async fn keeping_entry<T>(&self, key: &str, creation: impl Future<Output = T>) -> T {
        tokio::select! {
            made = creation => made,
            never = self.keep_entry(key) => match never {},
        }
    }

    async fn keep_entry(&self, key: &str) -> Infallible {
        loop {
            tokio::time::sleep(Duration::from_secs(RENEWAL_SECONDS)).await;
            _ = self.edit_creation(key, Edit::Ask).await;
        }
    }

    /// Queues a change to one of the VM's disks, and returns the VM's hardware as read once it was met.
    pub(super) async fn reconfigure(
        &self,
        vm: &ObjectId,
        change: DiskChange,
    ) -> Result<Arc<Hardware>, Error> {
        self.change_disk(vm, change, Route::Reconfigure).await
    }

    /// Whether this vCenter's First Class Disks must all take the slow route.
    pub(super) async fn needs_cns(&self, vcenter: &Arc<str>, direction: Direction) -> Result<bool, Error> {
        Ok(self.attaches_through_cns || self.volume_map.ask(NeedsCns(vcenter.clone(), direction)).await?)
    }

    /// As [`Storage::reconfigure`], by either route.
    pub(super) async fn change_disk(
        &self,
        vm: &ObjectId,
        change: DiskChange,
        route: Route,
    ) -> Result<Arc<Hardware>, Error> {
        self.outdate_unanswered_request(vm).await?;
        let request = match change.desired {
            DesiredState::Attached(_) => "AttachVolume",
            DesiredState::Detached => "DetachVolume",
            DesiredState::Size(_) => "ExpandVolume",
        };
        let (api, controller) =
            (self.vcenters.api(&vm.vcenter)?, self.vcenters.config().storage.scsi_controller);
        let (span, locks) = (tracing::Span::current(), LockGuard::current());
        let submit = Submit { api, vm: vm.clone(), controller, change, route, span, locks };
        let submission = async { self.disk_queue.ask(submit).await? };
        let outcome = self.metrics.api_requests.time(request, submission).await;
        let disks = outcome.as_ref().ok().map(|hardware| hardware.disks[..].into());
        self.note(Note::Reconfigured(vm.clone(), disks)).await?;
        match outcome {
            // A refusal of the second try is no promise while the first may yet arrive.
            Err(error) if self.has_unanswered_request(vm).await? => Err(Error::unknown(error)),
            outcome => outcome,
        }
    }

    /// Whether [`Storage::reconfigure`] would change the VM as it is now, or the refusal that it would meet.
    pub(super) async fn would_reconfigure(&self, vm: &ObjectId, change: &DiskChange) -> Result<bool, Error> {
        let (hardware, controller) =
            (self.read_hardware(vm).await?, self.vcenters.config().storage.scsi_controller);
        match reconfigure::plan(&hardware, &[change], controller).pop() {
            Some(Step::Settled(result)) => result.map(|()| false),
            Some(Step::Change(_)) | None => Ok(true),
        }
    }

    pub(super) async fn read_hardware(&self, vm: &ObjectId) -> Result<Hardware, Error> {
        self.vcenters
            .api(&vm.vcenter)?
            .call(|client| async move { client.hardware(&vm.reference).await })
            .await
    }
}
