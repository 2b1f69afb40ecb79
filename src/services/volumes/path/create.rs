//! Creates a volume. One name gives one disk, on any replica.
//!
//! A try records its datastore before it makes anything, and first looks wherever an earlier try could have put
//! the disk. To the provisioner a final refusal means that there is no disk, so none is given until that is sure.

use std::collections::BTreeSet;

use futures::future::{join_all, try_join_all};

use super::browse::{probe_own, size_of};
use super::make::make;
use super::protect::protect;
use super::{carrier, clone};
use crate::actors::creations::Edited;
use crate::actors::operations::Operation;
use crate::actors::vcenter::cache::Freshness;
use crate::actors::volume_map::Note;
use crate::error::Error;
use crate::node::notice::Notice;
use crate::services::volumes::placement;
use crate::services::volumes::request::{Form, NewVolume};
use crate::services::volumes::storage::Storage;
use crate::volume::creations::{CreationState, Edit};
use crate::volume::located::VolumeFile;
use crate::volume::naming::{cns_file_name, file_name, partial_name};
use crate::volume::operation::Step;
use crate::volume::outcome::{Created, Volume};
use crate::volume::parameters::SizeRange;
use crate::volume::path::{DatastoreName, DiskPath};
use crate::volume::placement::{PlacementRequest, StorageTopology};
use crate::volume::plan::create::{self, CreatePlan};
use crate::volume::store::Store;

/// One try, and what is on record about those before it.
struct Attempt<'a> {
    storage: &'a Storage,
    operation: &'a Operation,
    request: &'a NewVolume,
    source: Option<&'a DiskPath>,
    file_name: String,
    earlier: Edited,
}

struct Planned<'a> {
    topology: StorageTopology,
    placement: PlacementRequest<'a>,
    plan: CreatePlan,
}

/// `source` is the request's, as a path.
pub async fn run(
    storage: &Storage,
    operation: &Operation,
    request: &NewVolume,
    source: Option<&DiskPath>,
) -> Result<Created, Error> {
    let attempt = Attempt::begin(storage, operation, request, source).await?;
    let mut planned = operation.plan(Step::Planning, attempt.plan()).await?;
    if let CreatePlan::DiscardPartialCopies(files) = &planned.plan {
        operation.enter(Step::DeletingDisk).await?;
        try_join_all(files.iter().map(|file| clone::discard(storage, file))).await?;
        planned = operation.plan(Step::Planning, attempt.plan()).await?;
    }
    let (file, bytes, mut notices) = attempt.carry_out(&planned).await?;
    if request.parameters.is_unprotected {
        storage.note(Note::OptedOut(file.url())).await?;
    } else {
        notices.extend(
            protect(storage, operation, &file).await?.map(|risk| Notice::warning("VolumeNotProtected", risk)),
        );
    }
    let finish = Edit::Finish { datastore: file.store.id().to_string(), volume: None };
    storage.edit_creation(&attempt.file_name, finish).await?.entry.ok_or_else(|| attempt.busy())?;

    notices.iter().for_each(|notice| tracing::warn!("{}", notice.message));
    let warning =
        notices.iter().map(|notice| notice.message.clone()).reduce(|all, next| format!("{all}. {next}"));
    // The handle keeps any cluster that the class wrote, but has the datastore's name as vSphere spells it.
    let name = &file.store.datastore.name;
    let written = planned.placement.named().filter(|written| written.name == *name).cloned();
    let datastore = written.unwrap_or_else(|| DatastoreName { parents: Vec::new(), name: name.clone() });
    let (zones, path) =
        (planned.topology.zones_reaching(&file.store), DiskPath { datastore, file: file.path });
    let affinity = planned.topology.affinity(&file.store, &planned.placement);
    Ok(Created { volume: Volume { path: path.to_string(), bytes, zones, warning }, notices, affinity })
}

pub async fn dry_run(
    storage: &Storage,
    operation: &Operation,
    request: &NewVolume,
    source: Option<&DiskPath>,
) -> Result<Vec<String>, Error> {
    let attempt = Attempt::begin(storage, operation, request, source).await?;
    Ok(operation.plan(Step::Planning, attempt.plan()).await?.plan.describe(&attempt.file_name))
}

/// An earlier try may have worked through any vCenter or datacenter that shows the storage, and its tasks and its
/// carrier are known only there.
fn usable_views<'a>(topology: &'a StorageTopology, store: &Store) -> Vec<&'a Store> {
    topology.views_of(store).into_iter().filter(|view| view.datastore.is_accessible).collect()
}

impl<'a> Attempt<'a> {
    async fn begin(
        storage: &'a Storage,
        operation: &'a Operation,
        request: &'a NewVolume,
        source: Option<&'a DiskPath>,
    ) -> Result<Self, Error> {
        if request.name.is_empty() {
            return Err(Error::Invalid("the volume's name is empty".into()));
        }
        request.size.pick()?;
        let name_of = if request.form == Form::CnsDisk { cns_file_name } else { file_name };
        let file_name = name_of(&storage.cluster_id.get().await?, &request.name);
        operation.lock(file_name.clone()).await?;
        let earlier = storage.edit_creation(&file_name, Edit::Ask).await?;
        if earlier.entry.as_ref().is_some_and(|entry| entry.state == CreationState::Removing) {
            return Err(Error::Busy(format!(
                "what an abandoned try at {file_name} has left is being removed"
            )));
        }
        Ok(Self { storage, operation, request, source, file_name, earlier })
    }

    fn earlier_choice(&self) -> Option<&str> {
        Some(&self.earlier.entry.as_ref()?.datastore)
    }

    /// Whether it is sure that nobody has been given what an earlier try has made.
    fn is_unfinished(&self) -> bool {
        let Edited { entry, is_shared } = &self.earlier;
        *is_shared && entry.as_ref().is_some_and(|entry| entry.state == CreationState::Begun)
    }

    async fn plan(&self) -> Result<Planned<'_>, Error> {
        let (storage, NewVolume { size, parameters, accessibility, form, .. }) = (self.storage, self.request);
        let topology = storage.topology(Freshness::now()).await.map_err(Error::not_final)?;
        let placement =
            placement::for_form(storage, *form, parameters, accessibility, size.pick()?, &topology).await;
        let placement = placement
            .map_err(|error| if self.earlier.entry.is_some() { error.not_final() } else { error })?;
        let mut placement = PlacementRequest { earlier_choice: self.earlier_choice(), ..placement };

        let (earlier, partial_copies) =
            self.look_for_earlier(&topology, &mut placement).await.map_err(Error::not_final)?;
        let plan = match (earlier, self.source) {
            (Some((file, bytes)), Some(_)) if self.is_unfinished() && bytes < size.least => {
                Ok(create::adopt((file, size.pick()?), *size, &topology, &placement)?)
            }
            (Some(earlier), _) => Ok(create::adopt(earlier, *size, &topology, &placement)?),
            (None, _) if !partial_copies.is_empty() => Ok(CreatePlan::DiscardPartialCopies(partial_copies)),
            (None, None) => create::make(None, &topology, &placement),
            (None, Some(source)) => {
                let (file, bytes) = clone::open_source(storage, self.operation, source, &topology).await?;
                // A copy is never smaller than its original.
                placement.bytes = SizeRange { least: size.least.max(bytes), ..*size }.pick()?;
                create::make(Some((file, bytes)), &topology, &placement)
            }
        };
        let plan = plan.map_err(|refusal| match topology.unread.first() {
            Some(vcenter) => Error::Unknown(format!("{refusal}; and {}", vcenter.error)),
            None if !placement.unusable.is_empty() => Error::unknown(refusal),
            None => refusal.into(),
        })?;
        Ok(Planned { topology, placement, plan })
    }

    /// The disk that an earlier try has made, with its size, or else the copies that earlier tries have begun.
    ///
    /// It marks the datastores that fail as unusable in `placement`, unless the disk may be on them.
    async fn look_for_earlier(
        &self,
        topology: &StorageTopology,
        placement: &mut PlacementRequest<'_>,
    ) -> Result<(Option<(VolumeFile, u64)>, Vec<VolumeFile>), Error> {
        let (storage, stores) = (self.storage, create::places_to_search(topology, placement)?);
        if let Some(why) = placement.unusable.values().next().filter(|_| !self.earlier.is_shared) {
            return Err(Error::Unknown(why.clone()));
        }
        self.await_earlier_tasks(stores.iter().flat_map(|store| usable_views(topology, store)).collect())
            .await?;
        let files = join_all(stores.iter().map(|store| probe_own(storage, store, &self.file_name))).await;
        if let Some(file) = files.iter().flatten().flatten().next() {
            return Ok((Some((file.clone(), size_of(storage, file).await?)), Vec::new()));
        }
        let mut partial_copies = Vec::new();
        for (store, file) in stores.into_iter().zip(files) {
            match file {
                Ok(_) if self.source.is_none() => {}
                Ok(_) => {
                    partial_copies.extend(probe_own(storage, store, &partial_name(&self.file_name)).await?)
                }
                Err(error) if topology.views_of(store).iter().any(|it| placement.was_chosen_earlier(it)) => {
                    return Err(error);
                }
                // Without the shared record, only a refusal shows that no other process can have chosen it.
                Err(error) if !self.earlier.is_shared && !matches!(error, Error::Refused(_)) => {
                    return Err(error);
                }
                Err(error) => _ = placement.unusable.insert(store.datastore.url.clone(), error.to_string()),
            }
        }
        Ok((None, partial_copies))
    }

    /// A file appears late in its task, and a task outlives the process that began it.
    async fn await_earlier_tasks(&self, stores: Vec<&Store>) -> Result<(), Error> {
        let Edited { entry, is_shared } = &self.earlier;
        if entry.as_ref().map_or(*is_shared, |entry| entry.state == CreationState::Finished) {
            return Ok(());
        }
        self.operation.enter(Step::AwaitingEarlierTasks).await?;
        let makes_disks = |kind: &str| {
            kind.ends_with(".createVirtualDisk")
                || kind.ends_with(".createVm")
                || (self.source.is_some() && kind.ends_with("VirtualDisk"))
        };
        for vcenter in BTreeSet::from_iter(stores.iter().map(|store| &store.vcenter)) {
            let api = self.storage.vcenters.api(vcenter)?;
            api.await_untracked_tasks(None, makes_disks).await.map_err(|error| api.explain(error))?;
        }
        self.operation.enter(Step::Planning).await
    }

    /// Returns the disk's file and its size.
    async fn carry_out(
        &self,
        Planned { topology, placement, plan }: &Planned<'_>,
    ) -> Result<(VolumeFile, u64, Vec<Notice>), Error> {
        let Self { storage, operation, request, file_name, .. } = self;
        match plan {
            CreatePlan::Adopt(file, bytes) => {
                if request.parameters.policy.is_some() || request.parameters.vsan.is_some() {
                    operation.enter(Step::RemovingCarrier).await?;
                    for view in usable_views(topology, &file.store) {
                        carrier::dismiss(storage, view, &file.path).await.map_err(Error::unknown)?;
                    }
                }
                if let Some(source) = self.source.filter(|_| self.is_unfinished()) {
                    operation.enter(Step::CopyingDisk).await?;
                    clone::complete(storage, source, file, *bytes).await.map_err(Error::not_final)?;
                }
                Ok((file.clone(), *bytes, Vec::new()))
            }
            CreatePlan::DiscardPartialCopies(_) => Err(self.busy()),
            CreatePlan::Make { store, bytes, source } => {
                let begin = Edit::Begin {
                    datastore: store.id().to_string(),
                    replaces: self.earlier_choice().map(Into::into),
                    volume: None,
                };
                storage.edit_creation(file_name, begin).await?.entry.ok_or_else(|| self.busy())?;
                operation
                    .enter(if source.is_some() { Step::CopyingDisk } else { Step::CreatingDisk })
                    .await?;
                let making = make(storage, store, source.as_ref(), file_name, topology, placement);
                let made = storage
                    .keeping_entry(file_name, storage.metrics.api_requests.time("CreateVolume", making))
                    .await;
                storage.note(Note::FilesChanged).await?;
                // An earlier try's request may still arrive, and then its entry is what has the file removed.
                if made.as_ref().is_err_and(Error::is_final) && self.earlier.entry.is_none() {
                    storage.edit_creation(file_name, Edit::Forget).await?;
                }
                made.map(|(file, notice)| (file, *bytes, notice.into_iter().collect()))
            }
        }
    }

    fn busy(&self) -> Error {
        Error::Busy(format!("another process is working on {}", self.file_name))
    }
}
