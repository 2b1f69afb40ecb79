//! The order of the checks, and what each hands on to the next.

use futures::future::join_all;

use super::cns_catalogue::CnsCatalogue;
use super::options::Options;
use super::report::{Report, Topic};
use super::storage_use::{StorageUse, VsphereVolume};
use super::switch::Switch;
use super::{
    classes, cluster, cns_volumes, datastores, nodes, privileges, rbac, tags, vcenters, vm_settings, volumes,
};
use crate::config::Config;
use crate::k8s::ClusterOptions;
use crate::services::Services;

/// A check whose Kubernetes half is done.
pub struct Preflight<'a> {
    options: &'a Options,
    pub kube: Option<kube::Client>,
    storage: StorageUse,
}

impl<'a> Preflight<'a> {
    pub async fn check_cluster(
        report: &mut Report,
        options: &'a Options,
        cluster: &ClusterOptions,
        config: Option<&Config>,
    ) -> Self {
        let kube = cluster::connect(report, cluster).await;
        let storage = StorageUse::read(kube.as_ref(), options).await;
        match &kube {
            Some(kube) => rbac::check(report, kube, options, config, &storage).await,
            None => report.skip(Topic::Rbac, cluster::OUT_OF_REACH),
        }
        Self { options, kube, storage }
    }

    pub async fn check_vsphere(&self, report: &mut Report, services: &Services) {
        let (config, kube) = (services.config(), self.kube.as_ref());
        let visits = config.vcenters.iter().map(|vcenter| vcenters::visit(services, vcenter, kube.is_some()));
        let mut connected = Vec::new();
        for (findings, vcenter) in join_all(visits).await {
            report.absorb(findings);
            connected.extend(vcenter);
        }
        tags::check(report, &config, &connected).await;

        let whole = connected.iter().filter(|vcenter| vcenter.has_every_datacenter).count();
        let is_all_in_sight = whole == config.vcenters.len();
        let views = nodes::check(report, services, kube, &self.options.policy, is_all_in_sight).await;
        vm_settings::check(report, &connected, &views, self.storage.severity).await;

        let visible = match self.storage.severity {
            Some(severity) => Some(
                datastores::check(report, services, &connected, &views, severity, self.storage.makes_cns)
                    .await,
            ),
            None => None,
        };
        let ids = Vec::from_iter(self.storage.volumes.iter().flatten().filter_map(VsphereVolume::cns_id));
        let cns = CnsCatalogue::read(services, &ids).await;
        privileges::check(report, services, &connected, &views, visible.as_ref(), &self.storage, &cns).await;
        match &visible {
            Some(visible) => {
                classes::check(report, services, &self.storage, visible).await;
                cns_volumes::check_vcenters(report, &connected, &self.storage).await;
                cns_volumes::check(report, services, &self.storage, visible, &cns).await;
                volumes::check(report, services, &self.storage, visible, &views).await;
            }
            None => [Topic::Datastores, Topic::Volumes]
                .into_iter()
                .for_each(|it| report.skip(it, "--volumes is off")),
        }
        match (self.options.switch, kube) {
            (Some(direction), Some(kube)) => {
                let (namespace, storage) = (&self.options.csi_namespace, &self.storage);
                Switch { services, kube, namespace, storage, views: &views, cns: &cns }
                    .check(report, direction)
                    .await;
            }
            (Some(_), None) => report.skip(Topic::Switch, cluster::OUT_OF_REACH),
            (None, _) => {}
        }
    }
}
