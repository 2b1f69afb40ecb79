//! How a command that is run by hand reaches the cluster and its vCenters.

use std::path::PathBuf;

use anyhow::anyhow;
use clap::Args;

use super::signals::StopSignals;
use super::values::object_name;
use crate::actors::Settings;
use crate::config::Config;
use crate::provider::{ClusterOptions, Provider};

#[derive(Debug, Args)]
#[command(next_help_heading = "Connection")]
pub struct ConnectionFlags {
    /// The vSphere config, as YAML or INI
    #[arg(long, value_name = "FILE", global = true)]
    cloud_config: Option<PathBuf>,
    /// The cluster [default: $KUBECONFIG, ~/.kube/config, or the one that this pod is in]
    #[arg(long, value_name = "FILE", global = true)]
    // clap hands a global flag up to the controller's of the same name, so their types must agree.
    kubeconfig: Option<String>,
    /// The ConfigMap in kube-system that holds the cluster's id
    #[arg(long, value_name = "NAME", default_value = "ingress-uid", value_parser = object_name, global = true)]
    cluster_id_configmap: String,
}

impl ConnectionFlags {
    pub fn config(&self) -> anyhow::Result<Config> {
        let config =
            Config::load(self.cloud_config.as_ref().ok_or_else(|| anyhow!("--cloud-config is required"))?)?;
        config.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(config)
    }

    pub fn cluster(&self) -> ClusterOptions {
        let listed = std::env::var_os("KUBECONFIG")
            .and_then(|paths| std::env::split_paths(&paths).find(|path| path.exists()));
        let usual =
            || std::env::home_dir().map(|home| home.join(".kube/config")).filter(|path| path.exists());
        let given = self.kubeconfig.as_ref().filter(|path| !path.is_empty()).map(PathBuf::from);
        ClusterOptions { kubeconfig: given.or(listed).or_else(usual), master: None }
    }

    /// Runs `work`, and logs out afterwards, also on Ctrl-C.
    pub async fn run<T>(
        &self,
        settings: Settings,
        work: impl AsyncFnOnce(&Provider) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let (config, kube) = (self.config()?, self.cluster().connect().await?);
        let settings = Settings { cluster_id_config_map: self.cluster_id_configmap.clone(), ..settings };
        let mut signals = StopSignals::listen()?;
        let provider = Provider::start(config, Some(kube.into()), settings).await?;
        let result = tokio::select! {
            result = async { provider.await_nodes().await?; work(&provider).await } => result,
            () = signals.next() => Err(anyhow!("interrupted; what vCenter has begun goes on, and the same command picks it up")),
        };
        provider.close().await;
        result
    }
}
