//! Finds the files of many volumes at once, for a caller that only reports on them.
//!
//! Each folder is listed once, so requests grow with folders and not with volumes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::future::join_all;

use super::estate::{Member, may_have_vm};
use super::records::Record;
use crate::actors::cache::Freshness;
use crate::node::view::NodeView;
use crate::provider::{Error, Provider};
use crate::vclib::{DiskUuid, FaultKind, unless};
use crate::volume::path::DiskPath;
use crate::volume::placement::{Estate, Store};

/// Where the file is that a handle names.
#[derive(Clone, Debug)]
pub enum Whereabouts {
    On(Store),
    /// At the path that its PV notes, or on a Node's VM with the UUID that Kubernetes has on record.
    Moved(String),
    Missing,
    NoDatastore,
    Inaccessible(Store),
    OnBoth(Store, Store),
}

/// The names of the disks in each folder that has been listed, by the storage's URL and the folder.
type Folders = HashMap<(String, String), Result<HashSet<String>, Error>>;

impl Provider {
    /// What placement would work from, and each vCenter whose datastores are left out of that.
    pub(crate) async fn estate_of(&self, views: &[NodeView]) -> (Estate, Vec<(Arc<str>, Error)>) {
        let (config, mut stores, mut unread) = (self.config(), Vec::new(), Vec::new());
        let reads = join_all(config.vcenters.iter().map(|it| self.stores(&it.name, Freshness::now()))).await;
        for (vcenter, read) in config.vcenters.iter().zip(reads) {
            match read {
                Ok(some) => stores.extend(some),
                Err(error) => unread.push((vcenter.name.clone(), error)),
            }
        }
        stores.sort_by_key(|store| !self.is_in_workspace(store));
        let members = views.iter().filter(|view| may_have_vm(view));
        let nodes = members.map(|view| Member { view: view.clone(), last_known: None }.site()).collect();
        (Estate { stores, nodes }, unread)
    }

    /// One answer for each path, in order.
    pub(crate) async fn whereabouts(
        &self,
        paths: &[&DiskPath],
        stores: &[Store],
        views: &[NodeView],
    ) -> Vec<Result<Whereabouts, Error>> {
        let (mut folders, mut answers) = (Folders::new(), Vec::new());
        for path in paths {
            answers.push(self.look_at(path, stores, &mut folders).await);
        }
        let is_lost = |answer: &Result<Whereabouts, Error>| {
            matches!(
                answer,
                Ok(Whereabouts::Missing | Whereabouts::NoDatastore | Whereabouts::Inaccessible(_))
            )
        };
        if !answers.iter().any(is_lost) {
            return answers;
        }
        // Storage vMotion renames an attached disk, so a file that is missing may only have moved.
        let traces = self.traces(views).await;
        for (path, answer) in paths.iter().zip(&mut answers).filter(|(_, answer)| is_lost(answer)) {
            let moved = match &traces {
                Ok(traces) => self.follow(path, traces, stores, &mut folders).await,
                Err(error) => {
                    Err(Error::Unknown(format!("it is not at its path, and may have moved: {error}")))
                }
            };
            if let Some(moved) = moved.transpose() {
                *answer = moved.map(Whereabouts::Moved);
            }
        }
        answers
    }

    async fn look_at(
        &self,
        path: &DiskPath,
        stores: &[Store],
        folders: &mut Folders,
    ) -> Result<Whereabouts, Error> {
        let namesakes = stores.iter().filter(|store| store.datastore.name == path.datastore.name);
        let (usable, broken): (Vec<_>, Vec<_>) =
            namesakes.cloned().partition(|it| it.datastore.is_accessible);
        if usable.is_empty() {
            return Ok(broken.into_iter().next().map_or(Whereabouts::NoDatastore, Whereabouts::Inaccessible));
        }
        let mut holders = Vec::new();
        for (store, file) in self.spell(path, &usable, Freshness::now()).await?.places {
            let (folder, name) = file.rsplit_once('/').unwrap_or(("", &file));
            let key = (store.datastore.url.clone(), folder.to_owned());
            if !folders.contains_key(&key) {
                folders.insert(key.clone(), self.disk_names(&store, folder).await);
            }
            if folders[&key].as_ref().map_err(Error::clone)?.contains(name) {
                holders.push(store);
            }
        }
        Ok(match &holders[..] {
            [] => Whereabouts::Missing,
            [only] => Whereabouts::On(only.clone()),
            [first, second, ..] => Whereabouts::OnBoth(first.clone(), second.clone()),
        })
    }

    async fn disk_names(&self, store: &Store, folder: &str) -> Result<HashSet<String>, Error> {
        let site = self.site(&store.vcenter)?;
        let search = site.run_task(|client| async move {
            client.start_disk_search(&store.datastore, folder, "*.vmdk").await
        });
        let found = unless(FaultKind::FileNotFound, search.await).map_err(|error| site.explain(error))?;
        Ok(found.unwrap_or_default().disk_files().into_iter().map(|file| file.name).collect())
    }

    async fn traces(&self, views: &[NodeView]) -> Result<Traces, Error> {
        let records = self.records().await?;
        let tied: HashSet<&str> = records.iter().flat_map(|it| &it.ties).map(|tie| &*tie.node).collect();
        let mut files = HashMap::new();
        for (vcenter, site) in &self.actors.fleet().sites {
            let holders = views.iter().filter(|view| tied.contains(&*view.node.name));
            let vms = holders.filter_map(NodeView::found).filter(|vm| vm.id.vcenter == *vcenter);
            let vms = &Vec::from_iter(vms.map(|vm| vm.id.reference.clone()));
            if !vms.is_empty() {
                let disks = site.call(|client| async move { client.disks_of(vms).await }).await?;
                let disks = disks.into_values().flatten().flatten();
                files.extend(disks.filter_map(|mut disk| disk.uuid.zip(disk.files.pop())));
            }
        }
        Ok(Traces { records: records.into_iter().map(|it| (it.path.clone(), it)).collect(), files })
    }

    /// The file that a volume has moved to, if it can be traced.
    async fn follow(
        &self,
        path: &DiskPath,
        traces: &Traces,
        stores: &[Store],
        folders: &mut Folders,
    ) -> Result<Option<String>, Error> {
        let Some(record) = traces.records.get(path) else { return Ok(None) };
        if let Some((_, noted)) = &record.moved_to
            && let Whereabouts::On(_) = self.look_at(noted, stores, folders).await?
        {
            return Ok(Some(noted.to_string()));
        }
        Ok(record.disk_uuid().and_then(|uuid| traces.files.get(&uuid).cloned()))
    }
}

/// What a disk that has left its path can be recognised by.
struct Traces {
    records: HashMap<DiskPath, Record>,
    /// The disks of the Nodes that have a VolumeAttachment.
    files: HashMap<DiskUuid, String>,
}
