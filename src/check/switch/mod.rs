//! Whether the cluster can switch from VMware's CSI driver to this one, or back.
//!
//! The other checks have shown by now that the volumes can be found, and that the account may work on them.

mod cluster_id;
mod hand_back;
mod take_over;
mod topology;

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::api::storage::v1::StorageClass;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use tokio::time::Instant;

use super::cns_catalogue::CnsCatalogue;
use super::options::Direction;
use super::report::{Outcome, Report, Subject, Topic};
use super::storage_use::{StorageUse, VsphereVolume};
use crate::k8s::vmware_leases::{self, Sightings};
use crate::k8s::{self, with_deadline};
use crate::node::view::NodeView;
use crate::services::Services;
use crate::volume::record::MIGRATION_DRIVER;

const FEATURE_STATES: &str = "internal-feature-states.csi.vsphere.vmware.com";

/// What both directions are judged by.
pub struct Switch<'a> {
    pub services: &'a Services,
    pub kube: &'a kube::Client,
    pub namespace: &'a str,
    pub storage: &'a StorageUse,
    pub views: &'a [NodeView],
    pub cns: &'a CnsCatalogue,
}

impl Switch<'_> {
    pub async fn check(&self, report: &mut Report, direction: Direction) {
        if let Err(why) = &self.storage.volumes {
            cannot_read(report, "the PersistentVolumes", why);
        }
        cluster_id::check(report, self, direction).await;
        topology::check(report, self, direction).await;
        match direction {
            Direction::TakeOver => take_over::check(report, self).await,
            Direction::HandBack => hand_back::check(report, self).await,
        }
        self.check_leases(report, direction).await;
    }

    /// Those of VMware's driver name, released ones too.
    fn volumes(&self) -> impl Iterator<Item = &VsphereVolume> {
        self.storage.volumes.iter().flatten().filter(|volume| volume.driver == MIGRATION_DRIVER)
    }

    /// Those that name VMware's driver itself. Kubernetes translates the parameters of in-tree ones.
    async fn classes(&self, report: &mut Report) -> Option<Vec<StorageClass>> {
        let classes =
            k8s::list(self.kube, |it: StorageClass| (it.provisioner == MIGRATION_DRIVER).then_some(it));
        Some(known(report, "the StorageClasses", classes.await)?.into_iter().flatten().collect())
    }

    /// The inner `None` means that there is no such ConfigMap.
    async fn feature_states(&self, report: &mut Report) -> Option<Option<ConfigMap>> {
        let api = Api::<ConfigMap>::namespaced(self.kube.clone(), self.namespace);
        known(report, "VMware's feature states", with_deadline(api.get_opt(FEATURE_STATES)).await)
    }

    async fn check_leases(&self, report: &mut Report, direction: Direction) {
        let read = vmware_leases::read(self.kube, self.namespace).await;
        let Some(leases) = known(report, "VMware's Leases", read) else { return };
        let live = Sightings::default().live(&leases, Instant::now(), Timestamp::now());
        if live.is_empty() {
            report.pass(Topic::Switch, format!("VMware's controller holds no Lease in {}", self.namespace));
        }
        let message = match direction {
            Direction::TakeOver => {
                "VMware's controller still holds these Leases, and this driver changes nothing until they lapse; \
                 scale it to 0 when you are ready"
            }
            Direction::HandBack => "VMware's controller is running already, and holds these Leases",
        };
        for lease in live {
            note(report, Outcome::Warning, message, &lease.name, format!("held by {:?}", lease.holder));
        }
    }
}

fn note(report: &mut Report, outcome: Outcome, message: &str, name: &str, detail: impl ToString) {
    let subject = Subject { name: name.into(), detail: Some(detail.to_string()) };
    report.add_about(Topic::Switch, outcome, message, subject);
}

/// A switch must not rest on what nobody has seen, so here a doubt fails the check.
fn cannot_read(report: &mut Report, what: &str, why: impl ToString) {
    report
        .fail(Topic::Switch, format!("cannot read {what}, which the switch depends on: {}", why.to_string()));
}

fn known<T>(report: &mut Report, what: &str, read: Result<T, impl ToString>) -> Option<T> {
    read.map_err(|why| cannot_read(report, what, why)).ok()
}
