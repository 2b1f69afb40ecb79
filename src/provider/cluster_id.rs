//! The ids of the cluster and of its federation.

use tokio::time::timeout;

use super::{API_DEADLINE, Error, Provider};
use crate::actors::cluster_id::{GetIds, Ids};

impl Provider {
    /// The id that tells this cluster from all others. It is safe to use in a file name.
    ///
    /// It is kept in the ConfigMap `kube-system/ingress-uid`. The first call **creates** that with a
    /// random id if it is missing. From then on the provider follows edits, answers without a request,
    /// and writes the ConfigMap back if it is deleted.
    ///
    /// # Errors
    ///
    /// [`Error::Cluster`] if the provider has no cluster, the ConfigMap is forbidden or out of reach,
    /// or its id is unusable. None of these is an error once an id is known.
    pub async fn cluster_id(&self) -> Result<String, Error> {
        Ok(self.ids().await?.cluster)
    }

    /// The id that this cluster shares with the others of its federation, if it is in one.
    ///
    /// It reads and creates the same ConfigMap as [`Provider::cluster_id`], and fails in the same ways.
    pub async fn federation_id(&self) -> Result<Option<String>, Error> {
        Ok(self.ids().await?.federation)
    }

    /// Gets or creates the id in the background. The actor logs the outcome.
    pub(crate) fn establish_cluster_id(&self) {
        if let Some(actor) = self.actors.cluster_id.clone() {
            self.runtime.run(async move { _ = actor.ask(GetIds).await });
        }
    }

    async fn ids(&self) -> Result<Ids, Error> {
        let actor = self.actors.cluster_id.as_ref().ok_or_else(|| {
            Error::Cluster("the id is kept in the cluster; start with `Provider::connect_to_cluster`".into())
        })?;
        match timeout(API_DEADLINE, actor.ask(GetIds)).await {
            Ok(answer) => answer?.map_err(Error::Cluster),
            Err(_) => Err(Error::Cluster("the API server did not give the cluster id in time".into())),
        }
    }
}

#[cfg(test)]
mod tests {
    use testbed::{Cluster, VCenter, eventually};

    use super::*;
    use crate::actors::Settings;

    #[tokio::test]
    async fn a_read_only_provider_waits_for_another_to_create_the_named_config_map() {
        let (cluster, vcenter) = tokio::join!(Cluster::start(), VCenter::start());
        let start = async |is_read_only| {
            let settings =
                Settings { cluster_id_config_map: "orchard".into(), is_read_only, ..Settings::default() };
            Provider::start(vcenter.ini().parse().unwrap(), Some(cluster.client().into()), settings)
                .await
                .unwrap()
        };
        let (reader, writer) = (start(true).await, start(false).await);
        let error = reader.cluster_id().await.unwrap_err().to_string();
        assert!(error.contains("kube-system/orchard: it does not exist"), "{error}");

        let id = writer.cluster_id().await.unwrap();
        assert_eq!(eventually("an id", async || reader.cluster_id().await, Result::is_ok).await, Ok(id));
    }
}
