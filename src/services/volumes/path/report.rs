//! Finds the files of many volumes at once, for a caller that only reports on them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::open::Resolver;
use crate::actors::vcenter::cache::{Catalogue, Freshness};
use crate::error::Error;
use crate::node::identity::ObjectId;
use crate::node::view::NodeView;
use crate::services::volumes::storage::Storage;
use crate::vclib::DiskUuid;
use crate::volume::located::{LocatedVolume, VolumeFile};
use crate::volume::path::DiskPath;
use crate::volume::presence::Presence;
use crate::volume::record::VolumeRecord;
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

/// Where the file is that a handle names.
#[derive(Clone, Debug)]
pub enum Whereabouts {
    On(VolumeFile),
    /// At the path that its PV notes, or on a Node's VM with the UUID that Kubernetes has on record.
    Moved(VolumeFile),
    Missing,
    Unknown(Refusal),
}

/// Whether a volume's disk would outlive a VM that it is attached to.
#[derive(Clone, Debug)]
pub enum Protection {
    Protected,
    /// It is on this Node, and deleting that VM would delete it.
    AtRisk(Arc<str>),
    /// It is on no Node, and its next attach protects it.
    NotYet,
    Unknown(Error),
}

impl Storage {
    /// One answer for each file, in order. Each datastore's catalogue is read once.
    pub async fn protection_of(&self, files: &[&VolumeFile], views: &[NodeView]) -> Vec<Protection> {
        let (since, mut answers, mut reads) = (Freshness::now(), Vec::new(), None);
        let vms = Vec::from_iter(views.iter().filter_map(|view| Some((&view.node.name, &view.found()?.id))));
        let mut catalogues = HashMap::new();
        for file in files {
            let Store { vcenter, datastore } = &file.store;
            if !catalogues.contains_key(&datastore.url) {
                let read = async {
                    self.vcenters.get(vcenter)?.listings.recall(Catalogue(datastore.clone()), since).await
                };
                catalogues.insert(datastore.url.clone(), read.await);
            }
            let path = file.full_path();
            answers.push(match &catalogues[&datastore.url] {
                Err(error) => Protection::Unknown(error.clone()),
                Ok(entries) if entries.iter().any(|it| it.file == path && it.outlives_its_vm) => {
                    Protection::Protected
                }
                Ok(_) => {
                    let reads = match &mut reads {
                        Some(reads) => reads,
                        None => reads.insert(
                            self.read_disks(vms.iter().map(|(_, vm)| ObjectId::clone(vm)).collect()).await,
                        ),
                    };
                    let has_it = |vm: &ObjectId| {
                        let disks = reads.get(vm).and_then(|read| read.disks.last_seen());
                        disks.is_some_and(|disks| disks.iter().any(|disk| disk.files.contains(&path)))
                    };
                    let node = vms.iter().find(|(_, vm)| has_it(vm));
                    node.map_or(Protection::NotYet, |(name, _)| Protection::AtRisk(Arc::clone(name)))
                }
            });
        }
        answers
    }

    /// One answer for each path, in order.
    pub async fn whereabouts(
        &self,
        paths: &[&DiskPath],
        stores: &[Store],
        views: &[NodeView],
    ) -> Vec<Whereabouts> {
        let (mut resolver, mut attached, mut answers) = (Resolver::for_many(self, stores), None, Vec::new());
        for path in paths {
            let answer = self.find(path, &mut resolver, views, &mut attached).await;
            answers.push(answer.unwrap_or_else(|error| Whereabouts::Unknown(Refusal::Unread(error))));
        }
        answers
    }

    /// `attached` is filled by the first volume that needs it.
    async fn find(
        &self,
        path: &DiskPath,
        resolver: &mut Resolver<'_>,
        views: &[NodeView],
        attached: &mut Option<HashMap<DiskUuid, String>>,
    ) -> Result<Whereabouts, Error> {
        let LocatedVolume { identity, file } = resolver.open(path).await?;
        let lost = match file {
            Presence::Present(file) if identity.is_home(&file.full_path()) => {
                return Ok(Whereabouts::On(file));
            }
            Presence::Present(file) => return Ok(Whereabouts::Moved(file)),
            Presence::Unknown(why @ Refusal::OnTwoDatastores { .. }) => return Ok(Whereabouts::Unknown(why)),
            Presence::Unknown(why) => Whereabouts::Unknown(why),
            Presence::Absent => Whereabouts::Missing,
        };
        let Some(uuid) = &identity.moved_uuid else { return Ok(lost) };
        let attached = match attached {
            Some(attached) => attached,
            None => attached.insert(self.attached_files(&resolver.records().await?, views).await?),
        };
        let Some(now) = attached.get(uuid).filter(|file| !identity.is_home(file)) else { return Ok(lost) };
        let place = resolver
            .candidate_paths(&DiskPath::parse(now)?, Freshness::now())
            .await?
            .places
            .into_iter()
            .next();
        Ok(place.map_or(lost, |(store, path)| {
            Whereabouts::Moved(VolumeFile { store, path, uuid: Some(uuid.clone()) })
        }))
    }

    /// The disks of the Nodes that have a VolumeAttachment, by their UUIDs.
    async fn attached_files(
        &self,
        records: &[VolumeRecord],
        views: &[NodeView],
    ) -> Result<HashMap<DiskUuid, String>, Error> {
        let nodes: HashSet<&str> =
            records.iter().flat_map(|it| &it.attachments).map(|it| &*it.node).collect();
        let holders =
            views.iter().filter(|view| nodes.contains(&*view.node.name)).filter_map(NodeView::found);
        let mut files = HashMap::new();
        for read in self.read_disks(holders.map(|vm| vm.id.clone()).collect()).await.into_values() {
            let unread = |why| Error::Unknown(format!("it is not at its path, and may have moved: {why}"));
            for disk in read.disks.current().map_err(unread)?.iter() {
                files.extend(disk.uuid.clone().zip(disk.files.last().cloned()));
            }
        }
        Ok(files)
    }
}
