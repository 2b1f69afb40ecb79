//! What the creation of a disk and of a share have in common: finding the volume by its name, and asking CNS for it.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::join_all;

use super::attempt::Attempt;
use crate::actors::operations::Operation;
use crate::actors::vcenter::VCenterApi;
use crate::actors::vcenter::cache::CnsSearch;
use crate::error::Error;
use crate::k8s::cns_records::RunningTask;
use crate::services::volumes::request::NewVolume;
use crate::services::volumes::storage::Storage;
use crate::vclib::{
    self, Client, CnsContent, CnsEntity, CnsOwner, CnsSpec, CnsVolume, EntityKind, EntityName, FaultKind,
    MoRef, Profile, TaskResult, VolumeId,
};
use crate::volume::naming::{cns_key, cns_name};
use crate::volume::placement::{PlacementRequest, StorageTopology};
use crate::volume::plan::cns::create::lowest_id;
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

/// The tasks that may be making or finishing a volume.
const METHODS: [&str; 7] = [
    "createvolume",
    "relocatevolume",
    "extendvolume",
    "createdisk",
    "clonevstorageobject",
    "createsnapshot",
    "deletesnapshot",
];

pub struct Creation<'a> {
    pub attempt: Attempt<'a>,
    pub request: &'a NewVolume,
    /// What CNS calls the volume.
    pub name: String,
    pub owner: CnsOwner,
}

pub struct NameSearch {
    /// With the name of its vCenter.
    pub found: Option<(Arc<str>, CnsVolume)>,
    /// Why some vCenters are out of the choice.
    faults: Vec<Error>,
}

impl NameSearch {
    /// Every vCenter that was asked has answered.
    pub fn is_whole(&self) -> bool {
        self.faults.is_empty()
    }

    /// If no datastore is left, a vCenter that could not be asked is the better reason.
    pub fn explain(&self, refusal: Error, topology: &StorageTopology) -> Error {
        let faults = self.faults.iter().chain(topology.unread.iter().map(|vcenter| &vcenter.error));
        match faults.min_by_key(|fault| fault.is_final()) {
            Some(fault) if fault.is_final() => fault.clone(),
            Some(fault) => Error::Unknown(format!("{refusal}; and {fault}")),
            None => refusal,
        }
    }
}

impl<'a> Creation<'a> {
    pub async fn begin(
        storage: &'a Storage,
        operation: &'a Operation,
        request: &'a NewVolume,
    ) -> Result<Self, Error> {
        if request.name.is_empty() {
            return Err(Error::Invalid("the volume's name is empty".into()));
        }
        request.size.pick()?;
        let name = cns_name(&request.name);
        let attempt = Attempt::begin(storage, operation, cns_key(&name)).await?;
        let owner = storage.cns_owner().await.map_err(|error| attempt.qualify(error))?;
        Ok(Self { attempt, request, name, owner })
    }

    /// Looks in the vCenters of `places`, and in that of an earlier try, which alone must answer. The datastores of
    /// any other that fails become unusable.
    pub async fn find_by_name(
        &self,
        places: &[&Store],
        topology: &StorageTopology,
        placement: &mut PlacementRequest<'_>,
    ) -> Result<NameSearch, Error> {
        let (storage, earlier) = (self.attempt.storage, self.attempt.earlier_vcenter());
        let views =
            places.iter().flat_map(|store| topology.views_of(store)).filter(|it| it.datastore.is_accessible);
        let vcenters = BTreeSet::from_iter(views.map(|view| view.vcenter.clone()).chain(earlier.clone()));
        self.attempt.await_earlier_tasks(&self.name, &vcenters, &METHODS).await?;

        let search = &CnsSearch::Name { cluster_id: self.owner.cluster_id.clone(), name: self.name.clone() };
        let answers = join_all(Vec::from_iter(vcenters.iter().map(|vcenter| async move {
            storage.vcenters.get(vcenter)?.inventory.search_cns(search.clone()).await
        })));
        let (mut namesakes, mut faults) = (Vec::new(), Vec::new());
        for (vcenter, answer) in vcenters.iter().zip(answers.await) {
            match answer {
                Ok(volumes) => namesakes.extend(volumes.into_iter().map(|volume| (vcenter.clone(), volume))),
                Err(error) if earlier.as_ref() == Some(vcenter) => return Err(error.not_final()),
                Err(error) if !error.is_final() && !self.attempt.is_record_shared() => return Err(error),
                Err(error) => {
                    let own = topology.stores.iter().filter(|store| store.vcenter == *vcenter);
                    placement
                        .unusable
                        .extend(own.map(|store| (store.datastore.url.clone(), error.to_string())));
                    faults.push(error);
                }
            }
        }
        let found = lowest_id(namesakes).map(|(first, rest)| {
            for id in rest {
                tracing::warn!(
                    "CNS has a second volume of this name, {id}; `volume list` shows it as an orphan"
                );
            }
            first
        });
        Ok(NameSearch { found, faults })
    }

    pub fn other_kind(&self, volume: &CnsVolume) -> Error {
        let difference = if volume.is_share { "is a file share" } else { "is a disk" };
        Refusal::ExistsDifferently {
            file: format!("the volume {}", volume.id),
            difference: difference.into(),
        }
        .into()
    }

    /// The class's storage policy, as this vCenter knows it.
    pub async fn profile(&self, vcenter: &Arc<str>) -> Result<Option<Profile>, Error> {
        let Some(name) = &self.request.parameters.policy else { return Ok(None) };
        let id = self.attempt.storage.policy_id(vcenter, name).await?;
        let no_policy = || Refusal::NoSuchPolicy { vcenter: vcenter.clone(), name: name.clone() };
        Ok(Some(Profile::Id(id.ok_or_else(no_policy)?)))
    }

    /// The PersistentVolume will have the volume's name.
    pub fn entities(&self) -> Vec<CnsEntity> {
        let Some((namespace, claim)) = self.request.claim.clone() else { return Vec::new() };
        let pv = EntityName {
            kind: EntityKind::PersistentVolume,
            namespace: None,
            name: self.request.name.clone(),
        };
        let claim = EntityName { kind: EntityKind::Claim, namespace: Some(namespace), name: claim };
        let entity = |name, refers_to| CnsEntity {
            name,
            cluster_id: self.owner.cluster_id.clone(),
            labels: Default::default(),
            refers_to,
        };
        vec![entity(pv.clone(), Vec::new()), entity(claim, vec![pv])]
    }

    /// Has CNS make the volume, under the id `chosen` if it takes that.
    pub async fn ask_cns(
        &self,
        api: &VCenterApi,
        chosen: Option<&VolumeId>,
        profile: Option<&Profile>,
        content: CnsContent<'_>,
    ) -> vclib::Result<VolumeId> {
        let entities = &self.entities();
        let create = async |id: Option<&VolumeId>| {
            let spec = CnsSpec { name: &self.name, id, owner: &self.owner, entities, profile, content };
            let start = |client: Client| async move { client.start_cns_creation(spec).await };
            match content {
                CnsContent::Restored { .. } => self.run_noted(api, start).await?.created_volume(),
                _ => api.run_cns_task(start).await?.created_volume(),
            }
        };
        match create(chosen).await {
            Err(error) if chosen.is_some() && error.is(FaultKind::Rejected) => create(None).await,
            // The record of creations has that id, so the retry finds the volume and judges it.
            Err(error) if chosen.is_some() && error.is(FaultKind::AlreadyExists) => Err(
                vclib::Error::Inventory(format!("a volume has the claim's UID as its id already: {error}")),
            ),
            created => created,
        }
    }

    /// A copy can run for hours, so its task is noted where VMware's driver would look for it after a switch back.
    pub async fn run_noted<F>(
        &self,
        api: &VCenterApi,
        start: impl Fn(Client) -> F,
    ) -> vclib::Result<TaskResult>
    where
        F: Future<Output = vclib::Result<MoRef>>,
    {
        let noted =
            RunningTask { task: api.session.call(start).await?, vcenter: Some(api.name().to_string()) };
        let ((), result) = tokio::join!(
            self.attempt.storage.note_task(&self.name, Some(&noted)),
            api.await_cns_task(noted.task.clone())
        );
        if matches!(result, Ok(_) | Err(vclib::Error::Fault(_))) {
            self.forget_task().await;
        }
        result
    }

    pub async fn forget_task(&self) {
        self.attempt.storage.note_task(&self.name, None).await;
    }
}
