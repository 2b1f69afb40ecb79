//! The preflight: whether the controller would work with this config, cluster and vCenter.
//!
//! It changes nothing. A check that fails stops only those that rest on it, and each of them is then
//! reported as unchecked: nothing passes without having been looked at.

mod cluster;
mod datastores;
mod equipment;
mod nodes;
mod privileges;
mod rbac;
mod report;
mod storage_use;
mod tags;
mod vcenters;
mod volumes;

use futures::future::join_all;

pub use self::rbac::{Account, Deployment};
pub use self::report::{Finding, Outcome, Report, Subject, Topic, count};
use self::storage_use::StorageUse;
pub use self::storage_use::VolumeMode;
pub use self::vcenters::with_remedy;
use crate::config::Config;
use crate::node::plan::Policy;
use crate::provider::{ClusterOptions, Provider};

/// How the controller is, or will be, run.
pub struct Options {
    pub policy: Policy,
    pub deployment: Deployment,
    pub driver: String,
    pub volumes: VolumeMode,
}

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
        let storage = StorageUse::survey(kube.as_ref(), &options.driver, options.volumes).await;
        match &kube {
            Some(kube) => rbac::check(report, kube, options, config, storage.stakes).await,
            None => report.skip(Topic::Rbac, cluster::OUT_OF_REACH),
        }
        Self { options, kube, storage }
    }

    pub async fn check_vsphere(&self, report: &mut Report, provider: &Provider) {
        let (config, kube) = (provider.config(), self.kube.as_ref());
        let visits = config.vcenters.iter().map(|vcenter| vcenters::visit(provider, vcenter, kube.is_some()));
        let mut open = Vec::new();
        for (findings, vcenter) in join_all(visits).await {
            report.absorb(findings);
            open.extend(vcenter);
        }
        tags::check(report, &config, &open).await;

        let whole = open.iter().filter(|vcenter| vcenter.has_every_datacenter).count();
        let is_all_in_sight = whole == config.vcenters.len();
        let views = nodes::check(report, provider, kube, &self.options.policy, is_all_in_sight).await;
        equipment::check(report, &open, &views, self.storage.stakes).await;

        let stock = match self.storage.stakes {
            Some(stakes) => Some(datastores::check(report, provider, &open, &views, stakes).await),
            None => None,
        };
        privileges::check(report, provider, &open, &views, stock.as_ref(), &self.storage).await;
        match &stock {
            Some(stock) => volumes::check(report, provider, &self.storage, stock, &views).await,
            None => [Topic::Datastores, Topic::Volumes]
                .into_iter()
                .for_each(|it| report.skip(it, "--volumes is off")),
        }
    }
}
