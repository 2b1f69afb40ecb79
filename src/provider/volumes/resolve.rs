//! From a handle to the file that it names, wherever that has gone.

use std::collections::HashSet;

use super::estate::STRUCTURE_LIFE;
use super::records::Record;
use crate::actors::cache::Freshness;
use crate::actors::volume_map::GetTrail;
use crate::provider::{Error, Provider};
use crate::vclib::{Disk, DiskUuid};
use crate::volume::identity::Identity;
use crate::volume::path::{DatastoreName, DiskPath};
use crate::volume::placement::Store;

/// A handle, and the places that it can mean.
pub(super) struct Spelt {
    pub identity: Identity,
    /// One for each storage of that name, with the path as that storage spells it.
    pub places: Vec<(Store, String)>,
}

/// A disk that exists.
#[derive(Clone)]
pub(super) struct File {
    pub store: Store,
    pub path: String,
    pub uuid: DiskUuid,
}

impl File {
    pub fn full_path(&self) -> String {
        self.store.datastore.path_of(&self.path)
    }
}

pub(super) struct Resolved {
    pub identity: Identity,
    pub file: Option<File>,
}

impl Provider {
    pub(super) async fn spell(
        &self,
        path: &DiskPath,
        stores: &[Store],
        freshness: Freshness,
    ) -> Result<Spelt, Error> {
        let mut named =
            Vec::from_iter(stores.iter().filter(|store| store.datastore.name == path.datastore.name));
        // The cluster in a handle only breaks ties, since a datastore can leave its cluster.
        if named.iter().any(|store| store.is_called(&path.datastore)) {
            named.retain(|store| store.is_called(&path.datastore));
        }
        let mut urls = HashSet::new();
        named.retain(|store| urls.insert(&store.datastore.url));

        let mut spelt = Spelt { identity: Identity::of(path.clone()), places: Vec::new() };
        for store in named {
            let file = match path.named_folder() {
                Some((folder, rest)) => {
                    format!("{}/{rest}", self.true_folder(store, folder, freshness).await?)
                }
                None => path.file.clone(),
            };
            for view in stores.iter().filter(|view| view.datastore.url == store.datastore.url) {
                let datastore = DatastoreName { parents: Vec::new(), name: view.datastore.name.clone() };
                spelt.identity.aliases.push(DiskPath { datastore, file: file.clone() });
            }
            spelt.places.push((store.clone(), file));
        }
        Ok(spelt)
    }

    /// A top-level folder as VMs refer to it. One that does not exist keeps its name.
    pub(super) async fn true_folder(
        &self,
        store: &Store,
        name: &str,
        freshness: Freshness,
    ) -> Result<String, Error> {
        if !store.datastore.has_namespaces {
            return Ok(name.to_owned());
        }
        let site = self.site(&store.vcenter)?;
        let (reader, datastore, wanted) = (site.clone(), store.datastore.clone(), name.to_owned());
        let freshness = Freshness::within(STRUCTURE_LIFE.max(freshness.tolerance));
        let uuid = site.inventory.recall(format!("{}/{name}", datastore.url), freshness, async move {
            let (datastore, wanted) = (&datastore, &wanted);
            let uuid =
                reader.call(|client| async move { client.namespace_uuid(datastore, wanted).await }).await?;
            // An error is not cached, and the folder may be made at any moment.
            uuid.ok_or(Error::NotFound(String::new()))
        });
        match uuid.await {
            Err(Error::NotFound(_)) => Ok(name.to_owned()),
            uuid => uuid,
        }
    }

    pub(super) async fn probe(&self, store: &Store, path: &str) -> Result<Option<File>, Error> {
        if !store.datastore.is_accessible {
            return Err(Error::Unknown(format!("datastore {store} is inaccessible")));
        }
        let site = self.site(&store.vcenter)?;
        let uuid = site.call(|client| async move { client.disk_uuid(&store.datastore, path).await }).await?;
        Ok(uuid.map(|uuid| File { store: store.clone(), path: path.to_owned(), uuid }))
    }

    async fn only_file(&self, spelt: &Spelt) -> Result<Option<File>, Error> {
        let mut files = Vec::new();
        for (store, path) in &spelt.places {
            files.extend(self.probe(store, path).await?);
        }
        match (&files[..], &spelt.identity.path) {
            ([first, second, ..], path) => Err(Error::Ambiguous(format!(
                "{path} exists on both {} and {}; rename one of the datastores",
                first.store, second.store
            ))),
            // A datastore that the account may not see looks just like one that is gone.
            (_, path) if spelt.places.is_empty() => Err(Error::Unknown(path.datastore.out_of_reach())),
            _ => Ok(files.pop()),
        }
    }

    /// Storage vMotion renames an attached disk, so a file that is missing may only have moved.
    pub(super) async fn resolve(&self, spelt: Spelt, stores: &[Store]) -> Result<Resolved, Error> {
        let file = self.only_file(&spelt).await;
        let mut identity = spelt.identity;
        // Disks are often moved so that their datastore can be retired, so its failure is not yet the answer.
        if let Ok(file @ Some(_)) = file {
            return Ok(Resolved { identity, file });
        }
        let mut records = self.records().await?;
        records.retain(|record| record.is_about(&identity));
        if let Some((uuid, path)) = records.iter().find_map(|record| record.moved_to.clone()) {
            let moved = self.spell(&path, stores, Freshness::now()).await?;
            if let Some(file) = self.only_file(&moved).await?.filter(|file| file.uuid == uuid) {
                identity.aliases.extend(moved.identity.aliases);
                return Ok(Resolved { identity, file: Some(file) });
            }
        }
        identity.moved_uuid = self.known_uuid(&identity, &records).await?;
        Ok(Resolved { identity, file: file? })
    }

    async fn known_uuid(&self, volume: &Identity, records: &[Record]) -> Result<Option<DiskUuid>, Error> {
        let seen = self.actors.volume_map.ask(GetTrail(volume.clone())).await?.moved_uuid;
        Ok(records.iter().filter(|record| record.is_about(volume)).find_map(Record::disk_uuid).or(seen))
    }

    /// The volume's disk among those of one VM. `None` only if it is surely not there.
    pub(super) async fn find_among(
        &self,
        disks: &[Disk],
        spelt: Spelt,
        stores: &[Store],
    ) -> Result<Option<Disk>, Error> {
        if let Some(disk) = spelt.identity.find(disks) {
            return Ok(Some(disk.clone()));
        }
        let volume = spelt.identity.clone();
        let resolved = self.resolve(spelt, stores).await;
        if let Ok(Resolved { identity, file: Some(file) }) = &resolved
            && (identity.find(disks).is_some()
                || disks.iter().all(|disk| disk.uuid.as_ref() != Some(&file.uuid)))
        {
            return Ok(identity.find(disks).cloned());
        }

        let (path, records) = (&volume.path, self.records().await?);
        let uuid = self.known_uuid(&volume, &records).await?;
        // A move may keep the file's name, so the volume's own PV accounts for nothing.
        let others = Vec::from_iter(records.iter().filter(|record| !record.is_about(&volume)));
        let files = Vec::from_iter(
            disks.iter().filter_map(|disk| Some((disk, DiskPath::parse(disk.files.last()?).ok()?))),
        );
        let by_uuid = files.iter().find(|(disk, file)| {
            uuid.is_some() && disk.uuid == uuid && others.iter().all(|other| !other.path.is_spelt_like(file))
        });
        let doubt = match (resolved.map(|resolved| resolved.file), by_uuid) {
            (Ok(Some(_)), Some((_, file))) => {
                return Err(Error::Blocked(format!(
                    "{path} has moved to {file}, but a file is still at the old path; \
                     wait for the move to end, or remove that stale file"
                )));
            }
            (_, Some((disk, _))) => return Ok(Some(Disk::clone(disk))),
            (Ok(Some(_)), None) => return Ok(None),
            (Ok(None), None) => "its file is missing".to_owned(),
            (Err(error), None) => error.to_string(),
        };
        let suspects = files.iter().filter(|(disk, file)| {
            let owns = |other: &&Record| {
                other.may_own(file) || (disk.uuid.is_some() && other.disk_uuid() == disk.uuid)
            };
            // We attach independent disks, but VMware's driver may have attached this one.
            let is_likely = disk.is_independent() || file.file_name() == path.file_name();
            is_likely && (uuid.is_none() || disk.uuid.is_none()) && !others.iter().any(owns)
        });
        match Vec::from_iter(suspects.filter_map(|(disk, _)| disk.files.last()).map(String::as_str))[..] {
            [] => Ok(None),
            ref strays => Err(Error::Blocked(format!(
                "{path} is not on the VM under that path, and {doubt}. Storage vMotion may have moved it to {}; \
                 if so, detach it by that path and point its PersistentVolume there",
                strays.join(" or ")
            ))),
        }
    }
}
