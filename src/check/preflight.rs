//! The order of the checks, and what each hands on to the next.

use futures::future::join_all;

use super::options::Options;
use super::report::{Report, Topic};
use super::storage_use::StorageUse;
use super::{cluster, datastores, nodes, privileges, rbac, tags, vcenters, vm_settings, volumes};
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
        let storage = StorageUse::read(kube.as_ref(), &options.driver, options.volumes).await;
        match &kube {
            Some(kube) => rbac::check(report, kube, options, config, storage.severity).await,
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
            Some(severity) => Some(datastores::check(report, services, &connected, &views, severity).await),
            None => None,
        };
        privileges::check(report, services, &connected, &views, visible.as_ref(), &self.storage).await;
        match &visible {
            Some(visible) => volumes::check(report, services, &self.storage, visible, &views).await,
            None => [Topic::Datastores, Topic::Volumes]
                .into_iter()
                .for_each(|it| report.skip(it, "--volumes is off")),
        }
    }
}
