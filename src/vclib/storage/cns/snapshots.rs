//! The snapshots that CNS has on record.

use super::query::{cursor, next_offset};
use crate::vclib::client::Client;
use crate::vclib::property::TaskResult;
use crate::vclib::storage::snapshot::DiskSnapshot;
use crate::vclib::storage::volume_id::{VolumeId, wrapped_id};
use crate::vclib::wire::{Element, Error, Fault, FaultKind, MoRef, Result, Xml};

const PAGE_SIZE: u64 = 128;

impl TaskResult {
    /// The result of [`Client::start_cns_snapshot`].
    pub fn created_snapshot(&self) -> Result<DiskSnapshot> {
        read_snapshot(self.cns_entry()?.required("snapshot")?)
    }

    /// The result of [`Client::start_cns_snapshot_query`], and where its next page starts.
    pub fn snapshot_page(&self, asked_from: u64) -> Result<(Vec<DiskSnapshot>, Option<u64>)> {
        if self.0.children.is_empty() {
            return Err(Error::malformed("the query for snapshots has ended without a result"));
        }
        let mut snapshots = Vec::new();
        for entry in self.0.all("entries") {
            match entry.child("error").map(Fault::from_localized) {
                Some(fault) if fault.kind == FaultKind::NotFound => {}
                Some(fault) => return Err(fault.into()),
                None => snapshots.push(read_snapshot(entry.required("snapshot")?)?),
            }
        }
        Ok((snapshots, next_offset(&self.0, asked_from)?))
    }
}

fn read_snapshot(snapshot: &Element) -> Result<DiskSnapshot> {
    DiskSnapshot::read(snapshot, "snapshotId", VolumeId::read(snapshot, "volumeId")?)
}

impl Client {
    pub async fn start_cns_snapshot(&self, volume: &VolumeId, description: &str) -> Result<MoRef> {
        let spec = volume.named("volumeId").text("description", description);
        self.start_cns("CnsCreateSnapshots", Xml::new().nest("snapshotSpecs", spec)).await
    }

    pub async fn start_cns_snapshot_deletion(&self, snapshot: &DiskSnapshot) -> Result<MoRef> {
        let spec = snapshot.volume.named("volumeId").then(wrapped_id("snapshotId", &snapshot.id));
        self.start_cns("CnsDeleteSnapshots", Xml::new().nest("snapshotDeleteSpecs", spec)).await
    }

    /// Without a volume it lists the snapshots of the whole vCenter.
    pub async fn start_cns_snapshot_query(&self, volume: Option<&VolumeId>, offset: u64) -> Result<MoRef> {
        let filter = Xml::new()
            .each(volume, |xml, volume| xml.nest("snapshotQuerySpecs", volume.named("volumeId")))
            .then(cursor(offset, PAGE_SIZE));
        self.start_cns("CnsQuerySnapshots", Xml::new().nest("snapshotQueryFilter", filter)).await
    }
}
