//! Cloud Native Storage (CNS): vCenter's database of container volumes, over First Class Disks and vSAN file shares.
//!
//! Each changing method takes an array, in which vCenter allows exactly one element. Their tasks are ordinary
//! ones, but only a client that is [speaking CNS](crate::vclib::Client::speaking_cns) can read their results.

mod changes;
mod create;
mod endpoint;
mod metadata;
mod query;
mod snapshots;

pub use create::{CnsContent, CnsSpec, ShareRule};
pub use metadata::{CnsEntity, CnsOwner, EntityKind, EntityName};
pub use query::{CnsFilter, CnsVolume};
