//! The scratch VM, and the steps that trials share. Whatever is made here carries the run's id, for the sweep.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::privileges::{CREATE_VM, DELETE_VM, POWER, REMOVE_DISK};
use super::run_id::RunId;
use super::site::{Options, Site};
use super::verdict::{Unconfirmed, Verdict};
use crate::actors::registry::NodeUpdate;
use crate::actors::vcenter::VCenterApi;
use crate::error::Error;
use crate::node::identity::{BiosUuid, ProviderId};
use crate::node::matching::SearchDepth;
use crate::node::state::NodeState;
use crate::services::Services;
use crate::services::nodes::NodeRef;
use crate::services::volumes::{AttachOptions, ContentSource, Form, NewVolume};
use crate::vclib::{
    self, Client, CnsFilter, DeviceChange, Disk, DiskMode, DiskUuid, EmptyVm, MoRef, TaskResult, VolumeId,
};
use crate::volume::handle::{SnapshotHandle, VolumeHandle};
use crate::volume::outcome::Attachment;
use crate::volume::parameters::{Parameters, SizeRange};
use crate::volume::path::DiskPath;
use crate::volume::plan::create::Accessibility;
use crate::volume::slots::Slots;
use crate::volume::store::Store;

pub const DISK_BYTES: u64 = 16 << 20;
const POLL: Duration = Duration::from_millis(500);

type Step<T> = Result<T, Unconfirmed>;

/// What a run works with, before it has made anything.
pub struct Scratch<'a> {
    pub services: &'a Services,
    pub options: &'a Options,
    pub run: RunId,
    pub api: VCenterApi,
    pub client: Client,
    pub site: Site,
    /// The number in the latest name.
    pub serial: Cell<u32>,
}

pub struct ScratchVm {
    pub reference: MoRef,
    provider_id: String,
}

pub struct ScratchDisk {
    pub handle: VolumeHandle,
    pub store: Store,
    /// From the datastore's root, as it was when the disk was made.
    pub file: String,
    /// What the driver said is at risk.
    pub warning: Option<String>,
}

impl ScratchVm {
    pub fn node(&self) -> NodeRef {
        NodeRef::ProviderId(self.provider_id.clone())
    }
}

impl ScratchDisk {
    pub fn path(&self) -> String {
        self.store.datastore.path_of(&self.file)
    }

    pub fn id(&self) -> Step<VolumeId> {
        self.handle.cns_id().ok_or_else(|| Unconfirmed::Failed(format!("{} has no id", self.handle)))
    }
}

impl Scratch<'_> {
    pub fn new_name(&self, kind: &str) -> String {
        format!("{}-{}", self.run, self.new_short_name(kind))
    }

    fn new_short_name(&self, kind: &str) -> String {
        self.serial.set(self.serial.get() + 1);
        format!("{kind}{}", self.serial.get())
    }

    pub async fn task(&self, start: impl Future<Output = vclib::Result<MoRef>>) -> vclib::Result<TaskResult> {
        self.api.await_task(start.await?).await
    }

    pub async fn cns_task(&self, start: impl Future<Output = vclib::Result<MoRef>>) -> vclib::Result<()> {
        self.api.await_cns_task(start.await?).await?.confirmed_by_cns()
    }

    /// Whether vCenter shows it in time.
    pub async fn soon(&self, is_shown: impl AsyncFn() -> Step<bool>) -> Step<bool> {
        let began = Instant::now();
        while !is_shown().await? {
            if began.elapsed() >= self.options.patience {
                return Ok(false);
            }
            sleep(POLL).await;
        }
        Ok(true)
    }

    /// Asked before a step whose undoing needs a privilege of its own.
    pub async fn require(&self, entity: &MoRef, privileges: &[&str]) -> Verdict {
        let missing = self.client.missing_privileges(std::slice::from_ref(entity), privileges).await?;
        missing.into_values().flatten().next().map_or(Ok(()), |it| Err(Unconfirmed::Lacks(it.into())))
    }

    pub fn require_catalogue(&self) -> Verdict {
        let why = "First Class Disks need vCenter 6.7 or later";
        self.client.has_first_class_disks().then_some(()).ok_or(Unconfirmed::skipped(why))
    }

    /// The sweep finds CNS volumes by this query, so none is made unless it works.
    pub async fn require_cns(&self) -> Verdict {
        self.client.cns_volumes(CnsFilter::Cluster(&self.run.to_string())).await?;
        Ok(())
    }

    pub async fn require_snapshots(&self) -> Verdict {
        self.require_cns().await?;
        let limit = self.services.config().cns.snapshot_limits.on(&self.site.first.datastore.url);
        (limit > 0).then_some(()).ok_or(Unconfirmed::skipped("the config allows no snapshots"))
    }

    pub fn second_store(&self) -> Step<&Store> {
        self.site.second.as_ref().ok_or(Unconfirmed::skipped("it needs --second-datastore"))
    }

    /// The run's first object, and the last to go, by which a later run finds the rest. It is the only Node.
    pub async fn make_node(&self) -> Step<ScratchVm> {
        self.require(&self.site.folder, &[CREATE_VM, DELETE_VM, REMOVE_DISK]).await?;
        let vm = self.make_vm(&self.run.to_string()).await?;
        let provider_id = Some(ProviderId::parse(&vm.provider_id));
        let node = NodeState { name: self.run.to_string().into(), provider_id, ..NodeState::default() };
        self.services.actors.registry.ask(NodeUpdate::Listed(vec![node])).await.map_err(Error::from)?;
        Ok(vm)
    }

    /// For a trial that destroys, moves or snapshots a VM.
    pub async fn make_spare_vm(&self) -> Step<ScratchVm> {
        self.make_vm(&self.new_name("vm")).await
    }

    pub fn annotation(&self) -> String {
        self.site
            .stores()
            .fold(self.run.mark(), |text, store| format!("{text}\n{}", store.datastore.reference))
    }

    async fn make_vm(&self, name: &str) -> Step<ScratchVm> {
        let Site { first, folder, pool, host, .. } = &self.site;
        let (annotation, controller) = (&self.annotation(), self.services.config().storage.scsi_controller);
        let spec = EmptyVm { name, annotation, datastore: &first.datastore, controller, folder, pool, host };
        let reference = self.task(self.client.start_empty_vm(&spec)).await?.reference()?;
        let listing = self.client.disks_of(std::slice::from_ref(&reference)).await?.remove(&reference);
        let unseen = || Unconfirmed::Failed(format!("vCenter does not show the new VM {name} by its UUID"));
        let uuid = listing.and_then(|it| BiosUuid::parse(&it.uuid?)).ok_or_else(unseen)?;
        let vm = ScratchVm { reference, provider_id: uuid.provider_id() };
        let is_found =
            async || Ok(self.services.nodes.locate(&vm.node(), SearchDepth::Cheapest).await?.vm().is_ok());
        if self.soon(is_found).await? { Ok(vm) } else { Err(unseen()) }
    }

    pub async fn power_on(&self, vm: &ScratchVm) -> Verdict {
        if self.client.hardware(&vm.reference).await?.is_powered_off {
            self.require(&vm.reference, &POWER).await?;
            self.task(self.client.start_power_on(&vm.reference)).await?;
        }
        Ok(())
    }

    /// A small thin volume.
    pub fn request(&self, form: Form, store: &Store) -> NewVolume {
        NewVolume {
            // A file's name begins with the cluster's id, which is the run's.
            name: if form == Form::Path { self.new_short_name("v") } else { self.new_name("v") },
            size: SizeRange { least: DISK_BYTES, most: 0 },
            parameters: Parameters {
                datastore_url: Some(store.datastore.url.clone()),
                ..Parameters::default()
            },
            accessibility: Accessibility::AnyOf(Vec::new()),
            source: None,
            form,
            claim: None,
        }
    }

    /// An empty disk on the first datastore.
    pub async fn disk(&self, form: Form) -> Step<ScratchDisk> {
        self.make(self.request(form, &self.site.first)).await
    }

    pub async fn copy(&self, source: ContentSource, form: Form, store: &Store) -> Step<ScratchDisk> {
        // What is restored is a CNS volume in any case.
        let form = if matches!(source, ContentSource::Snapshot(_)) { Form::CnsDisk } else { form };
        self.make(NewVolume { source: Some(source), ..self.request(form, store) }).await
    }

    pub async fn make(&self, request: NewVolume) -> Step<ScratchDisk> {
        if request.form != Form::Path {
            self.require_cns().await?;
        }
        let url = request.parameters.datastore_url.as_deref().unwrap_or_default();
        let store = self.site.stores().find(|store| store.has_url(url)).unwrap_or(&self.site.first).clone();
        let volume = self.services.volumes.create(request).await?.volume;
        let handle = VolumeHandle::parse(&volume.path).map_err(Error::from)?;
        let path = match handle.cns_id() {
            None => volume.path,
            Some(id) => {
                let elsewhere = || Unconfirmed::Failed(format!("{id} is not on {}", store.datastore.name));
                self.client.entry(&store.datastore, &id).await?.ok_or_else(elsewhere)?.file
            }
        };
        let file = DiskPath::parse(&path).map_err(Error::from)?.file;
        Ok(ScratchDisk { handle, store, file, warning: volume.warning })
    }

    pub async fn snapshot(&self, disk: &ScratchDisk) -> Step<SnapshotHandle> {
        Ok(self.services.volumes.create_snapshot(self.new_name("s"), disk.handle.clone()).await?.handle)
    }

    pub async fn attach(&self, disk: &ScratchDisk, vm: &ScratchVm) -> Step<Attachment> {
        Ok(self.services.volumes.attach(disk.handle.clone(), vm.node(), AttachOptions::default()).await?)
    }

    /// Adds the disk in a bare reconfigure, where the driver would check the result and try another way.
    pub async fn add_device(&self, disk: &ScratchDisk, vm: &ScratchVm, mode: DiskMode) -> Step<Disk> {
        let hardware = self.client.hardware(&vm.reference).await?;
        let free = Slots::of(&hardware, self.services.config().storage.scsi_controller).take();
        let Some((slot, None)) = free else {
            return Err(Unconfirmed::Failed("the scratch VM has no free slot".into()));
        };
        let (file, datastore) = (disk.path(), disk.store.datastore.reference.clone());
        let change = DeviceChange::Attach { key: -1, slot, file, datastore, mode, profile: None };
        self.task(self.client.start_reconfigure(&vm.reference, None, &[change])).await?;
        self.device(disk, vm)
            .await?
            .ok_or(Unconfirmed::Failed("the VM does not show the disk that was added".into()))
    }

    pub async fn device(&self, disk: &ScratchDisk, vm: &ScratchVm) -> Step<Option<Disk>> {
        let devices = self.client.hardware(&vm.reference).await?.disks;
        Ok(devices.into_iter().find(|device| device.files.contains(&disk.path())))
    }

    /// `None` if its file is gone. A disk that a running VM has may not give it.
    pub async fn uuid(&self, disk: &ScratchDisk) -> Step<Option<DiskUuid>> {
        Ok(self.client.disk_uuid(&disk.store.datastore, &disk.file).await?)
    }

    /// Whether the disk is still there once the VM is destroyed.
    pub async fn outlives(&self, disk: &ScratchDisk, vm: ScratchVm) -> Step<bool> {
        let devices = self.client.hardware(&vm.reference).await?.disks;
        // Destroying a VM deletes its disks, so one that someone else has added must not be among them.
        if !matches!(&devices[..], [only] if only.files.contains(&disk.path())) {
            return Err(Unconfirmed::Failed("the spare VM does not have just the scratch disk".into()));
        }
        self.task(self.client.start_destruction(&vm.reference)).await?;
        Ok(self.uuid(disk).await?.is_some())
    }
}
