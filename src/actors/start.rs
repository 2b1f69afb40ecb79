//! Starts the actors, and those of each vCenter whenever the config changes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::sync::watch;

use super::cluster_id::{ClusterIdActor, DEFAULT_CONFIG_MAP};
use super::creations::CreationActor;
use super::credentials::{CredentialActor, Reconfigure, Subscribe};
use super::discovery::DiscoveryCoordinator;
use super::disk_queue::DiskQueueActor;
use super::lease_guard::LeaseGuard;
use super::logins::{LoginActor, LoginGuard};
use super::mailbox::{Mailbox, Stopped};
use super::operations::OperationActor;
use super::registry::NodeRegistry;
use super::vcenter::{LoginTurns, Progress, VCenterHandle, VCenterOptions, VCenterSet, VCenters};
use super::volume_map::VolumeMapActor;
use crate::config::Config;
use crate::k8s::{Clients, DEFAULT_CSI_NAMESPACE};
use crate::metrics::Metrics;
use crate::vclib::{Credentials, Detail, Recorder};

#[derive(Clone, Debug)]
pub struct Settings {
    pub search_workers: usize,
    pub request_deadline: Duration,
    /// The name of the ConfigMap in kube-system that holds the cluster's id.
    pub cluster_id_config_map: String,
    /// Where VMware's CSI driver keeps its Leases and its records.
    pub csi_namespace: String,
    /// Change no volume while that driver's controller runs. Otherwise only those in CNS wait for it.
    pub has_vmwares_name: bool,
    pub attaches_through_cns: bool,
    /// Write nothing to the cluster, not even that ConfigMap.
    pub is_read_only: bool,
    /// For a command that looks once and ends: the Nodes are not followed, and no login is tried again.
    pub is_one_off: bool,
    /// Count refused logins together with the other replicas, in a Lease.
    pub shares_logins: bool,
    /// Have the watch cover the VMs' disks too.
    pub watches_disks: bool,
    pub progress: Option<Progress>,
    /// The id of a cluster that exists only in this process. The caller tells the registry of its Nodes, and
    /// Kubernetes is asked for nothing but Secrets.
    pub scratch_cluster: Option<String>,
    pub recorder: Option<Recorder>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            search_workers: 8,
            request_deadline: Duration::from_secs(30),
            cluster_id_config_map: DEFAULT_CONFIG_MAP.into(),
            csi_namespace: DEFAULT_CSI_NAMESPACE.into(),
            has_vmwares_name: false,
            attaches_through_cns: false,
            is_read_only: false,
            is_one_off: false,
            shares_logins: false,
            watches_disks: true,
            progress: None,
            scratch_cluster: None,
            recorder: None,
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
    pub operations: Mailbox<OperationActor>,
    pub creations: Mailbox<CreationActor>,
    pub vcenters: VCenters,
    pub settings: Settings,
    credentials: Mailbox<CredentialActor>,
    logins: Mailbox<LoginActor>,
    sets: watch::Sender<Arc<VCenterSet>>,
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
        let sets =
            watch::Sender::new(Arc::new(VCenterSet { config: config.clone(), by_name: BTreeMap::new() }));
        let vcenters = VCenters::following(&sets);
        let (own, secrets) = clients.map(|clients| (clients.own, clients.secrets)).unzip();
        let own = own.filter(|_| settings.scratch_cluster.is_none());
        let creations = Mailbox::start(&metrics, "", CreationActor::new(own.clone(), settings.is_read_only));
        let guard = own.clone().map(|kube| LeaseGuard::new(kube, &settings.csi_namespace));
        let operations = Mailbox::start(&metrics, "", OperationActor::new(own.clone(), guard));
        let logins =
            Mailbox::start(&metrics, "", LoginActor::new(own.clone().filter(|_| settings.shares_logins)));
        let cluster_id = own.map(|kube| {
            let actor = ClusterIdActor::new(kube, &settings.cluster_id_config_map, settings.is_read_only);
            Mailbox::start(&metrics, "", actor)
        });
        let credentials = Mailbox::start(&metrics, "", CredentialActor::new(config.clone(), secrets));
        let discovery = DiscoveryCoordinator::new(vcenters.clone(), settings.search_workers, metrics.clone());
        let discovery = Mailbox::start(&metrics, "", discovery);
        let registry = NodeRegistry::new(vcenters.clone(), discovery.clone(), metrics.clone());
        let volume_map = Mailbox::start(&metrics, "", VolumeMapActor::default());
        let actors = Self {
            registry: Mailbox::start(&metrics, "", registry),
            disk_queue: Mailbox::start(&metrics, "", DiskQueueActor::new(volume_map.clone())),
            volume_map,
            operations,
            creations,
            discovery,
            cluster_id,
            vcenters,
            settings,
            credentials,
            logins,
            sets,
            metrics,
        };
        actors.configure(config).await?;
        Ok(actors)
    }

    /// Sessions that the new config still names live on. Call this on the actors' thread.
    pub async fn configure(&self, config: Arc<Config>) -> Result<(), Stopped> {
        let mut retired = self.vcenters.current().by_name.clone();
        self.credentials.ask(Reconfigure(config.clone())).await?;
        let (mut by_name, mut turns) = (BTreeMap::new(), LoginTurns::default());
        for name in config.vcenters.iter().map(|vcenter| &vcenter.name) {
            let vcenter = match retired.remove(name) {
                Some(vcenter) => vcenter,
                None => self.start_vcenter(name, &mut turns).await?,
            };
            by_name.insert(name.clone(), vcenter);
        }
        self.sets.send_replace(Arc::new(VCenterSet { config, by_name }));
        join_all(retired.values().map(|vcenter| vcenter.api.session.close())).await;
        Ok(())
    }

    async fn start_vcenter(&self, name: &Arc<str>, turns: &mut LoginTurns) -> Result<VCenterHandle, Stopped> {
        let Settings { request_deadline, is_one_off, watches_disks, ref progress, .. } = self.settings;
        let source = self.credentials.ask(Subscribe(name.clone())).await?;
        let access = if is_one_off { turns.in_turn(source.clone()) } else { source.clone() };
        // The volume map hears first, so that it knows a VM's disks by the time that the registry shows the VM.
        let volume_map = watches_disks.then(|| self.volume_map.recipient());
        let options = VCenterOptions {
            request_deadline,
            guard: LoginGuard::new(self.logins.clone(), name, request_deadline),
            gives_up: is_one_off,
            detail: if watches_disks { Detail::NodeAndDisks } else { Detail::Node },
            listeners: volume_map.into_iter().chain([self.registry.recipient()]).collect(),
            progress: progress.clone(),
            recorder: self.settings.recorder.clone(),
        };
        let vcenter = VCenterHandle::start(name, access, options, &self.metrics).await?;
        turns.join(source, vcenter.api.session.clone());
        Ok(vcenter)
    }

    /// `None` until they have been read, and if they cannot be.
    pub async fn credentials_of(&self, vcenter: &Arc<str>) -> Option<Credentials> {
        let access = self.credentials.ask(Subscribe(vcenter.clone())).await.ok()?.borrow().clone()?;
        Some(access.ok()?.credentials.clone())
    }

    pub async fn log_out(&self) {
        join_all(self.vcenters.current().by_name.values().map(|vcenter| vcenter.api.session.close())).await;
    }
}
