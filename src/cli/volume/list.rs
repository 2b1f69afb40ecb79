//! `volume list`.

use clap::Args;
use serde_json::json;

use super::session::{Answer, Session};
use super::values::datastore_name;
use crate::cli::output::{age, printable, size, table};
use crate::cli::values::object_name;
use crate::services::volumes::{OrphanSearch, VolumeFilter, VolumeReport};
use crate::volume::orphan::{Orphan, Orphans};
use crate::volume::outcome::VolumeListing;
use crate::volume::path::DatastoreName;

/// What the in-tree provider called a cluster that was given no name.
pub const IN_TREE_NAME: &str = "kubernetes";
const HEADER: [&str; 10] =
    ["PATH", "SIZE", "PV", "NODE", "CLAIM", "POD", "DATASTORE", "POLICY", "PROTECTED", "AGE"];

#[derive(Debug, Args)]
#[group(id = "ListFlags")]
pub struct Flags {
    /// Only those whose claim is in this namespace
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// Only those that are attached to this Node
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    node: Option<String>,
    /// Only those on this datastore, or in this datastore cluster
    #[arg(long, value_name = "NAME", value_parser = datastore_name)]
    datastore: Option<DatastoreName>,
    /// Only those with this storage policy
    #[arg(long, value_name = "NAME")]
    policy: Option<String>,
    /// Only those that would be deleted along with a VM
    #[arg(long)]
    unprotected: bool,
    /// List what nothing names and no VM has: disks, partial clones, carrier VMs, CNS volumes and snapshots
    #[arg(long, conflicts_with_all = ["namespace", "node", "datastore", "policy", "unprotected"])]
    orphans: bool,
    /// With --orphans, the --cluster-name under which the in-tree provider made disks; repeat it for more
    #[arg(long, value_name = "NAME", default_value = IN_TREE_NAME, requires = "orphans")]
    made_by: Vec<String>,
}

pub async fn run(session: &Session<'_>, flags: Flags) -> anyhow::Result<Answer> {
    let Flags { namespace, node, datastore, policy, unprotected, orphans, made_by } = flags;
    let storage = session.services.volumes.storage();
    if orphans {
        let Orphans { found, gaps } = storage
            .orphans(&OrphanSearch { in_tree_names: made_by, has_snapshots: true, skips_cns: false })
            .await?;
        let text = orphan_table(
            "NOTE",
            found.iter().map(|orphan| (orphan, orphan.doubt.clone().unwrap_or_default())),
        );
        return Ok(Answer::new(json!(found), text).failing(told(&gaps)));
    }
    let volumes = storage
        .reports(&VolumeFilter { namespace, node, datastore, policy, is_unprotected: unprotected })
        .await?;
    let notes = volumes.iter().flat_map(|volume| notes(&volume.listing)).map(|note| printable(&note));
    let text = [table(HEADER, volumes.iter().map(row))].into_iter().chain(notes);
    Ok(Answer::new(json!(volumes), Vec::from_iter(text).join("\n")))
}

pub fn orphan_table<'a>(last_column: &str, rows: impl Iterator<Item = (&'a Orphan, String)>) -> String {
    let cells = |(orphan, last): (&Orphan, String)| {
        let (bytes, datastore) =
            (orphan.bytes.map(size).unwrap_or_default(), orphan.datastore.clone().unwrap_or_default());
        [orphan.kind.as_str().into(), orphan.name.clone(), bytes, datastore, age(orphan.since), last]
    };
    table(["KIND", "NAME", "SIZE", "DATASTORE", "AGE", last_column], rows.map(cells))
}

/// An empty list must not pass for a clean one.
pub fn told(gaps: &[String]) -> Option<String> {
    (!gaps.is_empty()).then(|| {
        format!("there may be more orphans, since these could not be searched:\n{}", gaps.join("\n"))
    })
}

fn row(report: &VolumeReport) -> [String; 10] {
    let VolumeReport { listing, claim, pods, datastore, policy, is_protected, created_at } = report.clone();
    let unnamed = match listing {
        VolumeListing { is_orphan: true, .. } => "<orphan>",
        VolumeListing { is_inline: true, .. } => "<inline>",
        _ => "<none>",
    };
    [
        listing.path,
        listing.bytes.map_or_else(|| "<unknown>".into(), size),
        listing.persistent_volume.unwrap_or_else(|| unnamed.into()),
        listing.holders.join(","),
        claim.unwrap_or_default(),
        Vec::from_iter(pods.iter().filter_map(|pod| pod.rsplit('/').next())).join(","),
        datastore.unwrap_or_default(),
        policy.unwrap_or_default(),
        is_protected.map(|it| if it { "yes" } else { "no" }).unwrap_or_default().into(),
        age(created_at),
    ]
}

/// What the table has no column for.
fn notes(VolumeListing { path, moved_to, other_holders, condition, .. }: &VolumeListing) -> Vec<String> {
    let moved = moved_to.iter().map(|file| format!("{path} has moved to {file}"));
    let held = other_holders
        .iter()
        .map(|vm| format!("{path} is attached to {vm}, which is no Node of this cluster"));
    moved
        .chain(held)
        .chain(condition.iter().map(|why| format!("{path} is shown as last seen: {why}")))
        .collect()
}
