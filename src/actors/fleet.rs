//! Starts the actors, and holds the set of vCenters that the current config names.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::sync::watch;

use super::cluster_id::ClusterIdActor;
use super::credentials::{CredentialActor, Reconfigure, Subscribe};
use super::discovery::DiscoveryCoordinator;
use super::disk_queue::DiskQueueActor;
use super::login_turns::LoginTurns;
use super::mailbox::{Mailbox, Stopped};
use super::registry::NodeRegistry;
use super::session::Session;
use super::site::Site;
use super::tasks::Progress;
use super::vm_watch::Audience;
use super::volume_map::VolumeMapActor;
use crate::config::Config;
use crate::metrics::Metrics;

/// A config, and the actors of each of its vCenters. A new config makes a new fleet.
pub struct Fleet {
    pub config: Arc<Config>,
    pub sites: BTreeMap<Arc<str>, Site>,
}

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

#[derive(Clone, Debug)]
pub struct Settings {
    pub search_workers: usize,
    pub request_deadline: Duration,
    /// The name of the ConfigMap in kube-system that holds the cluster's id.
    pub cluster_id_config_map: String,
    /// Write nothing to the cluster, not even that ConfigMap.
    pub is_read_only: bool,
    /// For a command that looks once and ends: the Nodes are not followed, and no login is tried again.
    pub is_one_off: bool,
    /// Have the watch cover the VMs' disks too.
    pub watches_disks: bool,
    pub progress: Option<Progress>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            search_workers: 8,
            request_deadline: Duration::from_secs(30),
            cluster_id_config_map: "ingress-uid".into(),
            is_read_only: false,
            is_one_off: false,
            watches_disks: true,
            progress: None,
        }
    }
}

/// The running actors.
#[derive(Clone)]
pub struct Actors {
    pub registry: Mailbox<NodeRegistry>,
    pub discovery: Mailbox<DiscoveryCoordinator>,
    /// `None` without a cluster.
    pub cluster_id: Option<Mailbox<ClusterIdActor>>,
    pub volume_map: Mailbox<VolumeMapActor>,
    pub disk_queue: Mailbox<DiskQueueActor>,
    credentials: Mailbox<CredentialActor>,
    fleet: watch::Sender<Arc<Fleet>>,
    settings: Settings,
    metrics: Arc<Metrics>,
}

impl Actors {
    /// Call this on the actors' thread.
    pub async fn start(
        config: Arc<Config>,
        clients: Option<Clients>,
        settings: Settings,
        metrics: Arc<Metrics>,
    ) -> Result<Self, Stopped> {
        let fleet = watch::Sender::new(Arc::new(Fleet { config: config.clone(), sites: BTreeMap::new() }));
        let (own, secrets) = clients.map(|clients| (clients.own, clients.secrets)).unzip();
        let cluster_id = own.map(|kube| {
            let actor = ClusterIdActor::new(kube, &settings.cluster_id_config_map, settings.is_read_only);
            Mailbox::start(&metrics, "", actor)
        });
        let credentials = Mailbox::start(&metrics, "", CredentialActor::new(config.clone(), secrets));
        let discovery =
            DiscoveryCoordinator::new(fleet.subscribe(), settings.search_workers, metrics.clone());
        let discovery = Mailbox::start(&metrics, "", discovery);
        let registry = NodeRegistry::new(fleet.subscribe(), discovery.clone(), metrics.clone());
        let registry = Mailbox::start(&metrics, "", registry);
        let volume_map = Mailbox::start(&metrics, "", VolumeMapActor::default());
        let disk_queue = Mailbox::start(&metrics, "", DiskQueueActor::default());
        let actors = Self {
            registry,
            discovery,
            cluster_id,
            volume_map,
            disk_queue,
            credentials,
            fleet,
            settings,
            metrics,
        };
        actors.configure(config).await?;
        Ok(actors)
    }

    pub fn request_deadline(&self) -> Duration {
        self.settings.request_deadline
    }

    pub fn fleet(&self) -> Arc<Fleet> {
        self.fleet.borrow().clone()
    }

    /// Sessions that the new config still names live on. Call this on the actors' thread.
    pub async fn configure(&self, config: Arc<Config>) -> Result<(), Stopped> {
        let mut retired = self.fleet().sites.clone();
        self.credentials.ask(Reconfigure(config.clone())).await?;
        let (mut sites, mut turns) = (BTreeMap::new(), LoginTurns::default());
        for name in config.vcenters.iter().map(|vcenter| &vcenter.name) {
            let site = match retired.remove(name) {
                Some(site) => site,
                None => self.start_site(name, &mut turns).await?,
            };
            sites.insert(name.clone(), site);
        }
        self.fleet.send_replace(Arc::new(Fleet { config, sites }));
        join_all(retired.values().map(|site| site.session.close())).await;
        Ok(())
    }

    async fn start_site(&self, name: &Arc<str>, turns: &mut LoginTurns) -> Result<Site, Stopped> {
        let source = self.credentials.ask(Subscribe(name.clone())).await?;
        let access = if self.settings.is_one_off { turns.in_turn(source.clone()) } else { source.clone() };
        let volume_map = self.settings.watches_disks.then(|| self.volume_map.clone());
        let audience = Audience { registry: self.registry.clone(), volume_map };
        let session = Session::start(name.clone(), access, audience, &self.settings, &self.metrics).await?;
        turns.join(source, session.clone());
        Ok(Site::start(session, self.settings.progress.clone(), &self.metrics))
    }

    pub async fn log_out(&self) {
        join_all(self.fleet().sites.values().map(|site| site.session.close())).await;
    }
}
