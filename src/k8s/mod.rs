//! The Kubernetes API: how it is reached, and the objects that we read and write there.
//!
//! Every request has the same deadline, [`DEADLINE`]. Nothing here knows of actors or of vCenter.

pub mod claims;
mod client;
pub mod cns_records;
pub mod config_map;
mod election;
mod events;
pub mod installation;
mod lease;
pub mod nodes;
pub mod pv_index;
mod rate_limit;
mod readiness;
pub mod record_lease;
mod request;
pub mod secrets;
pub mod service_account;
mod slim_watch;
pub mod snapshot_contents;
pub mod usage;
pub mod vmware_leases;
pub mod volume_story;
pub mod volumes;

pub use client::{Clients, ClusterOptions, api_client};
pub use election::Election;
pub use events::Recorder;
pub use lease::{LeaseOptions, process_identity};
pub use rate_limit::RateLimit;
pub use request::{ApiError, DEADLINE, list, with_deadline};
pub use vmware_leases::DEFAULT_CSI_NAMESPACE;
