//! The config that the installed controller runs with, put together from its pod. No local file is read.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, anyhow};

use crate::config::{Config, CredentialSource};
use crate::k8s::installation::{ControllerPod, Installation, PodFiles};

#[derive(Clone, Debug)]
pub struct InstalledConfig {
    /// The file, and whose it is.
    pub name: String,
    /// The error is what the controller would say of it.
    pub config: Result<Config, String>,
}

impl InstalledConfig {
    pub async fn read(kube: &kube::Client, installation: &Installation) -> anyhow::Result<Self> {
        let pod = &installation.newest_pod;
        let path = pod.flag("cloud-config").with_context(|| format!("pod {} names no config", pod.name()))?;
        let (name, files) = (format!("{path} of {installation}"), PodFiles { kube, pod });
        let content = files.read(Path::new(path)).await.map_err(|why| anyhow!("{name}: {why}"))?;
        let variables = variables_of(kube, pod).await?;
        let mut config = Config::of_pod(&name, &content, variables, files.known_paths());
        for vcenter in config.iter_mut().flat_map(|config| &mut config.vcenters) {
            let in_pod = vcenter.in_pod.get_or_insert_default();
            for path in vcenter.ca_files.iter().filter(|_| !vcenter.insecure) {
                in_pod.ca_files.insert(path.clone(), files.read(path).await);
            }
            if let CredentialSource::Directory(directory) = &vcenter.credentials
                && let Some(secret) = files.secret_at(directory)
            {
                vcenter.credentials = CredentialSource::Secret(secret);
                in_pod.mounts_secret = true;
            }
        }
        Ok(Self { name, config: config.map_err(|error| error.to_string()) })
    }
}

pub async fn variables_of(
    kube: &kube::Client,
    pod: &ControllerPod,
) -> anyhow::Result<BTreeMap<String, String>> {
    let variables = PodFiles { kube, pod }.variables().await;
    variables.map_err(|why| anyhow!("the variables of pod {}: {why}", pod.name()))
}
