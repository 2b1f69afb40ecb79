//! Starting and closing a [`Provider`], and the ids of its cluster.

use std::path::Path;

use crate::actors::Settings;
use crate::config::Config;
use crate::error::Error;
use crate::k8s::ClusterOptions;
use crate::services::Services;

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
    pub(super) services: Services,
}

impl Provider {
    /// Starts without a cluster. Names are then guest host names, and no Secret can be read.
    ///
    /// A vCenter that is down is no error here: each call that needs it says so.
    pub async fn connect(config: Config) -> Result<Self, Error> {
        Ok(Self { services: Services::start(config, None, Settings::default()).await? })
    }

    /// Starts, and follows the Nodes of the cluster that `kubeconfig` names or that this pod is in.
    ///
    /// Answers about those Nodes come from the watch, and cost no request to vCenter.
    pub async fn connect_to_cluster(config: Config, kubeconfig: Option<&Path>) -> Result<Self, Error> {
        let options =
            ClusterOptions { kubeconfig: kubeconfig.map(Path::to_owned), ..ClusterOptions::default() };
        let services =
            Services::start(config, Some(options.connect().await?.into()), Settings::default()).await?;
        services.node_feed.await_listing().await?;
        Ok(Self { services })
    }

    /// Logs out of every vCenter and waits for that. Later calls on any clone fail.
    pub async fn close(self) {
        self.services.close().await;
    }

    /// The id that tells this cluster from all others. It is safe to use in a file name.
    ///
    /// It is kept in the ConfigMap `kube-system/ingress-uid`. The first call **creates** that with a
    /// random id if it is missing. From then on the provider follows edits, answers without a request,
    /// and writes the ConfigMap back if it is deleted.
    ///
    /// # Errors
    ///
    /// [`Error::Cluster`] if the provider has no cluster, the ConfigMap is forbidden or out of reach,
    /// or its id is unusable. None of these is an error once an id is known.
    pub async fn cluster_id(&self) -> Result<String, Error> {
        self.services.cluster_id.get().await
    }

    /// The id that this cluster shares with the others of its federation, if it is in one.
    ///
    /// It reads and creates the same ConfigMap as [`Provider::cluster_id`], and fails in the same ways.
    pub async fn federation_id(&self) -> Result<Option<String>, Error> {
        Ok(self.services.cluster_id.ids().await?.federation)
    }
}
