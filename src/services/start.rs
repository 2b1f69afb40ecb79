//! Starts the actors on their thread, and gives each service the handles that it uses.

use std::sync::Arc;

use super::cluster_id::ClusterIdService;
use super::nodes::NodeService;
use super::volumes::{Storage, VolumeService};
use crate::actors::registry::NodeFeed;
use crate::actors::{ActorThread, Actors, Settings, Stopped};
use crate::config::Config;
use crate::error::Error;
use crate::k8s::Clients;
use crate::k8s::pv_index::PvIndex;
use crate::metrics::Metrics;

/// Everything that runs behind the doors. The actors stop when the last clone is dropped.
#[derive(Clone)]
pub struct Services {
    pub nodes: NodeService,
    pub volumes: VolumeService,
    pub cluster_id: ClusterIdService,
    pub node_feed: NodeFeed,
    pub actors: Actors,
    pub metrics: Arc<Metrics>,
    thread: Arc<ActorThread>,
}

impl Services {
    pub async fn start(config: Config, clients: Option<Clients>, settings: Settings) -> Result<Self, Error> {
        let metrics = Metrics::new();
        let scratch_cluster = settings.scratch_cluster.clone();
        let kube = clients.as_ref().filter(|_| scratch_cluster.is_none()).map(|clients| clients.own.clone());
        let followed = kube.clone().filter(|_| !settings.is_one_off);
        let (thread, actors) =
            ActorThread::spawn(Actors::start(Arc::new(config), clients, settings, metrics.clone())).await?;
        let thread = Arc::new(thread);
        let (node_feed, feeding) = NodeFeed::new(followed, actors.registry.clone());
        thread.run(feeding);

        let (cluster_id, feed) = match scratch_cluster {
            Some(id) => (ClusterIdService::Fixed(id), Some(NodeFeed::by_hand())),
            None => (
                ClusterIdService::Stored(actors.cluster_id.clone()),
                kube.as_ref().map(|_| node_feed.clone()),
            ),
        };
        let nodes = NodeService::new(&actors, feed, kube.clone());
        let storage = Storage {
            nodes: nodes.clone(),
            cluster_id: cluster_id.clone(),
            vcenters: actors.vcenters.clone(),
            volume_map: actors.volume_map.clone(),
            disk_queue: actors.disk_queue.clone(),
            creations: actors.creations.clone(),
            operations: actors.operations.clone(),
            csi_namespace: actors.settings.csi_namespace.clone(),
            has_vmwares_name: actors.settings.has_vmwares_name,
            attaches_through_cns: actors.settings.attaches_through_cns,
            kube,
            pvs: PvIndex::default(),
            metrics: metrics.clone(),
        };
        let volumes = VolumeService::new(
            storage,
            actors.operations.clone(),
            thread.clone(),
            actors.settings.request_deadline,
        );
        Ok(Self { nodes, volumes, cluster_id, node_feed, actors, metrics, thread })
    }

    pub fn config(&self) -> Arc<Config> {
        self.actors.vcenters.config()
    }

    /// Switches to a new config. Logins that it does not affect live on.
    pub async fn reconfigure(&self, config: Config) -> Result<(), Error> {
        let (actors, (report, done)) = (self.actors.clone(), tokio::sync::oneshot::channel());
        self.thread.run(async move { _ = report.send(actors.configure(Arc::new(config)).await) });
        Ok(done.await.unwrap_or(Err(Stopped))?)
    }

    /// Gets or creates the cluster's id in the background. The actor logs the outcome.
    pub fn establish_cluster_id(&self) {
        let cluster_id = self.cluster_id.clone();
        self.thread.run(async move { _ = cluster_id.ids().await });
    }

    /// Starts the volumes' background work, which a process that serves CSI does for as long as it runs.
    pub fn start_upkeep(&self) {
        let Storage { kube, pvs, .. } = self.volumes.storage();
        if let Some(kube) = kube {
            let following = pvs.follow(kube.clone());
            self.thread.run(async move { match following.await {} });
        }
        self.thread.run(self.volumes.upkeep());
    }

    /// Logs out of every vCenter and waits for that. Later calls on any clone fail.
    pub async fn close(self) {
        self.thread.stop().await;
    }
}

#[cfg(test)]
mod tests {
    use testbed::{Cluster, VCenter, eventually};

    use super::*;

    #[tokio::test]
    async fn a_read_only_provider_waits_for_another_to_create_the_named_config_map() {
        let (cluster, vcenter) = tokio::join!(Cluster::start(), VCenter::start());
        let start = async |is_read_only| {
            let settings =
                Settings { cluster_id_config_map: "orchard".into(), is_read_only, ..Settings::default() };
            Services::start(vcenter.ini().parse().unwrap(), Some(cluster.client().into()), settings)
                .await
                .unwrap()
        };
        let (reader, writer) = (start(true).await, start(false).await);
        let error = reader.cluster_id.get().await.unwrap_err().to_string();
        assert!(error.contains("kube-system/orchard: it does not exist"), "{error}");

        let id = writer.cluster_id.get().await.unwrap();
        assert_eq!(eventually("an id", async || reader.cluster_id.get().await, Result::is_ok).await, Ok(id));
    }
}
