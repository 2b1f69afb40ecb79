//! The controller process: wires the parts together, and takes them down in order.

use anyhow::{Context, anyhow};
use tokio::net::TcpListener;

use super::config_file::ConfigFile;
use super::container_view::ContainerView;
use super::flags::ControllerFlags;
use super::identities::Identities;
use super::signals::StopSignals;
use super::values::given;
use crate::actors::Settings;
use crate::config::Config;
use crate::controllers::{NodeController, NodeOptions, TopologyLabeller};
use crate::csi::{self, Socket};
use crate::http;
use crate::http::status::{Candidacy, Replica};
use crate::k8s::{ClusterOptions, Election, LeaseOptions, RateLimit, Recorder};
use crate::services::Services;
use crate::volume::record::MIGRATION_DRIVER;

const FEWEST_NODES_AT_ONCE: usize = 32;

pub async fn run(flags: ControllerFlags) -> anyhow::Result<()> {
    let lease = flags.election.lease()?.filter(|_| !flags.dry_run && flags.features.policy().writes_nodes());
    let path = flags.cloud_config.as_ref().context("--cloud-config is required")?;
    let (config_file, config) = ConfigFile::load(path, &flags.features)?;
    let mut signals = StopSignals::listen()?;
    let (services, identities, socket) = tokio::select! {
        started = start(&flags, config, lease.as_ref()) => started?,
        () = signals.next() => return Ok(()),
    };
    let serving = serve_csi(socket, &flags, &services, identities.readers.own.clone());
    let view = ContainerView::new(&flags, &services, identities.readers.own.clone())?;
    let labeller = identities.node_writer.clone().unwrap_or_else(|| identities.readers.own.clone());
    let election = lease.map(|lease| Election::new(identities.readers.own, lease, services.metrics.clone()));

    let writing = async {
        tokio::select! {
            ended = write_nodes(&flags, &services, identities.node_writer) => ended,
            ended = TopologyLabeller::run(&services, labeller, flags.dry_run), if flags.features.labels_topology() => Ok(ended?),
        }
    };
    let working = async {
        match &election {
            Some(election) => election.lead(writing).await?,
            None => writing.await,
        }
    };
    // Leaving this block drops `working`, so all writing has stopped before the Lease is released.
    let ended = tokio::select! {
        biased;
        () = signals.next() => Ok(()),
        never = config_file.follow(&services) => match never {},
        ended = working => ended,
        never = view.keep(&services) => match never {},
        failed = serving => failed,
    };

    tracing::info!("shutting down");
    let releasing = async {
        if let (Some(election), Ok(())) = (&election, &ended) {
            election.release().await;
        }
    };
    tokio::select! {
        _ = async { tokio::join!(releasing, view.release(), services.close()) } => ended,
        () = signals.next() => Err(anyhow!("a signal cut the shutdown short")),
    }
}

/// Starts what every replica runs, leader or not.
async fn start(
    flags: &ControllerFlags,
    config: Config,
    lease: Option<&LeaseOptions>,
) -> anyhow::Result<(Services, Identities, Option<Socket>)> {
    if flags.dry_run {
        tracing::info!("this is a dry run: no Lease is taken, CSI is not served, and nothing is written");
    }
    let cluster = ClusterOptions { kubeconfig: given(&flags.kubeconfig), master: given(&flags.master) };
    let writes_nodes = flags.features.policy().writes_nodes();
    let borrows_accounts = flags.use_service_account_credentials && !flags.dry_run;
    let identities = Identities::connect(&cluster, borrows_accounts, writes_nodes).await?;
    // The ports come before the first login, so that a crash loop over one leaves no sessions behind.
    let plain = match &flags.http_address {
        Some(address) => Some(listen(address).await?),
        None => None,
    };
    let secure = match flags.https.address(flags.dry_run) {
        Some(address) => Some(flags.https.bind(address, &identities.readers.own).await?),
        None => None,
    };
    let socket = match &flags.csi.csi_endpoint {
        Some(_) if flags.dry_run => None,
        Some(path) => Some(Socket::bind(path).await?),
        None => None,
    };
    let settings = Settings {
        search_workers: flags.search_workers.into(),
        request_deadline: flags.vcenter_timeout,
        cluster_id_config_map: flags.cluster_id_configmap.clone(),
        csi_namespace: flags.csi.csi_namespace.clone(),
        // Under a name of its own, this driver has other volumes than VMware's, and may run beside it.
        has_vmwares_name: flags.csi.csi_driver_name == MIGRATION_DRIVER,
        is_read_only: flags.dry_run,
        attaches_through_cns: flags.csi.attach_through_cns,
        is_one_off: false,
        shares_logins: !flags.dry_run,
        watches_disks: socket.is_some(),
        progress: None,
        scratch_cluster: None,
        recorder: None,
    };
    let services = Services::start(config, Some(identities.readers.clone()), settings).await?;
    services.establish_cluster_id();
    let candidacy = match lease {
        Some(lease) => Candidacy::Lease(lease.name.clone()),
        None if flags.dry_run => Candidacy::DryRun,
        None if !writes_nodes => Candidacy::VolumesOnly,
        None => Candidacy::Unopposed,
    };
    let replica = Replica { policy: flags.features.policy(), candidacy, watches_disks: socket.is_some() };
    let routes = http::routes(&services, replica);
    if let Some(server) = secure {
        tokio::spawn(server.serve(routes.clone()));
    }
    if let Some(listener) = plain {
        let address = listener.local_addr()?;
        tracing::info!(%address, "serving HTTP");
        tokio::spawn(http::serve_plain(listener, address, routes));
    }
    Ok((services, identities, socket))
}

/// Every replica serves, since the sidecars elect their own leaders. It ends only by failing.
async fn serve_csi(
    socket: Option<Socket>,
    flags: &ControllerFlags,
    services: &Services,
    kube: kube::Client,
) -> anyhow::Result<()> {
    let Some(socket) = socket else { return std::future::pending().await };
    let (recorder, recording) = Recorder::new(kube, RateLimit::default(), services.metrics.clone());
    tokio::spawn(recording);
    services.start_upkeep();
    let options = flags.csi.controller_options();
    let makes_cns = options.new_volumes == csi::NewVolumes::Cns;
    tokio::select! {
        failed = csi::serve_controller(socket, options, services, recorder) => failed,
        never = services.volumes.storage().survey(flags.csi.volume_survey_interval, makes_cns) => match never {},
    }
}

async fn write_nodes(
    flags: &ControllerFlags,
    services: &Services,
    kube: Option<kube::Client>,
) -> anyhow::Result<()> {
    let Some(kube) = kube else {
        let written = if flags.features.labels_topology() {
            "Nodes get only topology labels"
        } else {
            "no Node is written"
        };
        tracing::info!("both Node controllers are off: no Lease is taken, and {written}");
        return std::future::pending().await;
    };
    for name in flags.features.running() {
        let labels = [("manager", "cloud-controller-manager".into()), ("name", name.into())];
        services.metrics.running_controllers.get_or_create(&labels).set(1);
    }
    let options = NodeOptions {
        policy: flags.features.policy(),
        dry_run: flags.dry_run,
        nodes_at_once: flags.concurrent_node_syncs.max(FEWEST_NODES_AT_ONCE),
        limit: flags.kube_api_qps.map(|rate| RateLimit::new(rate, flags.kube_api_burst)).unwrap_or_default(),
    };
    Ok(NodeController::run(services, kube, options).await?)
}

async fn listen(address: &str) -> anyhow::Result<TcpListener> {
    let whole = if address.starts_with(':') { format!("0.0.0.0{address}") } else { address.to_owned() };
    TcpListener::bind(whole)
        .await
        .with_context(|| format!("cannot listen on {address}; give a free HOST:PORT"))
}
