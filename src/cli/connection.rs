//! How a command that is run by hand reaches the cluster and its vCenters.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{anyhow, bail};
use clap::Args;

use super::installed::InstalledConfig;
use super::signals::StopSignals;
use super::values::{object_name, positive_duration};
use crate::actors::Settings;
use crate::actors::cluster_id::DEFAULT_CONFIG_MAP;
use crate::config::Config;
use crate::error::Error;
use crate::k8s::installation::{Choice, Installation};
use crate::k8s::{ClusterOptions, DEFAULT_CSI_NAMESPACE, api_client};
use crate::services::Services;

/// Enough to find the controller's pods.
#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Connection")]
pub struct ClusterFlags {
    /// The cluster [default: $KUBECONFIG, ~/.kube/config, or the one that this pod is in]
    #[arg(long, value_name = "FILE", global = true)]
    // clap hands a global flag up to the controller's of the same name, so their types must agree.
    kubeconfig: Option<String>,
    /// Where to look for the controller's pods [default: everywhere]
    #[arg(long, value_name = "NAMESPACE[/RELEASE]", value_parser = choice, global = true)]
    installation: Option<Choice>,
}

impl ClusterFlags {
    fn options(&self) -> ClusterOptions {
        let variable = std::env::var_os("KUBECONFIG").unwrap_or_default();
        let listed = std::env::split_paths(&variable).filter(|path| !path.as_os_str().is_empty());
        // If none exists, the first is reported: the usual file may be another cluster's.
        let listed = listed.min_by_key(|path| !path.exists());
        let usual =
            || std::env::home_dir().map(|home| home.join(".kube/config")).filter(|path| path.exists());
        let given = self.kubeconfig.as_ref().filter(|path| !path.is_empty()).map(PathBuf::from);
        ClusterOptions { kubeconfig: given.or(listed).or_else(usual), master: None }
    }

    /// The API server answers 503 for a pod that it cannot reach, and retries would hide that until the deadline.
    pub async fn connect_without_retries(&self) -> Result<kube::Client, Error> {
        let mut config = self.options().resolve().await?;
        config.default_retry = false;
        api_client(config)
    }

    pub async fn find_installation(&self, kube: &kube::Client) -> Result<Installation, Error> {
        Installation::find(kube, self.installation.as_ref()).await
    }
}

fn choice(text: &str) -> Result<Choice, &'static str> {
    let (namespace, release) = text.split_once('/').map_or((text, None), |(left, right)| (left, Some(right)));
    Ok(Choice { namespace: object_name(namespace)?, release: release.map(str::to_owned) })
}

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Connection")]
pub struct ConnectionFlags {
    /// The vSphere config, as YAML or INI [default: the installed controller's, along with its flags]
    #[arg(long, value_name = "FILE", global = true)]
    cloud_config: Option<PathBuf>,
    /// What the search for the installed config gave, if there was one.
    #[arg(skip)]
    pub installed: Option<Result<InstalledConfig, String>>,
    #[command(flatten)]
    pub cluster: ClusterFlags,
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
    pub fn names_config(&self) -> bool {
        self.cloud_config.is_some()
    }

    pub async fn find_installed(&self) -> anyhow::Result<(Installation, anyhow::Result<InstalledConfig>)> {
        let kube = self.cluster().connect().await?;
        let installation = self.cluster.find_installation(&kube).await?;
        let config = InstalledConfig::read(&kube, &installation).await;
        Ok((installation, config))
    }

    /// The config's name, and the config or what is wrong with it. It is an error if there is none to look at.
    pub fn load(&self) -> anyhow::Result<(String, Result<Config, String>)> {
        match (&self.cloud_config, self.installed.clone()) {
            (Some(path), _) => {
                Ok((path.display().to_string(), Config::load(path).map_err(|it| it.to_string())))
            }
            (None, Some(Ok(InstalledConfig { name, config }))) => Ok((name, config)),
            (None, Some(Err(why))) => {
                bail!("cannot use the installed config: {why}\nTo use a file instead, pass --cloud-config.")
            }
            (None, None) => bail!("--cloud-config is required"),
        }
    }

    pub fn config(&self) -> anyhow::Result<Config> {
        let config = self.load()?.1.map_err(anyhow::Error::msg)?;
        config.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(config)
    }

    pub fn cluster(&self) -> ClusterOptions {
        self.cluster.options()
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
