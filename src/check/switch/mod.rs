//! Whether the cluster can switch from VMware's CSI driver to this one, or back.
//!
//! The other checks have shown by now that the volumes can be found, and that the account may work on them.

mod cluster_id;
mod facts;
mod hand_back;
mod take_over;
mod topology;

pub use facts::Switch;
use facts::{cannot_read, known, note};
use k8s_openapi::jiff::Timestamp;
use tokio::time::Instant;

use super::options::Direction;
use super::report::{Outcome, Report, Topic};
use crate::k8s::vmware_leases::{self, Sightings};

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
