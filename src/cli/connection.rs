//! How a command that is run by hand reaches the cluster and its vCenters.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::anyhow;
use clap::Args;

use super::signals::StopSignals;
use super::values::{object_name, positive_duration};
use crate::actors::Settings;
use crate::actors::cluster_id::DEFAULT_CONFIG_MAP;
use crate::config::Config;
use crate::k8s::{ClusterOptions, DEFAULT_CSI_NAMESPACE};
use crate::services::Services;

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
    #[arg(long, value_name = "NAME", default_value = DEFAULT_CONFIG_MAP, value_parser = object_name, global = true)]
    pub cluster_id_configmap: String,
    /// Where VMware's CSI driver keeps its Leases and its records
    #[arg(long, value_name = "NAME", default_value = DEFAULT_CSI_NAMESPACE, value_parser = object_name, global = true)]
    pub csi_namespace: String,
    /// How long vCenter may take over one request
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = positive_duration, global = true)]
    pub vcenter_timeout: Duration,
}

impl ConnectionFlags {
    pub fn config_path(&self) -> anyhow::Result<&Path> {
        self.cloud_config.as_deref().ok_or_else(|| anyhow!("--cloud-config is required"))
    }

    pub fn config(&self) -> anyhow::Result<Config> {
        let config = Config::load(self.config_path()?)?;
        config.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(config)
    }

    pub fn cluster(&self) -> ClusterOptions {
        let variable = std::env::var_os("KUBECONFIG").unwrap_or_default();
        let listed = std::env::split_paths(&variable).filter(|path| !path.as_os_str().is_empty());
        // If none exists, the first is reported: the usual file may be another cluster's.
        let listed = listed.min_by_key(|path| !path.exists());
        let usual =
            || std::env::home_dir().map(|home| home.join(".kube/config")).filter(|path| path.exists());
        let given = self.kubeconfig.as_ref().filter(|path| !path.is_empty()).map(PathBuf::from);
        ClusterOptions { kubeconfig: given.or(listed).or_else(usual), master: None }
    }

    /// Runs `work` once the Nodes are listed.
    pub async fn run<T>(
        &self,
        settings: Settings,
        work: impl AsyncFnOnce(&Services) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let (config, kube) = (self.config()?, self.cluster().connect().await?);
        let work = async |services: &Services| {
            services.node_feed.await_listing().await?;
            work(services).await
        };
        let interrupted = "interrupted; what vCenter has begun goes on, and the same command picks it up";
        self.with_services(config, Some(kube), settings, work).await?.ok_or_else(|| anyhow!(interrupted))?
    }

    /// Runs `work` on services that follow nothing, write nothing, and try each login once.
    pub async fn look<T>(
        &self,
        config: Config,
        kube: Option<kube::Client>,
        work: impl AsyncFnOnce(&Services) -> T,
    ) -> anyhow::Result<T> {
        let settings =
            Settings { is_one_off: true, is_read_only: true, watches_disks: false, ..Settings::default() };
        self.with_services(config, kube, settings, work).await?.ok_or_else(|| anyhow!("interrupted"))
    }

    /// Logs out afterwards, also on Ctrl-C, which gives `None`.
    async fn with_services<T>(
        &self,
        config: Config,
        kube: Option<kube::Client>,
        settings: Settings,
        work: impl AsyncFnOnce(&Services) -> T,
    ) -> anyhow::Result<Option<T>> {
        let (cluster_id_config_map, request_deadline) =
            (self.cluster_id_configmap.clone(), self.vcenter_timeout);
        let csi_namespace = self.csi_namespace.clone();
        let settings = Settings { cluster_id_config_map, csi_namespace, request_deadline, ..settings };
        let mut signals = StopSignals::listen()?;
        let services = Services::start(config, kube.map(Into::into), settings).await?;
        let result = tokio::select! {
            result = work(&services) => Some(result),
            () = signals.next() => None,
        };
        services.close().await;
        Ok(result)
    }
}
