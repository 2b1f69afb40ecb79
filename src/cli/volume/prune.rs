//! `volume prune`.

use std::time::Duration;

use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::list::{IN_TREE_NAME, orphan_table, told};
use super::session::{Answer, Session};
use crate::check::count;
use crate::cli::output::remark;
use crate::cli::question::confirm;
use crate::services::volumes::OrphanSearch;
use crate::volume::orphan::{Orphan, Orphans};

#[derive(Debug, Args)]
#[group(id = "PruneFlags")]
pub struct Flags {
    /// Keep whatever is younger than this, as in 12h or 30d
    #[arg(long, value_name = "DURATION", default_value = "7d", value_parser = humantime::parse_duration)]
    older_than: Duration,
    /// Also delete the snapshots that no VolumeSnapshotContent names, which a backup tool may rely on
    #[arg(long)]
    snapshots: bool,
    /// Do not ask before deleting
    #[arg(long)]
    yes: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
enum Outcome {
    Kept,
    ToDelete,
    Deleted,
    Failed,
}

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    orphan: Orphan,
    outcome: Outcome,
    reason: Option<String>,
}

pub async fn run(session: &Session<'_>, flags: Flags) -> anyhow::Result<Answer> {
    let (mut rows, gaps) = session.doing("Looking for orphans", plan(session, &flags)).await?;
    let counted = |rows: &[Row], outcome| rows.iter().filter(|row| row.outcome == outcome).count();
    let due = counted(&rows, Outcome::ToDelete);
    if due > 0 && !session.is_dry_run {
        if !flags.yes {
            remark(&format!("{}\n\nThis deletes {} for good.", table(&rows), count(due, "orphan")));
            confirm("nothing was deleted").await?;
        }
        for row in rows.iter_mut().filter(|row| row.outcome == Outcome::ToDelete) {
            let deletion = session.services.volumes.prune(&row.orphan);
            (row.outcome, row.reason) =
                match session.doing(&format!("Deleting {}", row.orphan.name), deletion).await {
                    Ok(()) => (Outcome::Deleted, None),
                    Err(error) => (Outcome::Failed, Some(error.to_string())),
                };
        }
    }
    let failed = counted(&rows, Outcome::Failed);
    let failure = (failed > 0).then(|| format!("{} could not be deleted", count(failed, "orphan")));
    let text = if rows.is_empty() { "there are no orphans".into() } else { table(&rows) };
    Ok(Answer::new(json!({"dryRun": session.is_dry_run, "orphans": rows}), text)
        .failing(failure.or(told(&gaps))))
}

async fn plan(session: &Session<'_>, flags: &Flags) -> anyhow::Result<(Vec<Row>, Vec<String>)> {
    let storage = session.services.volumes.storage();
    let search =
        OrphanSearch { in_tree_names: vec![IN_TREE_NAME.into()], has_snapshots: true, skips_cns: false };
    let Orphans { found, gaps } = storage.orphans(&search).await?;
    let facts = storage.prune_facts(&found, flags.older_than, flags.snapshots).await?;
    let row = |orphan: Orphan| {
        let reason = facts.reason_to_keep(&orphan);
        Row { outcome: if reason.is_some() { Outcome::Kept } else { Outcome::ToDelete }, orphan, reason }
    };
    Ok((found.into_iter().map(row).collect(), gaps))
}

fn table(rows: &[Row]) -> String {
    let verdict = |Row { outcome, reason, .. }: &Row| {
        let word = match outcome {
            Outcome::Kept => "kept",
            Outcome::ToDelete => "to be deleted",
            Outcome::Deleted => "deleted",
            Outcome::Failed => "FAILED",
        };
        reason.as_ref().map_or(word.into(), |reason| format!("{word}: {reason}"))
    };
    orphan_table("OUTCOME", rows.iter().map(|row| (&row.orphan, verdict(row))))
}
