//! The preflight: whether the controller would work with this config, cluster and vCenter.
//!
//! It changes nothing. A check that fails stops only those that rest on it, and each of them is then
//! reported as unchecked: nothing passes without having been looked at.

mod class_keys;
mod classes;
mod cluster;
mod cns_catalogue;
mod cns_volumes;
mod datastores;
mod nodes;
mod options;
mod preflight;
mod privileges;
mod rbac;
mod report;
mod storage_use;
mod switch;
mod tags;
mod vcenters;
mod verdict;
mod vm_settings;
mod volumes;

pub use options::{Account, Deployment, Direction, Options, VolumeMode};
pub use preflight::Preflight;
pub use report::{Finding, Outcome, Report, Subject, Topic, count};
pub use vcenters::{is_in_pod, with_remedy};
