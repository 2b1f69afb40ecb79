//! Finds the files of many volumes at once, for a caller that only reports on them.

use std::collections::{HashMap, HashSet};

use super::open::Resolver;
use crate::actors::vcenter::cache::Freshness;
use crate::error::Error;
use crate::node::view::NodeView;
use crate::services::volumes::storage::Storage;
use crate::vclib::DiskUuid;
use crate::volume::located::LocatedVolume;
use crate::volume::path::DiskPath;
use crate::volume::presence::Presence;
use crate::volume::record::VolumeRecord;
use crate::volume::refusal::Refusal;
use crate::volume::store::Store;

/// Where the file is that a handle names.
#[derive(Clone, Debug)]
pub enum Whereabouts {
    On(Store),
    /// At the path that its PV notes, or on a Node's VM with the UUID that Kubernetes has on record.
    Moved(String),
    Missing,
    Unknown(Refusal),
}

impl Storage {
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
        let candidates = resolver.candidate_paths(path, Freshness::now()).await?;
        let as_named = candidates.identity.clone();
        let LocatedVolume { identity, file } = resolver.locate(candidates).await?;
        let lost = match file {
            Presence::Present(file) if as_named.is_at(&file.full_path()) => {
                return Ok(Whereabouts::On(file.store));
            }
            Presence::Present(file) => return Ok(Whereabouts::Moved(file.full_path())),
            Presence::Unknown(why @ Refusal::OnTwoDatastores { .. }) => return Ok(Whereabouts::Unknown(why)),
            Presence::Unknown(why) => Whereabouts::Unknown(why),
            Presence::Absent => Whereabouts::Missing,
        };
        let Some(uuid) = &identity.moved_uuid else { return Ok(lost) };
        let attached = match attached {
            Some(attached) => attached,
            None => attached.insert(self.attached_files(&resolver.records().await?, views).await?),
        };
        Ok(attached.get(uuid).filter(|file| !as_named.is_at(file)).cloned().map_or(lost, Whereabouts::Moved))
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
        for disks in self.read_disks(holders.map(|vm| vm.id.clone()).collect()).await.into_values() {
            let unread = |why| Error::Unknown(format!("it is not at its path, and may have moved: {why}"));
            for disk in disks.map_err(unread)?.iter() {
                files.extend(disk.uuid.clone().zip(disk.files.last().cloned()));
            }
        }
        Ok(files)
    }
}
