//! What both directions of a switch are judged by, and how their findings are reported.

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::api::storage::v1::StorageClass;
use kube::Api;

use crate::check::cns_catalogue::CnsCatalogue;
use crate::check::report::{Outcome, Report, Subject, Topic};
use crate::check::storage_use::{StorageUse, VsphereVolume};
use crate::k8s::{self, with_deadline};
use crate::node::view::NodeView;
use crate::services::Services;
use crate::volume::record::MIGRATION_DRIVER;

pub(super) const FEATURE_STATES: &str = "internal-feature-states.csi.vsphere.vmware.com";

pub struct Switch<'a> {
    pub services: &'a Services,
    pub kube: &'a kube::Client,
    pub namespace: &'a str,
    pub storage: &'a StorageUse,
    pub views: &'a [NodeView],
    pub cns: &'a CnsCatalogue,
}

impl Switch<'_> {
    /// Those of VMware's driver name, released ones too.
    pub(super) fn volumes(&self) -> impl Iterator<Item = &VsphereVolume> {
        self.storage.volumes.iter().flatten().filter(|volume| volume.driver == MIGRATION_DRIVER)
    }

    /// Those that name VMware's driver itself. Kubernetes translates the parameters of in-tree ones.
    pub(super) async fn classes(&self, report: &mut Report) -> Option<Vec<StorageClass>> {
        let classes =
            k8s::list(self.kube, |it: StorageClass| (it.provisioner == MIGRATION_DRIVER).then_some(it));
        Some(known(report, "the StorageClasses", classes.await)?.into_iter().flatten().collect())
    }

    /// The inner `None` means that there is no such ConfigMap.
    pub(super) async fn feature_states(&self, report: &mut Report) -> Option<Option<ConfigMap>> {
        let api = Api::<ConfigMap>::namespaced(self.kube.clone(), self.namespace);
        known(report, "VMware's feature states", with_deadline(api.get_opt(FEATURE_STATES)).await)
    }
}

pub(super) fn note(report: &mut Report, outcome: Outcome, message: &str, name: &str, detail: impl ToString) {
    let subject = Subject { name: name.into(), detail: Some(detail.to_string()) };
    report.add_about(Topic::Switch, outcome, message, subject);
}

/// A switch must not rest on what nobody has seen, so here a doubt fails the check.
pub(super) fn cannot_read(report: &mut Report, what: &str, why: impl ToString) {
    report
        .fail(Topic::Switch, format!("cannot read {what}, which the switch depends on: {}", why.to_string()));
}

pub(super) fn known<T>(report: &mut Report, what: &str, read: Result<T, impl ToString>) -> Option<T> {
    read.map_err(|why| cannot_read(report, what, why)).ok()
}
