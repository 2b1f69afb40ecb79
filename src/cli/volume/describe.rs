//! `volume describe`.

use serde_json::json;

use super::reference::{Named, VolumeArgument};
use super::session::{Answer, Session};
use crate::cli::output::{BAD, GOOD, HEADING, age, paint, printable, size};
use crate::volume::story::{AttachmentSummary, ClusterSide, StorageSide, Story};

type Line = (&'static str, String);

pub async fn run(session: &Session<'_>, volume: VolumeArgument) -> anyhow::Result<Answer> {
    let story = match volume.look_up(session.services).await? {
        Named::Volume(handle) => session.services.volumes.story(handle).await?,
        Named::UnboundClaim(claim) => session.services.volumes.story_of_unbound(claim).await?,
    };
    Ok(Answer::new(json!(story), text(&story)))
}

fn text(Story { handle, problems, cluster, storage }: &Story) -> String {
    let mut lines = vec![match problems.is_empty() {
        true => paint(GOOD, "Nothing is wrong."),
        false => paint(BAD, "Problems"),
    }];
    lines.extend(problems.iter().map(|problem| format!("  {}", printable(problem))));
    lines.push(String::new());
    let facts = handle.iter().map(|handle| ("Handle", handle.clone())).chain(cluster_lines(cluster));
    let facts = facts.chain(storage.iter().flat_map(storage_lines));
    lines.extend(facts.map(|(name, value)| format!("{name:18}{}", printable(&value))));
    if !cluster.events.is_empty() {
        lines.push(format!("\n{}", paint(HEADING, "Events")));
        lines.extend(cluster.events.iter().map(|event| format!("  {}", printable(event))));
    }
    lines.join("\n")
}

fn cluster_lines(
    ClusterSide { claims, persistent_volumes, pods, attachments, .. }: &ClusterSide,
) -> Vec<Line> {
    let claims =
        claims.iter().map(|it| ("Claim", format!("{}: {}, asks for {}", it.name, it.phase, it.requested)));
    let volumes = persistent_volumes.iter().map(|it| {
        let class = it.class.as_ref().map(|class| format!(", class {class}")).unwrap_or_default();
        let life = format!("reclaim policy {}, {} old", it.reclaim_policy, age(it.created_at));
        ("PersistentVolume", format!("{}: {}, {}{class}, {life}", it.name, it.phase, it.capacity))
    });
    let pods = pods.iter().map(|it| {
        ("Pod", format!("{}: {}, on {}", it.name, it.phase, it.node.as_deref().unwrap_or("no Node")))
    });
    let attachments = attachments.iter().map(|it| {
        let state = match it {
            AttachmentSummary { is_being_deleted: true, .. } => "being detached",
            AttachmentSummary { is_attached: true, .. } => "attached",
            _ => "being attached",
        };
        ("VolumeAttachment", format!("{}: {state}", it.node))
    });
    claims.chain(volumes).chain(pods).chain(attachments).collect()
}

fn storage_lines(side: &StorageSide) -> Vec<Line> {
    let StorageSide {
        datastore,
        bytes,
        location,
        disk_uuid,
        first_class_id,
        policy,
        is_protected,
        holders,
        snapshots,
    } = side.clone();
    let single = [
        ("Datastore", Some(datastore)),
        ("Location", location),
        ("Size", Some(size(bytes))),
        ("Policy", policy),
        ("Protected", is_protected.map(|it| if it { "yes" } else { "no" }.into())),
        ("Disk UUID", disk_uuid),
        ("First Class Disk", first_class_id),
    ];
    let single = single.into_iter().filter_map(|(name, value)| Some((name, value?)));
    let holders = holders.into_iter().map(|holder| ("Attached to", holder));
    single.chain(holders).chain(snapshots.into_iter().map(|snapshot| ("Snapshot", snapshot))).collect()
}
