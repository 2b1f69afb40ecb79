//! Connects to the Kubernetes API.

use std::path::PathBuf;

use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::readiness::doubting_early_refusals;
use crate::error::Error;
use crate::vclib::crypto_provider;

/// Two clients, because RBAC may give the Secrets to another account than the pod's.
#[derive(Clone)]
pub struct Clients {
    pub own: kube::Client,
    pub secrets: kube::Client,
}

impl From<kube::Client> for Clients {
    fn from(own: kube::Client) -> Self {
        Self { secrets: own.clone(), own }
    }
}

#[derive(Clone, Debug, Default)]
pub struct ClusterOptions {
    pub kubeconfig: Option<PathBuf>,
    /// Replaces the kubeconfig's server.
    pub master: Option<String>,
}

impl ClusterOptions {
    pub async fn connect(&self) -> Result<kube::Client, Error> {
        api_client(self.resolve().await?)
    }

    pub async fn resolve(&self) -> Result<kube::Config, Error> {
        let master = self.master.as_ref().map(|url| url.parse()).transpose();
        let master = master.map_err(|_| Error::Invalid("--master is not a URL".into()))?;
        let mut config = match (&self.kubeconfig, master.clone()) {
            (Some(path), _) => {
                let read = async {
                    kube::Config::from_custom_kubeconfig(
                        Kubeconfig::read_from(path)?,
                        &KubeConfigOptions::default(),
                    )
                    .await
                };
                read.await.map_err(|error| {
                    Error::Cluster(format!("kubeconfig {}: {}", path.display(), without_content(&error)))
                })?
            }
            (None, Some(master)) => kube::Config::new(master),
            (None, None) => kube::Config::incluster().map_err(|error| {
                Error::Cluster(format!(
                    "this is not a pod with a service account ({error}); pass --kubeconfig"
                ))
            })?,
        };
        config.cluster_url = master.unwrap_or(config.cluster_url);
        Ok(config)
    }
}

pub fn api_client(config: kube::Config) -> Result<kube::Client, Error> {
    #[cfg(test)]
    if crate::simulation::is_running() {
        return Ok(crate::simulation::api_client(&config));
    }
    // kube builds its TLS on the process's default, which the embedding program may have chosen.
    _ = crypto_provider().install_default();
    kube::Client::try_from(config)
        .map(doubting_early_refusals)
        .map_err(|error| Error::Cluster(format!("cannot set up the API client: {error}")))
}

/// A parser's message quotes the file, which holds a token or a key.
fn without_content(error: &KubeconfigError) -> String {
    match error {
        KubeconfigError::Parse(_) => "it is not a valid kubeconfig; try it with kubectl to see why".into(),
        other => other.to_string(),
    }
}
