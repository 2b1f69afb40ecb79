//! From a handle to the file that it names, wherever that has gone. Operations and reports both come here.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::browse::{probe, true_folder};
use crate::actors::operations::Operation;
use crate::actors::vcenter::cache::Freshness;
use crate::error::Error;
use crate::services::volumes::storage::Storage;
use crate::vclib::DiskUuid;
use crate::volume::handle::VolumeHandle;
use crate::volume::identity::Identity;
use crate::volume::located::{CandidatePaths, LocatedVolume, VolumeFile};
use crate::volume::naming::is_reusable_name;
use crate::volume::path::DiskPath;
use crate::volume::plan::locate::{
    aliases, datastores_named, is_displaced, noted_move, only_file, recorded_uuid,
};
use crate::volume::presence::Presence;
use crate::volume::record::{Move, VolumeRecord};
use crate::volume::refusal::Refusal;
use crate::volume::store::{Store, UnreadVCenter};

/// The names of the disks in each folder that has been listed, by the storage's URL and the folder.
type Folders = HashMap<(String, String), Result<HashSet<String>, Error>>;

/// Opens volumes on a given set of datastores. It reads Kubernetes' records at most once, and only if needed.
pub struct Resolver<'a> {
    pub storage: &'a Storage,
    pub stores: &'a [Store],
    unread: &'a [UnreadVCenter],
    records: Option<Result<Arc<[VolumeRecord]>, Error>>,
    /// `None` if each file is asked for by itself, which also gives its UUID.
    folders: Option<Folders>,
}

impl<'a> Resolver<'a> {
    pub fn new(storage: &'a Storage, stores: &'a [Store]) -> Self {
        Self { storage, stores, unread: &[], records: None, folders: None }
    }

    /// A file is then not taken for absent, or for the only one of its name, while one of these may have it.
    pub fn despite(self, unread: &'a [UnreadVCenter]) -> Self {
        Self { unread, ..self }
    }

    /// Each datacenter's view of the storage that a file is on.
    pub fn views_of(&self, file: &VolumeFile) -> Vec<&'a Store> {
        self.stores.iter().filter(|store| store.is_same_storage(&file.store)).collect()
    }

    /// Lists each folder once, so that requests grow with folders and not with volumes.
    pub fn for_many(storage: &'a Storage, stores: &'a [Store]) -> Self {
        Self { folders: Some(Folders::new()), ..Self::new(storage, stores) }
    }

    pub async fn records(&mut self) -> Result<Arc<[VolumeRecord]>, Error> {
        match &self.records {
            Some(records) => records.clone(),
            None => self.records.insert(self.storage.records().await.map(Into::into)).clone(),
        }
    }

    pub async fn open(&mut self, path: &DiskPath) -> Result<LocatedVolume, Error> {
        self.locate(self.candidate_paths(path, Freshness::now()).await?).await
    }

    /// Takes the volume's lock first, so that what it finds stays true for the rest of the operation.
    pub async fn lock_and_open(
        &mut self,
        operation: &Operation,
        path: &DiskPath,
    ) -> Result<LocatedVolume, Error> {
        let candidates = self.candidate_paths(path, Freshness::now()).await?;
        operation.lock(candidates.identity.key()).await?;
        self.locate(candidates).await
    }

    pub async fn candidate_paths(
        &self,
        path: &DiskPath,
        freshness: Freshness,
    ) -> Result<CandidatePaths, Error> {
        let mut candidates = CandidatePaths { identity: Identity::of(path.clone()), places: Vec::new() };
        for store in datastores_named(&path.datastore, self.stores) {
            let file = match path.named_folder() {
                Some((folder, rest)) => {
                    format!("{}/{rest}", true_folder(self.storage, store, folder, freshness).await?)
                }
                None => path.file.clone(),
            };
            candidates.identity.aliases.extend(aliases(store, &file, self.stores));
            candidates.places.push((store.clone(), file));
        }
        Ok(candidates)
    }

    /// Storage vMotion renames an attached disk, so a file that is missing may only have moved.
    pub async fn locate(&mut self, candidates: CandidatePaths) -> Result<LocatedVolume, Error> {
        let mut file = self.find_file(&candidates).await;
        let mut identity = candidates.identity;
        let is_reusable = is_reusable_name(identity.path.file_name());
        // Disks are often moved so that their datastore can be retired, so its failure is not yet the answer.
        if let Presence::Present(found) = &file
            && !is_reusable
            && !self.has_another_disk_left(&identity, found).await?
        {
            return Ok(LocatedVolume { identity, file });
        }
        let records = self.records().await.map_err(|error| {
            Error::Cluster(format!("{} is not at its path, and may have moved: {error}", identity.path))
        })?;
        let noted = noted_move(&identity, &records);
        let mut replacement = None;
        if let Presence::Present(found) = &file {
            if !is_displaced(found, noted) {
                return Ok(LocatedVolume { identity, file });
            }
            // Under a name that vSphere does not reuse, it may be a backup that stands in for a lost disk.
            replacement =
                (!is_reusable).then(|| LocatedVolume { identity: identity.clone(), file: file.clone() });
            (identity.is_displaced, file) = (true, Presence::Absent);
        }
        let known_uuid = self.known_uuid(&identity).await?;
        for Move { uuid, path } in self.leads(&identity, noted).await? {
            if noted.is_none_or(|noted| noted.path != path) && known_uuid.as_ref() != Some(&uuid) {
                continue;
            }
            let moved = self.candidate_paths(&path, Freshness::now()).await?;
            match self.find_file(&moved).await {
                Presence::Present(found) if found.uuid.as_ref().is_none_or(|own| *own == uuid) => {
                    identity.moved_paths = moved.identity.aliases;
                    return Ok(LocatedVolume { identity, file: Presence::Present(found) });
                }
                unknown @ Presence::Unknown(_) => file = unknown,
                Presence::Present(_) | Presence::Absent => {}
            }
        }
        identity.moved_uuid = known_uuid;
        Ok(replacement.filter(|_| file == Presence::Absent).unwrap_or(LocatedVolume { identity, file }))
    }

    /// Whether a disk other than `found` is known to have moved away from the volume's path. A creation that arrives
    /// very late leaves an empty disk there. A controller's watches spare each operation a list of all PVs.
    async fn has_another_disk_left(&mut self, volume: &Identity, found: &VolumeFile) -> Result<bool, Error> {
        if found.uuid.is_none() {
            return Ok(false);
        }
        let (pvs, seen) = (&self.storage.pvs, self.storage.history(volume).await?.moved_to);
        let noted = match pvs.is_listed() {
            true => pvs.find(&VolumeHandle::Path(volume.path.clone())).and_then(|pv| pv.moved_to),
            // A file that is at its path needs no right to list anything.
            false => self.records().await.ok().and_then(|records| noted_move(volume, &records).cloned()),
        };
        Ok(is_displaced(found, noted.as_ref()) || is_displaced(found, seen.as_ref()))
    }

    /// Where the disk may be: as its PV notes, and as the watch has shown before that was written or since.
    async fn leads(&self, volume: &Identity, noted: Option<&Move>) -> Result<Vec<Move>, Error> {
        let mut leads =
            Vec::from_iter(noted.cloned().into_iter().chain(self.storage.history(volume).await?.moved_to));
        if let Some(noted) = noted {
            leads.extend(self.storage.history(&Identity::of(noted.path.clone())).await?.moved_to);
        }
        Ok(leads)
    }

    /// What Kubernetes or the watch remembers of the volume's disk.
    pub async fn known_uuid(&mut self, volume: &Identity) -> Result<Option<DiskUuid>, Error> {
        let seen = self.storage.history(volume).await?.moved_to.map(|moved| moved.uuid);
        Ok(recorded_uuid(volume, &self.records().await?).or(seen))
    }

    pub async fn find_file(&mut self, candidates: &CandidatePaths) -> Presence<VolumeFile> {
        let mut answers = Vec::new();
        for (store, path) in &candidates.places {
            answers.push(match (self.unread.iter().find(|it| it.name == store.vcenter), &mut self.folders) {
                (Some(vcenter), _) => Presence::Unknown(Refusal::Unread(vcenter.error.clone())),
                (None, Some(folders)) => find_in_listing(self.storage, folders, store, path).await,
                (None, None) => probe(self.storage, store, path).await,
            });
        }
        let unseen = self.unread.iter().filter(|vcenter| !vcenter.is_remembered);
        answers.extend(unseen.map(|vcenter| Presence::Unknown(Refusal::Unread(vcenter.error.clone()))));
        only_file(&candidates.identity.path, answers)
    }
}

async fn find_in_listing(
    storage: &Storage,
    folders: &mut Folders,
    store: &Store,
    path: &str,
) -> Presence<VolumeFile> {
    if !store.datastore.is_accessible {
        return Presence::Unknown(Refusal::DatastoreInaccessible(store.clone()));
    }
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let key = (store.datastore.url.clone(), folder.to_owned());
    if !folders.contains_key(&key) {
        let search = async {
            storage.vcenters.api(&store.vcenter)?.search_disks(&store.datastore, folder, "*.vmdk").await
        };
        folders
            .insert(key.clone(), search.await.map(|disks| disks.into_iter().map(|file| file.name).collect()));
    }
    let file = || VolumeFile { store: store.clone(), path: path.to_owned(), uuid: None };
    folders[&key].as_ref().map(|names| names.contains(name).then(file)).map_err(Error::clone).into()
}
