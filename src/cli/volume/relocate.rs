//! `volume move`.

use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::reference;
use super::session::{Answer, Session};
use super::values::datastore_name;
use crate::check::count;
use crate::cli::output::{printable, remark, table};
use crate::cli::question::confirm;
use crate::services::volumes::Relocation;
use crate::volume::outcome::Effect;
use crate::volume::path::DatastoreName;
use crate::volume::record::VolumeRecord;

#[derive(Debug, Args)]
#[group(id = "MoveFlags")]
pub struct Flags {
    /// pvc/NAMESPACE/NAME, pv/NAME, a path as in "[datastore] kubevols/name.vmdk", or a CNS volume's id
    #[arg(required_unless_present = "from", conflicts_with = "from")]
    volume: Option<String>,
    /// Move every PersistentVolume that is on this datastore, or in this datastore cluster
    #[arg(long, value_name = "DATASTORE", value_parser = datastore_name)]
    from: Option<DatastoreName>,
    /// Where to, in the same datacenter
    #[arg(long, value_name = "DATASTORE", value_parser = datastore_name)]
    to: DatastoreName,
    /// The storage policy to have there [default: the one that each volume has]
    #[arg(long, value_name = "NAME")]
    policy: Option<String>,
    /// With --from, do not ask before moving
    #[arg(long)]
    yes: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    path: String,
    persistent_volume: Option<String>,
    /// `moved`, `unchanged` or `failed`.
    outcome: &'static str,
    /// Where its disk is now.
    file: Option<String>,
    reason: Option<String>,
}

pub async fn run(
    session: &Session<'_>,
    Flags { volume, from, to, policy, yes }: Flags,
) -> anyhow::Result<Answer> {
    let (service, request) = (&session.services.volumes, Relocation { to, from, policy });
    if let Some(from) = &request.from {
        let volumes = session.doing("Looking for the volumes", service.volumes_on(from)).await?;
        return match session.is_dry_run {
            true => session.doing("Planning", plan_all(session, &volumes, &request)).await,
            false => move_all(session, &volumes, from, &request, yes).await,
        };
    }
    let volume = reference::handle(session.services, &volume.unwrap_or_default()).await?;
    if session.is_dry_run {
        return session
            .doing("Planning", service.dry_run_relocation(volume, request))
            .await
            .map(Answer::of_dry_run);
    }
    let (effect, file) = session.doing("Moving", service.relocate(volume.clone(), request.clone())).await?;
    let text = match (effect, request.policy) {
        (Effect::NothingToDo, _) => format!("{volume} is already at {file}"),
        (Effect::Changed, None) => format!("{volume} has moved to {file}"),
        (Effect::Changed, Some(policy)) => format!("{volume} has the policy {policy:?} and is at {file}"),
    };
    Ok(Answer::new(
        json!({"path": volume.to_string(), "outcome": word(effect), "file": file}),
        printable(&text),
    ))
}

async fn plan_all(
    session: &Session<'_>,
    volumes: &[VolumeRecord],
    request: &Relocation,
) -> anyhow::Result<Answer> {
    let (mut steps, mut refusals) = (Vec::new(), Vec::new());
    for volume in volumes {
        match session.services.volumes.dry_run_relocation(volume.handle.clone(), request.clone()).await {
            Ok(own) => steps.extend(own),
            Err(refusal) => refusals.push(format!("{}: {refusal}", name_of(volume))),
        }
    }
    let failure = format!("{} would stay:\n{}", count(refusals.len(), "volume"), refusals.join("\n"));
    Ok(Answer::of_dry_run(steps).failing((!refusals.is_empty()).then_some(failure)))
}

/// One at a time, since a copy takes all the bandwidth that the datastores have. A failure stops only its own volume.
async fn move_all(
    session: &Session<'_>,
    volumes: &[VolumeRecord],
    from: &DatastoreName,
    request: &Relocation,
    is_agreed: bool,
) -> anyhow::Result<Answer> {
    if !is_agreed && !volumes.is_empty() {
        let cells = |it: &VolumeRecord| [name_of(it).to_owned(), it.claim.clone().unwrap_or_default()];
        let (listing, how_many) =
            (table(["VOLUME", "CLAIM"], volumes.iter().map(cells)), count(volumes.len(), "volume"));
        remark(&format!("{listing}\n\nThis moves {how_many} from {from} to {}.", request.to));
        confirm("nothing was moved").await?;
    }
    let mut rows = Vec::new();
    for (volume, number) in volumes.iter().zip(1..) {
        let place = format!("{number}/{} {}", volumes.len(), name_of(volume));
        let moving = session.services.volumes.relocate(volume.handle.clone(), request.clone());
        let (outcome, file, reason) = match session.doing(&format!("Moving {place}"), moving).await {
            Ok((effect, file)) => (word(effect), Some(file), None),
            Err(error) => ("failed", None, Some(error.to_string())),
        };
        remark(&format!(
            "{place}: {outcome}: {}",
            file.as_ref().or(reason.as_ref()).map_or("", String::as_str)
        ));
        rows.push(Row {
            path: volume.volume_id.clone(),
            persistent_volume: volume.pv.clone(),
            outcome,
            file,
            reason,
        });
    }
    let failed = rows.iter().filter(|row| row.reason.is_some()).count();
    let text = format!(
        "{} moved",
        count(rows.iter().filter(|row| row.outcome == word(Effect::Changed)).count(), "volume")
    );
    let failure = format!(
        "{} may still be on {from}; mend the causes above, and run this again",
        count(failed, "volume")
    );
    Ok(Answer::new(json!(rows), text).failing((failed > 0).then_some(failure)))
}

fn word(effect: Effect) -> &'static str {
    match effect {
        Effect::Changed => "moved",
        Effect::NothingToDo => "unchanged",
    }
}

fn name_of(volume: &VolumeRecord) -> &str {
    volume.pv.as_ref().unwrap_or(&volume.volume_id)
}
