//! The ids of the cluster and of its federation.

use tokio::time::timeout;

use crate::actors::Mailbox;
use crate::actors::cluster_id::{ClusterIdActor, GetIds, Ids};
use crate::error::Error;
use crate::k8s::DEADLINE;

#[derive(Clone)]
pub enum ClusterIdService {
    /// There is no actor without a cluster.
    Stored(Option<Mailbox<ClusterIdActor>>),
    Fixed(String),
}

impl ClusterIdService {
    pub async fn get(&self) -> Result<String, Error> {
        Ok(self.ids().await?.cluster)
    }

    pub async fn ids(&self) -> Result<Ids, Error> {
        let actor = match self {
            Self::Stored(actor) => actor,
            Self::Fixed(id) => return Ok(Ids { cluster: id.clone(), federation: None }),
        };
        let actor = actor.as_ref().ok_or_else(|| {
            Error::Cluster("the id is kept in the cluster; start with `Provider::connect_to_cluster`".into())
        })?;
        match timeout(DEADLINE, actor.ask(GetIds)).await {
            Ok(answer) => answer?.map_err(Error::Cluster),
            Err(_) => Err(Error::Cluster("the API server did not give the cluster id in time".into())),
        }
    }
}
