//! Creates a volume. One name gives one disk: every try first looks wherever an earlier one could have
//! put it.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use serde::Serialize;

use super::clone::Original;
use super::estate::STRUCTURE_LIFE;
use super::resolve::File;
use crate::actors::cache::Freshness;
use crate::actors::volume_map::{GetBirthplace, Note};
use crate::node::zones::Zone;
use crate::provider::{Error, Provider};
use crate::vclib::{DiskSpec, FaultKind, Profile};
use crate::volume::naming::{FOLDER, file_name};
use crate::volume::parameters::{Parameters, SizeRange};
use crate::volume::path::{DatastoreName, DiskPath};
use crate::volume::placement::{Area, Demand, Estate, Reach, Store};

/// What to create. Start from [`VolumeRequest::new`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct VolumeRequest {
    /// The same name always gives the same disk.
    pub name: String,
    /// Rounded up to whole MiB. Zero means 10 GiB.
    pub bytes: u64,
    /// A StorageClass's parameters.
    pub parameters: BTreeMap<String, String>,
    /// Zones whose Nodes must all reach the disk. Without any, every Node must.
    pub zones: Vec<String>,
    /// The Node that will use it. Its zone serves unless `zones` names more than one.
    pub selected_node: Option<String>,
    /// The path of a detached volume to start as a copy of.
    pub source: Option<String>,
    pub(crate) most_bytes: u64,
    /// As CSI puts it: any one will do, and the first is best. These replace the two fields above.
    pub(crate) topologies: Vec<Area>,
}

impl VolumeRequest {
    /// A thin disk on the default datastore.
    pub fn new(name: impl Into<String>, bytes: u64) -> Self {
        Self { name: name.into(), bytes, ..Self::default() }
    }

    fn size(&self) -> SizeRange {
        SizeRange { least: self.bytes, most: self.most_bytes }
    }

    fn alternatives(&self, estate: &Estate) -> Result<Vec<Reach>, Error> {
        if !self.topologies.is_empty() {
            return Ok(self.topologies.iter().map(|area| vec![area.clone()]).collect());
        }
        let reach = match &self.selected_node {
            Some(name) if self.zones.len() <= 1 => {
                let node = estate.nodes.iter().find(|node| *node.name == **name);
                let node =
                    node.ok_or_else(|| Error::Invalid(format!("there is no Node {name:?} with a VM")))?;
                Vec::from_iter(node.zone.as_ref().map(Area::from))
            }
            _ => self.zones.iter().map(|zone| Area { region: None, zone: Some(zone.clone()) }).collect(),
        };
        Ok(Vec::from_iter((!reach.is_empty()).then_some(reach)))
    }
}

/// A disk that exists.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Volume {
    /// Its handle, as in `[datastore] kubevols/name.vmdk`.
    pub path: String,
    /// Its true size.
    pub bytes: u64,
    /// The zones in which every Node reaches it.
    pub zones: Vec<Zone>,
    /// What is at risk, if it could not be protected from the deletion of a VM.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

impl Provider {
    /// Creates a disk, or finds the one that an earlier call with that name created.
    ///
    /// # Errors
    ///
    /// [`Error::Exhausted`] says why each datastore was passed over. After [`Error::Unknown`] the disk may
    /// yet come to exist: call again with the same name.
    pub async fn create_volume(&self, request: VolumeRequest) -> Result<Volume, Error> {
        if request.name.is_empty() {
            return Err(Error::Invalid("the volume's name is empty".into()));
        }
        let parameters = Parameters::parse(&request.parameters)?;
        let metric = match (&parameters.policy, &parameters.vsan) {
            (Some(_), _) => "CreateVolumeWithPolicyOperation",
            (_, Some(_)) => "CreateVolumeWithRawVSANPolicyOperation",
            _ => "CreateVolumeOperation",
        };
        self.operation(metric, |this| async move { this.create(&request, &parameters).await }).await
    }

    /// The most that one new disk with these parameters could take.
    pub(crate) async fn capacity(&self, request: &VolumeRequest) -> Result<u64, Error> {
        let (parameters, estate) =
            (Parameters::parse(&request.parameters)?, self.estate(Freshness::now()).await?);
        match estate.choose(&self.demand(request, &parameters, 0, &estate).await?) {
            Err(Error::Exhausted(_)) => Ok(0),
            chosen => Ok(chosen?.datastore.free_bytes),
        }
    }

    async fn create(&self, request: &VolumeRequest, parameters: &Parameters) -> Result<Volume, Error> {
        let bytes = request.size().pick()?;
        let name = file_name(&self.cluster_id().await?, &request.name);
        let _lock = self.lock(name.clone()).await?;
        let estate = self.estate(Freshness::now()).await?;
        let mut demand = self.demand(request, parameters, bytes, &estate).await?;

        // Until an earlier try's disk is ruled out or handed over, no failure may pass for final.
        let earlier = self.earlier_disk(&name, request.source.is_some(), &estate, &demand).await;
        let (store, path, bytes) = match earlier.map_err(Error::unknown)? {
            Some(file) => {
                self.actors.volume_map.ask(Note::Creating(name, file.store.id())).await?;
                let bytes = self.adopt(&file, request, &estate, &demand).await?;
                (file.store, file.path, bytes)
            }
            None => {
                let mut original = None;
                if let Some(source) = &request.source {
                    demand.bytes = original
                        .insert(self.original(source, &estate).await?)
                        .size_of_copy(request.size())?;
                }
                let store = estate.choose(&demand)?;
                self.actors.volume_map.ask(Note::Creating(name.clone(), store.id())).await?;
                let making = self.make(store, &name, original.as_ref(), &estate, &demand);
                let made = self.metrics.api_requests.time("CreateVolume", making).await;
                self.actors.volume_map.ask(Note::FilesChanged).await?;
                if made.as_ref().is_err_and(|error| !matches!(error, Error::Unknown(_))) {
                    self.actors.volume_map.ask(Note::NotCreated(name)).await?;
                }
                (store.clone(), made?, demand.bytes)
            }
        };
        let warning = if parameters.is_unprotected { None } else { self.protect(&store, &path).await? };
        warning.iter().for_each(|risk| tracing::warn!("{risk}"));
        let plain = || DatastoreName { parents: Vec::new(), name: store.datastore.name.clone() };
        let path = DiskPath { datastore: demand.named().cloned().unwrap_or_else(plain), file: path };
        Ok(Volume { path: path.to_string(), bytes, zones: estate.zones_reaching(&store), warning })
    }

    async fn demand<'a>(
        &self,
        request: &VolumeRequest,
        parameters: &'a Parameters,
        bytes: u64,
        estate: &Estate,
    ) -> Result<Demand<'a>, Error> {
        let default_datastore =
            self.config().storage.default_datastore.as_deref().and_then(DatastoreName::parse);
        let alternatives = request.alternatives(estate)?;
        let mut demand =
            Demand { parameters, default_datastore, alternatives, bytes, verdicts: BTreeMap::new() };
        if let Some(policy) = &parameters.policy {
            demand.verdicts = self.policy_verdicts(policy, &estate.candidates(&demand)).await?;
        }
        Ok(demand)
    }

    async fn earlier_disk(
        &self,
        name: &str,
        is_copy: bool,
        estate: &Estate,
        demand: &Demand<'_>,
    ) -> Result<Option<File>, Error> {
        let mut stores = estate.candidates(demand);
        stores.retain(|store| store.datastore.is_accessible && demand.suits(store).is_ok());
        // To pass over every datastore that is out of reach would risk a twin, and to wait for each would let
        // one that has died stop all creation. So only the one that an earlier try chose must answer.
        let birthplace = self.actors.volume_map.ask(GetBirthplace(name.to_owned())).await?;
        if let Some(store) = estate.stores.iter().find(|store| Some(store.id()) == birthplace) {
            if !store.datastore.is_accessible {
                return Err(Error::Unknown(format!(
                    "an earlier try may have made the disk on datastore {store}, which is inaccessible; \
                     restore that, or ask for a volume of another name"
                )));
            }
            if demand.permits(store) && !stores.contains(&store) {
                stores.push(store);
            }
        }
        // A file appears late in its task, and a task outlives the process that began it.
        let makes_disks = |kind: &str| {
            kind.ends_with(".createVirtualDisk")
                || kind.ends_with(".createVm")
                || (is_copy && kind.ends_with("VirtualDisk"))
        };
        for vcenter in BTreeSet::from_iter(stores.iter().map(|store| &store.vcenter)) {
            let site = self.site(vcenter)?;
            site.await_strays(None, makes_disks).await.map_err(|error| site.explain(error))?;
        }
        let files = try_join_all(stores.into_iter().map(|store| self.probe_own(store, name))).await?;
        Ok(files.into_iter().flatten().next())
    }

    pub(super) async fn probe_own(&self, store: &Store, name: &str) -> Result<Option<File>, Error> {
        self.probe(store, &format!("{}/{name}", self.true_folder(store, FOLDER, Freshness::now()).await?))
            .await
    }

    /// Finishes what an earlier try left undone, and returns the disk's size if it is what was asked for.
    async fn adopt(
        &self,
        file: &File,
        request: &VolumeRequest,
        estate: &Estate,
        demand: &Demand<'_>,
    ) -> Result<u64, Error> {
        if demand.parameters.policy.is_some() || demand.parameters.vsan.is_some() {
            self.dismiss_carrier(&file.store, &file.path).await.map_err(Error::unknown)?;
        }
        let bytes = self.size_of(file).await.map_err(Error::unknown)?;
        let wrong_size = (!request.size().contains(bytes)).then(|| format!("has {bytes} bytes"));
        let misplaced = estate.objection(&file.store, demand)?.map(|why| format!("its datastore {why}"));
        match wrong_size.or(misplaced) {
            Some(why) => Err(Error::AlreadyExists(format!("{} exists already, but {why}", file.full_path()))),
            None => Ok(bytes),
        }
    }

    /// Returns the new file's path on the datastore.
    async fn make(
        &self,
        store: &Store,
        name: &str,
        original: Option<&Original>,
        estate: &Estate,
        demand: &Demand<'_>,
    ) -> Result<String, Error> {
        let Parameters { policy, vsan, format, .. } = demand.parameters;
        let profile = match policy {
            Some(policy) => Some(Profile::Id(self.policy(&store.vcenter, policy).await?.1)),
            None => vsan.clone().map(Profile::Inline),
        };
        let site = self.site(&store.vcenter)?;
        let mut made = Err(Error::unknown("nothing was tried"));
        // The second try is for a folder that has been deleted since it was made.
        for freshness in [Freshness::within(STRUCTURE_LIFE), Freshness::now()] {
            let path = &format!("{}/{name}", self.own_folder(store, freshness).await?);
            made = match (original, &profile) {
                (Some(original), _) => {
                    self.make_copy(original, (store, path), profile.as_ref(), estate, demand).await
                }
                (None, Some(profile)) => self.make_by_carrier(store, path, profile, estate, demand).await,
                (None, None) => {
                    let (datastore, spec) =
                        (&store.datastore, DiskSpec { bytes: demand.bytes, format: *format, profile: None });
                    let task = site.run_task(|client| async move {
                        client.start_disk_creation(datastore, path, spec).await
                    });
                    task.await.map(drop).map_err(|error| match error.is(FaultKind::FileAlreadyExists) {
                        true => Error::Unknown(format!(
                            "{} is being made by someone else",
                            datastore.path_of(path)
                        )),
                        false => site.explain(error),
                    })
                }
            }
            .map(|()| path.clone());
            if !matches!(made, Err(Error::NotFound(_))) {
                break;
            }
        }
        made.inspect(|path| tracing::info!("created {}", store.datastore.path_of(path)))
    }

    async fn own_folder(&self, store: &Store, freshness: Freshness) -> Result<String, Error> {
        let site = self.site(&store.vcenter)?;
        let (maker, datastore) = (site.clone(), store.datastore.clone());
        // Under the key at which `true_folder` looks, so that the two cannot disagree.
        site.inventory
            .recall(format!("{}/{FOLDER}", datastore.url), freshness, async move {
                let datastore = &datastore;
                maker.call(|client| async move { client.make_folder(datastore, FOLDER).await }).await
            })
            .await
    }
}
