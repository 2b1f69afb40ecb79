//! `snapshot list`.

use std::collections::HashMap;

use clap::{Args, Subcommand};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::reference;
use super::session::{self, Answer, Options, Session};
use crate::cli::connection::ConnectionFlags;
use crate::cli::output::{Format, age, size, table};
use crate::k8s::snapshot_contents;
use crate::services::Services;
use crate::services::volumes::SnapshotFilter;
use crate::volume::handle::VolumeHandle;
use crate::volume::outcome::Snapshot;

#[derive(Debug, Args)]
pub struct SnapshotFlags {
    #[command(subcommand)]
    action: Action,
    /// How to print
    #[arg(short, long, value_enum, default_value_t, global = true)]
    output: Format,
    #[command(flatten)]
    pub connection: ConnectionFlags,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Show each snapshot in vSphere with its VolumeSnapshot and its volume's claim
    List {
        /// Only those of this volume: pvc/NAMESPACE/NAME, pv/NAME or a handle
        volume: Option<String>,
    },
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    handle: String,
    /// As `namespace/name`, like the claim.
    volume_snapshot: Option<String>,
    volume: String,
    claim: Option<String>,
    bytes: u64,
    created_at: Timestamp,
}

pub async fn run(
    SnapshotFlags { action: Action::List { volume }, output, connection }: SnapshotFlags,
) -> anyhow::Result<()> {
    let work = async |session: &Session<'_>| session.doing("Looking", list(session.services, volume)).await;
    session::run(&connection, Options { output, is_dry_run: false, makes_volume: false }, work).await
}

async fn list(services: &Services, volume: Option<String>) -> anyhow::Result<Answer> {
    let mut filter = SnapshotFilter::All;
    if let Some(volume) = volume {
        let handle = reference::handle(services, &volume).await?;
        services.volumes.ensure_exists(&handle).await?;
        filter = SnapshotFilter::OfVolume(handle);
    }
    let (mut snapshots, storage) = (services.volumes.snapshots(&filter).await?, services.volumes.storage());
    snapshots.sort_by(|one, other| (&one.source, one.taken_at).cmp(&(&other.source, other.taken_at)));
    let (records, contents) = (storage.records().await?, snapshot_contents::all(storage.kube()?).await?);
    let names: HashMap<_, _> =
        contents.into_iter().filter_map(|it| Some((it.handle?.to_ascii_lowercase(), it.snapshot))).collect();
    let row = |Snapshot { handle, source, bytes, taken_at }: Snapshot| {
        let (handle, volume) = (handle.to_string(), VolumeHandle::parse(&source).ok());
        let own =
            records.iter().find(|record| volume.as_ref().is_some_and(|it| it.is_spelt_like(&record.handle)));
        let (volume_snapshot, claim) =
            (names.get(&handle).cloned(), own.and_then(|record| record.claim.clone()));
        Row { handle, volume_snapshot, volume: source, claim, bytes, created_at: taken_at }
    };
    let rows = Vec::from_iter(snapshots.into_iter().map(row));
    let cells = |row: Row| {
        [
            row.handle,
            row.volume_snapshot.unwrap_or_default(),
            row.claim.unwrap_or_default(),
            size(row.bytes),
            age(Some(row.created_at)),
        ]
    };
    let text = table(["HANDLE", "VOLUMESNAPSHOT", "CLAIM", "SIZE", "AGE"], rows.iter().cloned().map(cells));
    Ok(Answer::new(json!(rows), text))
}
