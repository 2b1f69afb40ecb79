//! Who the process is to the API server, for each kind of work.

use super::flags::ControllerFlags;
use super::values::given;
use crate::actors::Clients;
use crate::controllers::service_account;
use crate::provider::{ClusterOptions, api_client};

/// These are cloud-provider-vsphere's accounts, which existing RBAC names.
pub const NODE_WRITER: &str = "node-controller";
pub const SECRET_READER: &str = "vsphere-cloud-controller-manager";

pub struct Identities {
    pub readers: Clients,
    pub node_writer: kube::Client,
}

impl Identities {
    pub async fn connect(flags: &ControllerFlags) -> anyhow::Result<Self> {
        let cluster = ClusterOptions { kubeconfig: given(&flags.kubeconfig), master: given(&flags.master) };
        let mut config = cluster.resolve().await?;
        let own = api_client(config.clone())?;
        if !flags.use_service_account_credentials || flags.dry_run {
            return Ok(Self { readers: own.clone().into(), node_writer: own });
        }
        // The API server would take the pod's client certificate in preference to a token.
        config.auth_info = Default::default();
        let anonymous = api_client(config)?;
        let client_as = |account| service_account::client_as(account, own.clone(), anonymous.clone());
        let (secrets, node_writer) = tokio::try_join!(client_as(SECRET_READER), client_as(NODE_WRITER))?;
        Ok(Self { readers: Clients { own, secrets }, node_writer })
    }
}
