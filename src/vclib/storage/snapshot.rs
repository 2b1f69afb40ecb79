//! The snapshots of a First Class Disk, as the disk itself lists them.
//!
//! CNS keeps a list of its own, so the tasks here are only for a snapshot that CNS does not know.

use jiff::Timestamp;

use super::datastore::Datastore;
use super::first_class::MANAGER;
use super::profile::Profile;
use super::volume_id::{VolumeId, wrapped_id};
use crate::vclib::client::Client;
use crate::vclib::wire::{Element, Error, MoRef, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DiskSnapshot {
    pub volume: VolumeId,
    pub id: String,
    pub description: String,
    pub taken_at: Timestamp,
}

impl DiskSnapshot {
    /// CNS and the catalogue differ only in what they call the id.
    pub(super) fn read(snapshot: &Element, id_field: &str, volume: VolumeId) -> Result<Self> {
        let taken_at = snapshot.required("createTime")?.value();
        Ok(Self {
            volume,
            id: snapshot.required(id_field)?.required("id")?.text.trim().to_ascii_lowercase(),
            description: snapshot.text_of("description").unwrap_or_default().to_owned(),
            taken_at: taken_at.ok_or_else(|| Error::malformed("a snapshot has no time"))?,
        })
    }
}

impl Client {
    pub async fn disk_snapshots(&self, datastore: &Datastore, id: &VolumeId) -> Result<Vec<DiskSnapshot>> {
        let reply = self.call_manager("RetrieveSnapshotInfo", MANAGER, id.on(datastore)).await?;
        let snapshots = reply.required("returnval")?.all("snapshots");
        snapshots.map(|snapshot| DiskSnapshot::read(snapshot, "id", id.clone())).collect()
    }

    pub async fn start_snapshot_deletion(
        &self,
        datastore: &Datastore,
        snapshot: &DiskSnapshot,
    ) -> Result<MoRef> {
        let arguments = snapshot.volume.on(datastore).then(wrapped_id("snapshotId", &snapshot.id));
        self.start_in_catalogue("DeleteSnapshot_Task", arguments).await
    }

    /// The new disk is on the same datastore.
    pub async fn start_disk_from_snapshot(
        &self,
        datastore: &Datastore,
        snapshot: &DiskSnapshot,
        name: &str,
        profile: Option<&Profile>,
    ) -> Result<MoRef> {
        let arguments = snapshot.volume.on(datastore).then(wrapped_id("snapshotId", &snapshot.id));
        let arguments = arguments.text("name", name).then(Profile::optional(profile));
        self.start_in_catalogue("CreateDiskFromSnapshot_Task", arguments).await
    }
}
