//! The controller service's calls on snapshots.

use std::collections::BTreeMap;

use super::field::{required, signed};
use super::page::{Listing, Page};
use super::proto::list_snapshots_response::Entry;
use super::proto::*;
use crate::error::Error;
use crate::services::volumes::{SnapshotFilter, VolumeService};
use crate::volume::handle::{SnapshotHandle, VolumeHandle};
use crate::volume::outcome;

pub async fn create(
    volumes: &VolumeService,
    request: CreateSnapshotRequest,
) -> Result<CreateSnapshotResponse, Error> {
    let name = required("name", &request.name)?;
    let source = VolumeHandle::parse(required("source volume id", &request.source_volume_id)?)?;
    let snapshot = message(&volumes.create_snapshot(name.into(), source).await?);
    Ok(CreateSnapshotResponse {
        snapshot: Some(Snapshot { source_volume_id: request.source_volume_id, ..snapshot }),
    })
}

pub async fn delete(volumes: &VolumeService, request: DeleteSnapshotRequest) -> Result<Empty, Error> {
    if let Some(handle) = SnapshotHandle::parse(required("snapshot id", &request.snapshot_id)?) {
        volumes.delete_snapshot(handle).await?;
    }
    Ok(Empty {})
}

pub async fn list(
    volumes: &VolumeService,
    listing: &Listing<outcome::Snapshot>,
    request: ListSnapshotsRequest,
) -> Result<ListSnapshotsResponse, Error> {
    let page = Page::parse(request.max_entries, &request.starting_token)?;
    let source = VolumeHandle::parse(&request.source_volume_id).ok();
    // Text of no known form names nothing.
    let filter = match (request.snapshot_id.is_empty(), request.source_volume_id.is_empty()) {
        (true, true) => Some(SnapshotFilter::All),
        (true, false) => source.clone().map(SnapshotFilter::OfVolume),
        (false, _) => SnapshotHandle::parse(&request.snapshot_id).map(SnapshotFilter::One),
    };
    let Some(filter) = filter else { return Ok(ListSnapshotsResponse::default()) };
    let is_wanted = |snapshot: &outcome::Snapshot| {
        let is_own = |source: &VolumeHandle| {
            source.is_spelt_like(&snapshot.handle.volume) || source.to_string() == snapshot.source
        };
        request.source_volume_id.is_empty() || source.as_ref().is_some_and(is_own)
    };
    let list = async {
        let found = volumes.snapshots(&filter).await?.into_iter().filter(is_wanted);
        Ok(BTreeMap::from_iter(found.map(|snapshot| (snapshot.handle.to_string(), snapshot))))
    };
    let by_handle = match filter {
        SnapshotFilter::All => listing.for_page(&page, list).await?,
        SnapshotFilter::OfVolume(_) | SnapshotFilter::One(_) => list.await?.into(),
    };
    let (listed, next_token) = page.of(&by_handle);
    let entries = listed.into_iter().map(|(_, snapshot)| Entry { snapshot: Some(message(snapshot)) });
    Ok(ListSnapshotsResponse { entries: entries.collect(), next_token })
}

fn message(outcome::Snapshot { handle, source, bytes, taken_at }: &outcome::Snapshot) -> Snapshot {
    Snapshot {
        size_bytes: signed(*bytes),
        snapshot_id: handle.to_string(),
        source_volume_id: source.clone(),
        creation_time: Some(Timestamp { seconds: taken_at.as_second(), nanos: taken_at.subsec_nanosecond() }),
        ready_to_use: true,
    }
}
