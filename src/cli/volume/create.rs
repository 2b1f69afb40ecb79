//! `volume create` and `volume clone`.

use clap::Args;
use serde_json::json;

use super::reference::VolumeArgument;
use super::session::{Answer, Session};
use super::values::{parameter, parameters, quantity};
use crate::cli::output::printable;
use crate::services::volumes::{ContentSource, Form, NewVolume};
use crate::volume::parameters::SizeRange;
use crate::volume::plan::create::Accessibility;

#[derive(Debug, Args)]
pub struct CreateFlags {
    /// As in a claim: 10Gi, 500M
    #[arg(long, default_value = "10Gi", value_parser = quantity)]
    size: u64,
    #[command(flatten)]
    disk: NewDisk,
}

#[derive(Debug, Args)]
pub struct CloneFlags {
    #[command(flatten)]
    source: VolumeArgument,
    /// As in a claim: 10Gi, 500M [default: the original's size]
    #[arg(long, value_parser = quantity)]
    size: Option<u64>,
    #[command(flatten)]
    disk: NewDisk,
}

#[derive(Debug, Args)]
struct NewDisk {
    /// Becomes part of the file's name
    name: String,
    /// A StorageClass parameter; repeat it for more
    #[arg(short, long = "parameter", value_name = "KEY=VALUE", value_parser = parameter)]
    parameters: Vec<(String, String)>,
    /// A zone whose Nodes must all reach the disk; repeat it for more
    #[arg(long = "zone", value_name = "ZONE")]
    zones: Vec<String>,
    /// The Node that will use it, whose zone then counts
    #[arg(long)]
    node: Option<String>,
}

pub async fn create(
    session: &Session<'_>,
    CreateFlags { size, disk }: CreateFlags,
) -> anyhow::Result<Answer> {
    make(session, disk, size, None).await
}

pub async fn clone(
    session: &Session<'_>,
    CloneFlags { source, size, disk }: CloneFlags,
) -> anyhow::Result<Answer> {
    let source = source.handle(session.services).await?;
    let size = match size {
        Some(size) => size,
        None => session.services.volumes.size(&source).await?,
    };
    make(session, disk, size, Some(ContentSource::Volume(source))).await
}

async fn make(
    session: &Session<'_>,
    disk: NewDisk,
    bytes: u64,
    source: Option<ContentSource>,
) -> anyhow::Result<Answer> {
    let request = NewVolume {
        name: disk.name,
        size: SizeRange { least: bytes, most: 0 },
        parameters: parameters(disk.parameters)?,
        accessibility: Accessibility::AllOf { zones: disk.zones, selected_node: disk.node },
        source,
        form: Form::Path,
        claim: None,
    };
    if session.is_dry_run {
        return Ok(Answer::of_dry_run(session.services.volumes.dry_run_creation(request).await?));
    }
    let volume = session.services.volumes.create(request).await?.volume;
    Ok(Answer::new(json!(volume), printable(&volume.path)))
}
