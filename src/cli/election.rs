//! The `--leader-elect` flags.

use std::time::Duration;

use anyhow::ensure;
use clap::Args;

use super::values::{object_name, positive_duration};
use crate::k8s::LeaseOptions;

/// client-go's margin, which leaves time for a renewal before its deadline.
const RETRY_MARGIN: f64 = 1.2;

#[derive(Debug, Args)]
#[command(next_help_heading = "Leader election")]
pub struct ElectionFlags {
    /// Write only while holding the Lease
    #[arg(long, default_value_t = true)]
    leader_elect: bool,
    /// How long standbys wait after the last renewal that they saw
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = positive_duration)]
    leader_elect_lease_duration: Duration,
    /// How long the leader goes on without a renewal
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = positive_duration)]
    leader_elect_renew_deadline: Duration,
    /// The pause between attempts to take or renew the Lease
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = positive_duration)]
    leader_elect_retry_period: Duration,
    /// The kind of object to lock
    #[arg(long, value_name = "KIND", default_value = "leases", value_parser = ["leases"])]
    leader_elect_resource_lock: String,
    /// The Lease's name
    #[arg(long, value_name = "NAME", default_value = "cloud-controller-manager", value_parser = object_name)]
    leader_elect_resource_name: String,
    /// The Lease's namespace
    #[arg(long, value_name = "NAME", default_value = "kube-system", value_parser = object_name)]
    leader_elect_resource_namespace: String,
}

impl ElectionFlags {
    pub fn lease(&self) -> anyhow::Result<Option<LeaseOptions>> {
        if !self.leader_elect {
            return Ok(None);
        }
        let lease = LeaseOptions {
            namespace: self.leader_elect_resource_namespace.clone(),
            name: self.leader_elect_resource_name.clone(),
            duration: self.leader_elect_lease_duration,
            renew_deadline: self.leader_elect_renew_deadline,
            retry_period: self.leader_elect_retry_period,
        };
        ensure!(
            lease.duration > lease.renew_deadline,
            "--leader-elect-lease-duration must be longer than --leader-elect-renew-deadline"
        );
        ensure!(
            lease.renew_deadline > lease.retry_period.mul_f64(RETRY_MARGIN),
            "--leader-elect-renew-deadline must be longer than {RETRY_MARGIN} times --leader-elect-retry-period"
        );
        Ok(Some(lease))
    }
}
