//! What the kubelet's probes expect of us.

use std::time::Duration;

pub const READINESS_PATH: &str = "/readyz";
pub const PROBE_DEADLINE: Duration = Duration::from_secs(5);
