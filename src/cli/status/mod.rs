//! The `status` command. It asks the replicas what they know already, so it costs vCenter nothing.

mod overview;
mod reply;

use std::process::ExitCode;

use anyhow::anyhow;
use clap::Args;
use futures::{StreamExt, stream};

use self::overview::Overview;
use self::reply::Answer;
use super::connection::ClusterFlags;
use super::output::{Format, print, spinner};
use super::replicas::{REPLICAS_AT_ONCE, Replica};

#[derive(Debug, Args)]
pub struct StatusFlags {
    /// Ask the replica with this --http-address, and not the cluster; repeat it for more
    #[arg(long = "url", value_name = "URL", conflicts_with = "installation")]
    urls: Vec<String>,
    /// How to print
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    cluster: ClusterFlags,
}

pub async fn run(StatusFlags { urls, output, cluster }: StatusFlags) -> anyhow::Result<ExitCode> {
    let spinner = spinner("Asking the replicas")?;
    let (installation, replicas) = if urls.is_empty() {
        let unfound = |error| anyhow!("{error}; to ask a replica directly, pass --url");
        let kube = cluster.connect_without_retries().await.map_err(unfound)?;
        let installation = cluster.find_installation(&kube).await.map_err(unfound)?;
        let replicas = stream::iter(&installation.pods).map(|pod| Replica::in_pod(&kube, pod));
        (Some(installation.to_string()), replicas.buffered(REPLICAS_AT_ONCE).collect().await)
    } else {
        (None, urls.iter().map(|url| Replica::at_url(url)).collect::<anyhow::Result<Vec<_>>>()?)
    };
    let answers = stream::iter(&replicas).map(Answer::of).buffered(REPLICAS_AT_ONCE).collect().await;
    drop(spinner);

    let overview = Overview::of(installation, answers);
    print(output, &overview, Overview::text)?;
    Ok(if overview.is_healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
