//! [`Provider`], the library's handle on the running actors.

mod cluster;
mod cluster_id;
mod inspection;
mod instances;
mod listing;
mod machine;
mod node_feed;
mod runtime;
mod volumes;
mod zones;

use std::path::Path;
use std::sync::Arc;

use tokio::sync::watch;

pub(crate) use cluster::{ClusterOptions, DEADLINE as API_DEADLINE, client as api_client};
pub(crate) use inspection::list_nodes;
pub use instances::Instance;
pub(crate) use listing::list;
pub use machine::Machine;
pub use volumes::{Attachment, Volume, VolumeListing, VolumeRequest};
pub(crate) use volumes::{DISK_UUID_KEY, MIGRATION_DRIVER, Takeover, Whereabouts};
pub use zones::Host;

use crate::actors::{Actors, Clients, Settings};
use crate::config::Config;
use crate::error::Error;
use crate::metrics::Metrics;

/// Answers questions about the VMs behind Kubernetes Nodes, across all configured vCenters.
///
/// It runs on threads of its own. Clones share them, and the last one to be dropped stops them. Call
/// it from within a Tokio runtime.
///
/// ```no_run
/// use vsphere_provider::{Config, Instance, Provider};
///
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let provider = Provider::connect(Config::load("vsphere.yaml")?).await?;
/// println!("{}", provider.instance_type(Instance::Named("worker-1")).await?);
/// provider.close().await;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Provider {
    pub(crate) actors: Actors,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) node_feed: watch::Receiver<node_feed::FeedState>,
    kube: Option<kube::Client>,
    runtime: Arc<runtime::ActorThread>,
}

impl Provider {
    /// Starts without a cluster. Names are then guest host names, and no Secret can be read.
    ///
    /// A vCenter that is down is no error here: each call that needs it says so.
    pub async fn connect(config: Config) -> Result<Self, Error> {
        Self::start(config, None, Settings::default()).await
    }

    /// Starts, and follows the Nodes of the cluster that `kubeconfig` names or that this pod is in.
    ///
    /// Answers about those Nodes come from the watch, and cost no request to vCenter.
    pub async fn connect_to_cluster(config: Config, kubeconfig: Option<&Path>) -> Result<Self, Error> {
        let options =
            ClusterOptions { kubeconfig: kubeconfig.map(Path::to_owned), ..ClusterOptions::default() };
        let clients = options.connect().await?.into();
        let provider = Self::start(config, Some(clients), Settings::default()).await?;
        provider.await_nodes().await.map(|()| provider)
    }

    pub(crate) async fn await_nodes(&self) -> Result<(), Error> {
        _ = tokio::time::timeout(API_DEADLINE, self.node_feed.clone().wait_for(|it| it.listing().is_ok()))
            .await;
        self.node_feed.borrow().listing().map_err(Error::Cluster)
    }

    pub(crate) async fn start(
        config: Config,
        clients: Option<Clients>,
        settings: Settings,
    ) -> Result<Self, Error> {
        let (metrics, follows_nodes) = (Metrics::new(), !settings.is_one_off);
        let starting = Actors::start(Arc::new(config), clients.clone(), settings, metrics.clone());
        let (runtime, actors) = runtime::ActorThread::spawn(starting).await?;
        let (report, node_feed) = watch::channel(node_feed::FeedState::default());
        let kube = clients.map(|clients| clients.own);
        if let Some(kube) = kube.clone().filter(|_| follows_nodes) {
            runtime.run(node_feed::run(kube, actors.registry.clone(), report));
        }
        Ok(Self { actors, metrics, node_feed, kube, runtime: Arc::new(runtime) })
    }

    /// Logs out of every vCenter and waits for that. Later calls on any clone fail.
    pub async fn close(self) {
        self.runtime.stop().await;
    }

    /// Switches to a new config. Logins that it does not affect live on.
    pub(crate) async fn reconfigure(&self, config: Config) -> Result<(), Error> {
        let (actors, (report, done)) = (self.actors.clone(), tokio::sync::oneshot::channel());
        self.runtime.run(async move { _ = report.send(actors.configure(Arc::new(config)).await) });
        Ok(done.await.unwrap_or(Err(crate::actors::Stopped))?)
    }

    pub(crate) fn config(&self) -> Arc<Config> {
        self.actors.fleet().config.clone()
    }
}
