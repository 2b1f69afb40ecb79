//! The flags of the secure port, and the server that they describe.

use std::net::{IpAddr, SocketAddr};

use anyhow::{Context, bail};
use clap::Args;

use super::values::given;
use crate::http::{AccessControl, ClientAuthority, KeyFiles, OpenPath, SecureServer, TlsOptions};
use crate::k8s::ClusterOptions;

const DEFAULT_PORT: u16 = 10258;

#[derive(Debug, Args)]
#[command(next_help_heading = "HTTPS")]
pub struct HttpsFlags {
    /// Serve health and metrics over HTTPS here; 0 turns it off [default: 10258, or 0 with --dry-run]
    #[arg(long, value_name = "PORT")]
    secure_port: Option<u16>,
    /// The address of --secure-port; 0.0.0.0 and :: both mean every address of both families
    #[arg(long, value_name = "IP", default_value = "0.0.0.0")]
    bind_address: IpAddr,
    /// Let other processes listen on --secure-port too
    #[arg(long)]
    permit_port_sharing: bool,
    /// The server's certificate chain, as PEM [default: a self-signed one, in memory]
    #[arg(long, value_name = "FILE")]
    tls_cert_file: Option<String>,
    /// Its private key, as PEM
    #[arg(long, value_name = "FILE")]
    tls_private_key_file: Option<String>,
    /// VersionTLS12 or VersionTLS13; anything older means VersionTLS12
    #[arg(
        long,
        value_name = "VERSION",
        hide_possible_values = true,
        value_parser = ["", "VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13"]
    )]
    tls_min_version: Option<String>,
    /// The authorities of client certificates [default: the cluster's]
    #[arg(long, value_name = "FILE")]
    client_ca_file: Option<String>,
    /// Do not ask the cluster for the authorities of client certificates
    #[arg(long)]
    authentication_skip_lookup: bool,
    /// Where and as whom to review tokens [default: as --kubeconfig]
    #[arg(long, value_name = "FILE")]
    authentication_kubeconfig: Option<String>,
    /// Where and as whom to review access [default: as --kubeconfig]
    #[arg(long, value_name = "FILE")]
    authorization_kubeconfig: Option<String>,
    /// The paths that anyone may read; a * at the end matches any rest
    #[arg(long, value_name = "PATH,...", value_delimiter = ',', default_value = "/healthz,/readyz,/livez")]
    authorization_always_allow_paths: Vec<OpenPath>,
}

impl HttpsFlags {
    /// A dry run shares its host with the controller that it is compared with, and leaves it the port.
    pub fn address(&self, is_dry_run: bool) -> Option<SocketAddr> {
        let port = self.secure_port.unwrap_or(if is_dry_run { 0 } else { DEFAULT_PORT });
        (port != 0).then_some(SocketAddr::new(self.bind_address, port))
    }

    pub async fn bind(&self, address: SocketAddr, own: &kube::Client) -> anyhow::Result<SecureServer> {
        let files = match (given(&self.tls_cert_file), given(&self.tls_private_key_file)) {
            (Some(chain), Some(key)) => Some(KeyFiles { chain, key }),
            (None, None) => None,
            _ => bail!("pass both --tls-cert-file and --tls-private-key-file, or neither"),
        };
        let tls = TlsOptions { files, allows_tls12: self.tls_min_version.as_deref() != Some("VersionTLS13") };
        let authentication = client_for(&self.authentication_kubeconfig, own).await?;
        let authority = match given(&self.client_ca_file) {
            Some(path) => ClientAuthority::File(path),
            None if self.authentication_skip_lookup => ClientAuthority::None,
            None => ClientAuthority::Cluster(authentication.clone()),
        };
        if let ClientAuthority::File(_) = authority {
            authority.verifier().await.map_err(anyhow::Error::msg).context("--client-ca-file")?;
        }
        let authorisation = client_for(&self.authorization_kubeconfig, own).await?;
        let open_paths = self.authorization_always_allow_paths.clone();
        let gate = AccessControl::new(open_paths, authority, authentication, authorisation, own.clone());
        Ok(SecureServer::bind(address, self.permit_port_sharing, tls, gate)?)
    }
}

async fn client_for(kubeconfig: &Option<String>, own: &kube::Client) -> anyhow::Result<kube::Client> {
    match given(kubeconfig) {
        Some(path) => Ok(ClusterOptions { kubeconfig: Some(path), master: None }.connect().await?),
        None => Ok(own.clone()),
    }
}
