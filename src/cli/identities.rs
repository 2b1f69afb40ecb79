//! Who the process is to the API server, for each kind of work.

use futures::future::OptionFuture;

use crate::k8s::{Clients, ClusterOptions, api_client, service_account};

/// These are cloud-provider-vsphere's accounts, which existing RBAC names.
pub const NODE_WRITER: &str = "node-controller";
pub const SECRET_READER: &str = "vsphere-cloud-controller-manager";

pub struct Identities {
    pub readers: Clients,
    /// `None` for a process that writes no Nodes.
    pub node_writer: Option<kube::Client>,
}

impl Identities {
    /// Without `borrows_accounts`, the process does all work as itself.
    pub async fn connect(
        cluster: &ClusterOptions,
        borrows_accounts: bool,
        writes_nodes: bool,
    ) -> anyhow::Result<Self> {
        let mut config = cluster.resolve().await?;
        let own = api_client(config.clone())?;
        if !borrows_accounts {
            return Ok(Self { readers: own.clone().into(), node_writer: writes_nodes.then_some(own) });
        }
        // The API server would take the pod's client certificate in preference to a token.
        config.auth_info = Default::default();
        let anonymous = api_client(config)?;
        let client_as = |account| service_account::client_as(account, own.clone(), anonymous.clone());
        let writer =
            async { OptionFuture::from(writes_nodes.then(|| client_as(NODE_WRITER))).await.transpose() };
        let (secrets, node_writer) = tokio::try_join!(client_as(SECRET_READER), writer)?;
        Ok(Self { readers: Clients { own, secrets }, node_writer })
    }
}
