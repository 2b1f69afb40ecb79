//! The controller process: wires the parts together, and takes them down in order.

use anyhow::Context;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use super::flags::ControllerFlags;
use crate::actors::Settings;
use crate::config::Config;
use crate::controllers::{NodeController, NodeOptions, RateLimit};
use crate::http;
use crate::node::plan::Policy;
use crate::provider::{ClusterOptions, Provider};

const FEWEST_NODES_AT_ONCE: usize = 32;

pub async fn run(flags: ControllerFlags) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let config = Config::load(flags.cloud_config.as_ref().context("--cloud-config is required")?)?;
    config.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
    let given = |flag: &Option<String>| flag.clone().filter(|value| !value.is_empty());
    let cluster =
        ClusterOptions { kubeconfig: given(&flags.kubeconfig).map(Into::into), master: given(&flags.master) };
    let kube = cluster.connect().await?;
    let listener = match &flags.http_address {
        Some(address) => Some(listen(address).await?),
        None => None,
    };

    let settings = Settings {
        search_workers: flags.search_workers.into(),
        request_deadline: flags.vcenter_timeout,
        ..Settings::default()
    };
    let provider = Provider::start(config, Some(kube.clone()), settings).await?;
    provider.establish_cluster_id();
    if let Some(listener) = listener {
        tracing::info!(address = %listener.local_addr()?, "serving HTTP");
        tokio::spawn(axum::serve(listener, http::routes(provider.clone())).into_future());
    }
    let options = NodeOptions {
        policy: Policy {
            extra_labels: flags.node_labels.into_iter().flatten().collect(),
            syncs_nodes: true,
            ..Policy::default()
        },
        dry_run: false,
        nodes_at_once: flags.concurrent_node_syncs.max(FEWEST_NODES_AT_ONCE),
        limit: flags.kube_api_qps.map(|rate| RateLimit::new(rate, flags.kube_api_burst)).unwrap_or_default(),
    };
    let ended = tokio::select! {
        ended = NodeController::run(provider.clone(), kube, options) => ended,
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    };
    tracing::info!("shutting down");
    provider.close().await;
    Ok(ended?)
}

async fn listen(address: &str) -> anyhow::Result<TcpListener> {
    let whole = if address.starts_with(':') { format!("0.0.0.0{address}") } else { address.to_owned() };
    TcpListener::bind(whole)
        .await
        .with_context(|| format!("cannot listen on {address}; give a free HOST:PORT"))
}
