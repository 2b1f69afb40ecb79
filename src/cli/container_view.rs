//! Runs the upkeep of vCenter's Container Volumes view on one replica at a time.

use std::convert::Infallible;
use std::future::pending;

use super::flags::ControllerFlags;
use crate::csi::NewVolumes;
use crate::k8s::{Election, LeaseOptions, record_lease};
use crate::services::Services;

const LEASE: &str = "vsphere-provider-container-volumes";

pub struct ContainerView<'a> {
    flags: &'a ControllerFlags,
    kube: kube::Client,
    /// `None` for a lone replica.
    election: Option<Election>,
}

impl<'a> ContainerView<'a> {
    /// It has a Lease of its own, because a process that serves only volumes takes no other.
    pub fn new(flags: &'a ControllerFlags, services: &Services, kube: kube::Client) -> anyhow::Result<Self> {
        let election = flags.election.lease()?.filter(|_| is_on(flags)).map(|timings| {
            let lease =
                LeaseOptions { namespace: record_lease::NAMESPACE.into(), name: LEASE.into(), ..timings };
            Election::for_side_work(kube.clone(), lease, services.metrics.clone())
        });
        Ok(Self { flags, kube, election })
    }

    /// Losing the Lease ends only this work, which the replica then stands by for.
    pub async fn keep(&self, services: &Services) -> Infallible {
        if !is_on(self.flags) {
            return pending().await;
        }
        let csi = &self.flags.csi;
        let keep = || {
            services.volumes.storage().keep_container_view(
                &self.kube,
                &csi.csi_driver_name,
                csi.container_volumes_interval,
            )
        };
        let Some(election) = &self.election else { return keep().await };
        loop {
            let Err(lost) = election.lead(keep()).await;
            tracing::warn!(lease = LEASE, "{lost}");
        }
    }

    /// Call it only after dropping the future of [`ContainerView::keep`].
    pub async fn release(&self) {
        if let Some(election) = &self.election {
            election.release().await;
        }
    }
}

fn is_on(ControllerFlags { csi, dry_run, .. }: &ControllerFlags) -> bool {
    let serves_cns = csi.csi_endpoint.is_some() && !dry_run && csi.new_volumes == NewVolumes::Cns;
    serves_cns && !csi.container_volumes_interval.is_zero()
}
