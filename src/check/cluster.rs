//! Whether the API server answers.

use super::report::{Report, Topic};
use crate::k8s::{ClusterOptions, api_client, with_deadline};

pub const OUT_OF_REACH: &str = "the cluster is out of reach";

pub async fn connect(report: &mut Report, options: &ClusterOptions) -> Option<kube::Client> {
    match reach(options).await {
        Ok((kube, description)) => {
            report.pass(Topic::Cluster, description);
            Some(kube)
        }
        Err(why) => {
            report.fail(Topic::Cluster, why);
            None
        }
    }
}

async fn reach(options: &ClusterOptions) -> Result<(kube::Client, String), String> {
    let config = options.resolve().await.map_err(|error| error.to_string())?;
    // The whole URL may hold a password.
    let url = &config.cluster_url;
    let server = format!("{}:{}", url.host().unwrap_or_default(), url.port_u16().unwrap_or(443));
    let kube = api_client(config).map_err(|error| error.to_string())?;
    match with_deadline(kube.apiserver_version()).await {
        Ok(version) => Ok((kube, format!("Kubernetes {} at {server}", version.git_version))),
        Err(error) => Err(format!(
            "the API server at {server} cannot be used: {error}; try the kubeconfig with kubectl, \
             or pass another with --kubeconfig"
        )),
    }
}
